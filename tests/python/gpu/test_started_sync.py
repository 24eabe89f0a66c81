"""start_sync on tensors of a device, in one process."""

import threading
import time

import rankwise as rw
from rankwise._data.tensors import DeviceCopy


def ends_by_itself(pending):
    deadline = time.monotonic() + 60
    while not pending.done() and time.monotonic() < deadline:
        time.sleep(0.001)
    return pending.done()


def test_it_returns_while_the_device_is_busy_and_ends_in_the_background(device):
    metrics = rw.Metrics(rw.Group.solo())
    # The first round loads kernels and allocates pinned memory, for which CUDA may wait.
    for is_warm in False, True:
        values = device.tensor([1.0, 2.0])
        with device.busy() as free, device.never_waited_for():
            metrics.sum("x", values)
            pending = metrics.start_sync()
            metrics.sum("x", values.mul_(10))
            values.zero_()
            assert not (is_warm and (pending.done() or free.query()))
        assert ends_by_itself(pending)
        assert pending.result() == {"x": 3}
        assert metrics.sync() == {"x": 30}


def test_it_asks_the_device_during_a_capture_without_ruining_the_graph(device, monkeypatch):
    is_capturing = threading.Event()

    # A capture begins by waiting for the device, so the worker would be done before it.
    def ready_in_the_capture(copy, ready=DeviceCopy.ready):
        assert is_capturing.wait(60)
        return ready(copy)

    output = device.tensor([0.0])
    output.add_(1)
    metrics = rw.Metrics(rw.Group.solo())
    metrics.sum("x", output)
    monkeypatch.setattr(DeviceCopy, "ready", ready_in_the_capture)
    pending = metrics.start_sync()
    with device.capturing(lambda: output.add_(1)) as replay:
        assert not pending.done()
        is_capturing.set()
        assert ends_by_itself(pending)
    assert pending.result() == {"x": 1}
    replay()
    assert output.item() == 2
