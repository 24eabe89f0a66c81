"""One exact pass of an evaluation of GRPO or RLOO.

Filler takes part in generation. It is kept from the reward functions, the advantages and the loss.
"""

import sys
from collections.abc import Iterator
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
from .. import _outputs as outputs
from .._batches import cut
from .._hooks import OWN, swapped
from .._loop import EvalPass, _logs
from . import filler, logs
from .online import SCORE, Online, RealRows
from .readings import Reading
from .trace import Function

# What the loss has beside policy_loss. It is a mean over tokens, whatever that one is a mean over.
_BONUS = "trl:bonus"


class OnlinePass(EvalPass):
    def __init__(self, adapter: Online, loader: Any, description: str) -> None:
        super().__init__(adapter.trainer, loader, description)
        self._adapter = adapter
        self._trl = sys.modules[adapter.module]
        self._generations: int = self._trainer.num_generations_eval
        self._keeps_rows = self._trainer.compute_metrics is not None or description == "Prediction"
        self._count = filler.RowCount(loader)
        # What reward functions gave to log_metric, with the rows of each batch.
        self._logged: list[tuple[dict[str, list[float]], int]] = []
        # The current step's. A place is a row's number in the order of the sampler.
        self._real = RealRows(0, 0, 0)
        self._places = range(0)
        self._columns: dict[str, Any] = {}

    def finish(self, prefix: str) -> EvalLoopOutput | None:
        if not self._has_begun:
            return super().finish(prefix)
        trainer = self._trainer
        self._record_logged()
        result = self._evaluation.finish(label="evaluation")
        report = self._metrics.sync(label="evaluation")
        given = self._for_compute_metrics(result.rows) if self._keeps_rows else {}
        computed = {}
        if given and trainer.compute_metrics is not None:
            last = {"compute_result": True} if self._by_batch else {}
            computed = trainer.compute_metrics(EvalPrediction(**given), **last)
        found = _logs(prefix, None, denumpify_detensorize(computed or {}), report)
        if (bonus := found.pop(f"{prefix}_{_BONUS}", None)) is not None:
            found[f"{prefix}_loss"] = found.get(f"{prefix}_loss", 0) + bonus
        logs.keep_plain_if_absent(found, f"{prefix}_", "loss")
        self._adapter.settle(found, f"{prefix}_")
        return EvalLoopOutput(
            given.get("predictions"), given.get("label_ids"), found, result.coverage.samples
        )

    def _begin(self) -> None:
        self._has_begun = True
        self._evaluation = Evaluation(self._group, parts=self._generations, allow_repeats=True)
        for change in (
            swapped(self._trainer, prediction_step=self._predict),
            swapped(self._trainer.args, include_for_metrics=[]),
            swapped(self._adapter, is_evaluating=True, real_rows=None, loss_trace=None),
            self._count.counting(),
        ):
            self._undo.enter_context(change)

    def _batches(self) -> Iterator[Any]:
        trainer, group, start = self._trainer, self._group, 0
        for step in chain(self._steps(), [Step([], [])]):
            rows = self._same_on_all_ranks(len(step.batch))
            if not rows:
                break
            everywhere = self._count.real_among(start, rows * group.size)
            here = min(max(everywhere - rows * group.rank, 0), rows)
            first = start + rows * group.rank
            self._due, self._places = step, range(first, first + here)
            self._real = self._adapter.real_rows = RealRows(here, everywhere, rows)
            # A rank with only filler takes the whole step, for the sake of its collectives.
            trainer.rank_metrics = self._metrics if here else Metrics(Group.solo())
            start += rows * group.size
            yield step.batch
        trainer.rank_metrics = self._metrics
        self._undo.close()

    def _steps(self) -> Iterator[Step]:
        if isinstance(self._loader.dataset, torch.utils.data.IterableDataset):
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

    def _predict(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        trainer, step, self._due = self._trainer, self._due, None
        if step is None:  # A callback's call.
            return self._prediction_step(model, inputs, *args, **kwargs)
        self._columns, self._batch, self._adapter.loss_trace = {}, None, None
        # On the instance, so that a subclass's own methods run inside ours.
        prepare = partial(self._prepare, trainer._prepare_inputs)
        score = partial(self._score, getattr(trainer, SCORE))
        with swapped(trainer, _prepare_inputs=prepare, **{SCORE: score}):
            loss, logits, labels = self._prediction_step(model, inputs, *args, **kwargs)
        if not (real := self._real.here):
            return None, None, None
        if loss is not None:
            self._record_loss(torch.as_tensor(loss))
        if logits is not None and self._keeps_rows:
            self._columns = self._own_predictions(logits, labels, len(inputs))
        ids = step.ids or [place // self._generations for place in self._places]
        parts = [place % self._generations for place in self._places]
        rows = self._evaluation.batch(ids[:real], part=parts)
        for name, column in self._columns.items():
            rows.collect(name, column)
        if not self._columns:
            rows.skip()
        return None, None, None

    def _own_predictions(self, logits: Any, labels: Any, rows: int) -> dict[str, Any]:
        """A subclass's prediction_step has returned what its compute_metrics is written for."""
        real, found = self._real.here, {"predictions": logits, "label_ids": labels}
        if self._batch is None:  # It did without _prepare_inputs, and so has filler.
            found = cut(found, rows, slice(real)) or found
        return {
            name: outputs.columns_of(self._layout.tree(value, real, (name,)), real)
            for name, value in found.items()
        }

    def _prepare(self, prepare: Function, samples: Any) -> Any:
        accelerator, meeting = self._trainer.accelerator, self._after_meeting
        with (
            swapped(accelerator, gather=meeting(accelerator.gather)),
            swapped(self._trl, gather=meeting(self._trl.gather)),
        ):
            batch = prepare(samples)
        if self._adapter.samples_in(batch) != self._real.with_filler:
            return batch  # A subclass has made other rows, so which are filler is unknown.
        if 0 < self._real.here < self._real.with_filler:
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

    def _score(self, score: Function, *args: Any, **kwargs: Any) -> Any:
        trainer, real, rows = self._trainer, self._real, self._real.with_filler
        if len(args) < 4 or len(args[0]) != rows:  # A subclass scores other rows.
            return score(*args, **kwargs)
        _, prompts, completions, tokens, *_ = args
        functions = trainer.reward_funcs
        if 0 < real.here < rows:
            functions = [filler.scoring_only(real.here, rows, function) for function in functions]
        with swapped(trainer, reward_funcs=functions):
            rewards = score(*args, **kwargs).clone()
        # TRL leaves rows without a reward out of every mean and deviation.
        rewards[real.everywhere :] = torch.nan

        logged = self._adapter.take_logged_metrics()
        if real.here:
            self._logged.append((logged, real.here))
        if self._keeps_rows:
            mine = rewards[rows * self._group.rank :][: real.here].float()
            names = [f"rewards/{name}" for name in trainer.reward_func_names]
            texts = {"prompts": prompts, "completions": completions, "completion_ids": tokens}
            self._columns = {name: _plain(column[: real.here]) for name, column in texts.items()}
            self._columns["reward"] = self._adapter.total_reward(mine)
            self._columns.update(zip(names, mine.T, strict=True))
        return rewards

    def _record_loss(self, loss: torch.Tensor) -> None:
        batch, trace, metrics = self._batch, self._adapter.loss_trace, self._metrics
        logs.record_plain(metrics, "loss", Reading("mean", loss, weight=self._real.here))
        weight = None if batch is None else self._trainer._given_loss_weight(batch, self._real.here)
        if weight is None:
            logs.record_doubt(metrics, "loss")
        elif trace and trace.ran_trls_code and (policy := trace.latest("policy_loss")):
            tokens = self._adapter.loss_mask(batch).sum()
            metrics.mean(f"{OWN}loss", policy.value, weight=weight)
            metrics.mean(OWN + _BONUS, loss.item() - policy.value, weight=tokens)
        else:
            metrics.mean(f"{OWN}loss", loss, weight=weight)

    def _record_logged(self) -> None:
        """A name that is logged once a batch is that batch's mean. Other calls count alike."""
        often = {name for logged, _ in self._logged for name in logged if len(logged[name]) > 1}
        by_call = set(self._group.gather(sorted(often)).rows)
        for logged, rows in self._logged:
            for name, values in logged.items():
                self._metrics.mean(name, values, weight=1 if name in by_call else rows, nan="skip")

    def _for_compute_metrics(self, columns: dict[str, Any]) -> dict[str, Any]:
        if "predictions" in columns:
            return {name: outputs.arrays_of(it, slice(None)) for name, it in columns.items()}
        size = self._generations
        grouped: dict[str, Any] = {}
        for name, column in columns.items():
            if isinstance(column, torch.Tensor):
                grouped[name] = column.numpy().reshape(-1, size)
            else:
                groups = [column[start : start + size] for start in range(0, len(column), size)]
                grouped[name] = [group[0] for group in groups] if name == "prompts" else groups
        return {"predictions": grouped, "label_ids": None} if grouped else {}


def _plain(value: Any) -> Any:
    """Only plain data travels between ranks, so an image in a message becomes None."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return value if isinstance(value, str | bytes | int | float) else None
