"""What the mixin adds for TRL's trainers. For any other trainer it does nothing."""

from typing import Any

from ..._recording.report import Report
from .._loop import EvalPass
from .._stock import StockLayer
from .adapter import Adapter
from .grpo import Grpo
from .kto import Kto
from .offline_pass import OfflinePass
from .online import Online
from .online_pass import OnlinePass
from .reward import Reward
from .rloo import Rloo
from .supervised import Dpo, Sft

_ADAPTERS = {kind.module: kind for kind in (Sft, Dpo, Reward, Kto, Rloo, Grpo)}


def _adapter_for(trainer: type) -> type[Adapter] | None:
    bases = [base for base in trainer.__mro__ if base.__module__.startswith("trl.")]
    if not bases:
        return None
    kind = next((_ADAPTERS[it.__module__] for it in bases if it.__module__ in _ADAPTERS), None)
    if kind is None:
        raise TypeError(
            f"TrainerMixin fits TRL's SFT, DPO, Reward, KTO, RLOO and GRPO trainers, and not its "
            f"{bases[0].__name__}. Use Metrics and Evaluation in that one directly."
        )
    if missing := [name for name in kind.hooks if not hasattr(trainer, name)]:
        raise TypeError(
            f"TrainerMixin needs {', '.join(missing)}, which this TRL's {bases[0].__name__} "
            "lacks. Install a version that it is tested with: pip install 'trl>=1.10,<1.22'."
        )
    return kind


class TrlLayer(StockLayer):
    _trl_kind: type[Adapter] | None = None
    _trl: Adapter | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._trl_kind = _adapter_for(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kind = self._trl_kind
        # The constructors of GRPO and RLOO do not take it.
        held = kwargs.pop("compute_metrics", None) if kind and issubclass(kind, Online) else None
        super().__init__(*args, **kwargs)
        if held is not None:
            self.compute_metrics = held
        self._trl = kind(self) if kind else None

    def _prepare_inputs(self, *args: Any, **kwargs: Any) -> Any:
        if not (isinstance(self._trl, Online) and self._trl.is_in_charge()):
            return super()._prepare_inputs(*args, **kwargs)
        with self._trl.generating():
            return super()._prepare_inputs(*args, **kwargs)

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not (self._trl and self._trl.is_in_charge()):
            return super().compute_loss(model, inputs, *args, **kwargs)
        with self._trl.computing_loss(inputs):
            return super().compute_loss(model, inputs, *args, **kwargs)

    def log(self, *args: Any, **kwargs: Any) -> None:
        if self._trl:
            self._trl.before_log()
        super().log(*args, **kwargs)

    def _logs_of(self, report: Report) -> dict[str, float]:
        logs = super()._logs_of(report)
        if self._trl:
            self._trl.settle(logs)
            if "tokens_seen" in logs:
                logs["num_tokens"] = logs["tokens_seen"]
        return logs

    def _new_pass(self, dataloader: Any, description: str) -> EvalPass:
        if self._trl is None:
            return super()._new_pass(dataloader, description)
        if isinstance(self._trl, Online):
            return OnlinePass(self._trl, dataloader, description)
        return OfflinePass(self._trl, dataloader, description)

    def _known_loss_weight(self, inputs: Any) -> Any:
        return self._trl.loss_weight(inputs) if self._trl else super()._known_loss_weight(inputs)

    def _rows_per_sample(self) -> int:
        return self._trl.rows_per_sample if self._trl else super()._rows_per_sample()
