"""A loader's batches with their ids, and keeping ranks in step over them."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from .. import _core
from .._errors import AgreedError, warn_of
from .._groups.group import Group
from .lending import lend


class Step(NamedTuple):
    batch: Any
    ids: Any
    # The batch is only there for the model's collectives.
    filler: bool = False
    # How many rows at its end are known to repeat others.
    padding: int = 0


def listed(ids: Any) -> list[Any]:
    """Ids as Python's own numbers or strings, however they were given."""
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if not isinstance(ids, list | tuple | range):
        return [ids]
    return [each.item() if hasattr(each, "item") else each for each in ids]


class Turns:
    """One loop that all ranks go through together. The core decides what each turn is for."""

    def __init__(
        self,
        group: Group,
        *,
        flush: Callable[[], None] = lambda: None,
        device: Any = None,
        strict: bool = False,
    ) -> None:
        self._group = group
        self._flush = flush
        self._device = device
        self._strict = strict
        self._steps = 0
        self.is_left = False

    def over(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Repeats the last step as filler while other ranks go on, or else a borrowed one."""
        spare = None
        for step in steps:
            # Copies, since loops take keys out of their batches.
            spare = Step(copy.copy(step.batch), step.ids, filler=True)
            if not step.filler:
                _, lender = self._wait_for("batch")
                if lender is not None:
                    self._borrow(lender, step)
                yield step
        while True:
            goes_on, lender = self._wait_for("filler" if spare or self._steps else "loan")
            if not goes_on:
                return
            if lender is not None:
                borrowed = self._borrow(lender, Step(None, None))
                spare = spare or borrowed
            if spare is not None:
                yield spare._replace(batch=copy.copy(spare.batch))

    def announce_flush(self) -> None:
        """Returns once every rank is about to flush."""
        _core.take_turn(self._group, "flush", self._steps)

    def announce_close(self) -> None:
        """Returns once every rank is about to save or finish."""
        self._wait_for("close")

    def _wait_for(
        self, wish: Literal["batch", "filler", "loan", "close"]
    ) -> tuple[bool, int | None]:
        while True:
            flush, step, lender = _core.take_turn(self._group, wish, self._steps)
            if not flush:
                self._steps += step
                return step, lender
            self._flush()

    def _borrow(self, lender: int, mine: Step) -> Step | None:
        if lent := lend(self._group, lender, mine.batch, mine.ids, self._device):
            return Step(*lent, filler=True)
        doubt = (
            f"A rank has no batch, and that of rank {lender} cannot be lent to it. A model with "
            "collectives of its own would hang. Make batches of plain dicts, lists, tuples, arrays "
            "and strings; or, if the model has no collectives, pass lockstep=False."
        )
        # At once, since such a model never gets as far as finish.
        if self._strict:
            raise AgreedError("unchecked_guess", doubt, [lender])
        warn_of([doubt])
        return None
