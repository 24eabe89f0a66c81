"""Takes over what TRL's SFT and DPO trainers log.

They gather each value in every step and later take the mean of the steps' means. Here their gathers
stay on the rank, so each value is the mean of one batch, and it is recorded with its true weight.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from .._hooks import OWN, swapped

_SFT, _DPO = _TRAINER_MODULES = "trl.trainer.sft_trainer", "trl.trainer.dpo_trainer"


def _derives_from(trainer: object, module: str) -> bool:
    # By name, since importing a TRL trainer that is not in use takes seconds.
    return any(kind.__module__ == module for kind in type(trainer).__mro__)


def is_dpo(trainer: object) -> bool:
    return _derives_from(trainer, _DPO)


def is_supported(trainer: object) -> bool:
    return is_dpo(trainer) or _derives_from(trainer, _SFT)


def unsupported_base(kind: type) -> str | None:
    """The name of the TRL trainer that it derives from, if that is neither SFT's nor DPO's."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("trl.")]
    if any(base.__module__ in _TRAINER_MODULES for base in bases):
        return None
    return bases[0].__name__ if bases else None


@contextmanager
def taking_over_logs(trainer: Any, inputs: Mapping[str, Any]) -> Iterator[None]:
    if not is_supported(trainer):
        yield
        return
    weights, otherwise = _dpo_weights(inputs) if is_dpo(trainer) else _sft_weights(inputs)
    logged: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    gathers = {
        name: _local_for_trl(getattr(trainer.accelerator, name))
        for name in ("gather", "gather_for_metrics")
    }
    with (
        swapped(trainer, _metrics=logged, _total_train_tokens=0),
        swapped(trainer.accelerator, **gathers),
    ):
        yield
    for values_by_name in logged.values():
        values_by_name.pop("num_tokens", None)  # The mixin counts these for every trainer.
        for name, values in values_by_name.items():
            trainer.rank_metrics.mean(OWN + name, values, weight=weights.get(name, otherwise))


def _local_for_trl(gather: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass's own gathers may feed its loss, so those must still take place."""

    def replacement(*args: Any, **kwargs: Any) -> Any:
        if sys._getframe(1).f_globals.get("__name__") in _TRAINER_MODULES:
            return torch.atleast_1d(args[0])  # type: ignore[no-untyped-call]
        return gather(*args, **kwargs)

    return replacement


def _sft_weights(inputs: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    """What each value is a mean over, and the weight of any others."""
    labels = inputs["shift_labels"] if "shift_labels" in inputs else inputs["labels"][..., 1:]
    tokens = (labels != -100).sum()
    return {"entropy": tokens, "mean_token_accuracy": tokens}, len(labels)


def _dpo_weights(inputs: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    pairs = len(inputs["completion_mask"]) // 2
    chosen, rejected = inputs["completion_mask"][..., 1:].reshape(2, -1).sum(dim=1)
    return {
        "entropy": chosen + rejected,
        "mean_token_accuracy": chosen,
        "logits/chosen": chosen,
        "logits/rejected": rejected,
    }, pairs
