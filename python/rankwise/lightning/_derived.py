"""A module's derived values, which hold in every stage and for every loader."""

from functools import partial
from typing import Any, SupportsFloat

from .._groups.group import Group
from .._recording.derived import Derivation, Derivations
from .._recording.metrics import Metrics
from .._recording.report import Report
from ._calls import OWN


def derivations_of(module: Any) -> Derivations:
    """The module keeps them, since it may give them before it has a trainer."""
    functions: Derivations = vars(module).setdefault("_rank_derived", {})
    return functions


class ModuleMetrics(Metrics):
    def __init__(self, group: Group, derived: Derivations, shard: int | None = None) -> None:
        super().__init__(group, shard=shard)
        self._derived = derived

    def derive(self, name: str, function: Derivation | None) -> None:
        super().derive(name, function)
        if function is not None:
            self._derived[name] = partial(_where_verbs_were_used, function)


def _where_verbs_were_used(function: Derivation, report: Report) -> SupportsFloat | None:
    """A stage has several reports, and a value from one with nothing would replace the right one.

    Pickles of a module refer to this function, so it must keep its name and its module.
    """
    return function(report) if any(not name.startswith(OWN) for name in report) else None
