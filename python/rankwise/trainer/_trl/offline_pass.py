"""One exact pass of an evaluation of SFT, DPO, Reward or KTO."""

from typing import Any

from transformers.trainer_utils import EvalLoopOutput

from .._hooks import OWN, swapped
from .._loop import EvalPass
from .adapter import Adapter


class OfflinePass(EvalPass):
    def __init__(self, adapter: Adapter, loader: Any, description: str) -> None:
        super().__init__(adapter.trainer, loader, description)
        self._adapter = adapter

    def finish(self, prefix: str) -> EvalLoopOutput | None:
        if (output := super().finish(prefix)) is None:
            return None
        self._adapter.settle(output.metrics, f"{prefix}_")
        training = self._trainer.rank_metrics.sync(label="train", reset=False)
        if not self._trainer._lacks_tokens:
            output.metrics[f"{prefix}_num_tokens"] = training.get(f"{OWN}tokens_seen", 0)
        return output

    def _begin(self) -> None:
        super()._begin()
        self._undo.enter_context(swapped(self._adapter, is_evaluating=True))
