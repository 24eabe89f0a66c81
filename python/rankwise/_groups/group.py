"""The ranks that work together."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from .. import _core
from .._data.rows import from_rows, to_rows
from .._errors import Error, InputError, WrongArgument
from . import signals  # noqa: F401  The binding needs it in mid-call, which is no time to import.

if TYPE_CHECKING:
    from torch._C._distributed_c10d import ProcessGroup, Store


class Transport(Protocol):
    """All that a backend provides. It moves bytes and knows nothing of their meaning."""

    @property
    def rank(self) -> int: ...

    @property
    def size(self) -> int: ...

    def all_gather(self, mine: bytes, timeout: float, /) -> Any:
        """Every rank's bytes, joined in rank order, as bytes or any other buffer.

        All ranks pass equally many. The call must end within about `timeout` seconds. To fail,
        raise: TransportError("rank_absent", message, ranks) if you know who did not come.
        """


class Gathered(NamedTuple):
    """The rows of rank 0, then those of rank 1 and so on, and how many each rank gave."""

    rows: Any
    counts: list[int]


class Group(_core.Group):
    """The ranks that work together.

    Every rank makes the same collective calls, in the same order, from one thread at a time. Each
    takes a `label` and a `step`, which must agree: they make a skipped or repeated call an error.

    `timeout` is the deadline of each exchange, in seconds. `fail_timeout` is how long a failing
    rank waits to tell the others. `backlog_bytes` is how much each recorder lets pile up from a
    device before recording waits for it.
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
        if not isinstance(getattr(transport, "rank", None), int):
            raise InputError(
                "invalid_argument",
                f"A {type(transport).__name__} is no Transport, whose rank is an int. For PyTorch, "
                "use Group.from_torch().",
            )
        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        super().__init__(_core.connect(transport, options))

    @staticmethod
    def solo() -> "Group":
        """One process, on its own."""
        return adopt(_core.solo())

    @staticmethod
    def from_torch(
        process_group: "ProcessGroup | None" = None,
        *,
        timeout: float = _core.default_timeout,
        fail_timeout: float = _core.default_fail_timeout,
        backlog_bytes: int = _core.default_backlog_bytes,
    ) -> "Group":
        """Collective. A private Gloo group with the ranks of `process_group`, or of the whole job.

        The trainer's own group may have any backend. It is not used, and only its members call.
        """
        from . import c10d

        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        return adopt(_core.connect(c10d.private(process_group, timeout), options))

    @staticmethod
    def borrow_torch(
        process_group: "ProcessGroup | None" = None,
        *,
        timeout: float = _core.default_timeout,
        fail_timeout: float = _core.default_fail_timeout,
        backlog_bytes: int = _core.default_backlog_bytes,
    ) -> "Group":
        """Uses the trainer's own group, for builds of PyTorch without Gloo.

        A stray call can then pair with one of the trainer's, and a timeout ends the training.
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
        """Collective. A private Gloo group, for processes that share a store but no group.

        Sets of ranks that share a store each need a PrefixStore.
        """
        from . import c10d

        _core.check_rank(rank, size)
        options = _core.GroupOptions(timeout, fail_timeout, backlog_bytes)
        return adopt(_core.connect(c10d.connect(store, rank, size, timeout), options))

    def gather(self, values: object, *, label: str = "", step: int | None = None) -> Gathered:
        """Collective. All ranks' rows, which may differ in number and in shape.

        The values are as in Batch.collect, and a number or a string is one row.
        """
        rows, counts = _core.gather(
            self, to_rows("values", values, scalar_is_row=True), label, step
        )
        return Gathered(from_rows(rows), counts)

    def broadcast(
        self, value: object, *, root: int = 0, label: str = "", step: int | None = None
    ) -> Any:
        """Collective. The root's value, on the CPU. What the other ranks pass is ignored."""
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
        """Takes the place of this rank's next collective call, which raises rank_failed elsewhere.

        It waits until the other ranks have been told, or for `fail_timeout`.
        """
        if not isinstance(cause, BaseException | str):
            raise WrongArgument.of("cause", cause, "an exception or a str")
        _core.fail(self, _describe(cause), cause, None)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """If the body raises something that the other ranks do not know of, tells them with fail.

        To go on after an error, put one collective call in the body, last. An exception raised
        after that call is reported in the other ranks' next collective call.
        """
        with Guard(self):
            yield

    def __deepcopy__(self, memo: object) -> Self:
        """It stands for the ranks, which the copy of a model shares with the original."""
        return self

    def __repr__(self) -> str:
        return f"<rankwise.Group: rank {self.rank} of {self.size}{', closed' * self.closed}>"


def adopt(core: _core.Group) -> Group:
    group = Group.__new__(Group)
    _core.Group.__init__(group, core)
    return group


class Guard:
    """Group.guard as a context manager that can be entered again, also inside itself."""

    def __init__(self, group: Group) -> None:
        self._group = group
        self._starts: list[int] = []

    def __enter__(self) -> Self:
        self._starts.append(_core.exchanges(self._group))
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
