"""The device under test: a GPU in ./dev test-gpu, and otherwise a stand-in on the CPU."""

import contextlib
import os
import types
from unittest import mock

import pytest
import torch

from rankwise import _core
from rankwise._data import tensors


class Gpu:
    kind, backend = "cuda", "nccl"

    def __init__(self):
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        self.name = torch.cuda.get_device_name()
        self._probe = self.tensor(1)

    def in_use(self):
        return contextlib.nullcontext()

    def tensor(self, values):
        return torch.as_tensor(values).cuda()

    @contextlib.contextmanager
    def never_waited_for(self):
        torch.cuda.set_sync_debug_mode("error")
        try:
            with pytest.raises(RuntimeError, match="synchronizing"):
                self._probe.item()
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    @contextlib.contextmanager
    def busy(self):
        """Gives an event that is done once the device is free again."""
        torch.cuda._sleep(5 * 10**9)  # Clock cycles, which make a few seconds.
        yield torch.cuda.current_stream().record_event()
        torch.cuda.synchronize()

    @contextlib.contextmanager
    def stalled_in(self, collective):
        collective.wait()  # On NCCL, only the stream waits.
        yield

    @contextlib.contextmanager
    def capturing(self, work):
        """Gives a function that replays the work."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
            yield graph.replay


class Elsewhere(torch.Tensor):
    """The binding reads no subclass by itself, so these take a device tensor's path."""


class StandIn:
    """It runs rankwise's code for devices, and shows nothing of how CUDA behaves."""

    kind, backend, name = "cpu", "gloo", "a CPU stand-in, which is no GPU"

    def __init__(self):
        self._busy = self._capturing = False

    @contextlib.contextmanager
    def in_use(self):
        def empty(*shape, pin_memory=False, usual=torch.empty, **options):
            return usual(*shape, **options)

        stream = types.SimpleNamespace(record_event=lambda: self)
        with (
            mock.patch.object(tensors, "has_streams", return_value=True),
            mock.patch.object(tensors, "has_exact_atomics", return_value=True),
            mock.patch.object(torch, "empty", empty),
            mock.patch.multiple(
                torch.cpu,
                create=True,
                current_stream=lambda device=None: stream,
                is_current_stream_capturing=lambda: self._capturing,
            ),
        ):
            yield

    def query(self):
        """It is its own event."""
        # The worker's capture mode is relaxed.
        assert _core.on_worker() or not self._capturing, "An event query ruins a capture."
        return not self._busy

    def tensor(self, values):
        return torch.as_tensor(values).as_subclass(Elsewhere)

    def never_waited_for(self):
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def busy(self):
        with mock.patch.object(self, "_busy", True):
            yield self

    @contextlib.contextmanager
    def stalled_in(self, collective):
        with self.busy():
            yield
        collective.wait()

    @contextlib.contextmanager
    def capturing(self, work):
        with mock.patch.object(self, "_capturing", True):
            yield work


DEVICE = Gpu() if int(os.environ["RANKWISE_GPUS"]) else StandIn()
