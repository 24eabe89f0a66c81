"""Between nested Python values and the core's flat, named lists of rows.

A column's name says how to put it back, so that a rank without rows of its own can do that too:

    sample["masks"]@torch   a tensor under a key of a dict
    sample(0)               an item of a tuple
    sample[:]["text"]       a key of each row, where the rows are dicts
    sample[:]<0>            an item of each row, where the rows are lists

Snapshots hold these names, so what is written here must stay readable.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from .._errors import InputError
from . import plain
from .arrays import LISTS, as_numpy, is_array, is_tensor, one_of_each_type
from .values import restore

# As in values.hpp.
Column: TypeAlias = tuple[str, Any]
Ragged: TypeAlias = tuple[str, Any, Any]

_EACH_ROW = "[:]"
_TENSORS = "@torch"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BARE = re.compile(r'[^\[(<@"]+')
_STEP = re.compile(rf"\[(?::|-?\d+|{_QUOTED})\]|\(\d+\)|<\d+>")
_NAME = re.compile(rf"({_QUOTED}|{_BARE.pattern})((?:{_STEP.pattern})*)({_TENSORS})?")


def split(name: str, values: object, *, scalar_is_row: bool = False) -> dict[str, Column]:
    """The columns of values that have an entry for each row."""
    root = name if _BARE.fullmatch(name) else json.dumps(name, ensure_ascii=False)
    columns = dict(_columns(root, values, scalar_is_row))
    if len(columns) > 1:
        lengths = {path: _length(column) for path, column in columns.items()}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{path} has {length}" for path, length in lengths.items())
            raise InputError(
                "invalid_shape", f"Each part needs an entry for each row, but {found}."
            )
    return columns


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
    if id(values) in lists or isinstance(values, tuple):
        return tuple(with_tuples(part, lists) for part in values)
    if isinstance(values, Mapping):
        return {key: with_tuples(part, lists) for key, part in values.items()}
    return values


def _length(column: Column) -> int:
    form, entries = column
    return 1 if form == "array" and entries.ndim == 0 else len(entries)


def _has_rows(values: Any) -> bool:
    return isinstance(values, (*LISTS, Mapping)) or (
        is_array(values) and getattr(values, "ndim", 1) > 0
    )


def _columns(path: str, values: Any, scalar_is_row: bool) -> Iterator[tuple[str, Column]]:
    # A DataLoader collates strings into a tuple, which is one column and not several.
    if isinstance(values, Mapping) or (
        isinstance(values, tuple) and values and all(map(_has_rows, values))
    ):
        if not values:
            raise InputError("invalid_argument", f"{path} is an empty dict. Give it an entry.")
        for step, key in _steps(path, values).items():
            yield from _columns(path + step, values[key], scalar_is_row)
    elif isinstance(values, LISTS):
        yield from _listed(path, list(values), _EACH_ROW)
    elif is_tensor(values):
        yield path + _TENSORS, ("array", values)
    elif is_array(values) and getattr(getattr(values, "dtype", None), "kind", "f") in "USOT":
        yield from _columns(path, values.tolist(), scalar_is_row)
    elif is_array(values):
        yield path, ("array", as_numpy(values))
    elif scalar_is_row:
        yield from _listed(path, [values], _EACH_ROW)
    else:
        raise InputError(
            "invalid_shape",
            f"{path} is one {type(values).__name__}. Give a list or an array, with an entry for "
            "each row.",
        )


def _listed(path: str, rows: list[Any], into_rows: str) -> Iterator[tuple[str, Column]]:
    samples = one_of_each_type(rows)
    if all(map(is_array, samples)):
        yield path + (_TENSORS if any(map(is_tensor, samples)) else ""), ("arrays", rows)
        return
    if all(isinstance(sample, bytes) for sample in samples):
        yield path, ("bytes", rows)
        return
    try:
        yield path, ("text", [plain.encode(row) for row in rows])
        return
    except plain.HoldsArray:
        pass

    # Arrays travel as columns of their own, so that they need not be read off their device yet.
    steps = _steps(path, rows[0])
    if not steps or any(_steps(path, row).keys() != steps.keys() for row in rows):
        raise InputError(
            "invalid_shape",
            f"The rows of {path} hold arrays, but not all in the same places. Make every row an "
            "array, or give all rows the same keys and lengths.",
        )
    for step, key in steps.items():
        yield from _listed(path + into_rows + step, [row[key] for row in rows], "")


def _steps(path: str, container: object) -> dict[str, Any]:
    """How a name spells each key or index of a container."""
    if isinstance(container, tuple):
        return {f"({index})": index for index in range(len(container))}
    if isinstance(container, list):
        return {f"<{index}>": index for index in range(len(container))}
    if not isinstance(container, Mapping):
        return {}
    for key in container:
        if not isinstance(key, str | int) or isinstance(key, bool):
            raise InputError("invalid_name", f"{path} has the key {key!r}. Use strings or ints.")
    return {f"[{json.dumps(key)}]": key for key in container}


def root_of(column_name: str) -> str:
    return _parse(column_name)[0]


def _parse(column_name: str) -> tuple[str, list[str], bool]:
    if (match := _NAME.fullmatch(column_name)) is None:  # From C++, where any name will do.
        return column_name, [], False
    root, steps, tensors = match.groups()
    return json.loads(root) if root.startswith('"') else root, _STEP.findall(steps), bool(tensors)


def join(columns: Mapping[str, Ragged]) -> dict[str, Any]:
    """The inverse of split, for the columns of any number of names."""
    by_root = defaultdict(list)
    for column_name, ragged in columns.items():
        root, steps, as_tensors = _parse(column_name)
        by_root[root].append((steps, rows_of(ragged, as_tensors=as_tensors)))
    return {root: _nest(leaves, each_row=False) for root, leaves in by_root.items()}


def _nest(leaves: Sequence[tuple[list[str], Any]], each_row: bool) -> Any:
    for steps, rows in leaves:
        if not steps:
            return rows
    by_step = defaultdict(list)
    for steps, rows in leaves:
        by_step[steps[0]].append((steps[1:], rows))
    if _EACH_ROW in by_step:
        return _nest(by_step[_EACH_ROW], each_row=True)

    bracket = leaves[0][0][0][0]
    parts = {json.loads(step[1:-1]): _nest(inner, each_row) for step, inner in by_step.items()}
    keys = list(parts) if bracket == "[" else sorted(parts)

    def assemble(items: Sequence[Any]) -> Any:
        if bracket == "[":
            return dict(zip(keys, items, strict=True))
        return tuple(items) if bracket == "(" else list(items)

    ordered = [parts[key] for key in keys]
    return list(map(assemble, zip(*ordered, strict=True))) if each_row else assemble(ordered)


def rows_of(ragged: Ragged, *, as_tensors: bool) -> Any:
    """Scalars as one array, and all other rows as a list. Rows of numbers share their memory."""
    form, content, shapes = ragged
    if form == "bytes":
        return content
    if form == "text":
        return list(map(plain.decode, content))
    line = restore((form, content), as_tensor=as_tensors)
    if shapes.shape[1] == 0:
        return line
    sizes = shapes.prod(axis=1)
    if is_tensor(line):
        # These rows do not overlap, so none needs to know when another is written to.
        rows = list(line.unsafe_split_with_sizes(sizes.tolist()))
    else:
        rows = [line[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]
    if shapes.shape[1] == 1:
        return rows
    return [row.reshape(shape) for row, shape in zip(rows, shapes.tolist(), strict=True)]
