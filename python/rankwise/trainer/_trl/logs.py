"""Decides, for each name, between the true value and TRL's own.

Both are recorded in every step, and so is any doubt. The choice waits for the merged report, so all
ranks make the same one, and it holds for the whole window.
"""

from typing import Any

from ..._recording.metrics import Metrics
from .._hooks import OWN
from .readings import Reading
from .trace import Traced

# Checkpoints hold these prefixes.
_PLAIN, _DOUBTED = "trl:plain:", "trl:doubted:"


def record(metrics: Metrics, name: str, reading: Reading) -> None:
    verb, values, mask, weight, nan = reading
    weighing = {} if weight is None else {"weight": weight}
    getattr(metrics, verb)(OWN + name, values, mask=mask, nan=nan, **weighing)


def record_plain(metrics: Metrics, name: str, reading: Reading) -> None:
    """TRL's own number, for the case that some rank doubts the true one."""
    record(metrics, _PLAIN + name, reading)


def record_doubt(metrics: Metrics, name: str) -> None:
    metrics.max(OWN + _DOUBTED + name, 1)


def keep_plain_if_absent(logs: dict[str, float], prefix: str, name: str) -> None:
    """For a value that the trainer needs even if every token was masked."""
    if prefix + _PLAIN + name in logs:
        logs.setdefault(prefix + name, logs[prefix + _PLAIN + name])


def settle(logs: dict[str, float], prefix: str) -> list[str]:
    """Leaves one value for each name, and returns the names that keep TRL's."""
    plain, doubted = _take(logs, prefix + _PLAIN), _take(logs, prefix + _DOUBTED)
    for name in doubted:
        logs.pop(prefix + name, None)
        if name in plain:
            logs[prefix + name] = plain[name]
    return list(doubted)


def _take(logs: dict[str, float], start: str) -> dict[str, float]:
    return {key.removeprefix(start): logs.pop(key) for key in list(logs) if key.startswith(start)}


def drop_traced(lists: dict[str, list[Any]]) -> None:
    """TRL's log() would put the plain means of its lists over the mixin's values."""
    for name, values in list(lists.items()):
        if all(isinstance(value, Traced) for value in values):
            del lists[name]


def warning_about(trainer: object, name: str) -> str:
    return (
        f"rankwise does not recognise how {type(trainer).__name__} computes {name!r}, so it stays "
        f"TRL's own: a plain mean of the batches' values, which may count filler. {_advice(name)}"
    )


def _advice(name: str) -> str:
    if name == "loss":
        return "Override loss_weight(inputs) to say how many things a batch's loss is a mean over."
    return (
        "If it is your own, record it in self.rank_metrics instead of self._metrics. If it is "
        "TRL's, use a version from 1.10 to 1.21 without Liger's fused losses."
    )
