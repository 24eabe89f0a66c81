"""The logs of validation and test."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from .._recording.metrics import Metrics
from . import _torchmetrics
from ._calls import OWN, Call, Entry, Key, entries_in
from ._logbook import Logbook
from ._pass import Pass
from ._ranks import Ranks
from ._stage import unread_metrics
from ._tally import Tally

_LEAST, _GREATEST = f"{OWN}least:", f"{OWN}greatest:"
_LEAST_TERM, _GREATEST_TERM = f"{OWN}least term:", f"{OWN}greatest term:"
_SUM_OF_EQUALS = (
    "The ranks log the same value for {!r} at the end of an epoch, and it is their sum. If it is "
    "the total of all ranks already, leave out reduce_fx. If it is each rank's own, say so with "
    "sync_dist=True."
)
_MEAN_OF_MEANS = (
    "The ranks log different values for {!r} at the end of an epoch in which they had different "
    "numbers of samples, and it is their plain mean. Log it in the step, or compute it from "
    "self.rank_results, or give each rank's weight as self.log(..., batch_size=)."
)


class Evaluating(Pass):
    def __init__(self, trainer: Any, loop: Any, ranks: Ranks) -> None:
        step = "test_step" if trainer.testing else "validation_step"
        super().__init__(trainer, loop, ranks, step=step, cuts=True)
        self._logbook = Logbook(trainer, loop._results, ranks, self._take)
        self._tallies: list[Tally] = []
        # What is logged before the first batch and after the last.
        self._outside = ranks.new_metrics()
        self._step_number = 0
        self.has_had_filler = False
        self._filler_undone = ExitStack()
        self._outputs: list[dict[str, Any]] = []

    def run(self, stock_run: Callable[[], Any]) -> Any:
        if self.loop.restarting:
            # Lightning would run as many batches as were left, from the first, and log just those.
            self.loop.batch_progress.reset_on_run()
        with self._logbook.in_charge(), self._filler_undone:
            return super().run(stock_run)

    def open(self) -> bool:
        is_watched = super().open()
        self._tallies = [Tally(reading, self.ranks) for reading in self.readings]
        if self.ranks.group.size > 1:
            _torchmetrics.allow_uneven_states(self.trainer)
        return is_watched

    def metrics(self) -> Metrics:
        if not self.is_in_batch:
            return self._outside
        if self.draw.is_filler:
            return unread_metrics(self.ranks.derived)
        return self._tallies[self.loader_index].verbs

    def start_batch(self, batch: Any, loader_index: int) -> None:
        super().start_batch(batch, loader_index)
        self._step_number = self.loop._seen_batches_per_dataloader[loader_index]
        self._logbook.turn_page(is_filler=self.draw.is_filler)
        if self.draw.is_filler:
            self.has_had_filler = True
            self._filler_undone.enter_context(_torchmetrics.states_kept(self.trainer))

    def leave_batch(self) -> None:
        super().leave_batch()
        self._filler_undone.close()
        self._logbook.turn_page()
        self._tallies[self.loader_index].end_step(self._step_number)

    def end_epoch(self, hook: str) -> None:
        super().end_epoch(hook)
        self.loop._logged_outputs = self._with_stock_outputs(self.loop._logged_outputs)
        self.around_module_hook(hook, before=self._sync_outside, after=self._sync_outside)

    def sit_out(self, outputs: Any) -> Any:
        self.finish()
        self._sync_outside()
        late = self._sync_outside()
        has_any_run = any(shares.most_steps for shares in self.shares)
        return [logs | late for logs in self._with_stock_outputs([])] if has_any_run else outputs

    def finish(self) -> None:
        super().finish()
        has_several = len(self.readings) > 1 and self.loop._combined_loader._mode == "sequential"
        # Rows need no doubt, since they have ids. Lightning's results have all else but the verbs.
        has_logged = bool(self.loop._results) or any(tally.verbs.local() for tally in self._tallies)
        warns = (
            self.ranks.group.any(has_logged, label="logged") and not self.trainer.sanity_checking
        )
        for index, (tally, shares, result) in enumerate(
            zip(self._tallies, self.shares, self.results or (), strict=True)
        ):
            suffix = self._logbook.loader_suffix(index if has_several else None)
            entries, steps = tally.finish(shares, suffix, warns=warns)
            entries |= entries_in(result.metrics, suffix)
            self._outputs.append(self._logs_of(entries))
            # Loggers get them from the loader's outputs, or else they would be in every loader's.
            unlogged = {key: entry._replace(to_logger=False) for key, entry in entries.items()}
            self._logbook.show(unlogged, on_step=False)
            if not self.trainer.sanity_checking:
                self._log_steps(index, steps)
                self.trainer.logged_metrics.update(self._outputs[-1])
        self._sync_outside()

    def _take(self, call: Call) -> None:
        if self.is_in_batch:
            self._tallies[self.loader_index].take(call)
            return
        call.record(self._outside, on_step=False)
        is_guessed = call.verb == "mean" and not call.is_weight_given
        if is_guessed and any(tally.is_uneven for tally in self._tallies):
            self._outside.min(_LEAST + call.key.label, call.value)
            self._outside.max(_GREATEST + call.key.label, call.value)
        if call.verb == "sum" and not call.asks_to_sync and self.ranks.group.size > 1:
            self._outside.min(_LEAST_TERM + call.key.label, call.value)
            self._outside.max(_GREATEST_TERM + call.key.label, call.value)

    def _sync_outside(self) -> dict[str, Any]:
        report = self._outside.sync(label="end of epoch", reset=False)
        entries = entries_in(report)
        self._logbook.show(entries, on_step=False)
        labels = [name.removeprefix(_LEAST) for name in report if name.startswith(_LEAST)]
        self.ranks.warn_once(
            _MEAN_OF_MEANS.format(label)
            for label in labels
            if _differ(report[_LEAST + label], report[_GREATEST + label])
        )
        sums = [name.removeprefix(_LEAST_TERM) for name in report if name.startswith(_LEAST_TERM)]
        self.ranks.warn_once(
            _SUM_OF_EQUALS.format(label)
            for label in sums
            if report.count(_LEAST_TERM + label) > 1
            and report[_LEAST_TERM + label] == report[_GREATEST_TERM + label] != 0
        )
        return self._logs_of(entries)

    def _logs_of(self, entries: dict[Key, Entry]) -> dict[str, Any]:
        logs = {key.label: entry.value for key, entry in entries.items() if entry.to_logger}
        return dict(zip(logs, self._logbook.as_tensors([*logs.values()]), strict=True))

    def _log_steps(self, index: int, steps: dict[int, dict[str, float]]) -> None:
        # All ranks go on from the number of the one with the most batches.
        behind = self.shares[index].most_steps - len(self.readings[index].draws)
        self.loop._seen_batches_per_dataloader[index] += behind
        for step, logs in steps.items():
            for logger in self.trainer.loggers:
                logger.log_metrics(metrics=dict(logs), step=step)
        if steps:
            last = steps[max(steps)]
            tensors = self._logbook.as_tensors([*last.values()])
            self.trainer.logged_metrics.update(zip(last, tensors, strict=True))
            for logger in self.trainer.loggers:
                logger.save()

    def _with_stock_outputs(self, stock: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Lightning has an output for the first loader, and for each other that had a batch."""
        here = [i for i, reading in enumerate(self.readings) if i == 0 or reading.draws]
        anywhere = [i for i, shares in enumerate(self.shares) if i == 0 or shares.most_steps]
        by_index = dict(zip(here, stock, strict=False))
        return [by_index.get(index, {}) | self._outputs[index] for index in anywhere]


def _differ(least: float, greatest: float) -> bool:
    return least < greatest and not math.isclose(least, greatest, rel_tol=1e-6)
