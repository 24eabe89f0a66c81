"""What the mixin does for every trainer that derives from transformers' Trainer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from transformers import Trainer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.trainer_utils import EvalLoopOutput

from .._errors import InputError
from .._groups.group import Group
from .._recording.metrics import Metrics, Report
from ._hooks import OWN, logs_of, swapped
from ._loop import EvalPass

if TYPE_CHECKING:
    _Trainer = Any
else:
    _Trainer = object

# Checkpoints hold this name.
_STATE_KEY = "rankwise"


def _is_causal_model(model: Any) -> bool:
    """Trainer goes by the class's suffix, and so counts GPT-2's first label, which has no loss."""
    model = model.get_base_model() if hasattr(model, "get_base_model") else model
    names = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()
    return any(kind.__name__ in names for kind in type(model).__mro__)


class StockLayer(_Trainer):  # type: ignore[misc]  # It goes in front of any Trainer.
    rank_group: Group
    """A private group with all the trainer's ranks."""
    rank_metrics: Metrics
    """For your own values, which are merged into the logs on every rank. Do not sync it.

    While an evaluation runs it is that evaluation's, so look it up anew in each step.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if Trainer in cls.__mro__[: cls.__mro__.index(StockLayer)]:
            raise TypeError(
                f"{cls.__name__} has TrainerMixin behind its trainer, where it would do nothing. "
                "Put it first among the bases."
            )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        layout = getattr(self.accelerator, "parallelism_config", None)
        if layout is not None and layout.non_data_parallel_size > 1:
            raise InputError(
                "invalid_argument",
                "TrainerMixin is for data parallelism alone. With tensor, context or sequence "
                "parallelism, use Metrics and Evaluation with shard=.",
            )
        alone = self.accelerator.num_processes == 1
        self.rank_group = Group.solo() if alone else Group.from_torch(timeout=self.args.ddp_timeout)
        self.rank_metrics = Metrics(self.rank_group)
        self._all_ranks_are_here = False
        self._is_causal = self._loss_shifts_labels or _is_causal_model(self.model)

    def loss_weight(self, inputs: Mapping[str, Any]) -> "torch.Tensor | None":
        """How many things the loss of this batch is a mean over. None stands for its samples.

        By default they are the labels other than -100. Override it for a loss of another kind.
        """
        labels = inputs.get("shift_labels", inputs.get("labels"))
        # A CTC loss is over samples, although its labels are padded with -100.
        is_ctc = hasattr(getattr(self.model, "config", None), "ctc_loss_reduction")
        if is_ctc or not isinstance(labels, torch.Tensor):
            return None
        if self._is_causal and "shift_labels" not in inputs:
            labels = labels[..., 1:]
        return (labels != -100).sum()

    def training_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if (tokens := self._tokens_in(inputs)) is not None:
            self.rank_metrics.total(f"{OWN}tokens_seen", tokens)
        return super().training_step(model, inputs, *args, **kwargs)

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
            with run.in_charge(), swapped(self, _loss_shifts_labels=self._is_causal):
                stock = super().evaluation_loop(
                    run, description, prediction_loss_only, ignore_keys, metric_key_prefix
                )
            output = run.finish(metric_key_prefix)
        return output._replace(metrics=stock.metrics | output.metrics)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        # Users also call log(), and often on one rank alone.
        if (self._all_ranks_are_here and "loss" in logs) or "train_runtime" in logs:
            logs.update(
                self._logs_of(self.rank_metrics.sync(label="train", step=self.state.global_step))
            )
        super().log(logs, *args, **kwargs)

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

    def _maybe_log_save_evaluate(self, *args: Any, **kwargs: Any) -> None:
        with swapped(self, _all_ranks_are_here=True):
            super()._maybe_log_save_evaluate(*args, **kwargs)

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        if self._all_ranks_are_here:
            self.rank_metrics.save(label="checkpoint", step=self.state.global_step)
        self.state.stateful_callbacks[_STATE_KEY] = self.rank_metrics.state_dict()
        super()._save_checkpoint(*args, **kwargs)

    def _init_training_state(self, *args: Any, **kwargs: Any) -> Any:
        # Each call of train() starts from nothing, or from its checkpoint.
        self.rank_metrics.load(Metrics(self.rank_group).snapshot())
        return super()._init_training_state(*args, **kwargs)

    def _load_callback_state(self) -> None:
        if (state := self.state.stateful_callbacks.pop(_STATE_KEY, None)) is not None:
            self.rank_metrics.load_state_dict(state)
        super()._load_callback_state()
