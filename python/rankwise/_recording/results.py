"""What an evaluation gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

from .. import _core
from .._data.containers import with_plain_tuples
from .._data.rows import from_rows
from .._errors import UnknownName
from .._groups.group import Group
from .._types import Array
from .adapter import Adapter
from .report import Report, as_ordered_dict
from .table import to_pandas

if TYPE_CHECKING:
    from pandas import DataFrame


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
    """The rows that one flush hands to the sink, sorted by id and then by part."""

    ids: Array
    """Each row's sample id."""
    parts: Array
    """Each row's part within its sample."""
    rows: dict[str, Any]
    """The collected fields by name, each with an entry for each row."""

    def to_pandas(self) -> "DataFrame":
        """The chunk's rows as a DataFrame, laid out as in `EvaluationResult.to_pandas`."""
        return to_pandas(self.ids, self.parts, self.rows)


def _public_state(result: object) -> dict[str, Any]:
    """For pickles, which users store: they hold what a result shows, and not how it keeps that."""
    lazy = [name for name, it in vars(type(result)).items() if isinstance(it, cached_property)]
    return {name: getattr(result, name) for name in [*vars(result), *lazy] if name[0] != "_"}


class Coverage:
    """Which samples of the dataset an evaluation saw, dropped as repeats, or lacks."""

    samples: int
    """How many different ids were seen."""
    repeats: int
    """How many rows were dropped, as filler or as later copies."""
    complete: bool | None
    """Whether every sample was recorded.

    It is None if no gap was found, but the evaluation has neither a size nor a plan to check
    against.
    """

    def __init__(self, core: _core.Coverage) -> None:
        self.samples, self.repeats, self.complete = core.samples, core.repeats, core.complete
        self._missing, self._unrecorded = core.missing(), core.unrecorded()

    @cached_property
    def missing(self) -> Array:
        """The ids that no rank saw, or that have fewer rows than `parts` demands, ascending."""
        return self._missing.array()

    @cached_property
    def unrecorded(self) -> Array:
        """The ids of batches that were started but recorded nothing, or were rolled back."""
        return self._unrecorded.array()

    def __getstate__(self) -> dict[str, Any]:
        return _public_state(self)

    def __repr__(self) -> str:
        return f"Coverage(samples={self.samples}, repeats={self.repeats}, complete={self.complete})"


class EvaluationResult:
    """The result of `Evaluation.finish`. Rows are sorted by id and then by part, without filler."""

    metrics: Report
    """The metrics of the whole pass."""
    coverage: Coverage
    """Which samples were seen, repeated or missing."""

    def __init__(self, core: _core.EvaluationResult, adapter: Adapter) -> None:
        self.metrics = core.metrics()
        self._rows: dict[str, Any] = core.rows()
        self._adapter, self._updates = adapter, adapter.take_updates(self._rows)
        self.coverage = Coverage(core.coverage())
        # The core holds these as runs, which take no memory for each sample until they are read.
        self._ids, self._parts = core.ids(), core.parts()

    @cached_property
    def rows(self) -> dict[str, Any]:
        """The collected fields by name, on the CPU, each with an entry for each row.

        It is empty if the rows went to a sink, or to a root that is another rank.
        """
        # Not inside finish(), which keeps the batches for its undo: objects would be a third copy.
        held = self._rows
        if not isinstance(held, Fields):
            held = self._rows = Fields({name: from_rows(rows) for name, rows in held.items()})
        return held

    @cached_property
    def torchmetrics(self) -> dict[str, Any]:
        """The computed value of each TorchMetrics object that received at least one row."""
        # Only a local result gets here, since local() must not raise.
        return self._adapter.compute(self._updates)

    def _share_torchmetrics(self, group: Group, root: int | None) -> None:
        self.torchmetrics = self._adapter.share(group, root or 0, self._updates)
        del self._adapter, self._updates

    @cached_property
    def ids(self) -> Array:
        """Each row's sample id."""
        return self._ids.array()

    @cached_property
    def parts(self) -> Array:
        """Each row's part within its sample."""
        return self._parts.array()

    def to_pandas(self) -> "DataFrame":
        """The rows as a DataFrame: "id", "part", and each field or column of a field."""
        return to_pandas(self.ids, self.parts, self.rows)

    def __getstate__(self) -> dict[str, Any]:
        # A Report's own pickle is an OrderedDict, without counts, keys or confusion matrices.
        return _public_state(self) | {"metrics": self.metrics._core}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.torchmetrics = {}  # Older pickles lack it.
        vars(self).update(state, metrics=state["metrics"].as_dict(), rows=Fields(state["rows"]))

    def __repr__(self) -> str:
        return (
            f"EvaluationResult(metrics={self.metrics!r}, rows={list(self.rows)}, "
            f"coverage={self.coverage!r})"
        )
