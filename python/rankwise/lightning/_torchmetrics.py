"""Keeps filler out of TorchMetrics objects, which go on syncing themselves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from .._errors import InputError
from ._internals import replace, stock_method

# The attribute of a metric with an item for each list that filler alone has added to.
_SPARES = "_rankwise_spares"


def allow_uneven_states(trainer: Any) -> None:
    """Some metrics gather a list item by item, and would hang where filler leaves it shorter."""
    for metric in _metrics_of(trainer):
        if _itemwise_lists(metric):
            replace(metric, "_sync_dist", partial(_sync_uneven, metric))


@contextmanager
def states_kept(trainer: Any) -> Iterator[None]:
    """Undoes the updates that a batch of filler makes."""
    before = [
        (metric, metric.update_count, {name: _copied(s) for name, s in metric.metric_state.items()})
        for metric in _metrics_of(trainer)
    ]
    try:
        yield
    finally:
        # Metrics of a collection share their lists, so all are read before any is put back.
        after = [metric.metric_state for metric, _, _ in before]
        for (metric, updates, states), with_filler in zip(before, after, strict=True):
            for name, state in states.items():
                if isinstance(state, list) and not state and with_filler[name]:
                    state = _empty_like(metric, name, with_filler[name][0])
                setattr(metric, name, state)
            # At 0, compute would warn that there was no update.
            metric._update_count = max(updates, min(metric.update_count, 1))
            metric._computed = None


def _metrics_of(trainer: Any) -> list[Any]:
    from torchmetrics import Metric

    holders = [trainer.lightning_module, *trainer.callbacks]
    held = [value for holder in holders for value in vars(holder).values()]
    # Plain containers do not register what they hold. A long one holds data.
    for container in [each for each in held if type(each) in (dict, list) and len(each) < 256]:
        held += container.values() if isinstance(container, dict) else container
    owners = [owner for owner in (trainer.lightning_module, *held) if isinstance(owner, nn.Module)]
    found = {id(each): each for owner in owners for each in owner.modules()}
    return [each for each in found.values() if isinstance(each, Metric)]


def _copied(state: Any) -> Any:
    return list(state) if isinstance(state, list) else state.clone()


def _itemwise_lists(metric: Any) -> list[str]:
    states = metric.metric_state
    return [n for n, how in metric._reductions.items() if not how and isinstance(states[n], list)]


def _empty_like(metric: Any, name: str, item: Any) -> list[Any]:
    """A rank without samples must still send the same dtype and dimensions as the others."""
    if name in _itemwise_lists(metric):
        vars(metric).setdefault(_SPARES, {})[name] = item
        return []
    return [item.new_empty((0, *item.shape[1:]))] if isinstance(item, torch.Tensor) else []


def _sync_uneven(metric: Any, gather: Callable[..., Any], process_group: Any = None) -> None:
    """Pads each list to the longest rank's length, and takes the padding out of the result."""
    names = _itemwise_lists(metric)
    mine = torch.tensor([len(getattr(metric, name)) for name in names], device=metric.device)
    gathered = gather(mine, group=process_group or metric.process_group)
    lengths = dict(zip(names, torch.stack(gathered).T.tolist(), strict=True))
    for name, by_rank in lengths.items():
        items = getattr(metric, name)
        if lacking := max(by_rank) - len(items):
            spare = items[-1] if items else _spare_of(metric, name)
            setattr(metric, name, items + [spare] * lacking)
    stock_method(metric, "_sync_dist")(gather, process_group=process_group)
    for name, by_rank in lengths.items():
        # They come as every rank's first item, then every rank's second, and so on.
        is_real = [place < length for place in range(max(by_rank)) for length in by_rank]
        if len(items := getattr(metric, name)) == len(is_real):
            setattr(metric, name, [item for item, real in zip(items, is_real, strict=True) if real])


def _spare_of(metric: Any, name: str) -> Any:
    try:
        return vars(metric)[_SPARES][name]
    except KeyError:
        raise InputError(
            "invalid_argument",
            f"{type(metric).__name__} cannot sync, since this rank has not updated it and others "
            "have. Give every rank a batch.",
        ) from None
