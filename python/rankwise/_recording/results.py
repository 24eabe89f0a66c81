"""What an evaluation gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsIndex

from .. import _core
from .._data.containers import with_plain_tuples
from .._data.rows import from_rows
from .._errors import UnknownName
from .._types import Array
from .metrics import Report, as_ordered_dict


class Fields(dict[str, Any]):
    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # torch.save uses protocol 2.
        return as_ordered_dict(self if int(protocol) > 2 else with_plain_tuples(self))

    def __missing__(self, name: str) -> Any:
        raise UnknownName(
            "unknown_name",
            f"There is no field {name!r} on this rank, only {list(self)}. Rows that went to a sink "
            "or to another root are not in the result.",
        )


@dataclass(frozen=True, eq=False)
class Chunk:
    """The rows of one flush, by ascending id and then part."""

    ids: Array
    parts: Array
    rows: dict[str, Any]


def _public_state(result: object) -> dict[str, Any]:
    """For pickles, which users store: they hold what a result shows, and not how it keeps that."""
    lazy = [name for name, it in vars(type(result)).items() if isinstance(it, cached_property)]
    return {name: getattr(result, name) for name in [*vars(result), *lazy] if name[0] != "_"}


class Coverage:
    """How the rows that were recorded cover the dataset."""

    samples: int
    """How many different ids were seen."""
    repeats: int
    """How many rows were dropped, as filler or as later copies."""
    complete: bool | None
    """None if nothing is seen to be lacking, but the evaluation has neither a size nor a plan."""

    def __init__(self, core: _core.Coverage) -> None:
        self.samples, self.repeats, self.complete = core.samples, core.repeats, core.complete
        self._missing, self._unrecorded = core.missing(), core.unrecorded()

    @cached_property
    def missing(self) -> Array:
        """The ids that no rank saw, or that lack some of the evaluation's `parts`, ascending."""
        return self._missing.array()

    @cached_property
    def unrecorded(self) -> Array:
        """The ids whose batch was started and then got nothing, or was rolled back."""
        return self._unrecorded.array()

    def __getstate__(self) -> dict[str, Any]:
        return _public_state(self)

    def __repr__(self) -> str:
        return f"Coverage(samples={self.samples}, repeats={self.repeats}, complete={self.complete})"


class EvaluationResult:
    """`ids`, `parts` and each field have an entry for each kept row, by ascending id, then part."""

    metrics: Report
    rows: dict[str, Any]
    """The collected fields, on the CPU. Empty where the rows went to a sink or another root."""
    coverage: Coverage

    def __init__(self, core: _core.EvaluationResult) -> None:
        self.metrics = Report(core.metrics())
        self.rows = Fields({name: from_rows(rows) for name, rows in core.rows().items()})
        self.coverage = Coverage(core.coverage())
        # The core holds these as runs, which take no memory for each sample until they are read.
        self._ids, self._parts = core.ids(), core.parts()

    @cached_property
    def ids(self) -> Array:
        return self._ids.array()

    @cached_property
    def parts(self) -> Array:
        return self._parts.array()

    def __getstate__(self) -> dict[str, Any]:
        # A Report's own pickle is an OrderedDict, without counts, keys or confusion matrices.
        return _public_state(self) | {"metrics": self.metrics._core}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, metrics=Report(state["metrics"]), rows=Fields(state["rows"]))

    def __repr__(self) -> str:
        return (
            f"EvaluationResult(metrics={self.metrics!r}, rows={list(self.rows)}, "
            f"coverage={self.coverage!r})"
        )
