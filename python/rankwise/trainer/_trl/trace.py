"""What happens in one call of a TRL trainer's method: what it gathers, and then what it logs."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

from .._hooks import swapped

Function = Callable[..., Any]


class Traced(float):
    """A number in one of TRL's lists that the mixin has seen, and will report in its own way."""


class Collective(NamedTuple):
    """One of the accelerator's gathers or reductions, as it is about to be called."""

    name: str
    run: Function
    # As opposed to a subclass.
    by_trl: bool


class Shared(NamedTuple):
    """The argument and the result of a collective."""

    mine: Any
    everyone: Any


class Entry(NamedTuple):
    """A number that the trainer appended to its logs, with all that came before it."""

    name: str
    value: float
    shared: tuple[Shared, ...]
    # The results of the watched methods, in the order of their calls.
    returned: Mapping[str, tuple[Any, ...]]


class Trace:
    """TRL's lists keep their numbers, since TRL, subclasses and callbacks read them back."""

    def __init__(self, trainer: Any, module: str) -> None:
        self.entries: list[Entry] = []
        self.ran_trls_code = False
        self._trainer = trainer
        self._module = module
        self._shared: list[Shared] = []
        self._returned: dict[str, tuple[Any, ...]] = {}
        self._lengths = {key: len(values) for key, values in self._lists()}

    def latest(self, name: str) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.name == name), None)

    @contextmanager
    def watching(
        self, methods: Iterable[str], route: Callable[[Collective], Function] = lambda it: it.run
    ) -> Iterator[None]:
        """`route` says what to call for each collective."""
        trainer = self._trainer
        names = "gather", "gather_for_metrics", "reduce"
        with (
            swapped(trainer.accelerator, **{name: self._collective(name, route) for name in names}),
            swapped(trainer, **{name: self._method(name) for name in methods}),
        ):
            yield
        self._catch_up()

    def _collective(self, name: str, route: Callable[[Collective], Function]) -> Function:
        run = getattr(self._trainer.accelerator, name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            by_trl = sys._getframe(1).f_globals.get("__name__") == self._module
            self.ran_trls_code |= by_trl
            self._catch_up()
            before = len(self._shared)
            result = route(Collective(name, run, by_trl))(*args, **kwargs)
            # One collective may call another, and only the outer one counts.
            self._shared[before:] = [Shared(args[0] if args else None, result)]
            return result

        return watched

    def _method(self, name: str) -> Function:
        run = getattr(self._trainer, name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            result = run(*args, **kwargs)
            self._catch_up()
            self._returned[name] = (*self._returned.get(name, ()), result)
            return result

        return watched

    def _lists(self) -> Iterator[tuple[tuple[str, str], list[Any]]]:
        for mode, lists in self._trainer._metrics.items():
            for name, values in lists.items():
                if name != "num_tokens":  # A running total, which TRL assigns.
                    yield (mode, name), values

    def _catch_up(self) -> None:
        for (mode, name), values in self._lists():
            for place in range(self._lengths.get((mode, name), 0), len(values)):
                if isinstance(values[place], Real):
                    values[place] = Traced(values[place])
                    before = tuple(self._shared), dict(self._returned)
                    self.entries.append(Entry(name, values[place], *before))
            self._lengths[mode, name] = len(values)
