"""Works out which samples are in each batch of a torch, torchdata, Accelerate or Fabric loader."""

import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    IterableDataset,
    SequentialSampler,
    default_collate,
    default_convert,
)

from .._errors import InputError
from .collation import RowCounter, WatchedCollate
from .steps import Step
from .tap import Tap, tap_of
from .trials import state_kept

Doubt = Callable[[str], None]

_ADVICE = 'Put each sample\'s index in its batch and say where, as in over(loader, ids="index").'
_MOVED = (
    "The loader's collate function sorts, reorders, replaces or drops samples, so rows may have "
    f"been given the ids of others. {_ADVICE}"
)


def steps_of(loader: Any, doubt: Doubt | None = None) -> Iterator[Step]:
    """With `doubt`, it also checks the collate function, and says there what it finds."""
    if _is(loader, "accelerate.data_loader", "DataLoaderDispatcher"):
        _check_dispatcher(loader)
        return _dispatched(loader, doubt)
    base = _base_of(loader)
    _check_order(base)
    if isinstance(base.dataset, IterableDataset):
        raise _unknown_ids("its dataset is a stream")
    return _sampled(loader, base, doubt)


def dataset_of(loader: Any) -> Any:
    """The dataset that this rank's sampler indexes, or None."""
    base = _base_of(loader)
    return base.dataset if issubclass(type(base), DataLoader) else None


def is_sharded(loader: Any) -> bool:
    """Whether the loader is known to deal its dataset out among several ranks."""
    if _is(loader, "accelerate.data_loader", "DataLoaderDispatcher"):
        return True
    base = _base_of(loader)
    if not issubclass(type(base), DataLoader):
        return False
    sampler = base.sampler if base.batch_sampler is None else base.batch_sampler
    if _is(sampler, "accelerate.data_loader", "BatchSamplerShard"):
        return bool(sampler.num_processes > 1)
    sampler = getattr(sampler, "sampler", sampler)
    return isinstance(sampler, DistributedSampler) and sampler.num_replicas > 1


def _is(value: object, module: str, name: str) -> bool:
    # Accelerate's loaders claim the class of the one that they wrap, so only type() tells.
    return type(value) is getattr(sys.modules.get(module), name, None)


def _is_prepared(loader: object) -> bool:
    return _is(loader, "accelerate.data_loader", "DataLoaderShard")


def _base_of(loader: Any) -> Any:
    """The loader inside a wrapper that passes its batches on in order."""
    if _is_prepared(loader):
        return loader.base_dataloader
    packages = "lightning.fabric", "lightning_fabric"
    if any(_is(loader, f"{package}.wrappers", "_FabricDataLoader") for package in packages):
        return loader._dataloader
    return loader


def _stateful_class() -> Any:
    return getattr(sys.modules.get("torchdata.stateful_dataloader"), "StatefulDataLoader", None)


def _is_stateful(loader: object) -> bool:
    return issubclass(type(loader), _stateful_class() or ())


def _unknown_ids(reason: str) -> InputError:
    return InputError(
        "invalid_argument",
        f"Which samples are in the loader's batches is unknown: {reason}. {_ADVICE}",
    )


def _check_order(loader: Any) -> None:
    kind = type(loader)
    if not issubclass(kind, DataLoader):
        raise _unknown_ids(f"a {kind.__name__} is no DataLoader")
    known = _stateful_class() if _is_stateful(loader) else DataLoader
    if (kind.__iter__, kind._get_iterator) != (known.__iter__, known._get_iterator):
        raise _unknown_ids(f"a {kind.__name__} iterates in its own way")
    if loader.num_workers > 0 and not getattr(loader, "in_order", True):
        raise _unknown_ids("with in_order=False they come in any order")


@contextmanager
def _tapped(loader: DataLoader[Any]) -> Iterator[Tap]:
    name = "sampler" if loader.batch_sampler is None else "batch_sampler"
    sampler = getattr(loader, name)

    def install(replacement: Any) -> None:
        vars(loader)[name] = replacement  # A DataLoader refuses plain assignment.
        if loader._iterator is not None:  # Persistent workers keep their own reference.
            loader._iterator._index_sampler = replacement

    dataset: Any = loader.dataset
    can_spare = name == "batch_sampler" and hasattr(dataset, "__len__") and len(dataset) > 0
    # A stateful loader would count the spare batch in its state.
    tap = tap_of(sampler, [[0]] if can_spare and not _is_stateful(loader) else [])
    install(tap)
    try:
        yield tap
    finally:
        install(sampler)


