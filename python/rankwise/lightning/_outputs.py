"""Takes what predict_step returns apart into columns, and makes batches of the same kind again."""

import copy
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from .._data.arrays import is_array
from .._data.containers import opened
from .._errors import InputError


def evidence_in(output: Any, samples: int, path: str = "output") -> Iterator[tuple[str, str]]:
    """Whether each of its lists has "rows", or "columns" as collated batches do, if that shows."""
    if isinstance(output, list):
        if len(output) != samples:
            yield path, "columns"
        elif not all(_is_column(item, samples) for item in output):
            yield path, "rows"
            return
    for key, part in (_parts(output) or {}).items():
        yield from evidence_in(part, samples, f"{path}[{key!r}]")


class Layout:
    """How outputs are made up, from the evidence of all batches on all ranks."""

    def __init__(self, evidence: set[tuple[str, str]]) -> None:
        self._evidence = evidence

    def columns_of(self, output: Any, samples: int, path: str = "output") -> dict[str, Any]:
        if output is None:
            return {}
        if (parts := self._parts(output, path)) is not None:
            columns: dict[str, Any] = {}
            for key, part in parts.items():
                columns |= self.columns_of(part, samples, f"{path}[{key!r}]")
            return columns
        if samples == 1 and is_array(output) and output.ndim == 0:  # It has been squeezed.
            output = output[None]
        has_rows = isinstance(output, list | tuple) or (is_array(output) and output.ndim > 0)
        if not has_rows or len(output) != samples:
            raise InputError("invalid_shape", f"{path} lacks an entry for each sample")
        return {path: list(output) if isinstance(output, tuple) else output}

    def batches(
        self, model: Any, samples: int, columns: Mapping[str, Any], batch_size: int
    ) -> list[Any]:
        """Outputs like `model`, which has `samples` rows.

        A batch ends early where the rows of an array change their shape, so nothing is padded.
        """
        total = len(next(iter(columns.values())))
        starts = set(range(0, total, batch_size))
        for path, column in self.columns_of(model, samples).items():
            if is_array(column) and column.ndim > 1:
                shapes = [row.shape for row in columns[path]]
                starts.update(i + 1 for i, (a, b) in enumerate(pairwise(shapes)) if a != b)
        spans = pairwise([*sorted(starts), total])
        return [self._batch(model, columns, slice(*span), "output") for span in spans]

    def _batch(self, model: Any, columns: Mapping[str, Any], span: slice, path: str) -> Any:
        if (parts := self._parts(model, path)) is not None:
            made = {k: self._batch(p, columns, span, f"{path}[{k!r}]") for k, p in parts.items()}
            return with_parts(model, made)
        if model is None:
            return None
        rows = columns[path][span]
        if isinstance(model, torch.Tensor):
            return rows.clone() if isinstance(rows, torch.Tensor) else torch.stack(rows)
        return np.array(rows) if is_array(model) else type(model)(rows)

    def _parts(self, output: Any, path: str) -> Mapping[Any, Any] | None:
        if not isinstance(output, list) or (path, "columns") in self._evidence:
            return _parts(output)
        if (path, "rows") not in self._evidence:
            raise InputError(
                "invalid_shape",
                f"{path} is a list that may hold rows or columns (columns can go in a tuple)",
            )
        return None


def with_parts(model: Any, parts: Mapping[Any, Any]) -> Any:
    """A container of the same class."""
    if isinstance(model, list | tuple):
        kind: Any = type(model)
        return getattr(kind, "_make", kind)(parts.values())
    twin = copy.copy(model)
    for key, part in parts.items():
        if isinstance(model, Mapping):
            twin[key] = part
        else:
            object.__setattr__(twin, key, part)
    return twin


def _parts(output: Any) -> Mapping[Any, Any] | None:
    if isinstance(output, list):
        return dict(enumerate(output))
    # A DataLoader collates strings into a tuple, which is one column and not several.
    if type(output) is tuple and all(isinstance(item, str | bytes) for item in output):
        return None
    container = opened(output)
    return None if container is None else container[1]


def _is_column(item: Any, samples: int) -> bool:
    has_rows = isinstance(item, tuple) or (is_array(item) and item.ndim > 0)
    return has_rows and len(item) == samples
