"""The rules for device tensors, with CPU tensors that arrive as late as a device's could."""

import pytest
import torch

import rankwise as rw
from raising import raises
from rankwise._data import tensors


class Late(torch.nn.Parameter):
    """The binding reads no subclass by itself, so these take a device tensor's path."""


def late(values):
    return Late(torch.tensor(values), requires_grad=False)


class Device:
    """Whoever reads a copy before it is done finds zeros."""

    def __init__(self):
        self.copies = []
        self.polls_left = float("inf")

    def finish_when_waited_for(self):
        self.polls_left = 50


@pytest.fixture
def device(monkeypatch):
    device = Device()

    class Copy:
        def __init__(self, tensor):
            self.host = torch.zeros(tensor.shape, dtype=tensor.dtype)
            self.snapshot = tensor.clone()
            device.copies.append(self)

        def ready(self):
            device.polls_left -= 1
            if device.polls_left <= 0:
                self.host.copy_(self.snapshot)
            return device.polls_left <= 0

    monkeypatch.setattr(tensors, "has_streams", lambda tensor: True)
    monkeypatch.setattr(tensors, "DeviceCopy", Copy)
    return device


class Alone:
    rank, size = 0, 1

    def all_gather(self, mine, timeout):
        return mine


def test_recording_does_not_wait_and_takes_a_snapshot(device):
    evaluation = rw.Evaluation(rw.Group(Alone(), timeout=20), size=2)
    values, mask = late([1.0, 5.0]), torch.tensor([False, True])
    rows = evaluation.batch(late([1, 0]))
    rows.mean("x", values, mask=mask)
    rows.sum("listed", [late(2), 3])
    rows.collect("records", [{"t": late([1]), "s": "a"}, {"t": late([2, 3]), "s": "b"}])
    values.zero_()
    mask.fill_(True)
    assert len(device.copies) == 5
    assert not any(copy.host.any() for copy in device.copies)

    device.finish_when_waited_for()
    result = evaluation.finish()
    assert result.metrics == {"x": 5, "listed": 5}
    assert [(row["s"], row["t"].tolist()) for row in result.rows["records"]] == [
        ("b", [2, 3]),
        ("a", [1]),
    ]


def test_a_full_backlog_waits_until_the_deadline_and_loses_nothing(device):
    metrics = rw.Metrics(rw.Group(Alone(), timeout=0.05, backlog_bytes=1))
    metrics.sum("x", late([1, 2]))
    for call in (lambda: metrics.sum("x", late([10])), metrics.sync):
        with raises("device_timeout", kind=rw.InputError):
            call()
    device.polls_left = 0
    assert metrics.sync() == {"x": 3}
