"""The ranks of a trainer."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from .._errors import warn_of
from .._groups.group import Group
from .._recording.metrics import Metrics
from ._derived import ModuleMetrics, derivations_of

# Ranks that wait in a gradient all-reduce never hear of a failure, and only an exit frees them.
_FAIL_TIMEOUT = 10


class Ranks:
    def __init__(self, trainer: Any) -> None:
        """Collective."""
        self.group = Group.solo()
        # Tensor-parallel ranks get the same samples, and have the same shard.
        self.shard: int | None = None
        self.derived = derivations_of(trainer.lightning_module)
        self._said: set[str] = set()
        if trainer.world_size == 1:
            return
        patience = getattr(trainer.strategy, "_timeout", None) or timedelta(minutes=30)
        self.group = Group.from_torch(timeout=patience.total_seconds(), fail_timeout=_FAIL_TIMEOUT)
        layout = trainer.distributed_sampler_kwargs
        if layout and layout["num_replicas"] < trainer.world_size:
            self.shard = layout["rank"]

    def new_metrics(self) -> Metrics:
        return ModuleMetrics(self.group, self.derived, self.shard)

    def warn_once(self, doubts: Iterable[str]) -> None:
        new = [doubt for doubt in dict.fromkeys(doubts) if doubt not in self._said]
        self._said.update(new)
        warn_of(new)
