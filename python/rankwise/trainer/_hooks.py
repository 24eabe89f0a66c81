"""What the parts of the trainer mixin share."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager

from .._errors import InputError
from .._recording.report import Report

# Keeps the mixin's metrics apart from the user's, with which they share an exchange. Checkpoints
# hold it.
OWN = "trainer:"


def logs_of(report: Report) -> dict[str, float]:
    own = {name.removeprefix(OWN): value for name, value in report.items() if name.startswith(OWN)}
    refuse_clashes(report, own)
    return own | {name: value for name, value in report.items() if not name.startswith(OWN)}


def refuse_clashes(recorded: Iterable[str], taken: Container[str]) -> None:
    """The trainer's own values pick the best model, so a user's must not replace them."""
    for name in recorded:
        if name in taken:
            raise InputError(
                "invalid_name",
                f"rank_metrics has a value that would be logged as {name!r}, and so would replace "
                "one of the trainer or of compute_metrics. Record it under another name.",
            )


@contextmanager
def swapped(owner: object, **replacements: object) -> Iterator[None]:
    """Overrides attributes of one object for a while, methods included."""
    attributes = vars(owner)
    before = {name: attributes[name] for name in replacements if name in attributes}
    attributes.update(replacements)
    try:
        yield
    finally:
        for name in replacements:
            del attributes[name]
        attributes.update(before)
