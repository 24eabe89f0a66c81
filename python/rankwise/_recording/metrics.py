"""Numbers to log."""

import copy
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NoReturn, Self

from .. import _core
from .._errors import warn_of
from .._groups.group import Group, Guard
from . import checkpoint


def as_ordered_dict(mapping: Mapping[str, Any]) -> tuple[Any, ...]:
    """For __reduce__. It is the one kind of dict that torch.load rebuilds by default."""
    return OrderedDict, (), None, None, iter(mapping.items())


class Report(dict[str, float]):
    """A read-only mapping from names to results, sorted by name. It prints as a table.

    A result is an int for counts and for sums and extremes of integers, and a float otherwise. A
    mean or extreme of no elements is absent: neither zero nor NaN. It is a dict because loggers and
    `json` insist on one; copies and pickles of it can be changed.
    """

    def __new__(cls, core: Any) -> Any:
        # Lightning and Accelerate change a dict's values by calling its type on the new ones.
        return super().__new__(cls) if isinstance(core, _core.Report) else dict(core)

    def __init__(self, core: _core.Report) -> None:
        super().__init__(core.values())
        self._core = core

    def count(self, name: str) -> int:
        """How many elements went into the metric: 0 if it is absent."""
        return self._core.count(name)

    def skipped(self, name: str) -> int:
        """How many NaNs were left out of it under nan="skip"."""
        return self._core.skipped(name)

    def keys_of(self, name: str) -> list[str]:
        """The keys that a metric was split by on any rank. Its results are at "name/key"."""
        return self._core.keys(name)

    def integer_keys(self, name: str) -> list[int]:
        """The same as numbers, ascending, where keys_of has "10" before "2"."""
        return self._core.integer_keys(name)

    def confusion(self, name: str) -> _core.Confusion:
        """The result of classify."""
        return self._core.confusion(name)

    def __missing__(self, name: object) -> float:
        if not isinstance(name, str):
            raise KeyError(name)
        return self._core.value(name)

    def __str__(self) -> str:
        lines = [("metric", "value", "count")] + [
            (name if name.isprintable() else repr(name), repr(value), str(self.count(name)))
            for name, value in self.items()
        ]
        names, values, counts = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(f"{a:<{names}}  {b:>{values}}  {c:>{counts}}" for a, b, c in lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_ordered_dict(self)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A report is read-only. Change dict(report) instead.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


class Metrics(_core.Metrics):
    """Numbers to log. Each rank records what it has, and sync gives all ranks the same report.

    Ranks that give the same `shard` are replicas, such as tensor-parallel ones, and count once. As
    a context manager it is the group's guard: an exception on one rank reaches all.
    """

    def __init__(self, group: Group, *, shard: int | None = None) -> None:
        super().__init__(group, shard)
        self._guard = Guard(group)

    def sync(self, *, label: str = "", step: int | None = None, reset: bool = True) -> Report:
        """Collective. Reports on the window, and with `reset` starts a new one."""
        undo = _core.Undo()
        try:
            report = _core.sync(self, label, step, reset, undo)
            warn_of(report.warnings())
            return Report(report)
        except BaseException:
            undo.run()
            raise

    def local(self) -> Report:
        """This rank's window alone. It does not communicate, so it works on a closed group too."""
        return Report(_core.local(self))

    def state_dict(self) -> dict[str, str]:
        """What the last sync, save or load merged. One rank may call it alone."""
        return checkpoint.to_state(self.snapshot())

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """As load, for what state_dict returned at any world size."""
        self.load(checkpoint.from_state(state))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """On the same group, with the same records. From here on each has its own."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        _core.Metrics.__init__(twin, self)
        guard = Guard(self._guard._group)
        vars(twin).update(copy.deepcopy(vars(self), memo), _guard=guard)
        return twin

    def __enter__(self) -> Self:
        self._guard.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._guard.__exit__(kind, error, traceback)
