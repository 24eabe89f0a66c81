"""Puts the losses of an evaluation's batches together.

That needs each batch's weight: how many things its loss is a mean over. Where nobody has said so
and it cannot be seen, the loss is recorded under every likely weighting. At the end a few batches
are run again in halves, and the right weighting is the one that puts the halves back together.
"""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import starmap
from operator import itemgetter
from typing import Any, NamedTuple

import torch

from .._groups.group import Group
from .._recording.metrics import Metrics
from .._recording.report import Report
from .._recording.steps import Step
from ._batches import cut
from ._entropy import Mean
from ._labels import SAMPLES, has_own_loss, weights_of
from ._rollback import rolled_back
from ._source import Source

Weights = dict[str, float]

_SEEN = "what was seen"
_TRIALS = 3
_ADVICE = """Say what a batch's loss is a mean over, in the trainer:

    def loss_weight(self, inputs):
        return (inputs["labels"] != -100).sum()  # or None, for the samples"""
_NONE_FITS = (
    "eval_loss depends on how the samples are batched: neither their number nor that of their "
    "labels puts the losses of a batch's halves back together. The loss may be a sum, be random, "
    f"or mix several means. Batches were weighted by their samples, as Trainer does. {_ADVICE}"
)
_UNDECIDED = (
    "eval_loss may be wrong: it could not be told whether the loss is a mean over samples or over "
    f"labels, and the results differ. {_ADVICE}"
)


class _Trial(NamedTuple):
    halves: list[Any]
    weights: list[Weights]
    # The loss of both together, or else the batch that gives it.
    whole: Any


