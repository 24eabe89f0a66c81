"""Looks into samples and batches, whatever containers they come in."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._data.arrays import is_tensor

Path = tuple[Any, ...]

SCALARS = (int, float, str, bytes, np.generic)
# A batch may refer to its tokenizer or its dataset, which are not worth a search.
_DEPTH = 4
_WIDTH = 64


def is_dense(value: object) -> bool:
    """Whether it is an array or a tensor with an ordinary shape."""
    if is_tensor(value):
        return not (value.is_nested or value.is_sparse)
    return isinstance(value, np.ndarray)


def children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The named parts of a container, or None for anything else."""
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, (*SCALARS, np.ndarray)) or is_tensor(value) or callable(value):
        return None
    names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
    return [(name, getattr(value, name, None)) for name in names] or None


def parts_of(value: Any, path: Path = ()) -> dict[Path, Any]:
    """All the scalars, arrays, lists and tuples in it. A list of scalars is not taken apart."""
    if isinstance(value, SCALARS) or is_dense(value):
        return {path: value}
    found = {}
    if isinstance(value, list | tuple):
        found[path] = value
        # A sample such as (text, label) is a record, though.
        is_flat = all(isinstance(item, SCALARS) for item in value[:2])
        if len(value) > _WIDTH or (is_flat and (path or len(value) > 4)):
            return found
    if len(path) < _DEPTH and not (isinstance(value, Mapping) and len(value) > _WIDTH):
        for name, part in children(value) or ():
            found |= parts_of(part, (*path, name))
    return found


def columns_of(batch: Any) -> dict[Path, Any]:
    """The parts of a batch that could have an entry for each sample."""
    return {
        path: part
        for path, part in parts_of(batch).items()
        if not isinstance(part, SCALARS) and getattr(part, "ndim", 1) > 0
    }


def content_of(value: Any, depth: int = 0) -> bytes | None:
    """Bytes that are equal for equal values, in any process. None if a part cannot be read."""
    if is_tensor(value) and is_dense(value):
        import torch

        # Other subclasses, such as DTensor, may communicate when they are read.
        if type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return None
        value = value.detach().cpu()
        value = (
            value.float() if value.itemsize < 4 and value.is_floating_point() else value
        ).numpy()
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return content_of(value.tolist(), depth + 1)
        return repr(value.shape).encode() + value.tobytes()
    if value is None or isinstance(value, SCALARS):
        return ascii(value).encode()
    parts = children(value) if depth < 2 * _DEPTH else None
    if parts is None:
        return None
    contents = []
    for _, part in parts:
        if (content := content_of(part, depth + 1)) is None:
            return None
        contents.append(content)
    return b"[" + b",".join(contents) + b"]"
