"""The transport over torch.distributed."""

import os
import time
import weakref
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import AllgatherOptions, PrefixStore, Store

from .. import _core
from .._errors import InputError, TransportError
from .._types import Array
from .roll_call import TICK, RollCall

_CPU = torch.device("cpu")
_ONE_TICK = timedelta(seconds=TICK)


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


class C10dTransport:
    _borrows_frames = True  # The binding then lends a memoryview, in place of a copy as bytes.

    def __init__(self, backend: Any, device: torch.device, roll_call: RollCall) -> None:
        self.rank: int = backend.rank()
        self.size: int = backend.size()
        self._backend = backend
        self._device = device
        self._roll_call = roll_call
        self._options = AllgatherOptions()
        self._timeout = 0.0
        # Held until the next exchange, so that c10d's thread is not the one to free its tensors.
        self._work: Any = None
        self._buffers = _Buffers(self.size, device)
        _LIVE.add(self)

    def all_gather(self, mine: bytes | memoryview, timeout: float) -> Array:
        deadline = time.monotonic() + timeout
        self._buffers.load(mine)
        if timeout != self._timeout:
            self._timeout, self._options.timeout = timeout, timedelta(seconds=timeout)
        self._roll_call.next_exchange()
        try:
            if self._device == _CPU:
                self._exchange_on_cpu(deadline)
                return self._buffers.all.numpy()
            self._exchange_on_device(deadline)
            return self._buffers.all.cpu().numpy()
        except (RuntimeError, TimeoutError) as error:
            self._close()
            raise _failure(error, self._roll_call, deadline) from None
        except BaseException:
            self._close()
            raise

    def _exchange_on_cpu(self, deadline: float) -> None:
        self._work = self._backend._allgather_base(
            self._buffers.all, self._buffers.mine, self._options
        )
        # In ticks, between which Python sees Ctrl-C. A wait that expires leaves the work running.
        while True:
            try:
                self._work.wait(_ONE_TICK)
                return
            except RuntimeError:
                if self._work.is_completed():
                    self._work.wait()
                    return
            if time.monotonic() > deadline + TICK:
                raise TimeoutError("the deadline passed")
            self._roll_call.announce_wait()

    def _exchange_on_device(self, deadline: float) -> None:
        # A blocking copy would wait, with no deadline, for all that is on the stream.
        mine = self._buffers.mine.to(self._device, non_blocking=True)
        self._work = self._backend._allgather_base(self._buffers.all, mine, self._options)
        # On NCCL a wait that expires aborts the communicator.
        _poll(self._work.is_completed, deadline, self._roll_call)
        self._work.wait()

    def _close(self) -> None:
        if self._work is not None and not self._work.is_completed():
            # Destroying the backend would wait for the work, and so would the interpreter's exit.
            _core.leak((self._backend, self._work, self._buffers))
        # Closing a private group's connections frees the ranks that still wait on this one.
        self._work = self._backend = None


_LIVE: "weakref.WeakSet[C10dTransport]" = weakref.WeakSet()


def _keep_all_for_good() -> None:
    """A forked worker lacks the threads that their destructors would wait for."""
    _core.leak(list(_LIVE))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_all_for_good)


def _poll(done: Callable[[], bool], deadline: float, roll_call: RollCall) -> None:
    start = time.monotonic()
    while not done():
        now = time.monotonic()
        if now > deadline:
            raise TimeoutError("the deadline passed")
        if now - start > TICK:
            roll_call.announce_wait()
        time.sleep(min((now - start) / 8, TICK))


def _failure(
    error: Exception, roll_call: RollCall | None, deadline: float, during: str = ""
) -> TransportError:
    # c10d appends a backtrace, and Gloo some lines of advice.
    cause = "c10d says: " + str(error).partition("\n")[0]
    absent = roll_call.find_absent(deadline) if roll_call else None
    if absent:
        return TransportError(
            "rank_absent",
            f"{during}{_core.list_ranks(absent)} died, stalled or skipped the call. See the log "
            f"there, or raise the timeout if it was only slow. {cause}",
            absent,
        )
    verdict = (
        "which rank is at fault is unknown, since no store could tell"
        if absent is None
        else "every rank reached the call, so the network failed or one came too late"
    )
    return TransportError(
        "transport_failed", f"{during}{verdict}. See the other ranks' logs. {cause}"
    )


def _next_private_store(store: Store, rank: int, size: int) -> Store:
    # Each rank counts its groups of each size on this store, so all give the nth the same prefix.
    number = store.add(f"rankwise/{size}/made by {rank}", 1)
    return PrefixStore(f"rankwise/{size}/{number}", store)


def connect(store: Store, rank: int, size: int, timeout: float) -> C10dTransport:
    if not dist.is_gloo_available():
        raise InputError("invalid_argument", "This PyTorch has no Gloo. Use Group.borrow_torch().")
    deadline = time.monotonic() + timeout
    roll_call = None
    try:
        ours = _next_private_store(store, rank, size)
        roll_call = RollCall(ours, rank, size)
        # Gloo's own wait for the others is deaf to Ctrl-C.
        ours.add("joined", 1)
        _poll(lambda: ours.add("joined", 0) >= size, deadline, roll_call)
        # Not new_group(), which every process of the job would have to call, and in one order.
        gloo = dist.ProcessGroupGloo(ours, rank, size, timedelta(seconds=timeout))
    except (RuntimeError, TimeoutError) as error:
        raise _failure(error, roll_call, deadline, "Making the group failed: ") from None
    return C10dTransport(gloo, _CPU, roll_call)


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


def private(process_group: dist.ProcessGroup | None, timeout: float) -> C10dTransport:
    group = _checked(process_group)
    store = dist.distributed_c10d._get_process_group_store(group)
    return connect(store, group.rank(), group.size(), timeout)


def borrowed(process_group: dist.ProcessGroup | None) -> C10dTransport:
    group = _checked(process_group)
    # Gloo lists CUDA first, even in builds that have none. No index stands for the current device.
    devices = group._device_types
    device = _CPU if _CPU in devices else group.bound_device_id or devices[0]
    rank, size = group.rank(), group.size()
    store = _next_private_store(dist.distributed_c10d._get_process_group_store(group), rank, size)
    return C10dTransport(group._get_backend(device), device, RollCall(store, rank, size))