@contextmanager
def _watched(loader: Any, doubt: Doubt | None) -> Iterator[WatchedCollate | None]:
    collate = loader.collate_fn
    gets_batches = loader.batch_sampler is not None or isinstance(loader.sampler, BatchSampler)
    if doubt is None or collate in (default_collate, default_convert) or not gets_batches:
        yield None
    elif _has_workers_running(loader) and isinstance(loader._iterator._collate_fn, WatchedCollate):
        yield loader._iterator._collate_fn
    else:
        loader.collate_fn = WatchedCollate(collate, in_workers=loader.num_workers > 0)
        try:
            yield loader.collate_fn
        finally:
            loader.collate_fn = collate


def _has_workers_running(loader: Any) -> bool:
    return bool(loader.persistent_workers) and loader._iterator is not None


def _watch_apart(loader: Any, watch: WatchedCollate, batches: list[Any]) -> None:
    """Workers that were started before cannot be watched, so a new one loads a few batches again.

    Loading them here could leave the dataset with files open, which later workers would share.
    """
    sampling: dict[str, Any] = {"batch_sampler": batches}
    if loader.batch_sampler is None:
        sampling = {"sampler": batches, "batch_size": None}
    apart = DataLoader(
        loader.dataset,
        **sampling,
        num_workers=1,
        collate_fn=watch,
        timeout=loader.timeout,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
        generator=torch.Generator(),
    )
    with suppress(Exception):  # The loader itself raises it, when it comes to that batch.
        deque(apart, maxlen=0)
    loader._iterator._collate_fn = watch  # Later passes find the verdict there.


def _started(loader: Any) -> Iterator[Any]:
    """A loader has taken hold of its sampler and its collate function once it gives a batch."""
    batches = iter(loader)
    return chain(iter(list(islice(batches, 1))), batches)


def _restart(stateful: Any) -> None:
    """Its state_dict() has made the next iterator already, over the sampler without the tap."""
    with state_kept(stateful):
        stateful.load_state_dict(stateful.state_dict())
        stateful.state_dict()


def _batches_ahead(loader: Any, stateful: Any) -> int:
    """How many it has drawn since the one that it gave last."""
    iterator = stateful._iterator
    in_workers: int = iterator._send_idx - iterator._rcvd_idx if stateful.num_workers else 0
    return in_workers + (_is_prepared(loader) and not loader.end_of_dataloader)


def _sampled(loader: Any, base: Any, doubt: Doubt | None) -> Iterator[Step]:
    with _watched(base, doubt) as watch, _tapped(base) as tap:
        if _is_stateful(base) and base._initial_iter_for_state_dict:
            _restart(base)
        batches = _started(loader)
    # It draws the batches that it skips too, and one that resumes may do so.
    if _is_stateful(base):
        skipped = len(tap.drawn) - _batches_ahead(loader, base) - 1
    else:
        skipped = loader.skip_batches if _is_prepared(loader) else 0
    for _ in range(min(skipped, len(tap.drawn))):
        tap.drawn.popleft()
    if watch and _has_workers_running(base) and base._iterator._collate_fn is not watch:
        _watch_apart(base, watch, [indices for indices, _ in islice(tap.drawn, 4)])

    counter = RowCounter() if watch else None
    for batch in batches:
        indices, filler = tap.drawn.popleft()
        ids = _as_ids(indices)
        if (
            doubt
            and watch
            and counter
            and (watch.moves_samples or counter.is_short(batch, len(ids)))
        ):
            doubt(_MOVED)
            counter = None
        yield Step(batch, ids, filler)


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
    if _is_stateful(base):
        raise _unknown_ids("it dispatches batches, and may have resumed anywhere")
    in_sequence = isinstance(getattr(base.batch_sampler, "sampler", None), SequentialSampler)
    if not (in_sequence or isinstance(base.dataset, IterableDataset)):
        raise _unknown_ids("with dispatch_batches, only rank 0 sees the sampler")
    if loader.skip_batches:
        raise _unknown_ids("it dispatches batches, and skips some")


def _dispatched(loader: Any, doubt: Doubt | None) -> Iterator[Step]:
    """Rank 0 reads the samples in turn and deals them out, so an id is a place in that stream."""
    from accelerate.utils import find_batch_size

    rank, world_size = loader.state.process_index, loader.state.num_processes
    dealt = 0
    with _watched(loader.base_dataloader, doubt) as watch:
        batches = _started(loader)
    for batch in batches:
        if doubt and watch and watch.moves_samples:
            doubt(_MOVED)
        size = find_batch_size(batch)
        # The last step is filled up with the first samples.
        in_step = loader.remainder if loader.end_of_dataloader else size * world_size
        slots = range(rank * size, (rank + 1) * size)
        ids = [dealt + slot if slot < in_step else slot - in_step for slot in slots]
        dealt += in_step
        yield Step(batch, ids, padding=sum(slot >= in_step for slot in slots))
