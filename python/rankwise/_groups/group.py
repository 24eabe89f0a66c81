"""The ranks that work together."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, SupportsIndex

from .. import _core
from .._data.rows import from_rows, to_rows
from .._errors import Error, InputError, WrongArgument
from . import signals  # noqa: F401  The binding needs it in mid-call, which is no time to import.

if TYPE_CHECKING:
    from torch._C._distributed_c10d import ProcessGroup, Store


class Transport(Protocol):
    """The interface of a backend: an all-gather of bytes.

    Implement it to run rankwise over your own communication library, and pass it to `Group`.
    """

    @property
    def rank(self) -> int:
        """This process's rank, from 0."""

    @property
    def size(self) -> int:
        """The number of ranks."""

    def all_gather(self, mine: bytes, timeout: float, /) -> Any:
        """Returns every rank's bytes, joined in rank order, as bytes or any other buffer.

        All ranks pass the same number of bytes. The call must end within about `timeout` seconds.
        To fail, raise any exception. If you know which ranks did not arrive, raise
        `TransportError("rank_absent", message, ranks)`.
        """


# Properties tell type checkers that read-only attributes will do. Left in place, they would keep a
# subclass from assigning self.rank and self.size.
del Transport.rank, Transport.size


class Gathered(NamedTuple):
    """The result of `Group.gather`."""

    rows: Any
    """The rows of rank 0, then those of rank 1, and so on."""
    counts: list[int]
    """How many rows each rank gave."""


