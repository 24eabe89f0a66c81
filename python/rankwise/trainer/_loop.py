"""One exact pass of a Trainer's evaluation loop."""

import copy
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from transformers.trainer_utils import EvalLoopOutput, EvalPrediction, denumpify_detensorize

from .._errors import InputError
from .._groups.group import Group
from .._recording.evaluation import Evaluation
from .._recording.metrics import Metrics
from .._recording.report import Report
from .._recording.results import EvaluationResult
from .._recording.steps import Step, Turns
from . import _outputs as outputs
from ._entropy import CrossEntropies, Mean
from ._eval_loss import EvalLoss
from ._gathers import gather_real, gather_uneven
from ._hooks import OWN, logs_of, refuse_clashes, swapped
from ._labels import usual_weight
from ._replicas import by_shares, shares_of
from ._source import Source

LARGE_STEP_BYTES = 256 << 20
# Trainer adds these after its loop.
_SPEEDS = "runtime", "samples_per_second", "steps_per_second", "model_preparation_time"
_OWN_LOOP = (
    "The trainer has an evaluation_loop of its own, which does not call Trainer's. TrainerMixin "
    "left it alone, so its results may count filler. Call super().evaluation_loop, or use "
    "rankwise.Evaluation in it."
)
_REPEATS = (
    "The loader gave some samples more than once. The predictions have each once, but eval_loss "
    "and rank_metrics count every copy. Leave the sampler and the sharding to the trainer."
)


