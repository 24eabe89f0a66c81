"""Keeps Lightning's all_gather working, which needs equal shapes, once filler is left out."""

from collections.abc import Callable
from typing import Any

import torch

# Gives each rank's numbers.
Exchange = Callable[[list[int]], list[list[int]]]

PADDED = (
    "all_gather needs equal shapes, so ranks with fewer samples have repeated some, as Lightning's "
    "sampler does. What you compute from the result may count those twice. For each sample once, "
    "call self.rank_rows().collect(...) in the step, and read self.rank_results at the end of the "
    "epoch."
)


def with_even_shape(tensor: torch.Tensor, exchange: Exchange) -> torch.Tensor:
    for dim, sizes in enumerate(zip(*exchange(list(tensor.shape)), strict=True)):
        if 0 < tensor.shape[dim] < max(sizes):
            places = torch.arange(max(sizes), device=tensor.device) % tensor.shape[dim]
            tensor = tensor.index_select(dim, places)
    return tensor


def with_even_lists(data: Any, exchange: Exchange) -> Any:
    """Lightning gathers their items one by one."""
    if type(data) is dict:
        return {key: with_even_lists(part, exchange) for key, part in data.items()}
    if type(data) is tuple:
        return tuple(with_even_lists(part, exchange) for part in data)
    if type(data) is not list:
        return data
    (longest,) = max(exchange([len(data)]))
    places = range(longest if data else 0)
    return [with_even_lists(data[place % len(data)], exchange) for place in places]
