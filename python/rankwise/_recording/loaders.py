"""Works out which samples are in each batch of a torch or Accelerate loader."""

import operator
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from torch.utils.data import DataLoader, IterableDataset, SequentialSampler

from .._errors import InputError
from .steps import Step


def steps_of(loader: Any) -> Iterator[Step]:
    # Accelerate's loaders claim the class of the one that they wrap, so only type() tells.
    accelerate = sys.modules.get("accelerate.data_loader")
    if accelerate and type(loader) is accelerate.DataLoaderDispatcher:
        _check_dispatcher(loader)
        return _dispatched(loader)
    prepared = accelerate and type(loader) is accelerate.DataLoaderShard
    base = loader.base_dataloader if prepared else loader
    _check_order(base)
    if isinstance(base.dataset, IterableDataset):
        raise _unknown_ids("its dataset is a stream")
    return _sampled(loader, base, loader.skip_batches if prepared else 0)


def _unknown_ids(reason: str) -> InputError:
    return InputError(
        "invalid_argument",
        f"Which samples are in the loader's batches is unknown: {reason}. Put each sample's index "
        'in its batch and say where, as in over(loader, ids="index").',
    )


def _check_order(loader: Any) -> None:
    kind = type(loader)
    if not issubclass(kind, DataLoader):
        raise _unknown_ids(f"a {kind.__name__} is no DataLoader")
    if (kind.__iter__, kind._get_iterator) != (DataLoader.__iter__, DataLoader._get_iterator):
        raise _unknown_ids(f"a {kind.__name__} iterates in its own way")
    if loader.num_workers > 0 and not getattr(loader, "in_order", True):
        raise _unknown_ids("with in_order=False they come in any order")


class _Tap:
    """Stands in for a sampler and notes what it yields, so a shuffle is drawn only once."""

    def __init__(self, sampler: Iterable[Any], spare: list[Any]) -> None:
        self._sampler = sampler
        self._spare = spare
        self.drawn: deque[tuple[Any, bool]] = deque()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sampler, name)

    def __iter__(self) -> Iterator[Any]:
        spare = self._spare
        for indices in self._sampler:
            spare = []
            # Samplers may go on changing a list that they have yielded.
            self.drawn.append((list(indices) if isinstance(indices, list) else indices, False))
            yield indices
        # A rank without samples still needs a batch, to keep in step.
        for indices in spare:
            self.drawn.append((indices, True))
            yield indices


@contextmanager
def _tapped(loader: DataLoader[Any]) -> Iterator[_Tap]:
    name = "sampler" if loader.batch_sampler is None else "batch_sampler"
    sampler = getattr(loader, name)

    def install(replacement: Any) -> None:
        vars(loader)[name] = replacement  # A DataLoader refuses plain assignment.
        if loader._iterator is not None:  # Persistent workers keep their own reference.
            loader._iterator._index_sampler = replacement

    dataset: Any = loader.dataset
    can_spare = name == "batch_sampler" and hasattr(dataset, "__len__") and len(dataset) > 0
    tap = _Tap(sampler, [[0]] if can_spare else [])
    install(tap)
    try:
        yield tap
    finally:
        install(sampler)


def _sampled(loader: Iterable[Any], base: DataLoader[Any], skipped: int) -> Iterator[Step]:
    # The loader has taken hold of its sampler by the time that it gives a batch.
    with _tapped(base) as tap:
        batches = iter(loader)
        first = deque(islice(batches, 1))
    for _ in range(skipped if first else 0):
        tap.drawn.popleft()
    for batch in chain([first.pop()] if first else [], batches):
        indices, filler = tap.drawn.popleft()
        yield Step(batch, _as_ids(indices), filler)


def _as_ids(indices: Any) -> list[int]:
    indices = indices.tolist() if hasattr(indices, "tolist") else indices
    listed = indices if isinstance(indices, list | tuple | range) else [indices]
    try:
        return list(map(operator.index, listed))
    except TypeError:
        raise _unknown_ids("its sampler yields keys that are not integers") from None


def _check_dispatcher(loader: Any) -> None:
    base = loader.base_dataloader
    _check_order(base)
    in_sequence = isinstance(getattr(base.batch_sampler, "sampler", None), SequentialSampler)
    if not (in_sequence or isinstance(base.dataset, IterableDataset)):
        raise _unknown_ids("with dispatch_batches, only rank 0 sees the sampler")
    if loader.skip_batches:
        raise _unknown_ids("it dispatches batches, and skips some")


def _dispatched(loader: Any) -> Iterator[Step]:
    """Rank 0 reads the samples in turn and deals them out, so an id is a place in that stream."""
    from accelerate.utils import find_batch_size

    rank, world_size = loader.state.process_index, loader.state.num_processes
    dealt = 0
    for batch in loader:
        size = find_batch_size(batch)
        # The last step is filled up with the first samples.
        in_step = loader.remainder if loader.end_of_dataloader else size * world_size
        slots = range(rank * size, (rank + 1) * size)
        ids = [dealt + slot if slot < in_step else slot - in_step for slot in slots]
        dealt += in_step
        yield Step(batch, ids, padding=sum(slot >= in_step for slot in slots))
