import copy
import io
import json
import pickle
import threading
from collections.abc import Mapping

import numpy as np
import pytest
import torch
from sklearn import metrics as sklearn

import rankwise as rw
from raising import raises

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.dirichlet(np.ones(3), 40)
LABELS = RANDOM.integers(3, size=40)
WEIGHTS = RANDOM.integers(1, 4, size=40)


def test_statistics_agree_with_numpy_and_scikit_learn():
    def program(group):
        scores, labels, weights = (x[group.rank :: group.size] for x in (SCORES, LABELS, WEIGHTS))
        metrics = rw.Metrics(group)
        metrics.mean("mean", scores, weight=weights, mask=labels != 0)
        metrics.var("var", scores[:, 0], correction=0, weight=weights)
        metrics.std("std", scores)
        metrics.ratio("ratio", labels, weights)
        metrics.quantile("p90", scores, 0.9)
        metrics.median("median", scores)
        metrics.auroc("auroc", scores, labels)
        metrics.classify("class", scores.argmax(1), labels, 3, weight=weights, ignore=0)
        return metrics.sync()

    report = rw.simulate(3, program)[2]
    assert report == rw.simulate(1, program)[0]
    kept = LABELS != 0
    expected = {
        "mean": np.average(SCORES[kept].mean(1), weights=WEIGHTS[kept]),
        "var": np.repeat(SCORES[:, 0], WEIGHTS).var(),
        "std": SCORES.std(ddof=1),
        "ratio": LABELS.sum() / WEIGHTS.sum(),
        "p90": np.quantile(SCORES, 0.9),
        "median": np.median(SCORES),
        "auroc": sklearn.roc_auc_score(LABELS, SCORES, multi_class="ovr"),
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected, rel=1e-13)

    confusion = report.confusion("class")
    pairs, weighted = (LABELS[kept], SCORES.argmax(1)[kept]), {"sample_weight": WEIGHTS[kept]}
    assert confusion.matrix().tolist() == sklearn.confusion_matrix(*pairs, **weighted).tolist()
    assert confusion.accuracy() == pytest.approx(sklearn.accuracy_score(*pairs, **weighted))
    for average in ("micro", "macro", "weighted", None):
        *scores, support = sklearn.precision_recall_fscore_support(
            *pairs, **weighted, average=average, zero_division=0
        )
        ours = (confusion.precision, confusion.recall, confusion.f1)
        assert np.array([f(average) if average else f() for f in ours]) == pytest.approx(
            np.array(scores)
        )
    assert confusion.support().tolist() == support.tolist()


def a_report():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.mean("loss", [0.25, float("nan")], nan="skip")
    metrics.sum("line\nbreak", [40, 2])
    metrics.mean("absent", [])
    return metrics.sync()


def test_a_report_is_a_read_only_dict():
    report = a_report()
    assert isinstance(report, Mapping)
    assert json.loads(json.dumps(report)) == {**report} == {"line\nbreak": 42, "loss": 0.25}
    assert (report.count("loss"), report.skipped("loss"), report.count("absent")) == (1, 1, 0)
    assert report.get("absent") is None
    with raises("unknown_name", "absent", KeyError):
        report["absent"]
    for change in (lambda: report.update(a=1), report.clear, lambda: report.__setitem__("a", 1)):
        with pytest.raises(TypeError, match="read-only"):
            change()
    for duplicate in (report.copy(), copy.deepcopy(report), pickle.loads(pickle.dumps(report))):
        assert duplicate == report
        duplicate["writable"] = 1


def test_a_report_prints_as_a_table():
    assert str(a_report()).splitlines() == [
        "metric         value  count",
        "'line\\nbreak'     42      2",
        "loss            0.25      1",
    ]


def test_state_is_taken_on_one_rank_and_loads_at_any_world_size():
    def first_run(group):
        metrics = rw.Metrics(group)
        metrics.total("tokens", [3, 5][group.rank])
        metrics.sync()
        metrics.total("tokens", 100)
        return metrics.state_dict() if group.rank == 0 else None

    file = io.BytesIO()
    torch.save(rw.simulate(2, first_run)[0], file)
    state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)

    def second_run(group):
        metrics = rw.Metrics(group)
        metrics.load_state_dict(state)
        metrics.total("tokens", 1)
        for damaged in ({}, {"snapshot": "?"}, {"snapshot": state["snapshot"][:-8]}):
            with raises("invalid_snapshot"):
                metrics.load_state_dict(damaged)
        return metrics.sync()["tokens"]

    assert rw.simulate(3, second_run) == [11] * 3


def test_while_a_sync_waits_a_recording_waits_and_a_collective_call_is_refused():
    arrived, go_on = threading.Event(), threading.Event()

    class Slow:
        rank, size = 0, 1

        def all_gather(self, mine, timeout):
            arrived.set()
            go_on.wait()
            return mine

    group = rw.Group(Slow())
    metrics = rw.Metrics(group)
    metrics.sum("x", 1)
    reports = []
    syncing = threading.Thread(target=lambda: reports.append(metrics.sync()))
    syncing.start()
    arrived.wait()
    recording = threading.Thread(target=metrics.sum, args=("x", 5))
    recording.start()
    try:
        for call in (metrics.sync, lambda: group.any(True)):
            with raises("invalid_argument", "from one thread"):
                call()
        recording.join(0.05)
        assert recording.is_alive()
    finally:
        go_on.set()
        syncing.join()
        recording.join()
    assert [*reports, metrics.sync()] == [{"x": 1}, {"x": 5}]
