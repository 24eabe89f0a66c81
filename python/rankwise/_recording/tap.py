"""Stands in for a sampler and notes what it yields, so a shuffle is drawn only once."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

# The indices of a batch, and whether it is only filler.
Drawn = deque[tuple[Any, bool]]


class Tap:
    def __init__(self, sampler: Iterable[Any], spare: list[Any]) -> None:
        self._tapped = sampler
        self._spare = spare
        self.drawn: Drawn = deque()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tapped, name)

    def __iter__(self) -> Iterator[Any]:
        indices = iter(self._tapped)
        kind = _StatefulIterator if _has_state(indices) else _Iterator
        return kind(indices, list(self._spare), self.drawn)


def tap_of(sampler: Iterable[Any], spare: list[Any]) -> Tap:
    """`spare` is what it yields if the sampler yields nothing."""
    return (_StatefulTap if _has_state(sampler) else Tap)(sampler, spare)


class _Iterator:
    def __init__(self, indices: Iterator[Any], spare: list[Any], drawn: Drawn) -> None:
        self._tapped = indices
        self._spare = spare
        self._drawn = drawn

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        try:
            indices, filler = next(self._tapped), False
        except StopIteration:
            if not self._spare:
                raise
            # A rank without samples still needs a batch, to keep in step.
            indices, filler = self._spare[0], True
        self._spare = []
        # Samplers may go on changing a list that they have yielded.
        self._drawn.append((list(indices) if isinstance(indices, list) else indices, filler))
        return indices


def _has_state(value: object) -> bool:
    return hasattr(type(value), "state_dict") and hasattr(type(value), "load_state_dict")


class _Stateful:
    """torchdata saves and resumes in another way if the class has these methods."""

    _tapped: Any

    def state_dict(self) -> Any:
        return self._tapped.state_dict()

    def load_state_dict(self, state: Any) -> None:
        self._tapped.load_state_dict(state)


class _StatefulTap(_Stateful, Tap):
    pass


class _StatefulIterator(_Stateful, _Iterator):
    pass
