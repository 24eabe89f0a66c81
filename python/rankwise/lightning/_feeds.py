"""Stands in for a loader of validation, test or prediction, in the loop's iterator alone.

`Evaluation.over` fetches a batch as it starts a loader. Lightning starts one before the hooks that
open an epoch, and fetches after them, and the random numbers of training depend on that order.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from torch.utils.data import DataLoader, default_collate

from .._errors import InputError
from .._recording import loaders
from .._recording.collation import RowCounter, WatchedCollate
from .._recording.fingerprints import checksum_of
from ._samplers import Sampling, as_ids, index_sampler_of


class Draw(NamedTuple):
    ids: list[int] | None = None
    # It is only there for the model's collectives.
    is_filler: bool = False


class Feed:
    """Notes the ids of each batch. With `cuts`, the filler is never loaded."""

    def __init__(self, loader: Any, world_size: int, *, is_watched: bool, cuts: bool) -> None:
        self.loader = loader
        self.sampling = Sampling(loader, world_size)
        self.is_tapped = is_watched and _follows_its_sampler(loader)
        self.first_batch_checksum: int | None = None
        self._cuts = cuts
        self._needs_checksum = world_size > 1 and not self.sampling.is_dealt_to_all
        self._draws: list[Draw] = []
        self._batches: Iterator[Any] = iter(())
        self._given = 0
        self._watch: WatchedCollate | None = None
        self._counter = RowCounter()
        self._was_short = False

    @property
    def moves_samples(self) -> bool:
        """Whether the collate function was seen to sort, reorder, replace or drop them."""
        return self._watch is not None and (self._was_short or self._watch.moves_samples)

    def draw(self, number: int) -> Draw:
        return self._draws[number] if number < len(self._draws) else Draw()

    # Lightning sets the epoch of these.
    @property
    def sampler(self) -> Any:
        return getattr(self.loader, "sampler", None)

    @property
    def batch_sampler(self) -> Any:
        return getattr(self.loader, "batch_sampler", None)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Self:
        with ExitStack() as undo:
            if self.is_tapped:
                self._tap(undo)
                self._watch_collation(undo)
            self._batches = iter(self.loader)
        return self

    def __next__(self) -> Any:
        batch = next(self._batches)
        if self._given == 0 and self._needs_checksum:
            self.first_batch_checksum = checksum_of(batch)
        if self._watch and (ids := self.draw(self._given).ids):
            self._was_short |= self._counter.is_short(batch, len(ids))
        self._given += 1
        return batch

    def __reduce__(self) -> tuple[Any, ...]:
        """Lightning leaves a loader's iterator out of a pickled trainer, too."""
        return tuple, ()

    def _tap(self, undo: ExitStack) -> None:
        loader = self.loader
        name = "sampler" if loader.batch_sampler is None else "batch_sampler"

        def install(sampler: Any) -> None:
            vars(loader)[name] = sampler  # A DataLoader refuses plain assignment.
            if loader._iterator is not None:  # Persistent workers keep their own reference.
                loader._iterator._index_sampler = sampler

        sampler = index_sampler_of(loader)
        undo.callback(install, sampler)
        install(_Tap(sampler, self.sampling if self._cuts else None, self._draws))

    def _watch_collation(self, undo: ExitStack) -> None:
        loader = self.loader
        if loader.collate_fn is default_collate or loader.batch_sampler is None:
            return
        if loader.persistent_workers and loader._iterator is not None:
            in_use = loader._iterator._collate_fn
            self._watch = in_use if isinstance(in_use, WatchedCollate) else None
        else:
            undo.callback(setattr, loader, "collate_fn", loader.collate_fn)
            self._watch = WatchedCollate(loader.collate_fn, in_workers=loader.num_workers > 0)
            loader.collate_fn = self._watch


class _Tap:
    def __init__(self, sampler: Any, sampling: Sampling | None, draws: list[Draw]) -> None:
        self._sampler = sampler
        self._sampling = sampling
        self._draws = draws

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        batches = iter(self._sampler)  # At once, since a sampler may shuffle in this call.
        if self._sampling is None:
            return (self._noted(indices, False) for indices in batches)
        return (self._noted(*batch) for batch in self._sampling.without_filler(batches))

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers that are sent the loader, as part of a trainer, draw nothing from it."""
        return tuple, ()

    def _noted(self, indices: Any, is_filler: bool) -> Any:
        self._draws.append(Draw(as_ids(indices), is_filler))
        return indices


def _follows_its_sampler(loader: Any) -> bool:
    """Whether its next pass has a batch for each draw from its sampler, in their order."""
    # torchdata's loader goes on from a state that it has loaded, or has been asked for.
    resumes = any(
        getattr(loader, name, None) for name in ("next_iter_state", "_initial_iter_for_state_dict")
    )
    if resumes or not issubclass(type(loader), DataLoader):
        return False
    try:
        loaders.steps_of(loader)  # It refuses at once, and reads nothing until it is iterated.
    except InputError:
        return False
    return True
