"""What the steps of one loader have logged in validation or test, and the doubts about it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._recording.report import Report
from ._calls import Call, Entry, Key, entries_in, name_of
from ._pass import Reading
from ._ranks import Ranks
from ._shares import Shares

_FILLER_STAYS = (
    "The sampler repeats samples to give all ranks equally many, and self.log counts them. They "
    "can be left out only of a DataLoader that iterates in the usual way and in order, whose "
    "batches come one to a step: not with dataloader_iter, nor in a CombinedLoader unless its mode "
    'is "sequential". Use such a loader, or record with self.rank_rows(ids).'
)
_REPEATS = (
    "The loader's sampler gives some samples to several ranks, and self.log counts them on each. "
    "Use a DistributedSampler, or a sampler that does not pad and draws the same order on all "
    "ranks, or record with self.rank_rows()."
)
_MAY_BE_REPLICAS = (
    "Several ranks seem to evaluate the same samples, which a sum then counts once for each. Give "
    "each rank its own share, or record with self.rank_rows(ids)."
)
_CONSTANT_WEIGHT = (
    "{!r} is logged with the batch size {} in every step, although the batches differ in their "
    "numbers of samples. Its mean is off. Pass the true number as self.log(..., batch_size=)."
)


class _Facts(NamedTuple):
    names: list[str]
    # It has recorded something that replicas would multiply.
    adds_up: bool
    keeps_filler: bool
    # For each label, some of its weights with the number of samples that each stood for.
    weights: dict[str, list[tuple[float, int]]]
    samples: int
    had_filler_batch: bool


class Tally:
    def __init__(self, reading: Reading, ranks: Ranks) -> None:
        self._reading = reading
        self._ranks = ranks
        self.verbs = ranks.new_metrics()
        """The user's `rank_metrics`."""
        self._epoch = ranks.new_metrics()
        self._by_step = ranks.new_metrics()
        self._names: set[str] = set()
        self._step_calls: dict[Key, Call] = {}
        self._weights: defaultdict[str, set[tuple[float, int]]] = defaultdict(set)
        self._has_sums = False
        self.is_uneven = False
        """After `finish`: whether the ranks' own means deserve unequal weights."""

    def take(self, call: Call) -> None:
        self._has_sums |= call.verb == "sum"
        self._names.update(name_of(call.key_for(on_step=on_step)) for on_step in (True, False))
        if call.on_step:
            self._step_calls[call.key] = call
        if call.on_epoch:
            call.record(self._epoch, on_step=False)
            self._note_weight(call)

    def end_step(self, number: int) -> None:
        for call in self._step_calls.values():
            call.record(self._by_step, on_step=True, by=number)
        self._step_calls.clear()

    def finish(
        self, shares: Shares, loader_suffix: str, *, warns: bool
    ) -> tuple[dict[Key, Entry], dict[int, dict[str, float]]]:
        """Collective. The epoch's values, and what the loggers are to get for each step."""
        gathered = self._ranks.group.gather([tuple(self._facts())], label="tally").rows
        facts = [_Facts(*each) for each in gathered]
        if shares.is_replica and self._ranks.shard is None:  # The core sees to those with a shard.
            self.verbs.discard()
            for name in self._names.intersection(facts[shares.original].names):
                self._epoch.discard(name)
                self._by_step.discard(name)
        entries = entries_in(self._epoch.sync(label="epoch"))
        entries |= entries_in(self.verbs.sync(label="verbs"), loader_suffix)
        steps = _logs_by_step(self._by_step.sync(label="steps"))
        self.is_uneven = len({each.samples for each in facts}) > 1 or any(
            each.had_filler_batch for each in facts
        )
        if warns:
            self._ranks.warn_once(_doubts(facts, shares))
        return entries, steps

    def _note_weight(self, call: Call) -> None:
        ids = self._reading.draws[-1].ids
        is_deliberate = call.is_weight_given and isinstance(call.weight, int) and call.weight == 1
        # Reading a tensor would wait for its device.
        if call.verb != "mean" or is_deliberate or not isinstance(call.weight, int | float):
            return
        if ids is not None and self._reading.feed.batch_sampler is not None:
            seen = self._weights[call.key.label]
            if len({weight for weight, _ in seen}) < 2:
                seen.add((call.weight, len(ids)))

    def _facts(self) -> _Facts:
        feed, draws = self._reading.feed, self._reading.draws
        return _Facts(
            sorted(self._names),
            self._has_sums or bool(self.verbs.local()),
            not feed.is_tapped and feed.sampling.has_filler(),
            {label: sorted(seen) for label, seen in self._weights.items()},
            sum(1 if draw.ids is None else len(draw.ids) for draw in draws),
            any(draw.is_filler for draw in draws),
        )


def _logs_by_step(report: Report) -> dict[int, dict[str, Any]]:
    logs: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for key, entry in entries_in(report).items():
        name = name_of(key)
        for step in report.integer_keys(name) if entry.to_logger else ():
            if f"{name}/{step}" in report:
                logs[step][key.label] = float(report[f"{name}/{step}"])
    return dict(sorted(logs.items()))


def _doubts(facts: list[_Facts], shares: Shares) -> Iterator[str]:
    if any(each.keeps_filler for each in facts):
        yield _FILLER_STAYS
    if shares.has_repeats():
        yield _REPEATS
    if any(each.adds_up for each in facts) and shares.may_be_replicas():
        yield _MAY_BE_REPLICAS
    for label in sorted({label for each in facts for label in each.weights}):
        seen = {pair for each in facts for pair in each.weights.get(label, ())}
        weights = {weight for weight, _ in seen}
        if len(weights) == 1 and len(seen) > 1:
            yield _CONSTANT_WEIGHT.format(label, *weights)
