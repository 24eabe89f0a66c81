"""The batches of an evaluation, without filler and with their ids.

A model returns one loss for a whole batch, so filler has to go before the model sees it. What is
left are the very batches that one process would make, and so the same losses at any world size.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from accelerate.data_loader import BatchSamplerShard, DataLoaderDispatcher, IterableDatasetShard
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset
from transformers.trainer_utils import has_length

from .._errors import InputError
from .._groups.group import Group
from .._recording import loaders
from .._recording.steps import Step, listed
from ._batches import cut, samples_in, without
from ._hooks import swapped

_ADVICE = (
    'Give each sample its index, keep that in the batch, and tell the trainer: id_column="index".'
)
_MOVED = (
    "The collate function sorts, reorders, replaces or drops samples, so predictions may not be in "
    f"dataset order, and eval_loss may count samples that were dropped. {_ADVICE}"
)
_UNKNOWN = (
    "Which samples are in the loader's batches is unknown, so predictions are in the order in "
    f"which they came, and a sample that came twice counts twice. {_ADVICE}"
)
# Ids by arrival leave this much room for each batch, since no rank knows the sizes of the others'.
_ROOM = 1 << 24


class Source:
    def __init__(self, loader: Any, group: Group, id_column: str | None, undo: ExitStack) -> None:
        """It changes the loader until `undo` is closed."""
        self._loader = loader
        self._group = group
        self._id_column = id_column
        self._dataset: Any = getattr(loader, "dataset", None)
        self.doubts: set[str] = set()
        self._stop_filling(undo)

        is_stream = isinstance(self._dataset, IterableDataset)
        self.has_indices = id_column is None and not is_stream
        try:
            self._steps = loaders.steps_of(loader, self._doubt_order if id_column is None else None)
        except InputError:
            watch = None
            if self.has_indices:
                self.doubts.add(_UNKNOWN)
            elif id_column is None and isinstance(base := loaders._base_of(loader), DataLoader):
                watch = undo.enter_context(loaders._watched(base, self._doubt_order))
            self._steps = self._by_arrival(watch)
            self.has_indices = False

    def __iter__(self) -> Iterator[Step]:
        for step in self._with_samplers_padding(self._steps):
            yield self._with_own_ids(_without_padding(step))

    @property
    def size(self) -> int | None:
        """How many samples must come, if that is known."""
        if not (self.has_indices and has_length(self._dataset)):
            return None
        batches = self._loader.batch_sampler
        sampler = getattr(getattr(batches, "batch_sampler", batches), "sampler", None)
        if sampler is None or getattr(batches, "drop_last", False):
            return None
        if isinstance(sampler, DistributedSampler):
            return None if sampler.drop_last else len(self._dataset)
        is_whole = has_length(sampler) and len(sampler) == len(self._dataset)
        return len(self._dataset) if is_whole else None

    def batch_of(self, indices: list[int]) -> Any:
        return self._loader.collate_fn([self._loader.dataset[index] for index in indices])

    def _doubt_order(self, _: str) -> None:
        self.doubts.add(_MOVED)

    def _stop_filling(self, undo: ExitStack) -> None:
        for name in ("batch_sampler", "sampler"):
            if isinstance(sampler := getattr(self._loader, name, None), BatchSamplerShard):
                undo.enter_context(swapped(sampler, even_batches=False))
        if isinstance(self._dataset, IterableDatasetShard) and not self._dataset.drop_last:
            base = loaders._base_of(self._loader)
            undo.enter_context(swapped(base, dataset=_UnfilledShard(self._dataset)))
            # Persistent workers keep the dataset that they were started with.
            if base._iterator and not isinstance(base._iterator._dataset, _UnfilledShard):
                base._iterator = None

    def _by_arrival(self, watch: Any) -> Iterator[Step]:
        loader, rank = self._loader, self._group.rank
        for number, batch in enumerate(loader):
            if batch is None:  # Accelerate 1.10 gives this for an empty stream, and then fails.
                loader.end()
                return
            if watch and watch.moves_samples:
                self.doubts.add(_MOVED)
            samples = real = samples_in(batch)
            if type(loader) is DataLoaderDispatcher and loader.end_of_dataloader:
                real = min(max(loader.remainder - rank * samples, 0), samples)
            first = (number * self._group.size + rank) * _ROOM
            yield Step(batch, list(range(first, first + samples)), padding=samples - real)

    def _with_samplers_padding(self, steps: Iterator[Step]) -> Iterator[Step]:
        """A subclass may make its own loader, whose DistributedSampler repeats a last sample."""
        sampler = getattr(getattr(self._loader, "batch_sampler", None), "sampler", None)
        if not isinstance(sampler, DistributedSampler):
            yield from steps
            return
        left = len(range(sampler.rank, len(self._loader.dataset), sampler.num_replicas))
        for step in steps:
            yield step._replace(padding=max(len(step.ids) - left, 0))
            left -= len(step.ids)

    def _with_own_ids(self, step: Step) -> Step:
        if (key := self._id_column) is None:
            return step
        if not (isinstance(step.batch, Mapping) and key in step.batch):
            raise InputError(
                "invalid_argument",
                f"A batch has no {key!r}, which is the trainer's id_column. The samples must have "
                "it, and the collate function must pass it on.",
            )
        ids = listed(step.batch[key])
        return Step(without(step.batch, key), ids, step.filler or not ids)


def _without_padding(step: Step) -> Step:
    real = len(step.ids) - step.padding
    if real <= 0:
        return step._replace(filler=True)
    if step.padding == 0:
        return step
    batch = cut(step.batch, len(step.ids), slice(real))
    return step if batch is None else Step(batch, step.ids[:real])


class _UnfilledShard(IterableDataset[Any]):
    """This rank's batches of a stream that all ranks read. Accelerate would fill up the last."""

    def __init__(self, shard: Any) -> None:
        self._shard = shard

    def set_epoch(self, epoch: int) -> None:
        self._shard.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self._shard)

    def __iter__(self) -> Iterator[Any]:
        shard, whole = self._shard, copy.copy(self._shard)
        whole.batch_size, whole.num_processes, whole.process_index = 1, 1, 0
        size = shard.batch_size // (shard.num_processes if shard.split_batches else 1)
        for place, sample in enumerate(whole):
            if place // size % shard.num_processes == shard.process_index:
                yield sample
