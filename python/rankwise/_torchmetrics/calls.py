"""The arguments of a metric's update, cut into rows and joined again."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import torch

from .._errors import InputError

# Arguments by position and by keyword. Each row of a call is a call too, with a batch of one.
Call = dict[Any, Any]


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor))


def bytes_in(value: Any) -> int:
    return sum(tensor.nbytes for tensor in tensors_in(value))


def same(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    return (one == other) | (one.isnan() & other.isnan())


def moved(value: Any, device: torch.device | str | None, *, copy: bool = False) -> Any:
    return _with_tensors(value, lambda tensor: tensor.detach().to(device=device, copy=copy))


def widened(value: Any) -> Any:
    """With float32 in place of 16-bit floats, which it holds exactly."""
    narrow = (torch.float16, torch.bfloat16)
    return _with_tensors(value, lambda tensor: tensor.float() if tensor.dtype in narrow else tensor)


def _with_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, Mapping):
        return {key: _with_tensors(item, change) for key, item in value.items()}
    if isinstance(value, list) or type(value) is tuple:
        return type(value)(_with_tensors(item, change) for item in value)
    return value


def split(value: Any, size: int, path: str) -> list[Any]:
    """`path` stands for the value in errors."""
    if value is None or isinstance(value, bool):
        return [value] * size
    if isinstance(value, Mapping):
        columns = {key: split(item, size, f"{path}[{key!r}]") for key, item in value.items()}
        return [{key: column[row] for key, column in columns.items()} for row in range(size)]
    if isinstance(value, list | tuple) or (isinstance(value, torch.Tensor) and value.ndim > 0):
        if len(value) == size:
            return [value[row : row + 1] for row in range(size)]
        raise InputError(
            "invalid_shape",
            f"{path} has length {len(value)}, but the batch has {size}. Give an entry for each "
            "row, in the first dimension, and do not flatten it.",
        )
    if getattr(value, "ndim", 0) > 0:
        raise InputError(
            "invalid_argument",
            f"{path} is of type {type(value).__name__}, and TorchMetrics takes tensors. "
            "Convert it with torch.as_tensor.",
        )
    raise InputError(
        "invalid_shape",
        f"{path} is one {type(value).__name__}. Give a tensor or a list with an entry for each "
        "row, so that filler can be left out.",
    )


def layout(row: Any) -> Hashable:
    """Rows can be joined if theirs are equal."""
    if isinstance(row, torch.Tensor):
        return row.shape, row.dtype
    if isinstance(row, dict):
        return frozenset((key, layout(item)) for key, item in row.items())
    return "sequence" if isinstance(row, list | tuple) else repr(row)


def joined(rows: Sequence[Any]) -> Any:
    """The inverse of split."""
    first = rows[0]
    if isinstance(first, torch.Tensor):
        return torch.cat(list(rows))
    if isinstance(first, dict):
        return {key: joined([row[key] for row in rows]) for key in first}
    return list(chain.from_iterable(rows)) if isinstance(first, list | tuple) else first
