"""Tensors on a device, in one process."""

import pytest
import torch

import rankwise as rw
from raising import raises
from rankwise._data import tensors

DTYPES = [torch.bool, torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64]


@pytest.fixture
def metrics():
    return rw.Metrics(rw.Group.solo())


def record_with_every_verb(metrics, values, labels):
    for verb in "sum", "total", "min", "max", "count", "median", "var", "std":
        getattr(metrics, verb)(verb, values, mask=values > 0)
    metrics.mean("mean", values, weight=values, by=labels)
    metrics.ratio("ratio", values, labels)
    metrics.quantile("quantile", values, 0.25)
    metrics.auroc("auroc", values, labels)
    metrics.classify("classify", values > 1, labels, 2)
    metrics.sum("listed", [values[1], labels[0], 3])


def test_no_verb_waits_and_each_gives_what_it_gives_on_the_cpu(device, metrics):
    values, labels = [0.0, 1.5, 0.25, 7.0], [1, 0, 0, 1]
    on_device = device.tensor(values), device.tensor(labels)
    with device.never_waited_for():
        record_with_every_verb(metrics, *on_device)
        found = metrics.sync()
    on_cpu = rw.Metrics(rw.Group.solo())
    record_with_every_verb(on_cpu, torch.tensor(values), torch.tensor(labels))
    assert dict(found) == dict(on_cpu.sync())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_and_stride_arrives_as_it_was(device, dtype):
    def views(matrix):
        return [matrix, matrix.T, matrix[:, 2], matrix[1, 1], matrix[0].expand(4, 3), matrix[:0]]

    matrix = torch.arange(6).view(2, 3).to(dtype)
    for view, truth in zip(views(device.tensor(matrix)), views(matrix), strict=True):
        with device.never_waited_for():
            (row,) = rw.Group.solo().gather([view]).rows
        torch.testing.assert_close(row, truth, rtol=0, atol=0)


def test_recording_returns_while_the_device_is_busy_and_takes_a_snapshot(device, metrics):
    # The first round loads kernels and allocates pinned memory, for which CUDA may wait.
    for is_warm in False, True:
        values = device.tensor([1.0, 2.0])
        with device.busy() as free:
            metrics.sum("before", values)
            values.mul_(10)
            metrics.sum("after", values)
            values.zero_()
            assert not (is_warm and free.query())
        assert metrics.sync() == {"before": 3, "after": 30}


def test_gradients_inference_mode_and_a_default_device_change_nothing(device, metrics):
    weights = device.tensor([1.0, 2.0]).requires_grad_()
    with device.never_waited_for(), torch.device(device.kind):
        metrics.sum("x", weights * weights)
        with torch.inference_mode():
            metrics.sum("x", weights + 1)
    assert metrics.sync() == {"x": 10}


def test_an_evaluation_takes_its_ids_values_and_rows_from_one_reused_buffer(device):
    batches, ids = device.tensor([[4, 1], [0, 3], [2, 4]]), device.tensor([0, 0])
    evaluation = rw.Evaluation(rw.Group.solo(), size=5, allow_repeats=True)
    with device.never_waited_for():
        for batch in batches:
            rows = evaluation.batch(ids.copy_(batch))
            rows.mean("id", ids)
            rows.collect("square", ids * ids)
        result = evaluation.finish()
    assert result.metrics == {"id": 2}
    assert result.rows["square"].tolist() == [0, 1, 4, 9, 16]


def test_a_step_check_moves_its_inputs_without_waiting(device):
    check = rw.StepCheck(rw.Group.solo(), 2, device=device.kind)
    with device.never_waited_for():
        moved = check.field("x", torch.tensor([1, 2])).scores("y", torch.ones(2, 1)).run()
    assert {tensor.device.type for tensor in moved.values()} == {device.kind}
    assert (moved["x"] + moved["y"]).tolist() == [2, 3]


def test_a_capture_is_refused_and_the_advice_records_every_replay(device, metrics):
    output = device.tensor([0.0])
    output.add_(1)
    metrics.sum("x", output)
    with device.capturing(lambda: output.add_(1)) as replay:
        for call in (
            lambda: rw.Metrics(rw.Group.solo()).sum("x", output),
            lambda: metrics.sum("x", [output, [2.0]]),
            # These would ask whether the first value has arrived.
            lambda: metrics.sum("x", 100.0),
            metrics.sync,
        ):
            with raises("invalid_argument", "record the graph's output after each replay"):
                call()
    for _ in range(3):
        replay()
        metrics.sum("x", output)
    assert metrics.sync() == {"x": 1 + 2 + 3 + 4}


@pytest.mark.parametrize(("kind", "dtype"), [("mps", torch.float32), ("cuda", torch.float64)])
def test_a_result_is_rounded_only_for_a_device_without_float64(kind, dtype, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor)
    assert tensors.moved(torch.ones(1).double(), torch.device(kind)).dtype == dtype
    assert tensors.moved(torch.ones(1).long(), torch.device(kind)).dtype == torch.int64
