"""An evaluation's TorchMetrics objects.

What a row keeps for one travels as a collected field. So the core drops the filler, restores the
order, and has it in snapshots, and all that is left to do here is to compute.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .. import _core
from .._data.rows import from_rows, to_rows
from .._errors import AgreedError, InputError, UnknownName, WrongArgument
from .._groups.group import Group

if TYPE_CHECKING:
    from .._torchmetrics.adapted import Adapted

# By a metric's name: a field for each of the updates that every batch got.
Updates = dict[str, list[_core.Rows]]

_LABEL = "torchmetrics"
# An evaluation's name has a limit, and errors cut it short.
_LONGEST_NAMES = 150


class Adapter:
    def __init__(self, metrics: Mapping[str, Any] | None, *, has_sink: bool) -> None:
        self._metrics: dict[str, Adapted] = {}
        self._fields: set[str] = set()
        if metrics is None:
            return
        if not (isinstance(metrics, Mapping) and all(isinstance(name, str) for name in metrics)):
            raise WrongArgument.of("torchmetrics", metrics, 'a dict such as {"bleu": BLEUScore()}')
        if metrics and has_sink:
            raise InputError(
                "invalid_argument",
                "An evaluation with a sink frees its rows, which TorchMetrics needs at the end. "
                "Give the metrics to a second Evaluation, without a sink.",
            )
        for name in sorted(metrics):
            from .._torchmetrics import adapted

            self._metrics[name] = adapted.Adapted(name, metrics[name])

    def full_name(self, name: str) -> str:
        """For the core, which then refuses a rank, a snapshot or a state with other metrics."""
        if not self._metrics:
            return name
        names = ascii(list(self._metrics))
        if len(names) > _LONGEST_NAMES:
            names = f"{names[:_LONGEST_NAMES]}... (checksum {zlib.crc32(names.encode()):08x})"
        return f"{name} with torchmetrics {names}".lstrip()

    def update(
        self, batch: _core.Batch, name: str, call: dict[Any, Any], doubt: Callable[[str], None]
    ) -> None:
        if name not in self._metrics:
            raise UnknownName(
                "unknown_name",
                f"The evaluation has no TorchMetrics object {name!r}, only {list(self._metrics)}. "
                f"Make it with torchmetrics={{{name!r}: metric}}.",
            )
        flags = {key: value for key, value in call.items() if isinstance(value, bool)}
        if all(value is None or key in flags for key, value in call.items()):
            raise InputError(
                "invalid_argument",
                f"The update of {name!r} has no rows. Give it the arguments of the metric's own.",
            )
        # The core's errors show this name. A flag gets a field of its own, as FID's `real` needs.
        words = (
            f", {key}={on}" if isinstance(key, str) else f", {on}" for key, on in flags.items()
        )
        field = f"{_opening(name)}{''.join(words)})"
        entries = self._metrics[name].entries(call, len(batch), doubt)
        _core.collect(batch, field, to_rows(field, entries))
        self._fields.add(field)

    def fields_of(self, name: str, held: Callable[[], Iterable[str]]) -> set[str]:
        """`held` lists the complete fields, among them those that were loaded or absorbed."""
        if name not in self._metrics:
            return set()
        opening = _opening(name)
        known = {f"{opening})", *self._fields, *held()}
        return {field for field in known if field.startswith(opening)}

    def take_updates(self, fields: dict[str, _core.Rows]) -> Updates:
        """Removes them from a result's fields."""
        return {
            name: [fields.pop(each) for each in sorted(fields) if each.startswith(_opening(name))]
            for name in self._metrics
        }

    def compute(self, updates: Updates) -> dict[str, Any]:
        values = {}
        for name, fields in updates.items():
            if not any(field.size for field in fields):
                continue
            try:
                values[name] = self._metrics[name].compute([from_rows(each) for each in fields])
            except Exception as error:
                error.add_note(f"To finish without {name!r}, discard({name!r}) on every rank.")
                raise
        return values

    def share(self, group: Group, root: int, updates: Updates) -> dict[str, Any]:
        """Collective. One rank computes, so that all have the same bits or the same failure."""
        if not self._metrics:
            return {}
        self._check_alike(group)
        with group.guard():
            mine = self.compute(updates) if group.rank == root else None
            values: dict[str, Any] = group.broadcast(mine, root=root, label=_LABEL)
        return values

    def _check_alike(self, group: Group) -> None:
        mine = [f"{name!r}: {it}" for name, each in self._metrics.items() for it in each.settings]
        first, *others = group.gather([mine], label=_LABEL).rows
        for rank, theirs in enumerate(others, 1):
            if theirs != first:
                raise AgreedError(
                    "call_mismatch",
                    f"Rank 0 has {_first_of(first, not_in=theirs)}, but rank {rank} has "
                    f"{_first_of(theirs, not_in=first)}. Give every rank the same torchmetrics.",
                    range(group.size),
                )


def _opening(name: str) -> str:
    return f"update({name!r}"


def _first_of(settings: list[str], *, not_in: list[str]) -> str:
    return next((setting for setting in settings if setting not in not_in), "other metrics")
