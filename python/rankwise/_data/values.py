"""What the binding calls for values that it cannot read itself, and what wraps its arrays."""

import reprlib
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

from .._errors import InputError
from .._types import Array
from .arrays import as_numpy, check_depth, encode, first_tensor, is_array, is_tensor
from .meshes import is_dtensor, shard_of_replicas

_TEXT_IDS = (str, PurePath, UUID)


def readable(values: Any, argument: str) -> Any:
    """The values as a plain array, a plain CPU tensor, or a copy from a device."""
    try:
        if first_tensor(values) is None:
            return as_numpy(values)
        from . import tensors

        return tensors.readable(values)
    except InputError as error:
        if not argument:
            raise
        raise InputError(error.code, f"In {argument}: {error}") from None


def summed_on_device(values: object, mask: object) -> Any:
    """A copy of their partial sums, or None if the values themselves are to be read."""
    if not is_tensor(values):
        return None
    from . import tensors

    return tensors.summed(values, mask)


def implied_shard(values: object) -> int | None:
    tensor = first_tensor(values)
    return shard_of_replicas(tensor) if is_dtensor(tensor) else None


def id_texts(ids: Any) -> list[str] | None:
    """Ids that are strings, paths or UUIDs, as strings. None if they are numbers."""
    if getattr(getattr(ids, "dtype", None), "kind", "i") in "UOT":
        ids = ids.tolist()
    if not (isinstance(ids, list | tuple) and ids and isinstance(ids[0], _TEXT_IDS)):
        return None
    for each in ids:
        if not isinstance(each, _TEXT_IDS):
            raise InputError(
                "invalid_dtype",
                f"One of the ids is a {type(each).__name__}. Give all as strings, or all as "
                "integers.",
            )
    return [each if isinstance(each, str) else str(each) for each in ids]


def _flattened(items: Any) -> tuple[Sequence[Any], list[int]]:
    """The innermost items of nested lists, and their shape. It stops where the lists differ."""
    shape: list[int] = []
    first = items
    while isinstance(first, list | tuple):
        check_depth(len(shape))
        shape.append(len(first))
        first = first[0] if first else None
    flat: Sequence[Any] = items
    for extent in shape[1:]:
        if not all(isinstance(row, list | tuple) and len(row) == extent for row in flat):
            break
        flat = [item for row in flat for item in row]
    return flat, shape


def key_texts(keys: Any, argument: str) -> tuple[list[bytes], list[int]] | None:
    """Keys that are strings, encoded and in row-major order, and their shape. None for numbers."""
    if is_array(keys) and getattr(getattr(keys, "dtype", None), "kind", "i") in "UOT":
        if 0 in keys.shape:
            return [], list(keys.shape)
        keys = keys.tolist()
    if isinstance(keys, str):
        return [encode(keys)], []
    if not isinstance(keys, list | tuple):
        return None
    keys, shape = _flattened(keys)
    if not any(isinstance(key, str) for key in keys):
        return None
    for key in keys:
        if not isinstance(key, str | int | np.integer):
            raise InputError(
                "invalid_dtype",
                f"In {argument}: A key is {reprlib.repr(key)}. Give strings or integers.",
            )
    return [encode(key if isinstance(key, str) else str(int(key))) for key in keys], shape


def restore(dense: tuple[str, Array], *, as_tensor: bool) -> Any:
    """What the binding wrote, as an array or a CPU tensor. Only a tensor can be bfloat16."""
    dtype, array = dense
    if not as_tensor and dtype != "bfloat16":
        return array
    import torch

    return torch.from_numpy(array).view(getattr(torch, dtype))


def restore_item(dense: tuple[str, Array], as_tensor: bool) -> Any:
    """The same for an array inside a row, where one of no dimensions is a NumPy scalar."""
    array = restore(dense, as_tensor=as_tensor)
    return array[()] if isinstance(array, np.ndarray) and array.ndim == 0 else array


def like(values: object, dense: tuple[str, Array]) -> Any:
    """What the binding wrote, as the kind of array that `values` is, and on its device."""
    tensor = first_tensor(values)
    restored = restore(dense, as_tensor=tensor is not None)
    if tensor is None:
        return restored
    from . import tensors

    return tensors.moved(restored, tensor.device)
