"""Numbers to log."""

import copy
import operator
from collections.abc import Mapping
from typing import Any, Self

from .. import _core
from .._errors import warn_of
from .._groups.group import Group, Guard
from . import checkpoint
from .derived import Derivation, Derivations, register
from .report import Report


def text_of_key(key: str | int | None) -> str | None:
    """An integer stands for its decimal digits, as in `by`."""
    return key if key is None or isinstance(key, str) else str(operator.index(key))


class PendingReport:
    """The handle that `Metrics.start_sync` returns. The sync goes on even if you drop it."""

    def __init__(self, core: _core.PendingReport, derived: Derivations) -> None:
        self._core = core
        self._derived = derived
        self._report: Report | None = None

    def done(self) -> bool:
        """Whether `result` would return or raise at once. It never waits, on any thread.

        On a group without background syncs, it is False until `result` or the group's next
        collective call.
        """
        return self._core.done()

    def result(self) -> Report:
        """Waits for the sync, and returns its report or raises its error.

        You may call it again, from one thread at a time. On a group without background syncs it is
        collective, so call it on every rank.
        """
        if self._report is None:
            self._report = self._core.result(self._derived)
            warn_of(self._report._core.warnings())
        return self._report

    def __deepcopy__(self, memo: object) -> Self:
        """Returns the handle itself, so a copy of a model refers to the same sync."""
        return self

    def __repr__(self) -> str:
        return f"<rankwise.PendingReport: {'done' if self.done() else 'not done'}>"


class Metrics(_core.Metrics):
    """Collects training metrics, such as the loss, and merges them over all ranks.

    Each rank records values with the verbs of `Recorder`, as in `metrics.mean("loss", losses)`.
    `sync` then gives all ranks the same report. The values recorded since the last reset are called
    the window. By default, each sync resets.

    Ranks that give the same `shard` are replicas, such as tensor-parallel ranks, and count once.
    `with metrics:` acts as `Group.guard`, so an exception on one rank reaches all ranks.
    """

    def __init__(self, group: Group, *, shard: int | None = None) -> None:
        super().__init__(group, shard)
        self._guard = Guard(group)
        self._derived: Derivations = {}

    def derive(self, name: str, function: Derivation | None) -> None:
        """Adds `function(report)` to every later report, under `name`.

        The derived value is absent if the function reads an absent result. All ranks must derive
        the same names, in the same order. A new function for a name replaces the old one, and None
        removes it.
        """
        register(self._derived, name, function)

    def sync(self, *, label: str = "", step: int | None = None, reset: bool = True) -> Report:
        """Collective. Merges the windows of all ranks, and returns the same report on each.

        With `reset=False`, the next report covers these values too.
        """
        undo = _core.Undo()
        try:
            return _core.sync(self, label, step, reset, undo, self._derived)
        except BaseException:
            undo.run()
            raise

    def start_sync(
        self, *, label: str = "", step: int | None = None, reset: bool = True
    ) -> PendingReport:
        """Collective. Starts a sync without waiting for the device or for other ranks.

        Values recorded from now on go to the next window. If the sync fails, its values go to the
        next window too.

        On a private Gloo group, the sync runs in the background. On other groups, it runs at
        `result()` or at the group's next collective call. Every method that reads or drops records
        first finishes the sync, even a method that does not otherwise communicate.
        """
        started = _core.start_sync(self, label, step, reset, self._derived)
        return PendingReport(started, self._derived)

    def local(self) -> Report:
        """Reports this rank's values since the last reset, plus totals and any loaded snapshot.

        It does not communicate, so it works on a closed group too.
        """
        return _core.local(self, self._derived)

    def take(self) -> bytes:
        """Removes this rank's window, and returns it as bytes for another Metrics' `absorb`.

        It does not communicate. The keys of absorbed states go with the window. Values from earlier
        syncs or from a snapshot stay here.
        """
        return _core.take(self)

    def absorb(self, state: bytes, *, key: str | int | None = None) -> bool:
        """Adds the values from another Metrics' `take` to this rank's window, locally.

        `key` names the task that produced the state. If the key has been seen before, this adds
        nothing and returns False, so a retried task counts once. Keys are remembered across syncs
        and snapshots, so never reuse one for a different task.
        """
        return _core.absorb(self, state, text_of_key(key))

    def state_dict(self) -> dict[str, str]:
        """The merged state as of the last `sync`, `save` or `load`, for a checkpoint.

        It does not communicate, so one rank may call it alone.
        """
        return checkpoint.to_state(self.snapshot())

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Like `load`, for the result of `state_dict`, which may come from any world size."""
        self.load(checkpoint.from_state(state))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Returns an independent copy of the records, on the same group."""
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
