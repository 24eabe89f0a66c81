"""The transports over torch.distributed."""

import os
import weakref
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import AllgatherOptions, PrefixStore, Store, TCPStore

from .. import _core
from .._errors import InputError
from .._types import Array

_CPU = torch.device("cpu")
_HAS_LAZY_GLOO = torch.__version__ >= "2.8"


class _Buffers:
    """The tensors of one exchange. They are cut from the memory of the largest so far."""

    def __init__(self, world_size: int, device: torch.device) -> None:
        self._world_size = world_size
        self._device = device
        self._allocate(0)
        self._cut(0)

    def load(self, frame: bytes | memoryview) -> None:
        if len(frame) != len(self._my_bytes):
            # Gloo's thread could not write to a tensor that was made under inference_mode.
            with torch.inference_mode(False):
                if len(frame) > len(self._my_memory):
                    self._allocate(len(frame))
                self._cut(len(frame))
        self._my_bytes[:] = frame

    def _allocate(self, size: int) -> None:
        pinned = self._device != _CPU
        self._my_memory = torch.empty(size, dtype=torch.uint8, device=_CPU, pin_memory=pinned)
        self._memory = torch.empty(size * self._world_size, dtype=torch.uint8, device=self._device)

    def _cut(self, size: int) -> None:
        self.mine = self._my_memory[:size]
        self.all = self._memory[: size * self._world_size]
        self._my_bytes = self.mine.numpy().data


class BorrowedTransport:
    """Over the all-gather of the trainer's backend."""

    _borrows_frames = True  # The binding then lends a memoryview, in place of a copy as bytes.

    def __init__(self, backend: Any, device: torch.device) -> None:
        self.roll_call: Any = None
        self.rank: int = backend.rank()
        self.size: int = backend.size()
        self._backend = backend
        self._device = device
        self._on_device = device != _CPU
        self._options = AllgatherOptions()
        self._timeout: timedelta | None = None
        # Held until the next exchange, so that c10d's thread is not the one to free its tensors.
        self._work: Any = None
        self._buffers = _Buffers(self.size, device)
        _LIVE.add(self)

    def all_gather(self, mine: bytes | memoryview, timeout: float) -> Array:
        self._buffers.load(mine)
        _core.run_all_gather(self._start, self._close, self._on_device, timeout, self.roll_call)
        return (self._buffers.all.cpu() if self._on_device else self._buffers.all).numpy()

    def _start(self, timeout: Any) -> Any:
        if timeout != self._timeout:
            self._timeout = self._options.timeout = timeout
        mine = self._buffers.mine
        if self._on_device:
            # A blocking copy would wait, with no deadline, for all that is on the stream.
            mine = mine.to(self._device, non_blocking=True)
        self._work = self._backend._allgather_base(self._buffers.all, mine, self._options)
        return self._work

    def _close(self) -> None:
        if self._work is not None and not self._work.is_completed():
            # Destroying the backend would wait for the work, and so would the interpreter's exit.
            _core.leak((self._backend, self._work, self._buffers))
        self._work = self._backend = None


_LIVE: "weakref.WeakSet[object]" = weakref.WeakSet()


def _keep_all_for_good() -> None:
    """A forked worker lacks the threads that their destructors would wait for."""
    _core.leak(list(_LIVE))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_all_for_good)


def _host_of(store: Store) -> str:
    while isinstance(store, PrefixStore):
        store = store.underlying_store
    return store.host if isinstance(store, TCPStore) else ""


def _gloo(
    store: Store, rank: int, size: int, address: str, interface: str, lazy: bool, timeout: object
) -> object:
    # Not new_group(), which every process of the job would have to call, and in one order.
    gloo: Any = dist.ProcessGroupGloo
    laziness = {"lazy_init": lazy} if _HAS_LAZY_GLOO else {}
    options = gloo._Options()
    options._devices = [gloo.create_device(hostname=address, interface=interface, **laziness)]
    options._threads = 0  # They serve only collectives.
    options._timeout = timeout
    return gloo(store, rank, size, options)


def connect(store: Store, rank: int, size: int, timeout: float) -> _core.PrivateTransport:
    return _connect(store, rank, range(size), timeout)


def _connect(
    store: Store, rank: int, members: Sequence[int], timeout: float
) -> _core.PrivateTransport:
    if not dist.is_gloo_available():
        raise InputError("invalid_argument", "This PyTorch has no Gloo. Use Group.borrow_torch().")
    if not isinstance(store, Store):
        raise InputError("invalid_argument", f"{store!r} is no store. Pass a TCPStore or its like.")

    def make(prefix: str, address: str, interface: str, lazy: bool, limit: object) -> object:
        ours = PrefixStore(prefix, store)
        return _gloo(ours, rank, len(members), address, interface, lazy, limit)

    host = _host_of(store)
    transport = _core.join_private_group(store, host, rank, members, _HAS_LAZY_GLOO, timeout, make)
    _LIVE.add(transport)
    return transport


def _checked(group: dist.ProcessGroup | None) -> dist.ProcessGroup:
    if not dist.is_initialized():
        raise InputError(
            "invalid_argument",
            "torch.distributed is not initialised. Call init_process_group() or make the "
            "Accelerator first, or use Group.solo() for one process.",
        )
    group = dist.group.WORLD if group is None else group
    if not isinstance(group, dist.ProcessGroup):
        raise InputError(
            "invalid_argument",
            f"{group!r} is no process group that this rank is in. Call this on its members only.",
        )
    return group


def private(process_group: dist.ProcessGroup | None, timeout: float) -> _core.PrivateTransport:
    group = _checked(process_group)
    store = dist.distributed_c10d._get_process_group_store(group)
    return _connect(store, group.rank(), dist.get_process_group_ranks(group), timeout)


def borrowed(process_group: dist.ProcessGroup | None, timeout: float) -> BorrowedTransport:
    group = _checked(process_group)
    # Gloo lists CUDA first, even in builds that have none. No index stands for the current device.
    devices = group._device_types
    device = _CPU if _CPU in devices else group.bound_device_id or devices[0]
    store = dist.distributed_c10d._get_process_group_store(group)
    members = dist.get_process_group_ranks(group)
    transport = BorrowedTransport(group._get_backend(device), device)
    transport.roll_call = _core.join_borrowed_group(store, group.rank(), members, timeout)
    return transport
