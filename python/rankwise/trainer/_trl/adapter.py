"""What the mixin does for each of TRL's trainers. A subclass knows one trainer's logged values."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

import torch

from .._gathers import gather_uneven
from . import logs
from .readings import Reading, Unrecognised, weighted
from .trace import Collective, Entry, Function, Trace

Batch = Mapping[str, Any]


class Adapter:
    module: ClassVar[str]
    """Where TRL defines the trainer. Importing one that is not in use would take seconds."""
    hooks: ClassVar[tuple[str, ...]] = ()
    """The trainer's private methods that the adapter needs."""
    watched: ClassVar[tuple[str, ...]] = ()
    """The methods whose results an entry has."""
    left_to_trl: ClassVar[tuple[str, ...]] = ()
    """Names that TRL logs well enough. Without num_tokens among them, that is tokens_seen."""
    rows_per_sample: ClassVar[int] = 1
    nan_in_trls_means: ClassVar[str] = "propagate"

    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.is_evaluating = False

    def is_in_charge(self) -> bool:
        """Not when a user evaluates in a loop of their own, whose batches may have filler."""
        return self.is_evaluating or self.trainer.model.training

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        """This rank's part of a value that the loss logs. None if it has nothing to add."""
        if entry.name == "aux_loss":
            return weighted(entry, self.samples_in(batch))
        raise Unrecognised

    def samples_in(self, batch: Batch) -> int:
        return len(batch["input_ids"]) // self.rows_per_sample

    def loss_weight(self, batch: Batch) -> torch.Tensor | int | None:
        """What the batch's loss is a mean over. None leaves it to the stock layer to find out."""
        return self.samples_in(batch)

    def route(self, trace: Trace, collective: Collective) -> Function:
        """What to call for a collective inside the loss. In training they may feed the gradient.

        An evaluation's batches have lost their filler, so they differ in size, and a rank that has
        run out only repeats one. There TRL computes each batch's loss as one process would.
        """
        if not self.is_evaluating:
            return collective.run
        if collective.by_trl:
            return on_this_rank(collective)
        if collective.name == "gather":
            return gather_uneven
        return collective.run

    @contextmanager
    def computing_loss(self, inputs: Batch) -> Iterator[Trace]:
        batch = dict(inputs)  # The loss may take keys out.
        trace = Trace(self.trainer, self.module)
        with trace.watching(self.watched, partial(self.route, trace)):
            yield trace
        self.record_plain(trace)
        self.record_true(trace, partial(self.read, batch=batch))

    def record_plain(self, trace: Trace) -> None:
        for entry in trace.entries:
            plain = Reading("mean", entry.value, nan=self.nan_in_trls_means)
            logs.record_plain(self.trainer.rank_metrics, entry.name, plain)

    @torch.no_grad()
    def record_true(self, trace: Trace, read: Function) -> None:
        metrics = self.trainer.rank_metrics
        for entry in trace.entries:
            try:
                reading = read(entry)
            # Unknown code may gather and return anything, and logging must not end its training.
            except Exception:
                logs.record_doubt(metrics, entry.name)
            else:
                if reading is not None:
                    logs.record(metrics, entry.name, reading)

    def settle(self, merged: dict[str, float], prefix: str = "") -> None:
        """Turns the merged records into what is logged."""
        self._warn_of(logs.settle(merged, prefix))
        # With several datasets TRL leaves their names out of its keys, so users monitor such a key.
        name = (self.trainer.args.metric_for_best_model or "loss").removeprefix("eval_")
        if prefix.startswith("eval_") and name != "loss" and prefix + name in merged:
            merged[f"eval_{name}"] = merged[prefix + name]

    def before_log(self) -> None:
        lists = self.trainer._metrics["train" if self.trainer.model.training else "eval"]
        logs.drop_traced(lists)
        if "num_tokens" not in self.left_to_trl:
            lists.pop("num_tokens", None)
        self._warn_of(name for name in lists if name not in self.left_to_trl)

    def _warn_of(self, names: Iterable[str]) -> None:
        self.trainer._warn_once(logs.warning_about(self.trainer, name) for name in names)


def on_this_rank(collective: Collective) -> Function:
    """The collective of a world with one process."""

    def run(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        is_scalar_gather = collective.name != "reduce" and tensor.ndim == 0
        return tensor[None] if is_scalar_gather else tensor

    return run
