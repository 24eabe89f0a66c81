"""Lets the mixin run extra steps that leave no trace in the trainer or its model."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import torch

from .._groups.group import Group
from .._recording.metrics import Metrics
from .._recording.trials import state_kept
from ._hooks import swapped

# A longer list holds data, and a larger tensor is no running total.
_MOST_ITEMS = 256
_MOST_ELEMENTS = 1 << 20


@contextmanager
def rolled_back(trainer: Any) -> Iterator[None]:
    """Puts back random states, and attributes such as the lists that a compute_loss appends to."""
    with ExitStack() as undo:
        undo.enter_context(state_kept(trainer.data_collator))
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        undo.enter_context(swapped(trainer, rank_metrics=Metrics(Group.solo())))
        # These move a model's tensors, and keep track of them in its attributes.
        is_sharded = trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled
        seen = set(map(id, trainer.model.modules())) if is_sharded else set()
        _keep(vars(trainer), undo, seen, depth=4)
        yield


def _keep(value: Any, undo: ExitStack, seen: set[int], depth: int) -> None:
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, torch.nn.Module):
        _keep(vars(value), undo, seen, depth=3)
    elif type(value) is torch.Tensor:
        if value.numel() <= _MOST_ELEMENTS and not (value.is_meta or value.is_sparse):
            undo.callback(_restore_tensor, value, value.detach().clone())
    elif isinstance(value, dict) and depth > 0:
        undo.callback(_restore_dict, value, dict(value))
        for held in list(islice(value.values(), _MOST_ITEMS)):
            _keep(held, undo, seen, depth - 1)
    elif isinstance(value, list) and depth > 0:
        undo.callback(value.__setitem__, slice(None), value.copy())
        for held in value if len(value) < 8 else ():
            _keep(held, undo, seen, depth - 1)


def _restore_tensor(tensor: torch.Tensor, before: torch.Tensor) -> None:
    if tensor.shape == before.shape and not tensor.equal(before):
        tensor.detach().copy_(before)


def _restore_dict(mapping: dict[Any, Any], before: dict[Any, Any]) -> None:
    for key in mapping.keys() - before.keys():
        del mapping[key]
    for key, value in before.items():
        if key not in mapping or mapping[key] is not value:
            mapping[key] = value
