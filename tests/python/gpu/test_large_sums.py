"""Sums of large tensors, which are made on their device."""

import math
import struct
from unittest import mock

import pytest
import torch

import rankwise as rw
from raising import raises
from rankwise._data import device_sums

MANY = 2**19
LARGEST = torch.finfo(torch.float32).max


@pytest.fixture
def metrics():
    return rw.Metrics(rw.Group.solo())


@pytest.fixture
def summing():
    with mock.patch.object(device_sums, "partial_sums", wraps=device_sums.partial_sums) as spy:
        yield spy


def bits_and_counts(report):
    return {name: (struct.pack("d", value), report.count(name)) for name, value in report.items()}


def compare_with_the_host(device, summing, values, mask=None, view=lambda tensor: tensor):
    """Returns the report, once its bits and its state are seen to be those of the host's sum."""

    def record(values, mask):
        metrics = rw.Metrics(rw.Group.solo())
        for verb in "sum", "total", "mean":
            getattr(metrics, verb)(verb, view(values), mask=mask)
        return metrics

    on_host = record(values.numpy() if values.dtype == torch.float32 else values.double(), mask)
    on_device = device.tensor(values), mask if mask is None else device.tensor(mask)
    summing.reset_mock()
    with device.never_waited_for():
        found = record(*on_device)
    assert summing.call_count == 3
    states = found.save(), on_host.save()
    report = found.sync()
    # No later value makes such a sum finite again, so the rest of its state says nothing.
    assert states[0] == states[1] or not math.isfinite(report["sum"])
    assert bits_and_counts(report) == bits_and_counts(on_host.sync())
    return report


def random_floats(dtype, *shape):
    """Any finite bit patterns, subnormals too."""
    size = math.prod(shape) * dtype.itemsize
    generator = torch.Generator().manual_seed(size)
    floats = torch.randint(256, (size,), dtype=torch.uint8, generator=generator).view(dtype)
    return floats.nan_to_num(0, 0, 0).view(shape)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_any_finite_values_give_the_exact_sum(device, summing, dtype):
    values = random_floats(dtype, MANY + 77)
    report = compare_with_the_host(device, summing, values)
    assert report["sum"] == math.fsum(values.tolist())


def test_all_but_the_smallest_cancel_over_several_pieces(device, summing):
    half = random_floats(torch.float32, 2**20 + 5)
    values = torch.cat([half, torch.tensor([2.0**-149]), -half.flip(0)])
    assert compare_with_the_host(device, summing, values)["sum"] == 2.0**-149


@pytest.mark.parametrize(
    ("usual", "others", "expected"),
    [
        (-0.0, [], -0.0),
        (-0.0, [0.0], 0.0),
        (-0.0, [1.0, -1.0], 0.0),
        (LARGEST, [], LARGEST * (MANY + 3)),
        (LARGEST, [-math.inf], -math.inf),
        (1.0, [math.inf, -math.inf], math.nan),
        (1.0, [math.nan], math.nan),
    ],
)
def test_zeros_and_values_that_are_not_finite(device, summing, usual, others, expected):
    values = torch.full((MANY + 3,), usual)
    values[: len(others)] = torch.tensor(others)
    assert repr(compare_with_the_host(device, summing, values)["sum"]) == repr(expected)


@pytest.mark.parametrize("dimensions", [0, 1, 2])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32], ids=str)
def test_a_mask_covers_leading_dimensions_and_hides_nan(device, summing, dimensions, dtype):
    values = random_floats(torch.float32, 513, 1025)
    mask = (random_floats(torch.float32, 513, 1025) > -1)[(..., *[0] * (2 - dimensions))].clone()
    values[~mask] = math.nan
    report = compare_with_the_host(device, summing, values, mask.to(dtype))
    assert report.count("sum") == values[mask].numel()


def test_with_all_masked_there_is_no_mean(device, summing):
    report = compare_with_the_host(device, summing, torch.ones(MANY), torch.zeros(MANY).bool())
    assert repr(dict(report)) == "{'sum': 0.0, 'total': 0.0}"


@pytest.mark.parametrize("view", [lambda x: x.T, lambda x: x[:, ::2]], ids=["T", "strided"])
def test_views(device, summing, view):
    compare_with_the_host(device, summing, random_floats(torch.float32, 1024, 1024), view=view)


def test_what_needs_each_element_is_copied_whole(device, summing, metrics):
    values = device.tensor(torch.tensor([1.0, math.nan]).repeat(MANY).view(2, MANY))
    ones = device.tensor(torch.ones(2, MANY))
    metrics.sum("skipped", values, nan="skip")
    metrics.sum("keyed", ones, by=["a", "b"])
    metrics.mean("weighted", ones.cumsum(0), weight=[3, 1])
    metrics.sum("masked from the host", ones, mask=[True, False])
    metrics.sum("float64", ones.double() + 2.0**-30)
    assert metrics.sync() == {
        "skipped": MANY,
        "keyed": 2 * MANY,
        "keyed/a": MANY,
        "keyed/b": MANY,
        "weighted": 1.25,
        "masked from the host": MANY,
        "float64": 2 * MANY * (1 + 2.0**-30),
    }
    evaluation = rw.Evaluation(rw.Group.solo(), size=1, allow_repeats=True)
    evaluation.batch([0, 0]).sum("x", ones)
    assert evaluation.finish().metrics == {"x": MANY}
    summing.assert_not_called()


def test_bad_input_is_refused_as_it_is_for_few_values(device, metrics):
    ones = device.tensor(torch.ones(2, MANY))
    metrics.sum("x", ones)
    with raises("invalid_shape", "mask"):
        metrics.sum("x", ones, mask=device.tensor(torch.ones(MANY).bool()))
    with raises("invalid_name"):
        metrics.sum("", ones)
    with raises("kind_conflict"):
        metrics.mean("x", ones)
    with device.capturing(lambda: ones.add_(1)), raises("invalid_argument", "graph"):
        metrics.sum("x", ones)
    assert metrics.sync() == {"x": 2 * MANY}
