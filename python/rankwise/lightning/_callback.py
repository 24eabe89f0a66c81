"""The callback that the mixin adds to a trainer. It gives each run of a loop its stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from typing import Any

import torch

from .._errors import InputError, warn_of
from .._recording.results import EvaluationResult
from ._evaluation import Evaluating
from ._gathering import PADDED, with_even_lists, with_even_shape
from ._internals import replace, stock_method
from ._pass import Pass
from ._prediction import Predicting
from ._ranks import Ranks
from ._stage import Stage
from ._training import Training

# Checkpoints hold this name. Among the callbacks' states, it would make stock Lightning warn.
_STATE_KEY = "rankwise"


def callback_of(trainer: Any) -> "Director | None":
    callbacks = getattr(trainer, "callbacks", None)
    listed = callbacks if isinstance(callbacks, list) else []
    return next((each for each in listed if isinstance(each, Director)), None)


def attach(trainer: Any, package: str, mixin: type) -> None:
    """At the start of each fit, validate, test and predict, in the process that runs it."""
    lightning = import_module(package)
    if not isinstance(trainer, lightning.Trainer):
        return
    if (callback := callback_of(trainer)) is None:
        callback = _new_callback(package)
        # As with configure_callbacks, so that the user's stay first and the checkpoints last.
        saves = [isinstance(each, lightning.callbacks.Checkpoint) for each in trainer.callbacks]
        place = [*saves, True].index(True)
        trainer.callbacks = [*trainer.callbacks[:place], callback, *trainer.callbacks[place:]]
    callback.take_over(trainer, mixin)


@cache
def _callback_class(package: str) -> type:
    """The two import names have separate classes."""
    return type("RankwiseCallback", (Director, import_module(package).Callback), {})


def _new_callback(package: str) -> Any:
    """Pickles of a trainer refer to this function, so it must keep its name and its module."""
    return _callback_class(package)(package)


class Director:
    def __init__(self, package: str) -> None:
        self._package = package
        self._ranks: Ranks | None = None
        self._stages: list[Any] = []
        self._saved: dict[str, Any] = {}
        self._results: list[EvaluationResult] = []
        self._has_evaluated = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_callback, (self._package,), {"_saved": self._saved}

    @property
    def stage(self) -> Stage | None:
        return self._stages[-1] if self._stages else None

    @property
    def results(self) -> list[EvaluationResult]:
        stage = self.stage
        return stage.results if isinstance(stage, Pass) and stage.results else self._results

    def take_over(self, trainer: Any, mixin: type) -> None:
        self._ranks = None  # Its processes may have formed another group since the last call.
        stages = [
            (trainer.fit_loop, Training),
            (trainer.fit_loop.epoch_loop.val_loop, Evaluating),
            (trainer.validate_loop, Evaluating),
            (trainer.test_loop, Evaluating),
            (trainer.predict_loop, Predicting),
        ]
        for loop, kind in stages:
            replace(loop, "run", partial(self._run, trainer, loop, kind, mixin))
        replace(trainer.strategy, "all_gather", partial(self._all_gather, trainer.strategy))

    def _run(self, trainer: Any, loop: Any, kind: type[Stage], mixin: type) -> Any:
        stock_run = stock_method(loop, "run")
        if not isinstance(trainer.lightning_module, mixin):
            self._has_evaluated = False
            return stock_run()
        try:
            ranks = self._ranks = self._ranks or Ranks(trainer)
        except InputError:
            warn_of(["ModuleMixin does nothing here, since it needs torch.distributed with Gloo."])
            return stock_run()
        stage = kind(trainer, loop, ranks)
        self._has_evaluated |= isinstance(stage, Evaluating) and ranks.group.size > 1
        with ranks.group.guard(), self._directing(trainer, stage):
            return stage.run(stock_run)

    @contextmanager
    def _directing(self, trainer: Any, stage: Stage) -> Iterator[None]:
        """Goes ahead of the other callbacks, so that they read the values of all ranks."""
        # The Tuner makes its trial runs with callbacks of its own.
        place = trainer.callbacks.index(self) if self in trainer.callbacks else None
        trainer.callbacks = [self, *(each for each in trainer.callbacks if each is not self)]
        self._stages.append(stage)
        try:
            yield
        finally:
            self._results = self.results
            if isinstance(stage, Training) and stage.has_started and place is not None:
                self._saved = stage.state()
            self._stages.pop()
            trainer.callbacks = [each for each in trainer.callbacks if each is not self]
            if place is not None:
                trainer.callbacks.insert(place, self)

    @property
    def may_be_uneven(self) -> bool:
        """Whether what ranks gather may lack filler that it would have had. All ranks agree."""
        stage = self.stage
        return self._has_evaluated and not (isinstance(stage, Training) and stage.is_in_batch)

    def even_lists(self, strategy: Any, data: Any, group: Any) -> Any:
        return with_even_lists(data, partial(self._exchange, strategy, group))

    def _all_gather(
        self, strategy: Any, tensor: torch.Tensor, group: Any = None, sync_grads: bool = False
    ) -> Any:
        if self.may_be_uneven:
            tensor = with_even_shape(tensor, partial(self._exchange, strategy, group))
        return stock_method(strategy, "all_gather")(tensor, group=group, sync_grads=sync_grads)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _exchange(self, strategy: Any, group: Any, sizes: list[int]) -> list[list[int]]:
        stage = self.stage
        had_filler = isinstance(stage, Evaluating) and stage.has_had_filler
        mine = torch.tensor([*sizes, int(had_filler)], device=strategy.root_device)
        gathered = stock_method(strategy, "all_gather")(mine, group=group).reshape(-1, len(mine))
        everyones: list[list[int]] = gathered[:, :-1].tolist()
        if self._ranks and (gathered[:, -1].any() or any(each != sizes for each in everyones)):
            self._ranks.warn_once([PADDED])
        return everyones

    def _tell(self, event: str, *arguments: Any) -> None:
        if self._stages:
            getattr(self._stages[-1], event)(*arguments)

    def on_save_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        running = [each for each in self._stages if isinstance(each, Training)]
        if state := running[-1].state() if running else self._saved:
            checkpoint[_STATE_KEY] = state

    def on_load_checkpoint(self, trainer: Any, module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn == "fit":
            self._saved = checkpoint.get(_STATE_KEY, {})

    def on_train_start(self, *_: Any) -> None:
        self._tell("start", self._saved)

    def on_train_epoch_start(self, *_: Any) -> None:
        self._tell("start_epoch")

    def on_train_batch_start(self, *_: Any) -> None:
        self._tell("start_batch")

    def on_train_batch_end(self, *_: Any) -> None:
        self._tell("end_batch")

    def on_train_epoch_end(self, *_: Any) -> None:
        self._tell("end_epoch")

    def on_validation_batch_start(
        self, trainer: Any, module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._tell("start_batch", batch, dataloader_idx)

    on_test_batch_start = on_predict_batch_start = on_validation_batch_start

    def on_validation_batch_end(self, *_: Any) -> None:
        self._tell("end_batch", "on_validation_batch_end")

    def on_test_batch_end(self, *_: Any) -> None:
        self._tell("end_batch", "on_test_batch_end")

    def on_predict_batch_end(self, *_: Any) -> None:
        self._tell("end_batch", "on_predict_batch_end")

    def on_validation_epoch_end(self, *_: Any) -> None:
        self._tell("end_epoch", "on_validation_epoch_end")

    def on_test_epoch_end(self, *_: Any) -> None:
        self._tell("end_epoch", "on_test_epoch_end")

    def on_predict_epoch_end(self, *_: Any) -> None:
        self._tell("end_epoch", "on_predict_epoch_end")
