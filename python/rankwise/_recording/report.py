"""What a sync or an evaluation has found."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from .. import _core as core
from .._types import Array


def as_ordered_dict(mapping: Mapping[str, Any]) -> tuple[Any, ...]:
    """For __reduce__. It is the one kind of dict that torch.load rebuilds by default."""
    return OrderedDict, (), None, None, iter(mapping.items())


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _show_array(name: str, array: Array) -> str:
    start = f"{_printable(name)} = "
    return start + np.array2string(array, separator=", ", prefix=start, threshold=64)


class Report(dict[str, float]):
    """A read-only dict from metric names to results, sorted by name.

    Read one result with `report["loss"]`, or all with `for name, value in report.items()`.
    `print(report)` shows a table, followed by any arrays. You can pass a report to a logger or to
    `json` as it is. Copies and pickles of it are ordinary, writable dicts.

    A result is an int for counts and for sums and extremes of integers, and a float otherwise. A
    mean, minimum or maximum of no elements is absent from the report, rather than zero or NaN.
    """

    # The binding makes reports. A slot spares each of them a second dict.
    __slots__ = ("__dict__", "__weakref__", "_core")
    _core: core.Report

    def __new__(cls, values: Any) -> Any:
        # Lightning and Accelerate change a dict's values by calling its type on the new ones.
        return dict(values)

    def count(self, name: str) -> int:
        """How many elements went into the metric: 0 if it is absent."""
        return self._core.count(name)

    def skipped(self, name: str) -> int:
        """How many NaNs were left out of the metric under `nan="skip"`."""
        return self._core.skipped(name)

    def keys_of(self, name: str) -> list[str]:
        """The `by` keys of a metric on all ranks, sorted. Each key's result is at "name/key"."""
        return self._core.keys(name)

    def integer_keys(self, name: str) -> list[int]:
        """The `by` keys of a metric as integers, ascending. `keys_of` sorts "10" before "2"."""
        return self._core.integer_keys(name)

    def array(self, name: str) -> Array:
        """An array result, such as a histogram's bins, as float64 or int64."""
        return self._core.array(name)

    def array_names(self) -> list[str]:
        """The names that `array` takes, sorted. Iterating the report gives only its numbers."""
        return self._core.array_names()

    def confusion(self, name: str) -> core.Confusion:
        """The confusion matrix and scores of a metric that was recorded with `classify`."""
        return self._core.confusion(name)

    def to_json(self) -> str:
        """One line of valid JSON, with "values" and "arrays". NaN and infinities are strings."""
        return self._core.to_json()

    def __missing__(self, name: object) -> float:
        if not isinstance(name, str):
            raise KeyError(name)
        return self._core.value(name)

    def __str__(self) -> str:
        lines = [("metric", "value", "count")] + [
            (_printable(name), repr(value), str(self.count(name))) for name, value in self.items()
        ]
        names, values, counts = (max(map(len, column)) for column in zip(*lines, strict=True))
        table = [f"{a:<{names}}  {b:>{values}}  {c:>{counts}}" for a, b, c in lines]
        arrays = [_show_array(name, self.array(name)) for name in self.array_names()]
        return "\n".join(table + arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_ordered_dict(self)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A report is read-only. Change dict(report) instead.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse
