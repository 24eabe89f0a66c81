"""A loader's batches with their ids, and keeping ranks in step over them."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .. import _core


class Step(NamedTuple):
    batch: Any
    ids: Any
    # The batch is only there for the model's collectives.
    filler: bool = False
    # How many rows at its end are known to repeat others.
    padding: int = 0


def in_lockstep(group: _core.Group, steps: Iterable[Step]) -> Iterator[Step]:
    """Repeats the last step as filler while other ranks go on. Without one, it only waits."""
    lockstep = _core.Lockstep(group)
    spare = None
    for step in steps:
        # Copies, since loops take keys out of their batches.
        spare = Step(copy.copy(step.batch), step.ids, filler=True)
        if not step.filler:
            lockstep.next(True)
            yield step
    while lockstep.next(False):
        if spare is not None:
            yield spare._replace(batch=copy.copy(spare.batch))
