"""The logs of training. Its ranks take every step together, so each step's values are synced."""

from collections.abc import Callable, Mapping
from typing import Any

from .._recording.metrics import Metrics
from ._calls import OWN, Call, Key, entries_in
from ._internals import replaced, stock_method
from ._logbook import Logbook
from ._ranks import Ranks
from ._stage import Stage

# With these, a step's exchange tells all ranks whether another one is needed.
_EPOCH_HAS_GROWN = f"{OWN}epoch has grown"
_MAY_LOG_LATE = f"{OWN}may log late"
_NEVER_LOG_LATE = "lightning.", "pytorch_lightning.", "rankwise."


class Training(Stage):
    def __init__(self, trainer: Any, loop: Any, ranks: Ranks) -> None:
        super().__init__(trainer, loop, ranks)
        self._logbook = Logbook(trainer, loop.epoch_loop._results, ranks, self._take)
        self._step = ranks.new_metrics()
        self._epoch = ranks.new_metrics()
        # A name's last value is the step's.
        self._step_calls: dict[Key, Call] = {}
        self._has_epoch_ended = False
        self.has_started = False

    def run(self, stock_run: Callable[[], Any]) -> Any:
        is_timed = getattr(self.trainer, "_val_check_time_interval", None) is not None
        agreed = {"_should_check_val_fx": self._is_time_to_validate} if is_timed else {}
        with self._logbook.in_charge(), replaced(self.loop.epoch_loop, **agreed):
            return super().run(stock_run)

    def metrics(self) -> Metrics:
        return self._step if self.is_in_batch else self._epoch

    def state(self) -> dict[str, Any]:
        """As of the last step. It does not communicate."""
        state: dict[str, Any] = {"totals": self._step.state_dict()}
        if not self._has_epoch_ended:
            state |= {"epoch": self.trainer.current_epoch, "so far": self._epoch.state_dict()}
        return state

    def start(self, state: Mapping[str, Any]) -> None:
        self.has_started = True
        if "totals" in state:
            self._step.load_state_dict(state["totals"])
        if state.get("epoch") == self.trainer.current_epoch:
            self._epoch.load_state_dict(state["so far"])

    def start_epoch(self) -> None:
        if self._has_epoch_ended:  # Otherwise it keeps what on_train_start has logged.
            self._has_epoch_ended = False
            self._epoch = self.ranks.new_metrics()
            self._step_calls.clear()
            self._logbook.clear()

    def start_batch(self) -> None:
        self.is_in_batch = True
        self._logbook.turn_page()

    def end_batch(self) -> None:
        if self._may_log_late():
            self._step.max(_MAY_LOG_LATE, True)
        if _MAY_LOG_LATE in self._sync_step():
            self.around_module_hook("on_train_batch_end", after=self._end_batch_late)
        else:
            self.is_in_batch = False

    def end_epoch(self) -> None:
        self.is_in_batch = False
        self._has_epoch_ended = True
        self._sync_epoch()
        self.around_module_hook(
            "on_train_epoch_end", before=self._sync_epoch, after=self._sync_epoch
        )

    def _take(self, call: Call) -> None:
        if call.on_step:
            self._step_calls[call.key] = call
        if call.on_epoch:
            call.record(self._epoch, on_step=False)
            self._step.max(_EPOCH_HAS_GROWN, True)

    def _is_time_to_validate(self, *args: Any) -> bool:
        """Lightning goes by each rank's own clock, but all ranks must validate together."""
        mine = stock_method(self.loop.epoch_loop, "_should_check_val_fx")(*args)
        return self.ranks.group.any(mine, label="time to validate")

    def _may_log_late(self) -> bool:
        """Whether code of the user's runs in on_train_batch_end."""
        owners = self.trainer.lightning_module, *self.trainer.callbacks
        homes = (getattr(owner.on_train_batch_end, "__module__", None) for owner in owners)
        return not all(str(home).startswith(_NEVER_LOG_LATE) for home in homes)

    def _end_batch_late(self) -> None:
        self._sync_step()
        self.is_in_batch = False

    def _sync_step(self) -> Mapping[str, float]:
        for call in self._step_calls.values():
            call.record(self._step, on_step=True)
        self._step_calls.clear()
        report = self._step.sync(label="training step")
        self._logbook.show(entries_in(report), on_step=True)
        if _EPOCH_HAS_GROWN in report:
            # A checkpoint may be taken at any time, and by one rank alone.
            self._epoch.save(label="training epoch so far")
        return report

    def _sync_epoch(self) -> None:
        report = self._epoch.sync(label="training epoch", reset=False)
        self._logbook.show(entries_in(report), on_step=False)
