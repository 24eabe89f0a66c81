"""What is known of the sampler of a loader that Lightning has prepared."""

import operator
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from torch.utils.data import (
    BatchSampler,
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
)

from .._core import Plan

_WRAPPERS_HOMES = "lightning.", "lightning_fabric.", "pytorch_lightning."


def index_sampler_of(loader: Any) -> Any:
    """What the loader draws from, once for each batch."""
    batch_sampler = getattr(loader, "batch_sampler", None)
    return getattr(loader, "sampler", None) if batch_sampler is None else batch_sampler


def as_ids(indices: Any) -> list[int] | None:
    """None if the sampler's keys are not integers."""
    indices = indices.tolist() if hasattr(indices, "tolist") else indices
    listed = indices if isinstance(indices, list | tuple | range) else [indices]
    try:
        return list(map(operator.index, listed))
    except TypeError:
        return None


class Sampling:
    def __init__(self, loader: Any, world_size: int) -> None:
        self._world_size = world_size
        self._outer = outer = index_sampler_of(loader)
        is_innermost = isinstance(outer, DistributedSampler)
        self._sampler: Any = outer if is_innermost else getattr(outer, "sampler", outer)
        deal = getattr(type(self._sampler), "__iter__", None)
        self._is_stock = deal is DistributedSampler.__iter__
        self.is_wrapped = isinstance(self._sampler, DistributedSampler) and (
            deal.__module__.startswith(_WRAPPERS_HOMES) and hasattr(self._sampler.dataset, "reset")
        )
        """Lightning deals out what the user's sampler yields."""
        self._own = self._sampler.dataset._sampler if self.is_wrapped else self._sampler

    @property
    def is_shuffled(self) -> bool:
        return isinstance(self._own, RandomSampler | SubsetRandomSampler)

    @property
    def is_dealt(self) -> bool:
        """By the arithmetic of torch's DistributedSampler."""
        return self._is_stock or self.is_wrapped

    @property
    def is_dealt_to_all(self) -> bool:
        """Each rank has a share of its own."""
        return self.is_dealt and self._sampler.num_replicas == self._world_size

    @property
    def is_dealt_once(self) -> bool:
        """No code of the user's has a say, so no sample but the filler can come twice."""
        return self._is_stock and self.is_dealt_to_all and self._keeps_order

    @property
    def _keeps_order(self) -> bool:
        batches = getattr(self._outer, "_batch_sampler", self._outer)  # Prediction wraps it.
        return batches is self._sampler or type(batches) is BatchSampler

    @property
    def takes_all(self) -> bool:
        """Each rank goes through the whole of the dataset that it has."""
        if self.is_dealt:
            return bool(self._sampler.num_replicas == 1)
        return isinstance(self._sampler, SequentialSampler | RandomSampler)

    def has_filler(self) -> bool:
        """Whether the last sample that this rank is dealt only makes the ranks' shares equal."""
        sampler = self._sampler
        if not self.is_dealt or sampler.total_size <= len(sampler.dataset):
            return False
        plan = Plan.distributed_sampler(len(sampler.dataset), world_size=sampler.num_replicas)
        return plan.slot(sampler.rank, plan.steps(sampler.rank) - 1, 0)[1]

    def repeats_on_purpose(self) -> bool:
        """Whether the user's own sampler has yielded an index twice in this pass."""
        if not self.is_wrapped:
            return False
        drawn = self._sampler.dataset._sampler_list or ()
        ids = [each for indices in drawn for each in as_ids(indices) or ()]
        return len(set(ids)) < len(ids)

    def places(self) -> Iterator[int] | None:
        """Where this rank's samples come in the order of the user's sampler, if that has one."""
        if not self.is_wrapped or self.is_shuffled or self._sampler.shuffle:
            return None
        return count(self._sampler.rank, self._sampler.num_replicas) if self._keeps_order else None

    def without_filler(self, batches: Iterator[Any]) -> Iterator[tuple[Any, bool]]:
        """Each batch's indices, and whether it is all filler. Such a batch stays as it is."""
        if not self.has_filler():
            yield from ((indices, False) for indices in batches)
        elif self._outer is self._sampler:
            last = len(self._sampler) - 1
            yield from ((indices, number == last) for number, indices in enumerate(batches))
        else:
            yield from self._cut(batches)

    def _cut(self, batches: Iterator[Any]) -> Iterator[tuple[Any, bool]]:
        """A batch sampler may move the filler anywhere, so it is found by its index."""
        filler, real_copies = None, 0
        for number, indices in enumerate(batches):
            if number == 0:  # Only now has a wrapped sampler been drawn.
                *real, filler = self._dealt()
                real_copies = real.count(filler)
            is_batch = isinstance(indices, Sequence) or getattr(indices, "ndim", 0) > 0
            listed, kept = indices if is_batch else [indices], []
            for index in listed:
                if index == filler:
                    real_copies -= 1
                    if real_copies == -1:
                        continue
                kept.append(index)
            if len(kept) < len(listed) and getattr(self._outer, "drop_last", False):
                kept = []  # The step may count on whole batches, and a short one is to be dropped.
            is_cut = 0 < len(kept) < len(listed)
            yield kept if is_cut else indices, not kept

    def _dealt(self) -> list[Any]:
        places = DistributedSampler.__iter__(self._sampler)
        return [self._sampler.dataset[i] for i in places] if self.is_wrapped else list(places)
