"""The accelerator's gathers, for a subclass's loss in an evaluation without filler.

They were written for batches of one size, and Gloo aborts the process on any others.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import torch
from accelerate.utils import gather, gather_object, pad_across_processes, recursively_apply


def gather_uneven(tensor: Any) -> Any:
    return recursively_apply(
        partial(_gather_rows, is_filler=False), tensor, error_on_other_type=True
    )


def gather_real(input_data: Any, use_gather_object: bool = False, *, is_filler: bool) -> Any:
    """In place of gather_for_metrics, which would cut the last step to a guessed remainder."""
    if not use_gather_object:
        with suppress(TypeError):  # As Accelerate tells tensors from objects.
            recursively_apply(lambda tensor: tensor, input_data, error_on_other_type=True)
            return recursively_apply(partial(_gather_rows, is_filler=is_filler), input_data)
    return gather_object([] if is_filler else input_data)


def _gather_rows(tensor: torch.Tensor, *, is_filler: bool) -> Any:
    if tensor.ndim == 0:
        return gather(tensor)
    lengths = gather(torch.tensor(0 if is_filler else len(tensor), device=tensor.device))
    padded = gather(pad_across_processes(tensor)).unflatten(0, (lengths.numel(), -1))
    return torch.cat(
        [rows[:n] for rows, n in zip(padded, lengths.reshape(-1).tolist(), strict=True)]
    )
