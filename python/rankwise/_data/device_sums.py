"""Sums a large tensor on its GPU, without rounding, so that little has to reach the host.

The top five bits of a float32's exponent choose one of 32 bins. In bin b each value is a whole
multiple of 2^(8b - 150), and below 2^31 such units. So a float64 holds the sum of 2^22 of them
exactly, in whichever order the GPU's atomic additions happen. NaN and the infinities add up in the
last bin as they do in the core.
"""

from collections.abc import Iterable

import torch

_BINS = 32
# Neighbouring threads add to different cells of a bin.
_LANES = 256
# Below this, launching the kernels takes longer than copying the tensor and summing it on the host.
FEWEST = 2**19
_MOST = 2**22 * _LANES
# The temporaries take about 24 bytes an element.
_AT_ONCE = 2**21


def pays_off(values: torch.Tensor) -> bool:
    return (
        FEWEST <= values.numel() <= _MOST
        and values.dtype in (torch.float32, torch.bfloat16, torch.float16)
        # scatter_add_ then sorts, which is slower than the copy for all but the largest tensors.
        and not torch.are_deterministic_algorithms_enabled()
    )


def partial_sums(values: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """The number of elements that count, and then float64s that have the same sum as they."""
    # -0 changes no sum, not even a sum of -0.
    table = values.new_full((1 + _BINS * _LANES,), -0.0, dtype=torch.float64)
    cells = table[1:].view(_BINS, _LANES)
    if mask is None:
        table[0].fill_(values.numel())
    else:
        table[0].copy_(mask.count_nonzero() * (values.numel() // mask.numel()))
    for piece in _pieces(values, mask):
        if missing := -len(piece) % _LANES:
            piece = torch.cat([piece, piece.new_full((missing,), -0.0)])
        piece = piece.float().contiguous().view(-1, _LANES)
        bins = (piece.view(torch.int32) >> 26) & (_BINS - 1)
        cells.scatter_add_(0, bins.long(), piece.double())
    return table


def _pieces(values: torch.Tensor, mask: torch.Tensor | None) -> Iterable[torch.Tensor]:
    pieces = torch.split(values.reshape(-1), _AT_ONCE)
    if mask is None:
        return pieces
    kept = mask.bool()[(..., *[None] * (values.ndim - mask.ndim))].expand_as(values)
    return (
        piece.where(counts, -0.0)
        for piece, counts in zip(pieces, torch.split(kept.reshape(-1), _AT_ONCE), strict=True)
    )
