"""Tensors that the binding cannot read where they lie. Imported when the first tensor is seen."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
import torch

from .. import _core
from .._errors import InputError
from . import device_sums
from .arrays import as_numpy, check_depth, converted, first_tensor, ragged_error
from .meshes import is_dtensor, local_copy

_core.meet_torch(torch)

_DTYPES = {
    *(torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
}


class DeviceCopy:
    """A copy to pinned memory that may still be under way. The core decides when to wait for it.

    The stream orders the copy after the tensor's producers and before any later change to it.
    """

    def __init__(self, tensor: torch.Tensor) -> None:
        self.host = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
        self.host.copy_(tensor, non_blocking=True)
        stream = torch.get_device_module(tensor.device).current_stream(tensor.device)
        self._copied = stream.record_event()
        self._device = tensor.device

    def ready(self) -> bool:
        if _core.on_worker():
            # It captures nothing, and would otherwise make a context on device 0.
            torch.get_device_module(self._device).set_device(self._device)
        else:
            _require_no_capture(self._device)
        return bool(self._copied.query())


def has_streams(tensor: torch.Tensor) -> bool:
    return tensor.is_cuda or tensor.is_xpu


def has_exact_atomics(tensor: torch.Tensor) -> bool:
    """Other GPUs may lack float64, or add it atomically in ways that have not been checked."""
    return tensor.is_cuda and torch.version.hip is None


def _require_no_capture(device: torch.device) -> None:
    """In a capture, a copy would never be read, and an event query would ruin the graph."""
    # XPU has graphs only in later versions.
    capturing = getattr(torch.get_device_module(device), "is_current_stream_capturing", None)
    if capturing and capturing():
        raise InputError(
            "invalid_argument",
            "A graph is being captured on the stream, and its replays would record nothing. Call "
            "rankwise outside the capture: record the graph's output after each replay.",
        )


def moved(result: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Apple's GPUs have no float64, so a result is rounded for them."""
    rounds = device.type == "mps" and result.dtype == torch.float64
    return (result.float() if rounds else result).to(device)


def readable(values: Any) -> torch.Tensor | DeviceCopy:
    tensor = _join(values)
    return DeviceCopy(tensor) if has_streams(tensor) else tensor


def summed(values: torch.Tensor, mask: object) -> DeviceCopy | None:
    """Their partial sums, if it pays to make those on the device. Errors are left to `readable`."""
    if not (device_sums.pays_off(values) and _is_on_cuda(values)):
        return None
    if mask is not None and not (
        _is_on_cuda(mask)
        and mask.device == values.device
        and mask.shape == values.shape[: mask.ndim]
    ):
        return None
    return DeviceCopy(
        device_sums.partial_sums(_plain(values), mask if mask is None else _plain(mask))
    )


def _is_on_cuda(value: object) -> TypeGuard[torch.Tensor]:
    return (
        isinstance(value, torch.Tensor)
        and has_exact_atomics(value)
        and value.dtype in _DTYPES
        and not _problem_with(value)
    )


def _join(values: Any, depth: int = 0) -> torch.Tensor:
    if isinstance(values, torch.Tensor):
        return _plain(values)
    if first_tensor(values) is None:
        array = as_numpy(values)
        # By name, since torch knows uint64 but not its twin, ulonglong.
        return torch.from_numpy(array.copy().view(array.dtype.name))
    check_depth(depth)
    return _stack([_join(item, depth + 1) for item in values])


def _stack(items: Sequence[torch.Tensor]) -> torch.Tensor:
    if len({item.shape for item in items}) > 1:
        raise ragged_error()
    dtype = items[0].dtype
    if any(item.dtype != dtype for item in items):
        # torch's own promotion would round an integer to float16, say.
        dtype = torch.float64 if any(item.is_floating_point() for item in items) else torch.int64
        for item in items:
            # Checking one on a device would mean waiting for it.
            if item.dtype in (torch.int64, torch.uint64) and not has_streams(item):
                converted(item.numpy(), np.float64 if dtype.is_floating_point else np.int64)
    device = next(filter(has_streams, items), items[0]).device
    return torch.stack([item.to(device, dtype, non_blocking=True) for item in items])


def _unwrapped(tensor: Any) -> Any:
    if is_dtensor(tensor):
        tensor = local_copy(tensor)
    # On a device, this only orders the current stream after the collective.
    return tensor.trigger_wait() if type(tensor).__name__ == "AsyncCollectiveTensor" else tensor


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    if has_streams(tensor):
        _require_no_capture(tensor.device)
    tensor = _unwrapped(tensor)
    if problem := _problem_with(tensor):
        raise InputError("invalid_argument", f"A tensor is {problem}.")
    if tensor.dtype not in _DTYPES:
        raise InputError(
            "invalid_dtype",
            f"A tensor has dtype {tensor.dtype}. Convert it to bool, an integer type or a real "
            "float of 16 bits or more.",
        )
    tensor = tensor.detach().as_subclass(torch.Tensor).resolve_neg()
    return tensor if has_streams(tensor) else tensor.cpu()


def _problem_with(tensor: torch.Tensor) -> str | None:
    if tensor.is_meta:
        return "on the meta device. Pass one that holds values"
    if tensor.is_nested:
        return (
            "nested. Pass list(its unbind()) as rows, or to a verb the values and the mask that "
            "rankwise.pad makes of its unbind()"
        )
    if tensor.layout != torch.strided:
        return "not dense. Pass its to_dense()"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"a {type(tensor).__name__}, which does not hold its values itself. Pass a plain one"
    return None
