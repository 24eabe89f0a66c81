"""The loop of Evaluation.over."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

from .._data.rows import collated_lists
from .._groups.group import Group
from .._types import Values
from .steps import Step, in_lockstep

if TYPE_CHECKING:
    from .evaluation import Batch, Evaluation

T = TypeVar("T")


def batches_with_rows(
    evaluation: "Evaluation",
    loader: Iterable[T],
    ids: str | Callable[[T], Values] | None,
    lockstep: bool,
) -> Iterator[tuple[T, "Batch"]]:
    steps = _steps_of(loader, ids)
    by_default = getattr(getattr(loader, "collate_fn", None), "__name__", "") == "default_collate"
    for step in in_lockstep(evaluation._group, steps) if lockstep else steps:
        if step.filler and not lockstep:
            continue
        rows = (type(evaluation)(Group.solo()) if step.filler else evaluation).batch(step.ids)
        if by_default:
            rows._collated_lists = collated_lists(step.batch)
        yield step.batch, rows


def _steps_of(loader: Iterable[T], ids: str | Callable[[T], Values] | None) -> Iterator[Step]:
    if ids is not None:
        read: Callable[[Any], Values] = itemgetter(ids) if isinstance(ids, str) else ids
        return (Step(batch, read(batch)) for batch in loader)
    from . import loaders

    return loaders.steps_of(loader)
