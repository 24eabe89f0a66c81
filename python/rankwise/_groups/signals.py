"""Tells a signal handler's exception from a failure of the code that it interrupted."""

import inspect
import signal
import traceback
from types import FrameType


def raised_by_handler(error: BaseException) -> bool:
    """A handler may raise any type, so only the traceback can tell."""
    if error.__traceback__ is None:
        return False
    installed = [_code_of(signal.getsignal(number)) for number in signal.valid_signals()]
    return any(
        frame.f_code in installed or _was_given_its_caller(frame)
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _code_of(handler: object) -> object:
    function = getattr(handler, "func", handler)  # Of a functools.partial.
    if callable(function) and not inspect.isroutine(function):
        function = type(function).__call__
    return getattr(function, "__code__", None)


def _was_given_its_caller(frame: FrameType) -> bool:
    """A handler gets the frame that it interrupts. This finds one that has uninstalled itself."""
    names, rest, _, values = inspect.getargvalues(frame)
    given = [values.get(name) for name in names]
    if rest and isinstance(values.get(rest), tuple):
        given += values[rest]
    return frame.f_back is not None and any(value is frame.f_back for value in given)
