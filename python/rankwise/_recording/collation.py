"""Checks that a collate function gives its samples a row each, in their order.

The ids of a batch are the sampler's indices only if it does.
"""

import copy
import ctypes
import multiprocessing
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from .columns import SCALARS, Path, columns_of, content_of, is_dense, parts_of
from .trials import trials

# Longer values, such as sound and images, are left to trials.
_LONGEST_COMPARED = 8192
_TRIED_SAMPLES = 4


class WatchedCollate:
    """Stands in for a collate function, in whichever process that runs, and returns its batches."""

    def __init__(self, collate: Callable[[Any], Any], *, in_workers: bool) -> None:
        self._collate = collate
        self._moves = multiprocessing.RawValue(ctypes.c_bool) if in_workers else ctypes.c_bool()
        self._batches = 0
        self._tried_uneven = False
        # Pairs of a sample's field and a batch's column that have nothing to do with each other.
        self._unrelated: set[tuple[Path, Path]] = set()

    @property
    def moves_samples(self) -> bool:
        """Whether it was seen to sort, reorder, replace or drop them."""
        return bool(self._moves.value)

    def __call__(self, samples: Any) -> Any:
        before = None
        if isinstance(samples, list) and len(samples) > 1 and not self.moves_samples:
            with suppress(Exception):
                # Collate functions sort their list in place, and take keys out of their samples.
                before = [s if is_dense(s) else copy.copy(s) for s in samples]
        batch = self._collate(samples)
        if before is not None:
            with suppress(Exception):  # Values that defy comparison must not end the evaluation.
                if self._moved(before, columns_of(batch)):
                    self._moves.value = True
        return batch

    def _moved(self, samples: list[Any], columns: dict[Path, Any]) -> bool:
        if any(sample is None for sample in samples):
            return True  # That is how datasets mark a sample for dropping.
        parts = [parts_of(sample) for sample in samples]
        sizes = [sum(map(_length, each.values())) for each in parts]
        # A sort leaves equal lengths where they are, so the first unequal ones get a trial too.
        self._batches += 1
        is_first_uneven = len(set(sizes)) > 1 and not self._tried_uneven
        is_tried = is_first_uneven or self._batches.bit_count() == 1
        self._tried_uneven |= is_first_uneven
        moved = self._compare(samples, parts, columns, every_field=is_tried)
        if moved is not None or not is_tried:
            return bool(moved)
        places = [sizes.index(min(sizes)), sizes.index(max(sizes)), *range(len(samples))]
        chosen = [samples[place] for place in list(dict.fromkeys(places))[:_TRIED_SAMPLES]]
        return _moves_copies(self._collate, chosen) or _forgets_order(self._collate, *chosen[:2])

    def _compare(
        self,
        samples: list[Any],
        parts: list[dict[Path, Any]],
        columns: dict[Path, Any],
        *,
        every_field: bool,
    ) -> bool | None:
        """Looks for the samples' own values in the rows. None if that does not settle it."""
        rows_of: dict[Path, list[Any] | None] = {}
        suspects = []
        in_order, is_distinct = 0, False
        fields = [path for path in parts[0] if all(path in each for each in parts)]
        for field in fields:
            related = [path for path in columns if (field, path) not in self._unrelated]
            values = _plain_rows([each[field] for each in parts]) if related else None
            if values is None:
                continue
            found = []
            for path in related:
                if path not in rows_of:
                    rows_of[path] = _plain_rows(columns[path])
                rows = _unpacked(rows_of[path] or [], values)
                if len(rows) == len(values) and all(map(_holds, rows, values)):
                    in_order += 1
                    is_distinct |= len(set(map(_hashable, values))) == len(values)
                    break
                if rows and all(any(_holds(row, value) for value in values) for row in rows):
                    found.append((field, path, values, rows))
                elif len(rows) > 1 and not any(map(_holds, rows, values)):
                    self._unrelated.add((field, path))
            else:
                suspects += found
            if is_distinct and not every_field:
                return False
        for field, path, values, rows in suspects:
            if self._is_no_accident(samples, path, values, rows):
                return True
            self._unrelated.add((field, path))
        return False if is_distinct and in_order == len(fields) else None

    def _is_no_accident(
        self, samples: list[Any], path: Path, values: list[Any], rows: list[Any]
    ) -> bool:
        """A row holds another sample's value. So may a length, or a label that was clipped."""
        strays = (i for i, row in enumerate(rows[: len(values)]) if not _holds(row, values[i]))
        place = next(strays, None)
        if place is None and len(rows) > len(values):
            return False
        row = rows[place or 0]
        owner = next(i for i, value in enumerate(values) if _holds(row, value))

        def gives_that_row(index: int) -> bool:
            (made,) = trials(self._collate, [[samples[index]] * 3])
            alone = _unpacked(_plain_rows(made.get(path, [])) or [], [values[index]] * 3)
            return len(alone) == 3 and all(_holds(each, values[owner]) for each in alone)

        return gives_that_row(owner) and not gives_that_row(len(rows) if place is None else place)


def _length(value: Any) -> int:
    return len(value) if hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0 else 0


