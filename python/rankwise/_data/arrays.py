"""Recognises arrays and tensors, and makes NumPy arrays of users' numbers."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from .._errors import InputError
from .._types import Array

if TYPE_CHECKING:
    import torch

LISTS = (list, tuple, range)


def is_tensor(value: object) -> TypeGuard["torch.Tensor"]:
    # Nobody can hold a tensor before torch is imported, and importing it takes seconds.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> bool:
    """Whether it is a tensor, an array of any library, or a NumPy scalar."""
    kind = type(value)
    return (hasattr(kind, "__array__") or hasattr(kind, "__dlpack__")) and not issubclass(
        kind, str | bytes
    )


def one_of_each_type(items: Sequence[Any]) -> list[Any]:
    return list(dict(zip(map(type, items), items, strict=True)).values())


def check_depth(depth: int) -> None:
    # NumPy's limit on dimensions. The core has a lower one.
    if depth >= 64:
        raise InputError(
            "limit_exceeded",
            "A list nests too deeply. Flatten it, and check that no list contains itself.",
        )


def first_tensor(values: object, depth: int = 0) -> "torch.Tensor | None":
    """The value itself if it is a tensor, or else one from anywhere in its lists."""
    if not isinstance(values, list | tuple):
        return values if is_tensor(values) else None
    if set(map(type, values)) <= {float, int, bool}:
        return None
    check_depth(depth)
    in_items = (first_tensor(item, depth + 1) for item in values)
    return next((found for found in in_items if found is not None), None)


def as_numpy(values: Any) -> Array:
    if values is None or isinstance(values, str | bytes | Mapping):
        raise InputError(
            "invalid_dtype",
            f"Numbers are needed, not {type(values).__name__}. Pass a number, an array, a tensor "
            "or a list of these.",
        )
    if isinstance(values, np.ma.MaskedArray):
        raise InputError(
            "invalid_argument",
            "A masked array would lose its mask. Pass its .data, and ~its .mask as mask=.",
        )
    if isinstance(values, LISTS):
        array = _of_list(values)
    elif hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        array = np.from_dlpack(values)
    else:
        array = np.asarray(values)

    if array.dtype.name == "bfloat16":  # From JAX. float32 holds each value exactly.
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InputError(
            "invalid_dtype",
            f"A {type(values).__name__} has dtype {array.dtype}. Convert it to bool, an integer "
            "type or a real float of 16 to 64 bits, and use a mask in place of None, or NaN "
            'with nan="skip".',
        )
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"])


def _of_list(items: Sequence[Any]) -> Array:
    try:
        array = np.asarray(items)
    except ValueError:
        raise ragged_error() from None
    if array.size == 0 and not any(map(is_array, items)):
        return array.astype(np.int64)  # So that it will do for ids and labels too.
    # NumPy rounds large integers silently where a list also has floats or negative numbers.
    if array.dtype == np.float64 and (large := np.abs(array) >= 2**53).any():
        for number in np.asarray(items, object)[large]:
            if isinstance(number, int | np.integer) and int(number) != float(number):
                raise _inexact_error(int(number))
    return array


def converted(array: Array, dtype: Any) -> Array:
    """For one part of a list, to the dtype that all parts share. No integer may change."""
    result: Array = array.astype(dtype, copy=False)
    if array.dtype.kind in "iu" and result is not array:
        large = np.abs(array.astype(np.float64)) >= 2**53
        for number, kept in zip(array[large].tolist(), result[large].tolist(), strict=True):
            if number != kept:
                raise _inexact_error(number)
    return result


def _inexact_error(number: int) -> InputError:
    return InputError(
        "invalid_dtype",
        f"No one dtype holds {number} and the rest of its list exactly. Convert them to one type, "
        "or record them apart.",
    )


def ragged_error() -> InputError:
    return InputError(
        "invalid_shape",
        "The items of a list differ in shape. Give them one shape, or pass the values and the mask "
        "that rankwise.pad makes of them.",
    )


def encode(text: str) -> bytes:
    # A lone surrogate is not UTF-8, but a string may hold one.
    return text.encode("utf-8", "surrogatepass")
