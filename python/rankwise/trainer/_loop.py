"""One exact pass of a Trainer's evaluation loop.

A model returns one loss for a whole batch, so filler has to go before the model sees it. What is
left are the very batches that one process would make, and so the same losses at any world size.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from operator import itemgetter
from typing import Any

import torch
from accelerate.data_loader import BatchSamplerShard
from accelerate.utils import send_to_device, slice_tensors
from transformers.trainer_utils import (
    EvalLoopOutput,
    EvalPrediction,
    denumpify_detensorize,
    has_length,
)

from .._data import padding
from .._errors import InputError
from .._groups.group import Group
from .._recording import loaders
from .._recording.evaluation import Evaluation
from .._recording.metrics import Metrics
from .._recording.steps import Step, Turns
from ._hooks import OWN, logs_of, swapped


class EvalPass:
    """Poses as the loader of the stock loop, which still prepares the model and runs callbacks.

    It keeps what each step returns and hands the loop nothing, so that the loop gathers nothing.
    """

    def __init__(self, trainer: Any, loader: Any, description: str) -> None:
        self._trainer = trainer
        self._loader = loader
        self._prediction_step = trainer.prediction_step
        self._included = trainer.args.include_for_metrics
        self._by_batch = trainer.args.batch_eval_metrics
        self._keeps_rows = not self._by_batch or description == "Prediction"
        self._metrics = Metrics(trainer.rank_group)
        self._evaluation = Evaluation(
            trainer.rank_group,
            size=len(loader.dataset) if has_length(loader.dataset) else None,
            allow_missing=trainer.args.dataloader_drop_last,
        )
        self._step = Step(None, [])
        # For batch_eval_metrics: it is unknown whether a step is the last until the next begins.
        self._held_back: dict[str, Any] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        try:
            steps = loaders.steps_of(self._loader)
        except InputError as error:
            error.add_note("In a Trainer, use a dataset with a length, or dispatch_batches=True.")
            raise
        for step in Turns(self._trainer.rank_group).over(map(_without_padding, steps)):
            self._step = step
            self._trainer.rank_metrics = Metrics(Group.solo()) if step.filler else self._metrics
            yield step.batch
        self._trainer.rank_metrics = self._metrics

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        trainer = self._trainer
        with ExitStack() as stack:
            # On the instance, so that a subclass's own prediction_step runs inside ours.
            stack.enter_context(
                swapped(trainer, prediction_step=self._predict, rank_metrics=self._metrics)
            )
            # Each loss must be the mean over its own batch.
            stack.enter_context(
                swapped(trainer.args, average_tokens_across_devices=False, include_for_metrics=[])
            )
            if isinstance(self._loader.batch_sampler, BatchSamplerShard):
                stack.enter_context(swapped(self._loader.batch_sampler, even_batches=False))
            yield

    def _predict(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> tuple[None, ...]:
        trainer, ids = self._trainer, self._step.ids
        # The step may take keys out of its inputs.
        weight = trainer._known_loss_weight(inputs)
        if weight is None:
            weight = trainer.loss_weight(inputs)
        main_input = inputs.get(getattr(trainer.model, "main_input_name", "input_ids"))
        loss, logits, labels = self._prediction_step(model, inputs, *args, **kwargs)
        if loss is not None:
            trainer.rank_metrics.mean(
                f"{OWN}loss", loss, weight=len(ids) if weight is None else weight
            )
        if logits is not None and trainer.preprocess_logits_for_metrics is not None:
            logits = trainer.preprocess_logits_for_metrics(logits, labels)

        copies = trainer._rows_per_sample()
        found = {
            "predictions": logits,
            "label_ids": labels,
            "losses": loss if "loss" in self._included else None,
            "inputs": main_input if "inputs" in self._included else None,
        }
        fields = {k: _as_columns(v, copies * len(ids)) for k, v in found.items() if v is not None}
        if not self._step.filler:
            parts = [part for part in range(copies) for _ in ids]
            rows = self._evaluation.batch(ids * copies, part=parts)
            for name, values in fields.items() if self._keeps_rows else ():
                rows.collect(name, values)
        if self._by_batch and trainer.compute_metrics and {"predictions", "label_ids"} <= {*fields}:
            self._offer_held_back(last=False)
            self._held_back = trainer.rank_group.gather([] if self._step.filler else fields).rows
        return None, None, None

    def _offer_held_back(self, *, last: bool) -> Any:
        if self._held_back is None:
            return {}
        tensors = send_to_device(_dense(self._held_back), self._trainer.args.device)
        return self._trainer.compute_metrics(EvalPrediction(**tensors), compute_result=last)

    def finish(self, prefix: str) -> EvalLoopOutput:
        trainer = self._trainer
        result = self._evaluation.finish(label="evaluation")
        report = self._metrics.sync(label="evaluation")
        arrays = {name: self._as_arrays(rows) for name, rows in result.rows.items()}
        computed = {}
        if self._by_batch:
            computed = self._offer_held_back(last=True)
        elif trainer.compute_metrics and {"predictions", "label_ids"} <= arrays.keys():
            computed = trainer.compute_metrics(EvalPrediction(**arrays))
        logs = {
            name if name.startswith(f"{prefix}_") else f"{prefix}_{name}": value
            for name, value in (denumpify_detensorize(computed or {}) | logs_of(report)).items()
        }
        return EvalLoopOutput(
            arrays.get("predictions"), arrays.get("label_ids"), logs, result.coverage.samples
        )

    def _as_arrays(self, rows: Any) -> Any:
        whole = _each_leaf(_dense(rows), _to_numpy)
        args = self._trainer.args
        if args.eval_do_concat_batches:
            return whole
        size = args.eval_batch_size * args.world_size
        starts = range(0, len(_first_leaf(whole)), size)
        return [_each_leaf(whole, itemgetter(slice(start, start + size))) for start in starts]


def _without_padding(step: Step) -> Step:
    real = len(step.ids) - step.padding
    if real == 0:
        return step._replace(filler=True)
    if step.padding == 0:
        return step
    return Step(slice_tensors(step.batch, slice(real)), step.ids[:real])


def _as_columns(outputs: Any, rows: int) -> Any:
    if isinstance(outputs, Mapping):
        return {key: _as_columns(output, rows) for key, output in outputs.items()}
    if isinstance(outputs, list | tuple):
        return tuple(_as_columns(output, rows) for output in outputs)
    if outputs is None:
        return [None] * rows
    # One number for the batch, such as an auxiliary loss.
    return outputs.expand(rows) if getattr(outputs, "ndim", None) == 0 else outputs


def _each_leaf(nested: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(nested, dict):
        return {key: _each_leaf(inner, change) for key, inner in nested.items()}
    if isinstance(nested, tuple):
        return tuple(_each_leaf(inner, change) for inner in nested)
    return None if nested is None else change(nested)


def _first_leaf(nested: Any) -> Any:
    leaves: list[Any] = []
    _each_leaf(nested, leaves.append)
    return leaves[0]


def _dense(rows: Any) -> Any:
    """As the stock loop gives them: one tensor, padded with -100."""

    def join(column: Any) -> Any:
        if isinstance(column, torch.Tensor):
            return column
        if column[0] is None:
            return None
        if len({row.shape for row in column}) == 1:
            return torch.stack(column)
        fill = -100 if column[0].dtype.is_signed else 0
        return padding.pad(column, fill=fill).values

    return _each_leaf(rows, join)


def _to_numpy(tensor: torch.Tensor) -> Any:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
