"""One exact pass of an evaluation of GRPO or RLOO.

Filler takes part in generation. It is kept from the reward functions, the advantages and the loss.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import torch
from transformers.trainer_utils import EvalLoopOutput, EvalPrediction, denumpify_detensorize

from ..._errors import InputError
from ..._groups.group import Group
from ..._recording import loaders
from ..._recording.evaluation import Evaluation
from ..._recording.metrics import Metrics
from ..._recording.steps import Step
from .._hooks import OWN, logs_of, swapped
from . import filler, logs
from .online import SCORE, Online, RealRows
from .readings import Reading
from .trace import Function

# What the loss has beside policy_loss. It is a mean over tokens, whatever that one is a mean over.
_BONUS = "trl:bonus"


class OnlinePass:
    """As EvalPass, it poses as the loader of the stock loop, and hands that nothing to gather."""

    def __init__(self, adapter: Online, loader: Any, description: str) -> None:
        self._adapter = adapter
        self._trainer = trainer = adapter.trainer
        self._trl = sys.modules[adapter.module]
        self._group: Group = trainer.rank_group
        self._loader = loader
        self._is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
        self._generations: int = trainer.num_generations_eval
        self._keeps_rows = trainer.compute_metrics is not None or description == "Prediction"
        self._metrics = Metrics(self._group)
        self._evaluation = Evaluation(self._group, parts=self._generations)
        self._count = filler.RowCount(loader)
        # What reward functions gave to log_metric, with the rows of each batch.
        self._logged: list[tuple[dict[str, list[float]], int]] = []
        # The current step's.
        self._real = RealRows(0, 0)
        self._columns: dict[str, Any] = {}
        self._batch: dict[str, Any] | None = None
        self._places = range(0)
        self._ids: list[int] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        trainer, group = self._trainer, self._group
        # Callbacks may read it, on one rank alone.
        trainer.callback_handler.eval_dataloader = self._loader
        start = 0
        for step in chain(self._steps(), [Step([], [])]):
            rows = self._same_on_all_ranks(len(step.batch))
            if not rows:
                break
            everywhere = self._count.real_among(start, rows * group.size)
            here = min(max(everywhere - rows * group.rank, 0), rows)
            first = start + rows * group.rank
            self._places = range(first, first + here)
            self._ids = step.ids or [place // self._generations for place in self._places]
            self._real = self._adapter.real_rows = RealRows(here, everywhere)
            # A rank with only filler takes the whole step, for the sake of its collectives.
            trainer.rank_metrics = self._metrics if here else Metrics(Group.solo())
            start += rows * group.size
            yield step.batch
        trainer.rank_metrics = self._metrics

    def _steps(self) -> Iterator[Step]:
        if self._is_stream:
            return (Step(batch, None) for batch in self._loader)
        return (step for step in loaders.steps_of(self._loader) if not step.filler)

    def _same_on_all_ranks(self, rows: int) -> int:
        sizes = self._group.gather([rows]).rows
        if len(set(sizes)) > 1:
            raise InputError(
                "invalid_argument",
                f"The ranks' next batches have {sizes} rows, and TRL can only generate for equally "
                "many. Evaluate on a dataset with a length, or on a stream with one shard.",
            )
        return rows

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        trainer = self._trainer
        steps = {
            "prediction_step": self._predict,
            "_prepare_inputs": self._prepare,
            SCORE: self._score,
        }
        # On the instance, so that a subclass's own methods run inside ours.
        methods = {name: partial(ours, getattr(trainer, name)) for name, ours in steps.items()}
        with (
            swapped(trainer, rank_metrics=self._metrics, **methods),
            swapped(trainer.args, include_for_metrics=[]),
            swapped(self._adapter, real_rows=None, loss_trace=None),
            self._count.counting(),
        ):
            yield

    def _predict(self, prediction_step: Function, *args: Any, **kwargs: Any) -> tuple[None, ...]:
        self._columns, self._batch, self._adapter.loss_trace = {}, None, None
        loss, _, _ = prediction_step(*args, **kwargs)
        if real := self._real.here:
            if loss is not None:
                self._record_loss(loss)
            parts = [place % self._generations for place in self._places]
            rows = self._evaluation.batch(self._ids[:real], part=parts)
            for name, column in self._columns.items():
                rows.collect(name, column[:real])
        return None, None, None

    def _prepare(self, prepare: Function, samples: Any) -> Any:
        accelerator, meeting = self._trainer.accelerator, self._after_meeting
        with (
            swapped(accelerator, gather=meeting(accelerator.gather)),
            swapped(self._trl, gather=meeting(self._trl.gather)),
        ):
            batch = prepare(samples)
        if 0 < self._real.here < len(samples):
            batch = filler.first_rows(self._real.here, batch, self._trl)
        if "num_items_in_batch" in batch:
            # TRL divides by a rank's share of it, and each loss must be the mean of its own batch.
            batch["num_items_in_batch"] = self._adapter.loss_mask(batch).sum() * self._group.size
        self._batch = batch
        return batch

    def _after_meeting(self, gather: Function) -> Function:
        """Only a call on our group hears of a rank whose generation or reward has raised."""

        def run(*args: Any, **kwargs: Any) -> Any:
            self._group.any(False, label="generation")
            return gather(*args, **kwargs)

        return run

    def _score(
        self, score: Function, samples: Any, prompts: Any, completions: Any, tokens: Any
    ) -> torch.Tensor:
        trainer, real, rows = self._trainer, self._real, len(prompts)
        functions = trainer.reward_funcs
        if 0 < real.here < rows:
            functions = [filler.scoring_only(real.here, rows, function) for function in functions]
        with swapped(trainer, reward_funcs=functions):
            rewards: torch.Tensor = score(samples, prompts, completions, tokens).clone()
        # TRL leaves rows without a reward out of every mean and deviation.
        rewards[real.everywhere :] = torch.nan

        logged = self._adapter.take_logged_metrics()
        if real.here:
            self._logged.append((logged, real.here))
        mine = rewards[rows * self._group.rank :][:rows].float()
        self._columns = {"reward": self._adapter.total_reward(mine)}
        if self._keeps_rows:
            for name, column in zip(trainer.reward_func_names, mine.T, strict=True):
                self._columns[f"rewards/{name}"] = column
            texts = {"prompts": prompts, "completions": completions, "completion_ids": tokens}
            self._columns |= _plain(texts)
        return rewards

    def _record_loss(self, loss: torch.Tensor) -> None:
        batch, trace, metrics = self._batch, self._adapter.loss_trace, self._metrics
        logs.record_plain(metrics, "loss", Reading("mean", loss, weight=self._real.here))
        if batch is None:
            logs.record_doubt(metrics, "loss")
            return
        if (weight := self._trainer.loss_weight(batch)) is not None:
            metrics.mean(f"{OWN}loss", loss, weight=weight)
            return
        # Liger's loss has another divisor, and logs no entropy.
        is_trls = trace and trace.ran_trls_code and trace.latest("entropy")
        if not (trace and is_trls) or (weight := self._adapter.loss_weight(batch)) is None:
            logs.record_doubt(metrics, "loss")
            return
        if policy := trace.latest("policy_loss"):
            tokens = self._adapter.loss_mask(batch).sum()
            metrics.mean(OWN + _BONUS, loss.item() - policy.value, weight=tokens)
        metrics.mean(f"{OWN}loss", policy.value if policy else loss, weight=weight)

    def finish(self, prefix: str) -> EvalLoopOutput:
        trainer = self._trainer
        self._record_logged()
        result = self._evaluation.finish(label="evaluation")
        found = logs_of(self._metrics.sync(label="evaluation"))
        if _BONUS in found:
            found["loss"] += found.pop(_BONUS)
        predictions = self._by_prompt(result.rows) if self._keeps_rows else None
        if trainer.compute_metrics is not None and predictions:
            last = {"compute_result": True} if trainer.args.batch_eval_metrics else {}
            computed = trainer.compute_metrics(EvalPrediction(predictions, None), **last)
            found = denumpify_detensorize(computed or {}) | found
        named = {
            name if name.startswith(f"{prefix}_") else f"{prefix}_{name}": value
            for name, value in found.items()
        }
        return EvalLoopOutput(predictions, None, named, result.coverage.samples)

    def _record_logged(self) -> None:
        """A name that is logged once a batch is that batch's mean. Other calls count alike."""
        often = {name for logged, _ in self._logged for name in logged if len(logged[name]) > 1}
        by_call = set(self._group.gather(sorted(often)).rows)
        for logged, rows in self._logged:
            for name, values in logged.items():
                self._metrics.mean(name, values, weight=1 if name in by_call else rows, nan="skip")

    def _by_prompt(self, columns: dict[str, Any]) -> dict[str, Any]:
        size, grouped = self._generations, {}
        for name, column in columns.items():
            if isinstance(column, torch.Tensor):
                grouped[name] = column.numpy().reshape(-1, size)
            else:
                groups = [column[start : start + size] for start in range(0, len(column), size)]
                grouped[name] = [group[0] for group in groups] if name == "prompts" else groups
        return grouped


def _plain(value: Any) -> Any:
    """Only plain data travels between ranks, so an image in a message becomes None."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return value if isinstance(value, str | bytes | int | float) else None
