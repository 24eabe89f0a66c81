"""Filler in an evaluation of GRPO or RLOO: where it is, and how to keep it from the user's code.

A prompt's completions lie on several ranks, and TRL gathers them by rank, so generation needs
batches of one size. The filler that makes them so is whole prompts at the end of the last step.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import torch
from accelerate.data_loader import BatchSamplerShard, IterableDatasetShard

from .._hooks import swapped
from .trace import Function


class RowCount:
    """How many rows all ranks get from a loader, filler apart."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._total: int | None = None

    def real_among(self, start: int, rows: int) -> int:
        """Of a step's rows, which all ranks together draw after `start` others."""
        return rows if self._total is None else min(rows, self._total - start)

    @contextmanager
    def counting(self) -> Iterator[None]:
        batches, stream = self._loader.batch_sampler, self._loader.dataset
        if isinstance(batches, BatchSamplerShard):
            self._total = len(batches.batch_sampler.sampler)
            with swapped(batches, even_batches=True):
                yield
        elif isinstance(stream, IterableDatasetShard):
            with swapped(stream, dataset=self._counted(stream.dataset)):
                yield
        else:
            yield

    def _counted(self, stream: Any) -> Iterator[Any]:
        """The loader has come to the end by the time it makes a batch with filler."""
        total = 0
        for row in stream:
            total += 1
            yield row
        self._total = total


def scoring_only(real: int, rows: int, function: Any) -> Any:
    """A reward function that is given only the first rows, so that what it logs is of those."""
    cut = partial(_first_of_each, real, rows)

    def score(**columns: Any) -> list[Any]:
        return [*function(**cut(columns)), *[0.0] * (rows - real)]

    async def score_async(**columns: Any) -> list[Any]:
        return [*await function(**cut(columns)), *[0.0] * (rows - real)]

    if isinstance(function, torch.nn.Module):
        return function  # A reward model logs nothing.
    calls: tuple[Function, ...] = function, type(function).__call__
    return score_async if any(map(inspect.iscoroutinefunction, calls)) else score


def first_rows(real: int, batch: dict[str, Any], trl: ModuleType) -> dict[str, Any]:
    """Of a generated batch. Images are cut as TRL cuts them into micro-batches."""
    rows = len(batch["completion_ids"])
    if "pixel_values" not in batch:  # From TRL 1.21 on, images stay in a list with one entry a row.
        return _first_of_each(real, rows, batch)
    kept = _first_of_each(real, rows, trl.split_pixel_values_by_grid(batch))
    return dict(trl.unsplit_pixel_values_by_grid(kept))


def _first_of_each(real: int, rows: int, columns: dict[str, Any]) -> dict[str, Any]:
    return {name: _first(real, rows, column) for name, column in columns.items()}


def _first(real: int, rows: int, column: Any) -> Any:
    is_column = isinstance(column, list) or (isinstance(column, torch.Tensor) and column.ndim > 0)
    return column[:real] if is_column and len(column) == rows else column
