"""Evidence of whether ranks read one dataset, or each number a part of their own from 0."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .._data.arrays import is_tensor
from .columns import SCALARS, content_of
from .steps import Step, listed

_SAMPLES_READ = 8
# The keys of a batch's fingerprint are odd, and those of a length are even and positive.
_DATASET_KEY = 0


def fingerprints(
    loader: object, first: Step, *, rank: int, ids_are_indices: bool
) -> Iterator[tuple[int, int]]:
    """The keys and digests for the core's `fingerprint`, from a loader and its first step."""
    dataset, is_sharded = None, False
    if "torch" in sys.modules:
        from . import loaders

        dataset, is_sharded = loaders.dataset_of(loader), loaders.is_sharded(loader)
    if ids_are_indices:
        yield _DATASET_KEY, _checksum(_outline(dataset))
    elif is_sharded:
        yield 2 + 2 * _length(dataset), 0
    if is_sharded:
        return  # No other rank has these samples, except as filler.
    ids, content = content_of(listed(first.ids)), None
    with suppress(TypeError, RuntimeError):  # NumPy has no dtype for one of its tensors.
        content = content_of(first.batch)
    if ids is None or content is None:
        yield -1 - rank, 0  # Unlike any other rank's, so that the ranks compare their values.
    else:
        yield _checksum(ids) | 1, _checksum(content)


def _checksum(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())


def _length(dataset: Any) -> int:
    with suppress(TypeError):
        return len(dataset)
    return 0


def _outline(dataset: Any) -> bytes:
    """Its length, and what can be read of it without running code of the user's."""
    size = _length(dataset)
    places = [int(place) for place in np.linspace(0, size - 1, min(size, _SAMPLES_READ))]
    kind = type(dataset)
    parts: list[bytes] = []
    if kind in (list, tuple, range, np.ndarray) or kind is _class("torch", "Tensor"):
        parts = [_lasting_content(dataset[place]) for place in places]
    elif kind is _class("torch.utils.data", "TensorDataset"):
        parts = [_outline(tensor) for tensor in dataset.tensors]
    elif kind is _class("torch.utils.data", "ConcatDataset"):
        parts = [_outline(part) for part in dataset.datasets]
    elif kind is _class("torch.utils.data", "Subset"):
        parts = [_outline(dataset.dataset), *(b"%d" % dataset.indices[place] for place in places)]
    elif kind is _class("datasets", "Dataset") and places:
        stored = dataset.with_format("arrow")[places].columns[:1]
        parts = [ascii(column.to_pylist()).encode() for column in stored]
    return b",".join([b"%d" % size, *parts])


def _class(module: str, name: str) -> object:
    return getattr(sys.modules.get(module), name, None)


def _lasting_content(sample: Any) -> bytes:
    """Its first value alone, since loops add keys to their rank's samples and pad them in place."""
    if isinstance(sample, list | tuple | Mapping):
        fields = sample.values() if isinstance(sample, Mapping) else sample
        return _lasting_content(next(iter(fields), None))
    if isinstance(sample, (*SCALARS, np.ndarray)) or is_tensor(sample):
        with suppress(TypeError, RuntimeError):
            return content_of(sample) or b""
    return b""
