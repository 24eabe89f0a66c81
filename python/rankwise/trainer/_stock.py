"""What the mixin does for every trainer that derives from transformers' Trainer."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from transformers import Trainer
from transformers.trainer_utils import EvalLoopOutput

from .._errors import InputError, WrongArgument, warn_of
from .._groups.group import Group
from .._recording.metrics import Metrics
from .._recording.report import Report
from ._batches import without
from ._hooks import OWN, logs_of, refuse_clashes, swapped
from ._labels import usual_weight
from ._loop import EvalPass
from ._train_loss import TrainingLoss

if TYPE_CHECKING:
    _Trainer = Any
else:
    _Trainer = object

# Checkpoints hold these names.
_STATE_KEY = "rankwise"
_LACKS_TOKENS = "lacks_tokens"

_SUMMARY = {"train_runtime", "train_loss", "total_flos"}
_LOGGED_BY_TRAINER = _SUMMARY | {
    *("loss", "grad_norm", "learning_rate", "epoch", "step", "num_input_tokens_seen"),
    *("train_samples_per_second", "train_steps_per_second", "train_tokens_per_second"),
}
_NO_TOKENS = (
    "The checkpoint does not say how many tokens were seen before it, so tokens_seen is left out "
    "of the logs. If you know, put the number into its trainer_state.json as "
    'num_input_tokens_seen, and resume with include_num_input_tokens_seen="non_padding".'
)


class StockLayer(_Trainer):  # type: ignore[misc]  # It goes in front of any Trainer.
    rank_group: Group
    """A group with all the trainer's ranks."""
    rank_metrics: Metrics
    """For your own values, which are merged into the logs on every rank. Do not sync it.

    While an evaluation runs it is that evaluation's, so look it up anew in each step.
    """
    _signature_columns: list[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if Trainer in cls.__mro__[: cls.__mro__.index(StockLayer)]:
            raise TypeError(
                f"{cls.__name__} has TrainerMixin behind its trainer, where it would do nothing. "
                "Put it first among the bases."
            )

    def __init__(
        self,
        *args: Any,
        rank_group: Group | None = None,
        id_column: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Takes the trainer's arguments, and two more.

        Args:
            rank_group: The group to use. By default it makes a private one over Gloo.
            id_column: The key of the samples' ids in a batch, for a collate function that sorts
                or drops samples. Predictions come by ascending id. The model never gets the key.
        """
        if not (rank_group is None or isinstance(rank_group, Group)):
            raise WrongArgument.of("rank_group", rank_group, "a rankwise.Group")
        if not (id_column is None or isinstance(id_column, str)):
            raise WrongArgument.of("id_column", id_column, "the key of the ids in a batch")
        self._id_column = id_column
        self._warnings_given: set[str] = set()
        self._all_ranks_are_here = False
        self._summary_is_due = False
        # What the ranks have merged for the training log that is under way.
        self._merged_logs: dict[str, float] = {}
        self._training_loss: TrainingLoss | None = None
        self._lacks_tokens = False
        self._first_step = 0
        super().__init__(*args, **kwargs)
        self._refuse_model_parallelism()
        self.rank_group = self._checked_group(rank_group)
        self.rank_metrics = Metrics(self.rank_group)

    def loss_weight(self, inputs: Mapping[str, Any]) -> "torch.Tensor | None":
        """How many things the loss of this batch is a mean over. None stands for its samples.

        Override it to say so, and the mixin takes your word. Otherwise it finds out itself, and
        this is only its first guess: the labels other than -100 that the model predicts.
        """
        return usual_weight(self, inputs)

    def training_step(
        self, model: Any, inputs: Any, num_items_in_batch: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        inputs = without(inputs, self._id_column)
        if (tokens := self._tokens_in(inputs)) is not None:
            if self._lacks_tokens:
                self._warn_once([_NO_TOKENS])
            else:
                self.rank_metrics.total(f"{OWN}tokens_seen", tokens)
        step = partial(super().training_step, model, inputs)
        self._training_loss = self._training_loss or TrainingLoss(self)
        return self._training_loss.of(
            lambda count: step(count, *args, **kwargs), model, num_items_in_batch
        )

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        with self.rank_group.guard():
            run = self._new_pass(dataloader, description)
            with run.in_charge():
                stock = super().evaluation_loop(
                    run, description, prediction_loss_only, ignore_keys, metric_key_prefix
                )
            output = run.finish(metric_key_prefix)
        return stock if output is None else output._replace(metrics=stock.metrics | output.metrics)

    def prediction_loop(self, *args: Any, **kwargs: Any) -> EvalLoopOutput:
        """What transformers 4 calls under use_legacy_prediction_loop."""
        return self.evaluation_loop(*args, **kwargs)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        # Users and callbacks also call log(), with any keys, and often on one rank alone.
        if self._summary_is_due and logs.keys() >= _SUMMARY:
            logs.update(self._summary())
        elif "loss" in logs:
            logs.update(self._merged_logs)
            self._merged_logs = {}
        super().log(logs, *args, **kwargs)

    # What a layer for another trainer may override.

    def _new_pass(self, dataloader: Any, description: str) -> EvalPass:
        return EvalPass(self, dataloader, description)

    def _tokens_in(self, inputs: Any) -> "torch.Tensor | int | None":
        """What a training batch adds to tokens_seen. None if it has no tokens."""
        tokens = inputs.get("input_ids") if isinstance(inputs, Mapping) else None
        if not isinstance(tokens, torch.Tensor):
            return None
        mask = inputs.get("attention_mask")
        if isinstance(mask, torch.Tensor) and mask.shape == tokens.shape:
            return mask.count_nonzero()
        return tokens.numel()

    def _known_loss_weight(self, inputs: Any) -> "torch.Tensor | int | None":
        """What this batch's loss is a mean over, if a layer knows. It is then not checked.

        A user's own loss_weight comes first.
        """
        return None

    def _logs_of(self, report: Report) -> dict[str, float]:
        return logs_of(report)

    def _rows_per_sample(self) -> int:
        """A batch of outputs holds every sample's first row, then every second row, and so on."""
        return 1

    # Trainer's private methods. _versions checks that it has them.

    def _inner_training_loop(self, *args: Any, **kwargs: Any) -> Any:
        # Each call of train() starts from nothing, or from its checkpoint.
        self.rank_metrics.load(Metrics(self.rank_group).snapshot())
        self._training_loss, self._lacks_tokens, self._first_step = None, False, 0
        with swapped(self, _summary_is_due=True):
            output = super()._inner_training_loop(*args, **kwargs)
            if self._summary_is_due:  # A subclass's log() has kept it from this rank.
                output.metrics.update(self._summary())
            return output._replace(training_loss=output.metrics.get("train_loss", output[1]))

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        is_due = self.control.should_log and self.state.global_step > self._globalstep_last_logged
        merged = self._training_logs() if is_due else {}
        with swapped(self, _all_ranks_are_here=True, _merged_logs=merged):
            super()._maybe_log_save_evaluate(*args, **kwargs)

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        if self._all_ranks_are_here:
            self.rank_metrics.save(label="checkpoint", step=self.state.global_step)
        lacks = {_LACKS_TOKENS: True} if self._lacks_tokens else {}
        self.state.stateful_callbacks[_STATE_KEY] = self.rank_metrics.state_dict() | lacks
        super()._save_checkpoint(*args, **kwargs)

    def _load_callback_state(self) -> None:
        self._first_step = self.state.global_step
        if (state := self.state.stateful_callbacks.pop(_STATE_KEY, None)) is not None:
            self.rank_metrics.load_state_dict(state)
            self._lacks_tokens = state.get(_LACKS_TOKENS, False)
        else:
            self._take_over_token_count()
        super()._load_callback_state()

    def _set_signature_columns_if_needed(self) -> None:
        super()._set_signature_columns_if_needed()
        if self._id_column is not None and self._id_column not in self._signature_columns:
            self._signature_columns = [*self._signature_columns, self._id_column]

    # The mixin's own.

    def _refuse_model_parallelism(self) -> None:
        layout = getattr(self.accelerator, "parallelism_config", None)
        # DeepSpeed's AutoTP and a model's own tp_plan show only in get_tp_size.
        if self.get_tp_size() > 1 or (layout is not None and layout.non_data_parallel_size > 1):
            raise InputError(
                "invalid_argument",
                "TrainerMixin is for data parallelism alone. With tensor, context or sequence "
                "parallelism, use Metrics and Evaluation with shard=.",
            )

    def _checked_group(self, given: Group | None) -> Group:
        rank, size = self.accelerator.process_index, self.accelerator.num_processes
        if given is None:
            return Group.solo() if size == 1 else Group.from_torch(timeout=self.args.ddp_timeout)
        if (given.rank, given.size) != (rank, size):
            raise InputError(
                "invalid_argument",
                f"This process is rank {given.rank} of {given.size} in rank_group, but rank {rank} "
                f"of {size} in the trainer. Give a group with all the trainer's ranks, in order.",
            )
        return given

    def _given_loss_weight(self, inputs: Any, samples: int) -> "torch.Tensor | int | None":
        if getattr(self.loss_weight, "__func__", None) is StockLayer.loss_weight:
            return self._known_loss_weight(inputs)
        weight = self.loss_weight(inputs)
        return samples if weight is None else weight

    def _training_logs(self) -> dict[str, float]:
        report = self.rank_metrics.sync(label="train", step=self.state.global_step)
        refuse_clashes(report, _LOGGED_BY_TRAINER)
        return self._logs_of(report)

    def _summary(self) -> dict[str, float]:
        """Trainer's train_loss has one rank's last steps, and counts those before a resume as 0."""
        self._summary_is_due = False
        logs = self._training_logs()
        totals = self.rank_group.gather([self._total_loss_scalar], label="train_loss").rows
        steps = max(self.state.global_step - self._first_step, 1)
        return logs | {"train_loss": sum(totals) / len(totals) / steps}

    def _take_over_token_count(self) -> None:
        """From a checkpoint of the stock Trainer, which counts the same only if it is asked to."""
        counted = self.state.num_input_tokens_seen
        if counted and self.args.include_num_input_tokens_seen == "non_padding":
            self.rank_metrics.total(f"{OWN}tokens_seen", counted * (self.rank_group.rank == 0))
        else:
            self._lacks_tokens = self.state.global_step > 0

    def _warn_once(self, texts: Iterable[str]) -> None:
        new = [text for text in dict.fromkeys(texts) if text not in self._warnings_given]
        self._warnings_given.update(new)
        warn_of(new)
