"""What the mixin adds for TRL's trainers. For any other trainer it does nothing."""

from typing import Any

from transformers.trainer_utils import EvalLoopOutput

from ..._recording.metrics import Report
from .._stock import StockLayer
from . import supervised


class TrlLayer(StockLayer):
    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if name := supervised.unsupported_base(cls):
            raise TypeError(
                f"TrainerMixin does not fit TRL's {name}, whose own gathers need batches of "
                "equal size. Use Metrics and Evaluation in it directly."
            )

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        with supervised.taking_over_logs(self, inputs):
            return super().compute_loss(model, inputs, *args, **kwargs)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        output = super().evaluation_loop(
            dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix
        )
        if supervised.is_supported(self):
            training = self._logs_of(self.rank_metrics.sync(label="train", reset=False))
            output.metrics[f"{metric_key_prefix}_num_tokens"] = training.get("num_tokens", 0)
        return output

    def _rows_per_sample(self) -> int:
        # DPO's batches hold all chosen sequences, and then all rejected ones.
        return 2 if supervised.is_dpo(self) else 1

    def _logs_of(self, report: Report) -> dict[str, float]:
        logs = super()._logs_of(report)
        if supervised.is_supported(self) and "tokens_seen" in logs:
            logs["num_tokens"] = logs["tokens_seen"]
        return logs
