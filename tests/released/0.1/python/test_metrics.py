"""Metrics, reports, and the values that the verbs take."""

import copy
import io
import json
import pickle
from array import array

import every_verb
import numpy as np
import pytest
import torch
from every_field import VALUES
from likeness import assert_alike
from refusals import refused

import rankwise as rw


@pytest.fixture
def metrics():
    return rw.Metrics(rw.Group.solo())


@pytest.mark.parametrize("world_size", [1, 3])
def test_every_verb_under_every_option(world_size):
    def program(group):
        metrics, edges = rw.Metrics(group=group), rw.Metrics(group)
        every_verb.record(metrics, range(group.rank, 48, group.size))
        every_verb.record_edges(edges, range(group.rank, 6, group.size))
        return metrics.sync(label="train", step=1), edges.sync()

    report, edges = rw.simulate(world_size, program)[-1]
    every_verb.check(report, range(48))
    every_verb.check_edges(edges)


def test_every_argument_by_keyword():
    def program(group):
        metrics = rw.Metrics(group, shard=group.rank)
        common = {"mask": [1, 1, 1, 0], "nan": "propagate", "by": None, "shard": 0}
        weighted = common | {"weight": 2}
        values, labels = [1, 2, 6, 9], [0, 1, 1, 0]
        for verb in ("sum", "total", "min", "max", "count", "median"):
            getattr(metrics, verb)(name=verb, values=values, **common)
        metrics.mean(name="mean", values=values, **weighted)
        metrics.var(name="var", values=values, correction=1, **weighted)
        metrics.std(name="std", values=values, correction=1, **weighted)
        metrics.quantile(name="q", values=values, q=0.75, **common)
        metrics.quantile("q by place", values, 0.25, **common)
        metrics.ratio(name="ratio", numerators=values, denominators=labels, **common)
        metrics.auroc(name="auroc", scores=values, labels=labels, ignore=None, **weighted)
        metrics.classify(
            name="c", predictions=labels, labels=labels, classes=2, ignore=None, **weighted
        )
        return metrics.sync(label="", step=None, reset=True)

    report = rw.simulate(2, program)[1]
    assert report.count("c/accuracy") == 3
    assert_alike(
        {name: value for name, value in report.items() if "/" not in name},
        {"sum": 9, "total": 9, "min": 1, "max": 6, "count": 3, "median": 2.0, "mean": 3.0}
        | {"var": 7.0, "std": 7**0.5, "q": 4.0, "q by place": 1.5, "ratio": 4.5, "auroc": 1.0},
    )


class WithArray:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2, 3])


class WithDLPack:
    held = np.array([1.0, 2.0, 3.0])

    def __dlpack__(self, **keywords):
        return self.held.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.held.__dlpack_device__()


@pytest.mark.parametrize(
    ("values", "total", "count"),
    [
        (True, 1, 1),
        (7, 7, 1),
        (0.5, 0.5, 1),
        ([], 0, 0),
        ([[1, 2], (3, 4)], 10, 4),
        ((1, 0.5), 1.5, 2),
        (range(4), 6, 4),
        ([2**62, 1], 2**62 + 1, 2),
        ([1e16, 1.0, -1e16, 1.0], 2.0, 4),
        (array("h", [1, 2]), 3, 2),
        (np.float32(0.25), 0.25, 1),
        (np.arange(12).reshape(3, 4).T[::-2], 36, 6),
        (np.broadcast_to(np.float64(2), (2, 3)), 12.0, 6),
        (np.array([1, 2], ">i4"), 3, 2),
        (WithArray(), 6, 3),
        (WithDLPack(), 6.0, 3),
        (torch.arange(6).reshape(2, 3).T[1:], 12, 4),
        (torch.ones(1).expand(4), 4.0, 4),
        (torch.ones(2, requires_grad=True) * 2, 4.0, 2),
        (torch.nn.Parameter(torch.ones(3)), 3.0, 3),
        ([torch.tensor([1, 2]), torch.tensor([0.5, 0.25], dtype=torch.float16)], 3.75, 4),
        ([1.0, torch.tensor(2)], 3.0, 2),
        ([np.array([1, 2]), np.array([3, 4])], 10, 4),
    ],
)
def test_values(metrics, values, total, count):
    metrics.sum("x", values)
    report = metrics.sync()
    assert_alike([report["x"], report.count("x")], [total, count])


@pytest.mark.parametrize("dtype", VALUES)
def test_dtypes(metrics, dtype):
    metrics.sum("x", torch.tensor([1, 0, 1], dtype=getattr(torch, dtype)))
    metrics.sum("x", np.ones(3, dtype.removeprefix("b") if "float" in dtype else dtype))
    assert_alike(metrics.sync()["x"], 5.0 if "float" in dtype else 5)


