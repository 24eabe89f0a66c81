"""An evaluation's rows as a pandas table. pandas is imported only when one is asked for.

Every column is given its dtype. Left to infer, pandas turns integers beside None into floats, and
text into a dtype that has NaN for None and may refuse a lone surrogate.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.arrays import is_tensor
from .._data.containers import opened
from .._types import Array

if TYPE_CHECKING:
    from pandas import DataFrame

Path = tuple[str, ...]


def to_pandas(ids: Array, parts: Array, fields: Mapping[str, Any]) -> "DataFrame":
    import pandas as pd

    columns = [(("id",), ids), (("part",), parts), *_leaves((), fields)]
    index = pd.RangeIndex(len(ids))
    arrays = [_column(entries) for _, entries in columns]
    table = pd.DataFrame(
        {place: pd.Series(array, index, array.dtype) for place, array in enumerate(arrays)}
    )
    table.columns = pd.Index(_names([path for path, _ in columns]), dtype=object)
    return table


def _leaves(path: Path, entries: Any) -> Iterator[tuple[Path, Any]]:
    if (record := opened(entries)) is None:
        yield path, entries
        return
    for key, part in record[1].items():
        yield from _leaves((*path, str(key)), part)


def _names(paths: Sequence[Path]) -> list[str]:
    """Of columns that want one name, the least nested keeps it. No other column loses its own."""
    names = [".".join(path) for path in paths]
    taken, kept = set(names), set()
    for place in sorted(range(len(paths)), key=lambda place: len(paths[place])):
        if names[place] in kept:
            while names[place] in taken:
                names[place] += "_"
        taken.add(names[place])
        kept.add(names[place])
    return names


def _column(entries: Any) -> Any:
    if not isinstance(entries, list):
        return _without_tensor(entries)
    present = [item for item in entries if item is not None]
    if (dtype := _exact_dtype(present)) is None:
        return np.fromiter(map(_without_tensor, entries), object, len(entries))
    values = np.array([0 if item is None else item for item in entries], dtype)
    if len(present) == len(entries):
        return values
    from pandas import arrays

    nullable = {
        "bool": arrays.BooleanArray,
        "int64": arrays.IntegerArray,
        "float64": arrays.FloatingArray,
    }
    return nullable[dtype](values, np.array([item is None for item in entries]))


def _exact_dtype(items: Sequence[Any]) -> str | None:
    """One that holds them all without rounding, if they are numbers."""
    kinds = set(map(type, items))
    if kinds == {bool}:
        return "bool"
    if kinds == {int}:
        return "int64" if min(items) >= -(2**63) and max(items) < 2**63 else None
    if kinds in ({float}, {int, float}):
        return "float64" if all(type(it) is float or abs(it) <= 2**53 for it in items) else None
    return None


def _without_tensor(value: Any) -> Any:
    if not is_tensor(value):
        return value
    import torch

    # NumPy lacks bfloat16, and float32 holds it exactly.
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy()
