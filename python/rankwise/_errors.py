"""The errors. Their codes are stable; the wording of their messages is not."""

import reprlib
import sys
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path


class Error(Exception):
    """The base of every error that rankwise raises.

    The subclass tells you which ranks know of the error, and whether the group still works.
    """

    code: str
    """What went wrong, such as "missing_ids"."""
    ranks: list[int]
    """The ranks concerned, ascending. Empty when the error is local or they are unknown."""

    def __init__(self, code: str, message: str, ranks: Iterable[int] = ()) -> None:
        self.code = code
        self.ranks = sorted(set(ranks))
        super().__init__(code, message, self.ranks)

    def __str__(self) -> str:
        return str(self.args[1])


class InputError(Error):
    """Raised at once, on this rank only. Nothing was recorded or sent."""


class AgreedError(Error):
    """Raised by a collective call on every rank. No state changed, and the group still works."""


class TransportError(Error):
    """Raised when communication fails. The group is closed, but this rank still has its records."""


class UnknownName(InputError, KeyError):
    """What a mapping must raise for a name that it lacks."""


class WrongArgument(InputError, TypeError):
    """An argument of a wrong type or range, for which Python programs expect a TypeError."""

    @classmethod
    def of(cls, name: str, value: object, wanted: str) -> "WrongArgument":
        return cls("invalid_argument", f"{name} is {reprlib.repr(value)}. Give {wanted}.")


class GuessWarning(UserWarning):
    """rankwise made a guess that it could not check, so the result may be wrong.

    The message names the cause and the fix.
    """


def warn_of(guesses: Iterable[str]) -> None:
    for guess in guesses:
        warnings.warn(guess, GuessWarning, stacklevel=_depth_of_user())


def _depth_of_user() -> int:
    """Python shows a warning once for each line that causes it, which must be the user's line."""
    package = str(Path(__file__).parent)
    frames = traceback.walk_stack(sys._getframe(1))
    return 1 + sum(
        1 for _ in takewhile(lambda found: found[0].f_code.co_filename.startswith(package), frames)
    )
