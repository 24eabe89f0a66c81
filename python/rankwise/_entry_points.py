"""Puts the binding's entry point in front of every public function and method.

An entry point keeps torch.compile out of the call, which becomes a graph break: Dynamo would
otherwise compile rankwise's own Python. It also has `_arguments` explain a TypeError. It is written
in C++, so that neither costs an ordinary call a Python frame.
"""

from collections.abc import Generator, Iterable, Iterator
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

from . import _arguments, _core  # noqa: F401  The binding must not import it under torch.compile.

T = TypeVar("T")

_SPECIAL_METHODS = {"__init__", "__enter__", "__exit__", "__len__"}


def install(namespace: dict[str, Any], names: Iterable[str]) -> None:
    classes: set[type] = set()
    for name in names:
        public = namespace[name]
        if isinstance(public, FunctionType):
            namespace[name] = _wrapped(public)
            namespace[name].__module__ = __package__  # Where pickle will find it.
        elif isinstance(public, type) and not _is_plain_data(public):
            classes.update(public.__mro__)
    for kind in classes:
        if kind.__module__.startswith(f"{__package__}."):
            _wrap_methods(kind)


def _is_plain_data(kind: type) -> bool:
    return issubclass(kind, tuple | BaseException) or getattr(kind, "_is_protocol", False)


def _wrap_methods(kind: type) -> None:
    for name, member in list(vars(kind).items()):
        if name.startswith("_") and name not in _SPECIAL_METHODS:
            continue
        nature = type(member).__name__
        if nature in ("staticmethod", "nb_func"):
            setattr(kind, name, staticmethod(_wrapped(getattr(kind, name))))
        elif isinstance(member, cached_property):
            member.func = _wrapped(member.func)
        # The binding's constructors are called by those of its subclasses, with other arguments.
        elif nature == "function" or (nature == "nb_method" and name != "__init__"):
            setattr(kind, name, _core.as_method(_wrapped(member)))


def _wrapped(function: T) -> T:
    entry_point: Any = _core.entry_point(function)
    return cast("T", update_wrapper(entry_point, cast("Any", function)))


_END = object()


@_wrapped
def _advance(steps: Iterator[Any]) -> Any:
    return next(steps, _END)


def uncompiled(steps: Iterator[T]) -> Iterator[T]:
    """A generator runs after its function has returned, so each step needs an entry point too."""
    try:
        while (step := _advance(steps)) is not _END:
            yield step
    finally:
        if isinstance(steps, Generator):
            steps.close()
