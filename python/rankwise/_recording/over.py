"""The loop of Evaluation.over."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

from .._data.arrays import is_tensor
from .._data.rows import collated_lists
from .._groups.group import Group
from .._types import Keys
from .columns import content_of
from .steps import Step, Turns

if TYPE_CHECKING:
    from .evaluation import Batch, Evaluation

T = TypeVar("T")


def batches_with_rows(
    evaluation: "Evaluation",
    loader: Iterable[T],
    ids: str | Callable[[T], Keys] | None,
    lockstep: bool,
) -> Iterator[tuple[T, "Batch"]]:
    steps = _steps_of(evaluation, loader, ids)
    by_default = getattr(getattr(loader, "collate_fn", None), "__name__", "") == "default_collate"
    evaluation._forget_left_loop()
    outer = evaluation._turns
    if lockstep:
        turns = Turns(
            evaluation._group,
            flush=lambda: evaluation._core.flush(False),
            device=getattr(loader, "device", None),
            strict=evaluation._strict,
        )
        steps = turns.over(steps)
        # Without a sink there are no flushes to serve.
        evaluation._turns = None if evaluation._sink is None else turns
    # After a break the turns go on until finish, since another rank may be waiting in flush.
    left = None if outer else evaluation._turns
    try:
        for step in steps:
            if step.filler and not lockstep:
                continue
            rows = _rows_for(evaluation, step)
            if by_default:
                rows._collated_lists = collated_lists(step.batch)
            yield step.batch, rows
        left = None
    finally:
        evaluation._turns = outer or left
        if left:
            left.is_left = True


def _steps_of(
    evaluation: "Evaluation", loader: Iterable[T], ids: str | Callable[[T], Keys] | None
) -> Iterator[Step]:
    if ids is None:
        from . import loaders

        steps = loaders.steps_of(loader, evaluation._core.doubt)
    else:
        read: Callable[[Any], Keys] = itemgetter(ids) if isinstance(ids, str) else ids
        steps = (Step(batch, read(batch)) for batch in loader)
    for number, step in enumerate(steps):
        if number == 0 and not step.filler and evaluation._group.size > 1:
            _give_fingerprint(evaluation, loader, step)
        yield step


def _give_fingerprint(evaluation: "Evaluation", loader: object, first: Step) -> None:
    """Lets the core tell replicas from ranks that each number a dataset of their own."""
    if "torch" in sys.modules:
        from . import loaders

        if (size := loaders.sharded_size(loader)) is not None:
            evaluation._core.fingerprint(0, size)
            return
    with suppress(TypeError, RuntimeError):  # NumPy has no dtype for one of its tensors.
        ids, content = content_of(listed(first.ids)), content_of(first.batch)
        if ids is not None and content is not None:
            evaluation._core.fingerprint(_checksum(ids) | 1, _checksum(content))


def _checksum(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())


def listed(ids: Any) -> list[Any]:
    """Ids as Python's own numbers or strings, however they were given."""
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if not isinstance(ids, list | tuple | range):
        return [ids]
    return [each.item() if hasattr(each, "item") else each for each in ids]


def _rows_for(evaluation: "Evaluation", step: Step) -> "Batch":
    ids, part = step.ids, None
    if (parts := evaluation._parts) is not None:
        # Reading a tensor would wait for its device.
        if is_tensor(ids):
            ids = ids.repeat_interleave(parts)
        else:
            ids = [each for each in listed(ids) for _ in range(parts)]
        part = list(range(parts)) * (len(ids) // parts)
    rows = (type(evaluation)(Group.solo()) if step.filler else evaluation).batch(ids, part=part)
    rows._filler = step.filler
    return rows
