"""What the parts of the trainer mixin share."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._recording.metrics import Report

# Keeps the mixin's metrics apart from the user's, with which they share an exchange. Checkpoints
# hold it.
OWN = "trainer:"


def logs_of(report: Report) -> dict[str, float]:
    """Where names meet, the user's value wins."""
    own = {name.removeprefix(OWN): value for name, value in report.items() if name.startswith(OWN)}
    return own | {name: value for name, value in report.items() if not name.startswith(OWN)}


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