class Group(_core.Group):
    """The ranks that work together. Most programs call `Group.from_torch()` to get one.

    Every rank must make the same collective calls, in the same order, from one thread at a time.
    Collective calls take a `label` and a `step`. These must be the same on every rank, so a call
    that one rank skipped or repeated raises call_mismatch.

    Args:
        transport: A backend of your own.
        timeout: How many seconds each exchange may wait for the other ranks.
        fail_timeout: How many seconds a failing rank waits to tell the other ranks.
        backlog_bytes: How many bytes each Metrics or Evaluation may have on their way from a
            device. Beyond that, recording waits for the device.
    """

    def __init__(
        self,
        transport: Transport,
        *,
        timeout: float = _core.default_timeout,
        fail_timeout: float = _core.default_fail_timeout,
        backlog_bytes: int = _core.default_backlog_bytes,
    ) -> None:
        """A group over a backend of your own."""
        if not (
            isinstance(getattr(transport, "rank", None), int)
            and isinstance(getattr(transport, "size", None), SupportsIndex)
            and callable(getattr(transport, "all_gather", None))
        ):
            raise InputError(
                "invalid_argument",
                f"This {type(transport).__name__} is not a Transport, which needs the int "
                "attributes rank and size, and a method all_gather. For PyTorch, use "
                "Group.from_torch().",
            )
        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        super().__init__(_core.connect(transport, options))

    @staticmethod
    def solo() -> "Group":
        """A group of this process alone."""
        return _with_worker(_core.solo())

    @staticmethod
    def from_torch(
        process_group: "ProcessGroup | None" = None,
        *,
        timeout: float = _core.default_timeout,
        fail_timeout: float = _core.default_fail_timeout,
        backlog_bytes: int = _core.default_backlog_bytes,
    ) -> "Group":
        """Collective. Makes a private Gloo group with the ranks of `process_group`, or all ranks.

        The trainer's own group may have any backend, because rankwise sends nothing over it. Only
        the members of `process_group` call this.
        """
        from . import c10d

        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        return _with_worker(_core.connect(c10d.private(process_group, timeout), options))

    @staticmethod
    def borrow_torch(
        process_group: "ProcessGroup | None" = None,
        *,
        timeout: float = _core.default_timeout,
        fail_timeout: float = _core.default_fail_timeout,
        backlog_bytes: int = _core.default_backlog_bytes,
    ) -> "Group":
        """Uses the trainer's own process group, for builds of PyTorch without Gloo.

        A stray rankwise call can then pair with one of the trainer's collectives, and a timeout
        ends the training. Prefer `from_torch` where it works.
        """
        from . import c10d

        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        return adopt(_core.connect(c10d.borrowed(process_group, timeout), options))

    @staticmethod
    def from_store(
        store: "Store",
        rank: int,
        size: int,
        *,
        timeout: float = _core.default_timeout,
        fail_timeout: float = _core.default_fail_timeout,
        backlog_bytes: int = _core.default_backlog_bytes,
    ) -> "Group":
        """Collective. Makes a private Gloo group, for processes that share only a store.

        If several sets of ranks share a store, give each set its own `PrefixStore`.
        """
        from . import c10d

        _core.check_rank(rank, size)
        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        return _with_worker(_core.connect(c10d.connect(store, rank, size, timeout), options))

    def gather(self, values: object, *, label: str = "", step: int | None = None) -> Gathered:
        """Collective. Gives every rank the rows of all ranks.

        Ranks may pass different numbers of rows, of different shapes. `values` is anything that
        `Batch.collect` takes. A single number or string is one row.
        """
        rows, counts = _core.gather(
            self, to_rows("values", values, scalar_is_row=True), label, step
        )
        return Gathered(from_rows(rows), counts)

    def broadcast(
        self, value: object, *, root: int = 0, label: str = "", step: int | None = None
    ) -> Any:
        """Collective. Returns the root's value, on the CPU. Other ranks' values are ignored."""
        mine = _core.Rows()
        if self.rank == root:
            # A list is rows already. Any other value goes as the one row of a column.
            mine = to_rows("value", value if isinstance(value, list) else {"value": [value]})
        rows = _core.broadcast(self, mine, root, label, step)
        received = from_rows(rows)
        return (
            received["value"][0]
            if isinstance(received, dict) and list(received) == ["value"]
            else received
        )

    def fail(self, cause: BaseException | str) -> None:
        """Tells the other ranks that this rank has failed.

        Call it in place of this rank's next collective call. On the other ranks, that call raises
        rank_failed with `cause` in its message. It waits until they have been told, or for
        `fail_timeout`.
        """
        if not isinstance(cause, BaseException | str):
            raise WrongArgument.of("cause", cause, "an exception or a str")
        _core.fail(self, _describe(cause), cause, None)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """A context manager that tells the other ranks of an exception on this rank.

        If the body raises an exception that the other ranks do not know of, the guard calls `fail`
        and lets the exception go on.

        To go on after an error, put one collective call in the body, last. An exception raised
        after that call is reported in the other ranks' next collective call.
        """
        with Guard(self):
            yield

    def __deepcopy__(self, memo: object) -> Self:
        """Returns the group itself, so a copy of a model uses the same group as the original."""
        return self

    def __repr__(self) -> str:
        return f"<rankwise.Group: rank {self.rank} of {self.size}{', closed' * self.closed}>"


def adopt(core: _core.Group) -> Group:
    group = Group.__new__(Group)
    _core.Group.__init__(group, core)
    return group


def _with_worker(core: _core.Group) -> Group:
    _core.attach_worker(core)
    return adopt(core)


class Guard:
    """Group.guard as a context manager that can be entered again, also inside itself."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self._starts: list[int] = []

    def __enter__(self) -> Self:
        self._starts.append(_core.errors_shared(self._group))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        start = self._starts.pop() if self._starts else 0
        # Whoever presses Ctrl-C does not want to wait for the other ranks.
        if isinstance(error, Exception):
            with suppress(Error):  # The group may be in use. The caller needs its own error.
                _core.fail(self._group, _describe(error), error, start)


def _describe(cause: BaseException | str) -> bytes:
    text = (
        cause if isinstance(cause, str) else "".join(traceback.format_exception_only(cause)).strip()
    )
    return text.encode("utf-8", "backslashreplace")
