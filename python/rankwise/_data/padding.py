"""Between ragged rows and dense arrays. Tensors give tensors, on the same device."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._errors import InputError
from .._types import Values
from .arrays import (
    LISTS,
    as_numpy,
    converted,
    encode,
    first_tensor,
    is_array,
    one_of_each_type,
)
from .rows import arrays_of
from .values import like

Side = Literal["right", "left"]


class Padded(NamedTuple):
    """The result of `pad`."""

    values: Any
    """The padded rows, in their dtype: [rows, padded dimensions..., other dimensions...]."""
    mask: Any
    """True where a value is real. It is shaped [rows, padded dimensions...]."""
    lengths: Any
    """Each row's length as int64, shaped [rows], or [rows, dimensions] if several were padded."""
    side: Side
    """The end of each row that got the padding."""


def pad(
    rows: Any,
    *,
    side: Side = "right",
    fill: Values = 0,
    length: int | None = None,
    multiple: int = 1,
    dimensions: int = 1,
) -> Padded:
    """Pads rows of different lengths into one dense array. Strings and bytes become uint8.

    It pads with `fill` to the longest row or to `length`, rounded up to a multiple of `multiple`. A
    row longer than `length` is an error, and is never cut. `dimensions` is how many leading
    dimensions of each row are padded.
    """
    values, mask, lengths = _core.pad(_as_rows(rows), side, fill, length, multiple, dimensions)
    return Padded(like(rows, values), like(rows, mask), like(rows, lengths), side)


def stack(rows: Any) -> Any:
    """Stacks rows of one shape into one array, shaped [rows, ...]."""
    return like(rows, _core.stack(_as_rows(rows)))


def unpad(
    values: Padded | Values,
    *,
    lengths: Values | None = None,
    side: Side = "right",
    mask: Values | None = None,
) -> list[Any]:
    """Removes the padding from a dense array, and returns its rows as a list.

    Pass the result of `pad`, or an array of your own with its `lengths` or its `mask`. With a mask,
    each row keeps the positions where the mask is not zero, even if they are not adjacent.
    """
    if isinstance(values, Padded):
        if lengths is not None or mask is not None:
            raise InputError(
                "invalid_argument",
                "A Padded has its own lengths. Pass it alone, or pass its .values and its .side.",
            )
        return unpad(values.values, lengths=values.lengths, side=values.side)
    tensor = first_tensor(values)
    rows = arrays_of(_core.unpad(values, lengths, side, mask), as_tensors=tensor is not None)
    return list(rows) if tensor is None else [row.to(tensor.device) for row in rows]


def _as_rows(rows: Any) -> _core.Rows:
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "UST":
        rows = rows.tolist()
    if not isinstance(rows, LISTS):
        return _core.Rows.of_array(rows, False)
    samples = one_of_each_type(rows)
    if first_tensor(rows) is not None or any(map(is_array, samples)) or not samples:
        return _core.Rows.of_arrays(list(rows), False)
    if all(isinstance(sample, str | bytes) for sample in samples):
        return _core.Rows.of_strings([encode(row) if isinstance(row, str) else row for row in rows])
    # Python's numbers have no dtype, so each row takes the one that fits them all.
    arrays = list(map(as_numpy, rows))
    dtype = np.result_type(*{array.dtype for array in arrays if array.size} or {np.dtype(np.int64)})
    return _core.Rows.of_arrays([converted(array, dtype) for array in arrays], False)
