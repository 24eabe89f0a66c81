"""Sees what a loss is a mean over, if it is a cross-entropy. Most are."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import mul
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from ._hooks import swapped


class Mean(NamedTuple):
    value: Any
    weight: Any
    # It is of one sample, where a mean over its tokens may be one term of a mean over samples.
    is_ambiguous: bool = False


class _Call(NamedTuple):
    result: torch.Tensor
    reduction: str
    # The targets that count, or in a mean with class weights the sum of theirs.
    divisor: "torch.Tensor | int"


class CrossEntropies:
    """Notes the calls of F.cross_entropy, in which nn.CrossEntropyLoss ends too.

    A TorchFunctionMode would see them as well. But it slows down every other operation, takes
    attention off its fast path, and does not reach the threads of DataParallel.
    """

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._latest: torch.Tensor | None = None
        self._cross_entropy = functional.cross_entropy

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._calls.clear()
        with swapped(functional, cross_entropy=self._noted):
            yield

    def mean_behind(
        self, loss: torch.Tensor, items: int | None, shares: list[float], samples: int
    ) -> Mean | None:
        """The true mean, if the loss is the calls' mean or is their sum over `items`.

        Under DataParallel there is a call for each replica, which had one of the `shares`.
        """
        reductions = {call.reduction for call in self._calls}
        if len(reductions) != 1 or loss.numel() != 1:
            return None
        results = [float(call.result) for call in self._calls]
        divisors = [float(call.divisor) for call in self._calls]
        if not any(divisors) and loss.isnan():
            return Mean(0, 0)  # All its labels are ignored.
        if reductions == {"mean"} and len(shares) == len(set(divisors)) == 1:
            # There may be several, as for the two ends of an answer.
            is_their_mean = _is_close(loss, sum(results) / len(results))
            may_be_for_each_sample = len(results) % max(samples, 1) == 0
            if not is_their_mean or (may_be_for_each_sample and samples > 1):
                return None
            return Mean(loss, divisors[0], may_be_for_each_sample)
        if len(results) != len(shares):
            return None

        if reductions == {"sum"}:
            total = sum(results)
            fits = bool(items) and _is_close(loss, total / (items or 1))
        else:
            total = sum(mean * n for mean, n in zip(results, divisors, strict=True) if n)
            # The replicas call in any order, and only the last one's share differs.
            orders = [shares[at:] + shares[:at] for at in range(len(shares))]
            fits = any(_is_close(loss, sum(map(mul, results, order))) for order in orders)
        return Mean(total / (sum(divisors) or 1), sum(divisors)) if fits else None

    def _noted(self, *args: Any, **kwargs: Any) -> Any:
        result = self._cross_entropy(*args, **kwargs)
        if torch.compiler.is_compiling() or result.ndim > 0:
            return result
        # A tensor subclass or a default device makes the function call itself.
        if result is not self._latest:
            self._latest = result
            self._calls.append(_described(result, *args, **kwargs))
        return result


def _described(
    result: torch.Tensor,
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    *_: Any,
    **__: Any,
) -> _Call:
    result = result.clone()  # The caller may go on to change it in place.
    reduction = "sum" if size_average is False else reduction
    if target.is_floating_point():
        return _Call(result, reduction, input.numel() // input.shape[min(1, input.ndim - 1)])
    counted = target != ignore_index
    if weight is None or reduction == "sum":
        return _Call(result, reduction, counted.sum())
    return _Call(result, reduction, weight[target[counted].long()].cpu().double().sum())


def _is_close(loss: torch.Tensor, expected: float) -> bool:
    """Up to a few roundings in the loss's own precision."""
    rounding = torch.finfo(loss.dtype if loss.itemsize < 4 else torch.float32).eps
    found = loss.detach().cpu().double().reshape(())
    return bool(found.isclose(found.new_tensor(expected), 4 * rounding, 0, equal_nan=True))