class EvalPass:
    """Poses as the loader of the stock loop, which still prepares the model and runs callbacks.

    It keeps what each step returns and hands the loop nothing, so that the loop gathers nothing.
    For anyone else it is the loader itself.
    """

    def __init__(self, trainer: Any, loader: Any, description: str) -> None:
        self._trainer = trainer
        self._loader = loader
        self._group: Group = trainer.rank_group
        self._prediction_step = trainer.prediction_step
        self._count_items = trainer._get_num_items_in_batch
        self._included = trainer.args.include_for_metrics
        self._by_batch = trainer.args.batch_eval_metrics
        self._keeps_rows = not self._by_batch or description == "Prediction"
        self._metrics = Metrics(self._group)
        self._metrics._derived = trainer.rank_metrics._derived
        self._layout = outputs.Layout(trainer.label_names)
        self._entropies = CrossEntropies()
        self._undo = ExitStack()
        self._has_begun = False
        self._may_note_size = self._group.size > 1 and self._group.rank == 0
        # The step that the loop has been given and has not yet run.
        self._due: Step | None = None
        # The latest step's batch, the other arguments of prediction_step, and num_items_in_batch.
        self._batch: Any = None
        self._call: tuple[Any, tuple[Any, ...], dict[str, Any]] = None, (), {}
        self._items: int | None = None
        self._is_filler = False
        # For batch_eval_metrics: it is unknown whether a step is the last until the next begins.
        self._held_back: dict[str, Any] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        # The stock loop tells the callbacks of its loader just before it starts.
        callbacks = self._trainer.callback_handler
        is_the_loop = callbacks.eval_dataloader is self
        if not is_the_loop:
            return iter(self._loader)
        callbacks.eval_dataloader = self._loader
        self._begin()
        return self._batches()

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        with swapped(self._trainer, rank_metrics=self._metrics), self._undo:
            yield

    def finish(self, prefix: str) -> EvalLoopOutput | None:
        """None if the stock loop never ran."""
        trainer = self._trainer
        if not self._has_begun:
            trainer._warn_once([_OWN_LOOP])
            return None
        result = self._evaluation.finish(label="evaluation")
        report = self._metrics.sync(label="evaluation")
        loss, doubts = self._loss.finish()
        doubts += self._group.gather(sorted(self._source.doubts)).rows
        trainer._warn_once(doubts + self._doubts_about(result))

        arrays = {
            name: self._as_arrays(rows, len(result.ids)) for name, rows in result.rows.items()
        }
        computed = {}
        if self._by_batch:
            computed = self._offer_held_back(last=True)
        elif trainer.compute_metrics and {"predictions", "label_ids"} <= arrays.keys():
            computed = trainer.compute_metrics(EvalPrediction(**arrays))
        logs = _logs(prefix, loss, denumpify_detensorize(computed or {}), report)
        return EvalLoopOutput(
            arrays.get("predictions"), arrays.get("label_ids"), logs, result.coverage.samples
        )

    def _begin(self) -> None:
        trainer, self._has_begun = self._trainer, True
        self._source = Source(self._loader, self._group, trainer._id_column, self._undo)
        self._loss = EvalLoss(trainer, self._source)
        self._evaluation = Evaluation(self._group, size=self._source.size, allow_repeats=True)
        # On the instance, so that a subclass's own prediction_step runs inside ours.
        self._undo.enter_context(
            swapped(trainer, prediction_step=self._predict, _get_num_items_in_batch=self._items_in)
        )
        # Each loss must be the mean over its own batch.
        self._undo.enter_context(
            swapped(trainer.args, average_tokens_across_devices=False, include_for_metrics=[])
        )

    def _batches(self) -> Iterator[Any]:
        trainer = self._trainer
        for step in Turns(self._group, device=trainer.args.device).over(self._source):
            self._due, self._is_filler = step, step.filler
            trainer.rank_metrics = Metrics(Group.solo()) if step.filler else self._metrics
            yield step.batch
        trainer.rank_metrics = self._metrics
        self._is_filler = False
        self._loss.run_trials(lambda batch: self._run(batch)[0], self._batch)
        self._undo.close()

    def _predict(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        trainer, step, self._due = self._trainer, self._due, None
        if step is None:  # A callback's call.
            return self._prediction_step(model, inputs, *args, **kwargs)
        # The step may take keys out of its inputs.
        self._batch, self._call = copy.copy(inputs), (model, args, kwargs)
        weight = trainer._given_loss_weight(inputs, len(step.ids))
        with self._entropies.watching() if weight is None else nullcontext():
            loss, logits, labels = self._run(inputs)
        if loss is not None and not step.filler:
            loss = torch.as_tensor(loss)
            known: Mean | None = Mean(loss, weight)
            if weight is None:
                shares = shares_of(model, self._batch, trainer.args.n_gpu)
                known = self._entropies.mean_behind(loss, self._items, shares, len(step.ids))
            self._loss.add(step._replace(batch=self._batch), loss, known)
        if logits is not None and trainer.preprocess_logits_for_metrics is not None:
            logits = trainer.preprocess_logits_for_metrics(logits, labels)
        self._keep(step, loss, logits, labels)
        return None, None, None

    def _run(self, inputs: Any) -> Any:
        model, args, kwargs = self._call
        self._items = None
        gathers = {
            "gather": gather_uneven,
            "gather_for_metrics": partial(gather_real, is_filler=self._is_filler),
        }
        with (
            by_shares(model, shares_of(model, inputs, self._trainer.args.n_gpu)),
            swapped(self._trainer.accelerator, **gathers if self._group.size > 1 else {}),
        ):
            return self._prediction_step(model, inputs, *args, **kwargs)

    def _items_in(self, batches: list[Any], device: Any) -> Any:
        """Trainer's count has a causal model's first labels in it, and DataParallel rounds it."""
        stock = self._count_items(batches, device)
        if stock is None or len(batches) != 1:
            return stock
        usual = usual_weight(self._trainer, batches[0])
        self._items = int((batches[0]["labels"] != -100).sum() if usual is None else usual)
        return torch.full_like(stock, self._items) if torch.is_tensor(stock) else self._items

    def _keep(self, step: Step, loss: Any, logits: Any, labels: Any) -> None:
        trainer = self._trainer
        copies = trainer._rows_per_sample()
        size = max(copies * len(step.ids), 1)
        found = {"predictions": logits, "label_ids": labels}
        if "loss" in self._included:
            found["losses"] = loss
        if "inputs" in self._included:
            main_input = getattr(trainer.model, "main_input_name", "input_ids")
            found["inputs"] = self._batch if self._by_batch else self._batch.get(main_input)
        trees = {k: self._layout.tree(v, size, (k,)) for k, v in found.items() if v is not None}

        if not step.filler:
            parts = [part for part in range(copies) for _ in step.ids]
            rows = self._evaluation.batch(step.ids * copies, part=parts)
            if trees and self._keeps_rows:
                self._note_size(trees)
                for name, tree in trees.items():
                    rows.collect(name, outputs.columns_of(tree, size))
            else:
                rows.skip()
        if self._by_batch and trainer.compute_metrics and {"predictions", "label_ids"} <= {*trees}:
            self._offer_held_back(last=False)
            self._held_back = outputs.from_all_ranks(trainer, trees, is_filler=step.filler)

    def _note_size(self, trees: dict[str, Any]) -> None:
        if self._may_note_size and outputs.bytes_in(trees) > LARGE_STEP_BYTES:
            self._may_note_size = False
            logging.getLogger("rankwise").warning(
                f"An evaluation step returned more than {LARGE_STEP_BYTES >> 20} MiB, and all of "
                "it goes through host memory to every rank. Make the predictions smaller in "
                "preprocess_logits_for_metrics, or evaluate with batch_eval_metrics."
            )

    def _offer_held_back(self, *, last: bool) -> Any:
        if self._held_back is None:
            return {}
        return self._trainer.compute_metrics(EvalPrediction(**self._held_back), compute_result=last)

    def _doubts_about(self, result: EvaluationResult) -> list[str]:
        if result.coverage.repeats and (key := self._trainer._id_column):
            raise InputError(
                "invalid_argument",
                f"Some rows have the same {key!r}, which is the trainer's id_column. Give each "
                "row an id of its own.",
            )
        return [_REPEATS] if result.coverage.repeats else []

    def _as_arrays(self, columns: Any, rows: int) -> Any:
        args = self._trainer.args
        if args.eval_do_concat_batches:
            return outputs.arrays_of(columns, slice(None))
        size = args.eval_batch_size * args.world_size * self._trainer._rows_per_sample()
        return [outputs.arrays_of(columns, slice(at, at + size)) for at in range(0, rows, size)]


def _logs(
    prefix: str, loss: float | None, computed: dict[str, Any], report: Report
) -> dict[str, Any]:
    def named(name: str) -> str:
        return name if name.startswith(f"{prefix}_") else f"{prefix}_{name}"

    # As in the stock loop, compute_metrics can replace eval_loss, but only by the name "loss".
    logs = {named(name): value for name, value in computed.items()}
    if loss is not None:
        logs[named("loss")] = computed.get("loss", loss)
    recorded = [named(name) for name in report if not name.startswith(OWN)]
    refuse_clashes(recorded, {*logs, *map(named, _SPEEDS)})
    return logs | {named(name): value for name, value in logs_of(report).items()}
