"""What `trainer.predict` returns: every rank's outputs, each sample once, in order."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from .._data.containers import opened
from .._errors import AgreedError, InputError
from .._recording.evaluation import Evaluation
from ._outputs import Layout, evidence_in, with_parts
from ._pass import MOVED, Pass, Reading
from ._ranks import Ranks
from ._shares import Shares

_LEFT = (
    "predict returns this rank's own outputs, as without the mixin: {}. Collect them with "
    "self.rank_rows(ids) in predict_step and read self.rank_results, or pass "
    "return_predictions=False."
)
_DRAWN_APART = (
    "The ranks have drawn different orders from the loader's sampler, so predict has had some "
    "samples twice and lacks others. Turn shuffling off."
)


class _CannotMerge(Exception):
    """Raised on all ranks alike."""


class Predicting(Pass):
    """The steps, the callbacks and the prediction writers see just what they do without it."""

    def __init__(self, trainer: Any, loop: Any, ranks: Ranks) -> None:
        super().__init__(trainer, loop, ranks, step="predict_step", cuts=False)

    def run(self, stock_run: Callable[[], Any]) -> Any:
        outputs = super().run(stock_run)
        if not (self.loop.return_predictions and any(each.most_steps for each in self.shares)):
            return outputs
        if len(self.readings) == 1:
            return self._merged(outputs or [], self.readings[0], self.shares[0])
        by_loader = outputs or [[] for _ in self.readings]
        return list(map(self._merged, by_loader, self.readings, self.shares))

    def _merged(self, outputs: list[Any], reading: Reading, shares: Shares) -> list[Any]:
        is_whole = len(shares.distinct) == 1
        if is_whole and not shares.distinct[0].is_shuffled:
            return outputs
        if self.ranks.group.all(all(output is None for output in outputs), label="predictions"):
            return outputs
        try:
            if not shares.knows_ids:
                raise _CannotMerge("which samples are in the batches is unknown, as with a stream")
            if shares.are_whole_datasets and not is_whole:
                raise _CannotMerge("the ranks do not share out one dataset")
            if shares.moves_samples:
                raise _CannotMerge(f"the loader's {MOVED}")
            merged = self._in_order(outputs, reading, shares)
        except _CannotMerge as reason:
            self.ranks.warn_once([_LEFT.format(reason)])
            return outputs
        if reading.feed.sampling.is_wrapped and shares.has_repeats():
            self.ranks.warn_once([_DRAWN_APART])
        return merged

    def _in_order(self, outputs: list[Any], reading: Reading, shares: Shares) -> list[Any]:
        ids = [draw.ids or [] for draw in reading.draws]
        if places := reading.feed.sampling.places():
            # Without a batch sampler, a whole output has one place.
            is_batched = reading.feed.batch_sampler is not None
            ids = [list(islice(places, len(each) if is_batched else 1)) for each in ids]
        batches = list(zip(outputs, map(len, ids), strict=True))
        evidence = {found for batch in batches for found in evidence_in(*batch)}
        mine = max(map(len, ids), default=0), sorted(evidence)
        facts = self.ranks.group.gather([mine], label="predictions").rows
        if min(size for size, _ in facts) == 0:
            raise _CannotMerge("a rank has had no batch")

        batch_size = max(size for size, _ in facts)
        if batch_size == 1:  # Then an output need not have a dimension for its samples.
            whole = self._collected(ids, lambda i: {"output": [[outputs[i]]]}, shares)["output"]
            return [_like(outputs[0], output) for (output,) in whole]
        layout = Layout({found for _, each in facts for found in each})
        columns = self._collected(ids, lambda i: layout.columns_of(*batches[i]), shares)
        nominal = getattr(reading.feed.batch_sampler, "batch_size", None)
        return layout.batches(*batches[0], columns, nominal or batch_size)

    def _collected(
        self, ids: list[list[int]], columns_of: Callable[[int], dict[str, Any]], shares: Shares
    ) -> Any:
        group = self.ranks.group
        evaluation = Evaluation(group, allow_repeats=True, strict=True)
        faults = []
        try:
            for number, each in enumerate(ids):
                evaluation.batch(each).collect("outputs", columns_of(number))
        except InputError as error:
            faults.append(str(error))
        if shares.is_replica:
            evaluation.discard()
        try:
            if not (faults := list(group.gather(faults, label="predictions").rows)):
                return evaluation.finish(label="predictions").rows["outputs"]
        except AgreedError as error:
            if error.code == "rank_failed":
                raise
            faults = [str(error)]
        raise _CannotMerge(faults[0].rstrip("."))


def _like(model: Any, output: Any) -> Any:
    """A dataclass or the like has travelled as a stand-in."""
    ours, theirs = opened(model), opened(output)
    if ours is None or theirs is None or list(ours[1]) != list(theirs[1]):
        return output
    return with_parts(model, theirs[1])
