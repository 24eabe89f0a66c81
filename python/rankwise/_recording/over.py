"""The loop of Evaluation.over."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from .._data.arrays import is_tensor
from .._data.rows import collated_lists
from .._errors import InputError
from .._groups.group import Group
from .._types import Ids
from .fingerprints import fingerprints
from .steps import Step, Turns, listed

if TYPE_CHECKING:
    from .evaluation import Batch, Evaluation

T = TypeVar("T")


def batches_with_rows(
    evaluation: "Evaluation",
    loader: Iterable[T],
    ids: str | Callable[[T], Ids] | None,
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
    evaluation: "Evaluation", loader: Iterable[T], ids: str | Callable[[T], Ids] | None
) -> Iterator[Step]:
    if ids is None:
        from . import loaders

        steps = loaders.steps_of(loader, evaluation._core.doubt)
    else:
        read: Callable[[Any], Ids] = partial(_ids_under, ids) if isinstance(ids, str) else ids
        steps = (Step(batch, read(batch)) for batch in loader)
    for number, step in enumerate(steps):
        if number == 0 and not step.filler and evaluation._group.size > 1:
            rank = evaluation._group.rank
            for key, digest in fingerprints(loader, step, rank=rank, ids_are_indices=ids is None):
                evaluation._core.fingerprint(key, digest)
        yield step


def _ids_under(key: str, batch: Any) -> Any:
    try:
        return batch[key]
    except (LookupError, TypeError):
        has = f"has only {list(batch.keys())}" if hasattr(batch, "keys") else "has no keys"
        raise InputError(
            "invalid_argument",
            f"ids is {key!r}, but the batch, a {type(batch).__name__}, {has}. Put each sample's id "
            "under that key, or give ids as a function of the batch.",
        ) from None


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
