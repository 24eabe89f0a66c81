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
    """A sum over a count, which TRL gathered apart. This rank's is the first of `counts` it gave.

    The gathers' order differs between versions and losses, so it takes the pair that fits best.
    """
    numbers = [
        Shared(mine.item(), everyone.sum().detach().cpu())
        for mine, everyone in entry.shared
        if isinstance(mine, torch.Tensor) and mine.numel() == 1
    ]
    expected = {int(count) for count in counts}
    divisors = [it for it in numbers if isinstance(it.mine, int) and it.mine in expected]
    if not divisors:
        raise Unrecognised
    # Chosen before the fit, which for a value of 0 is as good with any count.
    count = divisors[0].mine
    if count == 0:
        return None
    if not math.isfinite(entry.value):
        return Reading("mean", entry.value, weight=count)
    pairs = [
        (total.everyone.item() / divisor.everyone.item(), total)
        for divisor in divisors
        for total in reversed(numbers)
        if divisor.mine == count and total is not divisor and total.everyone.isfinite()
    ]
    found, total = min(pairs, key=lambda pair: abs(pair[0] - entry.value))
    if not math.isclose(found, entry.value, rel_tol=_tolerance(total.everyone)):
        raise Unrecognised
    return mean_of(total.mine, count)