def _plain(value: Any, ndim: int) -> Any:
    """A scalar or nested lists, up to `ndim` deep, with floats as float32. Otherwise None."""
    if isinstance(value, torch.Tensor | np.ndarray):
        on_host = isinstance(value, np.ndarray) or value.is_cpu
        if not on_host or value.ndim > ndim or (value.ndim and value.shape[-1] > _LONGEST_COMPARED):
            return None
        if isinstance(value, torch.Tensor):
            return (value.float() if value.is_floating_point() else value).tolist()
        return (value.astype(np.float32) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, float | np.floating):
        return ctypes.c_float(float(value)).value
    if isinstance(value, SCALARS):
        return value
    if not isinstance(value, list | tuple) or ndim == 0 or len(value) > _LONGEST_COMPARED:
        return None
    if set(map(type, value)) <= {int, str}:
        return list(value)
    items = [_plain(item, ndim - 1) for item in value]
    return None if any(item is None for item in items) else items


def _plain_rows(column: Any) -> list[Any] | None:
    rows: list[Any] | None = _plain(column, 2)
    return rows


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _holds(row: Any, value: Any) -> bool:
    """Whether the row is the value, perhaps with padding at one end."""
    if isinstance(row, list) and isinstance(value, list):
        return value in (row[: len(value)], row[len(row) - len(value) :])
    return bool(row == value) or (row != row and value != value)


def _unpacked(rows: list[Any], values: list[Any]) -> list[Any]:
    """If one row is all the values end to end, they themselves, in the order that it has."""
    if len(rows) != 1 or not all(isinstance(each, list) for each in (*rows, *values)):
        return rows
    if rows[0] == [item for value in values for item in value]:
        return values
    start, found = 0, []
    unused = sorted(filter(None, values), key=len, reverse=True)
    while value := next((v for v in unused if rows[0][start : start + len(v)] == v), None):
        unused.remove(value)
        found.append(value)
        start += len(value)
    return found if start == len(rows[0]) else []


def _moves_copies(collate: Callable[[Any], Any], samples: list[Any]) -> bool:
    """For batches that do not show their samples' values, such as tokenised text.

    Copies of a sample give equal rows, which must lie where the copies did. No sort, reversal or
    rotation leaves this pattern as it is. Rows that were masked at random equal no other, and so
    tell nothing.
    """
    pattern = [0, *range(len(samples)), *range(len(samples))]
    (first,) = trials(collate, [[samples[index] for index in pattern]])
    suspects = _moved_columns(first, pattern)
    if not suspects:
        return False
    # A column may have had as many rows by chance, or hold coin flips, whose counts vary.
    pattern = [0, 0, *pattern]
    again = trials(collate, [[samples[index] for index in pattern]] * 6)
    suspects &= {path for made in again for path in _moved_columns(made, pattern)}
    return any(
        all(_rows_in(made.get(path)) == _rows_in(again[0].get(path)) for made in again)
        for path in suspects
    )


def _forgets_order(collate: Callable[[Any], Any], first: Any, second: Any) -> bool:
    """A sort makes one batch of two samples in either order, whatever the batch's layout."""

    def content(*samples: Any) -> bytes | None:
        # Each trial starts from the same random state, so noise does not hide the likeness.
        (columns,) = trials(collate, [list(samples)])
        return content_of(columns) if columns else None

    mixed = content(first, second)
    if mixed is None or mixed != content(second, first):
        return False
    # The two may simply look alike in a batch.
    return mixed not in (content(first, first), content(second, second))


def _rows_in(column: Any) -> Counter[bytes | None]:
    return Counter(map(content_of, () if column is None else column))


def _moved_columns(columns: dict[Path, Any], pattern: list[int]) -> set[Path]:
    moved, any_kept = set(), False
    for path, column in columns.items():
        rows = list(map(content_of, column)) if len(column) == len(pattern) else [None]
        counts = Counter(rows)
        if None in counts or len(counts) == 1:
            continue
        if len(set(zip(pattern, rows, strict=True))) == len(set(pattern)):
            any_kept = True
        elif min(counts.values()) > 1 and sum(count % 2 for count in counts.values()) == 1:
            moved.add(path)
    # Beside a column that is in order, single numbers are more likely to count rows than to move.
    return {path for path in moved if not any_kept or _length(columns[path][0]) > 1}


class RowCounter:
    """Notices a batch with fewer rows than samples. It needs nothing from the workers."""

    def __init__(self) -> None:
        # The columns that have had a row for each sample in every batch so far.
        self._full: set[Path] | None = None

    def is_short(self, batch: Any, samples: int) -> bool:
        columns = columns_of(batch)
        if isinstance(batch, tuple) and len(batch) != samples:
            columns.pop((), None)  # It holds the columns, and is none itself.
        if not columns:
            return False
        lengths = {path: len(column) for path, column in columns.items()}
        if samples == 1:  # A packed batch has one row too, so there is nothing to learn.
            return max(lengths.values()) == 0
        full = {path for path, length in lengths.items() if length == samples}
        earlier, self._full = self._full, full if self._full is None else self._full & full
        shapes = [column.shape for column in columns.values() if is_dense(column)]
        if earlier and all(0 <= lengths.get(path, -1) < samples for path in earlier):
            # Sequences that lie along the first dimension may have been as long by chance.
            return not all(getattr(columns[p], "shape", ())[1:2] == (samples,) for p in earlier)
        is_packed = any(len(shape) > 1 and shape[0] == 1 for shape in shapes)
        is_time_major = any(shape[1:2] == (samples,) for shape in shapes)
        return max(lengths.values()) < samples and not is_packed and not is_time_major
