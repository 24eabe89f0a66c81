"""Pickles, copies, threads and introspection."""

import copy
import inspect
import io
import json
import math
import pickle
import sys
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises


def pickled(protocol):
    return lambda value: pickle.loads(pickle.dumps(value, protocol))


@pytest.mark.parametrize("again", [pickled(0), pickled(pickle.HIGHEST_PROTOCOL), copy.deepcopy])
def test_results_pickle(again):
    evaluation = rw.Evaluation(rw.Group.solo(), size=5, allow_missing=True)
    rows = evaluation.batch([3, 0, 1], part=2)
    rows.classify("class", [0, 1, 1], [0, 1, 0], 3)
    rows.sum("x", [2**60, 1, 2], by=[10, 2, 2])
    rows.var("undefined", [1.0, math.nan, math.nan], nan="skip")
    rows.collect("text", ["d", "a", "b"])
    result = again(again(evaluation.finish()))

    assert (result.ids.tolist(), result.parts.tolist()) == ([0, 1, 3], [2, 2, 2])
    assert result.rows == {"text": ["a", "b", "d"]}
    with raises("unknown_name"):
        result.rows["other"]
    coverage = again(result.coverage)
    assert (coverage.samples, coverage.complete, coverage.missing.tolist()) == (3, False, [2, 4])
    report = result.metrics
    assert (report["x"], report.count("x/2"), report.integer_keys("x")) == (2**60 + 3, 2, [2, 10])
    assert (report.count("undefined"), report.skipped("undefined")) == (1, 2)
    assert type(again(report)) is OrderedDict
    confusion = again(report.confusion("class"))
    assert confusion.matrix().tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert confusion.precision().tolist() == [1, 0.5, 0]
    assert (confusion.accuracy(), confusion.recall("macro")) == (2 / 3, 0.75)


def test_a_chunk_pickles():
    stored = []
    evaluation = rw.Evaluation(rw.Group.solo(), sink=lambda c: stored.append(pickle.dumps(c)))
    evaluation.batch([1, 0]).collect("x", torch.tensor([6, 5]))
    evaluation.finish()
    chunk = pickle.loads(stored[0])
    assert (chunk.ids.tolist(), chunk.rows["x"].tolist()) == ([0, 1], [5, 6])


def test_a_copied_module_has_the_same_records_and_then_its_own():
    def program(group):
        model = torch.nn.Linear(1, 1)
        model.group, model.metrics = group, rw.Metrics(group, shard=0)
        model.metrics.total("tokens", 5)
        model.metrics.sync()
        model.metrics.mean("loss", 1.0)
        twin = copy.deepcopy(model)
        assert twin.group is group
        assert twin.metrics.state_dict() == model.metrics.state_dict()
        with twin.metrics:
            twin.metrics.mean("loss", 3.0)
            twin.metrics.total("tokens", 1)
        return model.metrics.sync(), twin.metrics.sync()

    assert rw.simulate(2, program) == [({"loss": 1, "tokens": 5}, {"loss": 2, "tokens": 6})] * 2


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
def test_threads_record_on_one_metrics_while_it_syncs():
    metrics = rw.Metrics(rw.Group.solo())

    def record(key):
        for _ in range(300):
            metrics.sum("x", [torch.ones(()), 2], by=key)

    with ThreadPoolExecutor(2) as pool:
        jobs, reports = [pool.submit(record, key) for key in "ab"], []
        while not all(job.done() for job in jobs):
            reports.append(metrics.sync())
    assert [job.exception() for job in jobs] == [None, None]
    reports.append(metrics.sync())
    assert [sum(r.get(name, 0) for r in reports) for name in ("x/a", "x/b")] == [900, 900]


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("id_of", [int, "{:03}".format], ids=["integers", "text"])
def test_threads_record_batches_of_their_own_on_one_evaluation(id_of):
    evaluation, start = rw.Evaluation(rw.Group.solo(), size=600), threading.Barrier(2)

    def record(first):
        start.wait()
        for sample in range(first, 600, 2):
            # Lists of tensors are read in Python, where the other thread can take over.
            rows, values = evaluation.batch([id_of(sample)]), [torch.tensor(sample)]
            rows.sum("x", [torch.tensor(-1)], by="rolled back")
            rows.discard()
            rows.sum("x", values, by=first)
            rows.collect("x", values)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, [0, 1]))
    result = evaluation.finish()
    evens, odds = sum(range(0, 600, 2)), sum(range(1, 600, 2))
    assert result.metrics == {"x": evens + odds, "x/0": evens, "x/1": odds}
    assert (result.rows["x"].tolist(), result.coverage.complete) == (list(range(600)), True)


@pytest.mark.usefixtures("eager_switching")
def test_threads_record_on_one_batch():
    evaluation, start = rw.Evaluation(rw.Group.solo(), size=2), threading.Barrier(2)
    rows = evaluation.batch([1, 0])

    def record(key):
        start.wait()
        for _ in range(300):
            rows.sum("x", [torch.ones(()), 2], by=key)
        rows.collect(key, [f"{key}1", f"{key}0"])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, "ab"))
    result = evaluation.finish()
    assert result.metrics == {"x": 1800, "x/a": 900, "x/b": 900}
    assert result.rows == {"a": ["a0", "a1"], "b": ["b0", "b1"]}


def through_torch(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("stored", [through_torch, lambda state: json.loads(json.dumps(state))])
def test_a_resumed_early_stopping_keeps_its_best(stored):
    stopping, resumed = (rw.EarlyStopping("perplexity", patience=2) for _ in range(2))
    values = np.float32(0.75), 0.594, torch.tensor(0.625)
    assert [stopping.update({"perplexity": x, "note": "text"}) for x in values] == [1, 1, 0]
    resumed.load_state_dict(stored(stopping.state_dict()))
    for other in (resumed, pickle.loads(pickle.dumps(stopping)), copy.deepcopy(stopping)):
        assert not other.update({"perplexity": 0.657})
        assert (other.best, other.should_stop) == (0.594, True)
    assert not stopping.should_stop


def test_public_functions_still_look_like_functions():
    assert pickle.loads(pickle.dumps(rw.whiten)) is rw.whiten
    assert inspect.isroutine(rw.whiten)
    sync = rw.Metrics(rw.Group.solo()).sync
    assert list(inspect.signature(sync).parameters) == ["label", "step", "reset"]
    assert "The exact sum." in rw.Metrics.sum.__doc__
