"""The ways in which TRL makes a logged number, and what to record for each.

Each one makes TRL's number again from what TRL gathered. Only if the two agree is this rank's part
taken for what it seems to be.
"""

import math
from typing import Any, NamedTuple

import torch

from .trace import Entry, Shared


class Unrecognised(Exception):
    """The trainer did not make its number in the way that was expected."""


class Reading(NamedTuple):
    """This rank's part of a logged value, as the arguments of a verb of Metrics."""

    verb: str
    values: Any
    mask: Any = None
    weight: Any = None
    nan: str = "propagate"


def confirm(number: float, verb: str, values: torch.Tensor) -> None:
    """Raises unless the number is this statistic of the values that are not NaN."""
    kept = values.detach().cpu().double()
    kept = kept[~kept.isnan()]
    # TRL logs a stand-in where there is nothing to log.
    if len(kept) < (2 if verb == "std" else 1) or not math.isfinite(number):
        return
    error = abs(getattr(kept, verb)().item() - number)
    if not error <= _tolerance(values) * kept.abs().max().item():
        raise Unrecognised


def _tolerance(values: torch.Tensor) -> float:
    return max(1e-5, 2 * torch.finfo(values.dtype).eps if values.is_floating_point() else 0)


def mean_of(total: float, count: int) -> Reading | None:
    return Reading("mean", total / count, weight=count) if count else None


def elements(
    entry: Entry, verb: str, *, back: int = 1, rows: int | None = None, nan: str = "propagate"
) -> Reading:
    """A statistic of the elements that TRL gathered `back` collectives ago."""
    mine, everyone = entry.shared[-back]
    confirm(entry.value, verb, everyone)
    return Reading(verb, mine[:rows], nan=nan)


def weighted(entry: Entry, weight: Any) -> Reading:
    """The mean of one number from each rank, where this rank's deserves the weight."""
    mine, everyone = entry.shared[-1]
    confirm(entry.value, "mean", everyone)
    return Reading("mean", mine.item(), weight=weight)


def reduced(entry: Entry, count: Any) -> Reading | None:
    """A sum over a count, which TRL reduced as a pair. This rank should have given `count`."""
    mine, everyone = entry.shared[-1]
    confirm(entry.value, "mean", everyone[:1] / everyone[1].clamp(min=1))
    total, counted = mine.tolist()
    if count and counted != count:
        raise Unrecognised
    return mean_of(total, int(count))


def quotient(entry: Entry, *counts: Any) -> Reading | None:
    """A sum over a count, which TRL gathered apart. This rank should have given one of `counts`.

    Their order differs between versions and losses, so it takes the pair that fits best.
    """
    expected = [int(count) for count in counts]
    if not any(expected):
        return None
    numbers = [
        Shared(mine.item(), everyone.sum().detach().cpu())
        for mine, everyone in reversed(entry.shared)
        if isinstance(mine, torch.Tensor) and mine.numel() == 1
    ]
    pairs = [
        (total.everyone.item() / count.everyone.item(), total, count.mine)
        for count in numbers
        if isinstance(count.mine, int) and count.mine in expected and count.everyone
        for total in numbers
        if total is not count
    ]
    if not pairs:
        raise Unrecognised
    if not math.isfinite(entry.value):
        return Reading("mean", entry.value, weight=max(expected))
    finite = [pair for pair in pairs if math.isfinite(pair[0])]
    found, total, count = min(finite, key=lambda pair: abs(pair[0] - entry.value))
    if not math.isclose(found, entry.value, rel_tol=_tolerance(total.everyone)):
        raise Unrecognised
    return mean_of(total.mine, count)
