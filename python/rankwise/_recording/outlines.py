"""What can be told of a dataset without running any code of the user's."""

import os
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .._data.arrays import is_tensor
from .columns import SCALARS, content_of

_SAMPLES_READ = 8
_ITEMS_READ = 512
# Collate functions change their own rank's samples in place, so later passes use the first reading.
_first_readings: deque[tuple[object, bytes]] = deque(maxlen=4 * _SAMPLES_READ)


def length_of(dataset: Any) -> int:
    with suppress(TypeError):
        return len(dataset)
    return 0


def outline_of(dataset: Any) -> bytes:
    """Its length and, if its class is a known one, a few of its samples."""
    size = length_of(dataset)
    places = [int(place) for place in np.linspace(0, size - 1, min(size, _SAMPLES_READ))]
    parts = [b"%d" % size]
    with suppress(Exception):  # Samples that defy reading must not end the evaluation.
        parts += _samples_of(dataset, places)
    return b",".join(parts)


def _samples_of(dataset: Any, places: list[int]) -> list[bytes]:
    kind = type(dataset)
    if kind in (list, tuple, range, np.ndarray, _class("torch", "Tensor")):
        return [_first_reading(dataset[place]) for place in places]
    if kind is _class("torch.utils.data", "TensorDataset"):
        return list(map(outline_of, dataset.tensors))
    if kind is _class("torch.utils.data", "ConcatDataset"):
        return list(map(outline_of, dataset.datasets))
    if kind is _class("torch.utils.data", "Subset"):
        return [outline_of(dataset.dataset), outline_of(dataset.indices)]
    if kind is _class("datasets", "Dataset"):
        from datasets.formatting import query_table

        stored = query_table(dataset.data, places, dataset._indices)
        return list(map(_content, stored.to_pylist()))
    return []


def _class(module: str, name: str) -> object:
    return getattr(sys.modules.get(module), name, None)


def _first_reading(sample: object) -> bytes:
    if not isinstance(sample, list | tuple | Mapping):
        return _content(sample)
    content = next((read for known, read in list(_first_readings) if known is sample), None)
    if content is None:
        _first_readings.append((sample, content := _content(sample)))
    return content


def _content(value: Any) -> bytes:
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(map(_content, value[:_ITEMS_READ]))
    if isinstance(value, str | os.PathLike) and os.path.isabs(value):
        value = os.path.basename(value)  # Each node may keep the files in a folder of its own.
    is_plain = isinstance(value, (*SCALARS, np.ndarray)) or is_tensor(value)
    return (content_of(value) if is_plain else None) or b""