def test_masks_weights_and_keys_cover_the_leading_dimensions(metrics):
    values = torch.tensor([[1.0, 3.0], [5.0, 7.0]])
    metrics.mean("mask", values, mask=values > 1)
    metrics.mean("rows", values, mask=np.array([False, True]))
    metrics.mean("weight", values, weight=torch.tensor([3, 1]))
    metrics.sum("ints", values, by=torch.tensor([10, -2]))
    metrics.sum("array", values, by=np.array(["b", "a"]))
    metrics.sum("tuple", values, by=("b", 1))
    metrics.sum("text", values, by="all")
    metrics.sum("int", values, by=7)
    assert metrics.sync() == {
        **{"mask": 5, "rows": 6, "weight": 3, "ints": 16, "ints/10": 4, "ints/-2": 12},
        **{"array": 16, "array/b": 4, "array/a": 12, "tuple": 16, "tuple/b": 4, "tuple/1": 12},
        **{"text": 16, "text/all": 16, "int": 16, "int/7": 16},
    }


def test_windows(metrics):
    assert isinstance(metrics, rw.Recorder)
    metrics.sum("x", 1)
    metrics.total("all", 1)
    assert metrics.sync(reset=False) == metrics.local() == metrics.sync() == {"all": 1, "x": 1}
    metrics.sum("x", 2)
    metrics.sum("y", 2)
    metrics.total("all", 2)
    metrics.discard(name="y")
    assert metrics.local() == {"all": 3, "x": 2}
    metrics.discard()
    assert metrics.sync() == {"all": 1}


def test_a_report_is_a_read_only_dict(metrics):
    metrics.mean("loss", [0.5, np.nan], nan="skip")
    metrics.sum("b", 3, by="k")
    report = metrics.sync()
    expected = {"b": 3, "b/k": 3, "loss": 0.5}
    assert isinstance(report, rw.Report)
    assert isinstance(report, dict)
    assert list(report.items()) == list(expected.items())
    assert json.loads(json.dumps(report)) == pickle.loads(pickle.dumps(report)) == expected
    assert (report.count(name="loss"), report.skipped(name="loss")) == (1, 1)
    assert (report.keys_of(name="b"), report.count("no"), report.get("no")) == (["k"], 0, None)
    assert str(report).split()[-3:] == ["loss", "0.5", "1"]
    with refused("unknown_name"):
        report["no"]
    with pytest.raises(KeyError):
        report["no"]
    with pytest.raises(TypeError):
        report["loss"] = 0
    changed = copy.copy(report)
    changed["loss"] = 0
    assert (changed["loss"], report["loss"]) == (0, 0.5)


def test_confusion(metrics):
    metrics.classify("c", [0, 0, 0, 1, 0, 0], [0, 0, 0, 1, 1, 1], 3)
    confusion = metrics.sync().confusion(name="c")
    assert isinstance(confusion, rw.Confusion)
    assert (confusion.classes, confusion.accuracy()) == (3, 4 / 6)
    assert_alike(confusion.matrix(), np.array([[3.0, 0, 0], [2, 1, 0], [0, 0, 0]]))
    assert_alike(confusion.support(), np.array([3.0, 3, 0]))
    assert_alike(confusion.precision(), np.array([3 / 5, 1, 0]))
    assert_alike(confusion.recall(), np.array([1, 1 / 3, 0]))
    assert_alike(confusion.f1(), np.array([3 / 4, 1 / 2, 0]))
    assert confusion.precision("macro") == (3 / 5 + 1) / 2
    assert confusion.recall(average="micro") == 4 / 6
    assert confusion.f1(average="weighted") == 5 / 8


def test_checkpoints(metrics):
    metrics.total("all", 2)
    metrics.sum("x", 3)
    saved = metrics.save(label="checkpoint", step=1)
    assert isinstance(saved, bytes)
    assert metrics.snapshot() == saved
    metrics.sync()
    state = metrics.state_dict()
    assert list(state) == ["snapshot"]
    file = io.BytesIO()
    torch.save(json.loads(json.dumps(state)), file)

    metrics.load(snapshot=saved)
    assert metrics.sync() == {"all": 2, "x": 3}
    metrics.load_state_dict(state=torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert metrics.sync() == {"all": 2}


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("invalid_argument", lambda metrics: metrics.quantile("x", [1], 2.0)),
        ("invalid_shape", lambda metrics: metrics.sum("x", [1, 2], mask=[1, 0, 1])),
        ("invalid_dtype", lambda metrics: metrics.sum("x", "text")),
        ("invalid_name", lambda metrics: metrics.sum("", 1)),
        ("limit_exceeded", lambda metrics: metrics.sum("x" * 1025, 1)),
        ("invalid_snapshot", lambda metrics: metrics.load(b"no snapshot")),
        ("kind_conflict", lambda metrics: metrics.mean("kept", 1)),
    ],
)
def test_local_errors_record_nothing(metrics, code, call):
    metrics.sum("kept", 1)
    with refused(code):
        call(metrics)
    assert metrics.sync() == {"kept": 1}


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("invalid_weight", lambda metrics: metrics.mean("x", [1], weight=[-1])),
        ("integer_overflow", lambda metrics: metrics.sum("x", [2**62, 2**62])),
        ("invalid_label", lambda metrics: metrics.classify("x", [0], [2], 2)),
    ],
)
def test_agreed_errors_lose_nothing(code, call):
    def program(group):
        metrics = rw.Metrics(group)
        metrics.sum("kept", 1)
        if group.rank == 1:
            call(metrics)
        with refused(code, rw.AgreedError, [1]):
            metrics.sync()
        metrics.discard("x")
        return metrics.sync()

    assert rw.simulate(2, program) == [{"kept": 2}] * 2
