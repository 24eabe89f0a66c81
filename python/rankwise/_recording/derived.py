"""The user's functions of a report. The core decides when they run, and what a failure means."""

import reprlib
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, SupportsFloat, TypeAlias

from .. import _core
from .._data.arrays import is_array
from .._errors import WrongArgument
from .report import Report

Derivation: TypeAlias = Callable[[Report], SupportsFloat | None]
Derivations: TypeAlias = dict[str, Derivation]


def register(functions: Derivations, name: str, function: Derivation | None) -> None:
    _core.check_metric_name(name)
    if function is None:
        functions.pop(name, None)
    elif callable(function):
        functions[name] = function
    else:
        raise WrongArgument.of("function", function, "a function that takes a Report, or None")


def value_of(function: Derivation, report: Report) -> float | None:
    """What the binding calls. An int that it gets fits int64."""
    value: Any = function(report)
    if is_array(value) and getattr(value, "ndim", None) == 0:
        value = value.item()
    if value is None:
        return None
    if not isinstance(value, Real):
        raise TypeError(f"It returned {reprlib.repr(value)}. Return one number, or None")
    if not isinstance(value, Integral):
        return float(value)
    if not -(2**63) <= int(value) < 2**63:
        raise OverflowError("It returned an integer that does not fit int64. Return a float")
    return int(value)
