"""Between nested Python values and the core's rows.

An array gives rows of numbers. A list gives a row for each item, and a dict, tuple or dataclass of
these gives records.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy as shallow_copy
from dataclasses import is_dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _core
from .._errors import InputError
from .arrays import LISTS, as_numpy, is_array, is_tensor, one_of_each_type
from .containers import closed, opened
from .values import restore


def to_rows(name: str, values: Any, *, scalar_is_row: bool = False) -> _core.Rows:
    """The rows of values that have an entry for each row. `name` stands for them in errors."""
    try:
        return _to_rows(name, values, scalar_is_row)
    except RecursionError:
        raise InputError(
            "limit_exceeded",
            f"{name} nests too deeply. Flatten it, and check that no container contains itself.",
        ) from None


def _to_rows(path: str, values: Any, scalar_is_row: bool) -> _core.Rows:
    container = opened(values)
    if container is None or not _holds_columns(values, container[0]):
        if not scalar_is_row and not _has_rows(values):
            raise InputError(
                "invalid_shape",
                f"{path} is one {type(values).__name__}. Give a list or an array, with an entry "
                "for each row, or leave it out.",
            )
        with _errors_in(path):
            return _column(values)
    form, parts = container
    columns = _columns(path, form, parts, scalar_is_row)
    with _errors_in(path):
        return _core.Rows.of_columns(columns, form)


@contextmanager
def _errors_in(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.code, f"In {path}: {error}") from None


def _holds_columns(container: Any, form: str) -> bool:
    if not isinstance(container, tuple):
        return True
    # A DataLoader collates strings into a tuple, which is one column and not several.
    if form == "tuple":
        return len(container) > 0 and all(map(_has_rows, container))
    given = [part for part in container if part is not None]
    return len(given) > 0 and (
        all(map(_has_rows, given)) or any(is_array(part) and _has_rows(part) for part in given)
    )


def _columns(
    path: str, form: str, parts: Mapping[Any, Any], scalar_is_row: bool
) -> list[tuple[object, _core.Rows]]:
    if not parts:
        kind = "dataclass" if form == "named_tuple" else "dict"
        raise InputError("invalid_argument", f"{path} is an empty {kind}. Give it an entry.")
    # A field that a class declares cannot be left out, so None there stands for None in each row.
    unset = [key for key, part in parts.items() if part is None and form == "named_tuple"]
    made = {
        _checked_key(path, key): _to_rows(f"{path}[{key!r}]", part, scalar_is_row)
        for key, part in parts.items()
        if key not in unset or len(unset) == len(parts)
    }
    size = max(rows.size for rows in made.values())
    return [
        (key, made[key] if key in made else _core.Rows.of_objects([None] * size)) for key in parts
    ]


def _checked_key(path: str, key: object) -> object:
    if not isinstance(key, str | int) or isinstance(key, bool):
        raise InputError("invalid_name", f"{path} has the key {key!r}. Use strings or ints.")
    return key


def _column(values: Any) -> _core.Rows:
    if is_tensor(values):
        return _core.Rows.of_array(values, True)
    if is_array(values) and not isinstance(values, np.generic):
        kind = getattr(getattr(values, "dtype", None), "kind", "f")
        if kind not in "USOT":
            return _core.Rows.of_array(as_numpy(values), False)
        values = values.tolist()
        if kind != "O" and isinstance(values, list) and set(map(type, values)) <= {str, bytes}:
            return _core.Rows.of_strings(values)
    items = list(values) if isinstance(values, LISTS) else [values]
    samples = one_of_each_type(items)
    # The core would make the same of them as objects, only more slowly.
    if all(map(is_tensor, samples)):
        return _core.Rows.of_arrays(items, len(items) > 0)
    if all(map(is_array, samples)) and all(getattr(item, "ndim", 0) > 0 for item in items):
        return _core.Rows.of_arrays(items, any(map(is_tensor, samples)))
    return _core.Rows.of_objects(items)


def _has_rows(values: Any) -> bool:
    if isinstance(values, (*LISTS, Mapping)):
        return True
    return getattr(values, "ndim", 1) > 0 if is_array(values) else is_dataclass(type(values))


def collated_lists(batch: object) -> dict[int, object]:
    """By id: the lists that PyTorch's default collation has made of the parts of each sample."""
    if not isinstance(batch, Mapping | list | tuple):
        return {}
    parts = list(batch.values() if isinstance(batch, Mapping) else batch)
    holds_columns = isinstance(batch, list) and parts and all(map(_has_rows, parts))
    found: dict[int, object] = {id(batch): batch} if holds_columns else {}
    for part in parts:
        found |= collated_lists(part)
    return found


def with_tuples(values: Any, lists: Mapping[int, object]) -> Any:
    """Those lists hold columns, so they become tuples."""
    container = opened(tuple(values) if id(values) in lists else values)
    if container is None:
        return values
    form, parts = container
    changed = {key: with_tuples(part, lists) for key, part in parts.items()}
    if isinstance(values, Mapping | list | tuple):
        return closed(form, changed)
    # A dataclass always holds columns, which a named tuple in its place might not.
    twin = shallow_copy(values)
    for name, part in changed.items():
        object.__setattr__(twin, name, part)
    return twin


def from_rows(rows: _core.Rows, *, copy: bool = False) -> Any:
    """The inverse of to_rows. Arrays share the memory of `rows`, unless `copy` is set."""
    if rows.form == "objects":
        return rows.objects()
    if rows.form == "numbers":
        return arrays_of(rows, as_tensors=rows.are_tensors, copy=copy)
    columns = {key: from_rows(column, copy=copy) for key, column in rows.columns()}
    return closed(rows.form, columns)


def arrays_of(rows: _core.Rows, *, as_tensors: bool, copy: bool = False) -> Any:
    """Scalars as one array, and all other rows as a list of views into one."""
    dtype, elements = rows.elements()
    line = restore((dtype, elements.copy() if copy else elements), as_tensor=as_tensors)
    shapes = rows.shapes()
    if shapes.shape[1] == 0:
        return line
    sizes = shapes.prod(axis=1)
    if is_tensor(line):
        # These rows do not overlap, so none needs to know when another is written to.
        parts = list(line.unsafe_split_with_sizes(sizes.tolist()))
    else:
        parts = [line[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]
    if shapes.shape[1] == 1:
        return parts
    return [row.reshape(shape) for row, shape in zip(parts, shapes.tolist(), strict=True)]