class EvalLoss:
    def __init__(self, trainer: Any, source: Source) -> None:
        self._trainer = trainer
        self._source = source
        self._group: Group = trainer.rank_group
        self._totals = Metrics(self._group)
        self._batches = 0
        self._is_own = has_own_loss(trainer)
        self._evidence: set[str] = set()
        self._trials: list[_Trial] = []
        # A batch of one sample has no halves, but it can be joined with an unlike one.
        self._first: tuple[int, Weights] | None = None
        self._pairs: list[tuple[float, list[int], list[Weights]]] = []

    def add(self, step: Step, loss: torch.Tensor, known: Mean | None) -> None:
        self._batches += 1
        self._totals.count("batches", 1)
        weights: Weights = dict(weights_of(self._trainer, step.batch, len(step.ids)))
        for name, weight in weights.items():
            self._totals.mean(f"by {name}", loss, weight=weight)
        if known is None:
            self._evidence.add("unknown")
        else:
            self._totals.mean(f"by {_SEEN}", known.value, weight=known.weight)
            if not (known.is_ambiguous and self._is_own):
                self._evidence.add("known")
                return
            weights[_SEEN] = known.weight
        self._totals.max("is coarse", loss.itemsize < 4)
        if not math.isfinite(value := float(loss.mean())):
            return
        if trial := self._halved(step.batch, len(step.ids), value):
            self._trials.append(trial)
            self._trials.sort(key=lambda kept: -_contrast(*kept.weights))
            del self._trials[_TRIALS:]
        if self._source.has_indices:
            index, first = self._first = self._first or (step.ids[0], weights)
            if trial is None and (contrast := _contrast(first, weights)) > 0:
                self._pairs.append((contrast, [index, step.ids[0]], [first, weights]))
                self._pairs = sorted(self._pairs, key=itemgetter(0, 1))[-_TRIALS:]

    def run_trials(self, loss_of: Callable[[Any], Any], spare: Any) -> None:
        """Collective. All ranks run as many steps, as a model with collectives of its own needs."""
        needs_pairs = not any(_contrast(*trial.weights) for trial in self._trials)
        pairs = [pair[1:] for pair in self._pairs] if needs_pairs else []
        mine = 2 * len(self._trials) + 3 * len(pairs)
        facts = self._group.gather([(self._batches, mine, sorted(self._evidence))]).rows
        batches, steps, evidence = zip(*facts, strict=True)
        self._evidence.update(*evidence)
        if sum(batches) < 2 or max(steps) == 0 or self._evidence == {"known"}:
            return
        left = max(steps)

        def attempt(batch: Any) -> float | None:
            nonlocal left
            left -= 1
            with suppress(Exception):  # The step was not written for such a batch.
                return float(loss_of(copy.copy(batch)).mean())
            return None

        with rolled_back(self._trainer):
            for trial in [*self._trials, *filter(None, starmap(self._joined, pairs))]:
                whole = trial.whole if isinstance(trial.whole, float) else attempt(trial.whole)
                first, second = map(attempt, trial.halves)
                if whole is not None and first is not None and second is not None:
                    self._judge(whole, [first, second], trial.weights)
            while left > 0 and spare is not None:
                attempt(spare)

    def finish(self) -> tuple[float | None, list[str]]:
        """Collective. The loss, if any batch had one, and what is in doubt about it."""
        report = self._totals.sync(label="eval_loss")
        if not report.get("batches"):
            return None, []
        if self._evidence == {"known"}:
            return report.get(f"by {_SEEN}", math.nan), []
        tolerance, noise = self._precision(report)
        # The usual weighting comes first, and the samples second.
        names = ["usual", SAMPLES, *(name[3:] for name in report if name.startswith("by "))]
        if "unknown" in self._evidence:  # Then only some batches have it.
            names = [name for name in names if name != _SEEN]
        errors = {name: report.get(f"error {name}", 0) for name in names if f"by {name}" in report}
        limit = min(tolerance, max(noise, 4 * min(errors.values())))
        results = [report[f"by {name}"] for name, error in errors.items() if error <= limit]
        if not results:
            return report[f"by {SAMPLES}"], [_NONE_FITS]
        finite = [result for result in results if math.isfinite(result)] or results[:1]
        agree = all(math.isclose(finite[0], other, rel_tol=tolerance) for other in finite[1:])
        return results[0], [] if agree else [_UNDECIDED]

    def _precision(self, report: Report) -> tuple[float, float]:
        """The relative error that is acceptable, and the one that rounding alone may cause."""
        args, config = self._trainer.args, getattr(self._trainer.model, "config", None)
        if getattr(config, "output_router_logits", False):
            return 5e-2, 2e-3  # A router's loss belongs to the batch as a whole.
        in_half = any(weights.itemsize < 4 for weights in self._trainer.model.parameters())
        if report["is coarse"] or in_half or args.bf16 or args.fp16:
            return 1e-2, 2e-3
        return 1e-3, 1e-5

    def _halved(self, batch: Any, samples: int, whole: Any) -> _Trial | None:
        middle = samples // 2
        halves = [cut(batch, samples, part) for part in (slice(middle), slice(middle, None))]
        if middle == 0 or halves[0] is None:
            return None
        return self._trial(halves, [middle, samples - middle], whole)

    def _joined(self, indices: list[int], weights: list[Weights]) -> _Trial | None:
        with suppress(Exception):  # The collate function may take only one sample at a time.
            whole = self._source.batch_of(indices)
            trial = self._halved(whole, 2, whole) or self._trial(
                [self._source.batch_of([index]) for index in indices], [1, 1], whole
            )
            for half, alone in zip(trial.weights, weights, strict=True):
                half.update({_SEEN: alone[_SEEN]} if _SEEN in alone else {})
            return trial
        return None

    def _trial(self, halves: list[Any], sizes: list[int], whole: Any) -> _Trial:
        weights: list[Weights] = [
            dict(weights_of(self._trainer, *half)) for half in zip(halves, sizes, strict=True)
        ]
        return _Trial(halves, weights, whole)

    def _judge(self, whole: float, losses: list[float], weights: list[Weights]) -> None:
        scale = max(abs(loss) for loss in (whole, *losses, 1e-30) if math.isfinite(loss))
        for name in weights[0].keys() & weights[1].keys():
            # The mean over nothing may be NaN.
            terms = [(loss, of[name]) for loss, of in zip(losses, weights, strict=True) if of[name]]
            joined = sum(loss * n for loss, n in terms) / (sum(n for _, n in terms) or 1)
            error = abs(joined - whole) / scale
            self._totals.max(f"error {name}", math.inf if math.isnan(error) else error)


def _contrast(first: Weights, second: Weights) -> float:
    """How far the weightings are from agreeing on the first one's share."""
    shares = [first[name] / (first[name] + second[name] or 1) for name in first if name in second]
    return max(shares) - min(shares)
