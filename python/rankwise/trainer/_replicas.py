"""Evaluation under DataParallel, which Trainer uses for several GPUs in one process."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

import torch

from ._batches import samples_in


def shares_of(model: Any, batch: Any, gpus: int) -> list[float]:
    """Each replica's share of the batch. A short batch may leave the last ones less, or none."""
    if gpus < 2 or not isinstance(model, torch.nn.DataParallel):
        return [1]
    samples = samples_in(batch)
    return [len(chunk) / samples for chunk in torch.empty(samples).chunk(gpus)]


@contextmanager
def by_shares(model: Any, shares: list[float]) -> Iterator[None]:
    """Trainer takes the plain mean of the replicas' losses. This makes that the batch's loss."""
    if not isinstance(model, torch.nn.DataParallel):
        yield
        return

    def share_items(_: Any, args: Any, inputs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if torch.is_tensor(items := inputs.get("num_items_in_batch")):
            each = items.reshape(-1)[0] * torch.tensor(shares, device=items.device)
            inputs = inputs | {"num_items_in_batch": each[:, None]}
        return args, inputs

    def weigh_losses(_: Any, __: Any, outputs: Any) -> None:
        losses = outputs.get("loss") if isinstance(outputs, MutableMapping) else None
        if losses is not None and losses.numel() == len(shares) and len(set(shares)) > 1:
            outputs["loss"] = losses * losses.new_tensor(shares).view_as(losses) * len(shares)

    with (
        model.register_forward_pre_hook(share_items, with_kwargs=True),
        model.register_forward_hook(weigh_losses),
    ):
        yield
