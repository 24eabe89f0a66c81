"""Counts and cuts the batches that a Trainer gives its model."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch
from transformers.trainer_pt_utils import find_batch_size


def samples_in(batch: Any) -> int:
    named = batch if isinstance(batch, Mapping) else {}
    rows: int = find_batch_size([named.get("input_ids"), batch]) or 1
    positions = named.get("position_ids")
    if isinstance(positions, torch.Tensor) and positions.shape[:-1] == (1,) and rows == 1:
        return max(int((positions == 0).sum()), 1)  # They are packed into one row.
    return rows


def cut(batch: Any, samples: int, part: slice) -> Any:
    """Some of its samples. None if it is not laid out by samples, as a packed batch is not."""
    with suppress(_NotBySamples):
        return _cut(batch, samples, part)
    return None


class _NotBySamples(Exception):
    pass


def _cut(value: Any, samples: int, part: slice) -> Any:
    if isinstance(value, Mapping):
        return {key: _cut(inner, samples, part) for key, inner in value.items()}
    if isinstance(value, list) and len(value) == samples:
        return value[part]
    if type(value) in (list, tuple):
        return type(value)(_cut(inner, samples, part) for inner in value)
    if getattr(value, "ndim", 0) == 0:
        return value
    if len(value) != samples:
        raise _NotBySamples
    return value[part]


def without(batch: Any, key: str | None) -> Any:
    if isinstance(batch, Mapping) and key in batch:
        return {name: value for name, value in batch.items() if name != key}
    return batch
