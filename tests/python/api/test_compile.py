"""Calls inside torch.compile give what they give outside it."""

import functools
import inspect
import sys

import pytest
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

import rankwise as rw
from raising import raises

# Dynamo warns of calls that it does not understand. The other is its own, at any graph break.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The .grad attribute")


@pytest.fixture
def compiled():
    """Compiles with the eager backend, and checks that graphs are made of the test's code alone."""
    traced = []

    def backend(graph, inputs):
        traced.extend(node.stack_trace or "" for node in graph.graph.nodes)
        return graph.forward

    torch.compiler.reset()
    yield lambda function: torch.compile(function, backend=backend)
    assert any(__file__ in trace for trace in traced)
    assert [trace for trace in traced if rw.__path__[0] in trace] == []


def use_every_verb(recorder, x, labels):
    doubled = x * 2
    recorder.sum("sum", doubled)
    recorder.total("total", [doubled[0], doubled[1], 1.0])
    recorder.mean("mean", doubled, mask=labels == 1, by=["a", "b", "b"])
    recorder.min("min", doubled)
    recorder.max("max", doubled)
    recorder.count("count", doubled)
    recorder.ratio("ratio", doubled, x)
    recorder.var("var", doubled)
    recorder.std("std", doubled)
    recorder.quantile("quantile", doubled, 0.25)
    recorder.median("median", doubled)
    recorder.auroc("auroc", doubled, labels)
    recorder.average_precision("precision", doubled, labels)
    recorder.classify("class", labels, labels, 2)
    return doubled + 1


X, LABELS = torch.tensor([1.0, 2.0, 3.0]), torch.tensor([0, 1, 1])
EXPECTED = {"sum": 12, "total": 7, "mean": 5, "mean/b": 5, "min": 2, "max": 6, "count": 3}
EXPECTED |= {"ratio": 2, "var": 4, "std": 2, "quantile": 3, "median": 4, "auroc": 1}
EXPECTED |= {"precision": 1, "class/accuracy": 1}


def test_every_verb_of_metrics_and_of_a_batch(compiled):
    metrics, evaluation = rw.Metrics(rw.Group.solo()), rw.Evaluation(rw.Group.solo())
    step = compiled(use_every_verb)
    for recorder in (metrics, evaluation.batch([0, 1, 2])):
        assert step(recorder, X, LABELS).tolist() == [3, 5, 7]
    assert EXPECTED.items() <= metrics.sync().items()
    assert EXPECTED.items() <= evaluation.finish().metrics.items()


def test_a_module_records_in_each_step_and_is_not_compiled_again(compiled):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.tensor(2.0))
            self.metrics = rw.Metrics(rw.Group.solo())

        def forward(self, x):
            scaled = x * self.scale
            self.metrics.sum("scaled", scaled)
            self.metrics.max("scale", self.scale)
            return scaled.sum()

    model = Model()
    step = compiled(model)
    step(X).backward()
    with torch.compiler.set_stance("fail_on_recompile"):
        step(X + 1).backward()
    assert (model.metrics.sync(), model.scale.grad) == ({"scale": 2, "scaled": 30}, 15)


def test_collective_calls(compiled):
    def step(group, x):
        x = x * 2
        stopping = rw.EarlyStopping("x")
        with rw.Metrics(group) as metrics:
            metrics.sum("x", x)
            metrics.load(metrics.save())
            report = metrics.sync(step=group.rank)
        evaluation = rw.Evaluation(group, size=3)
        rows = evaluation.batch([2, 1, 0])
        rows.collect("x", x)
        with group.guard():
            votes = group.any(x.sum() > 0), group.all(False), rw.Lockstep(group).next(True)
        return [
            (report["x"], report.count("x"), stopping.update(report), stopping.best),
            (len(rows), evaluation.finish().rows["x"].tolist()),
            (votes, group.gather(x).rows.tolist(), group.broadcast(x).tolist()),
            (rw.whiten(group, x, epsilon=0).tolist(), rw.count_tokens(group, x > 2)),
            rw.moments_by_key(group, x, [0, 0, 1]).mean.tolist(),
            rw.StepCheck(group, 3).field("x", x).run()["x"].tolist(),
        ]

    assert compiled(step)(rw.Group.solo(), X) == [
        (12, 3, True, 12),
        (3, [6, 4, 2]),
        ((True, False, True), [2, 4, 6], [2, 4, 6]),
        ([-1, 0, 1], 2),
        [3, 3, 6],
        [2, 4, 6],
    ]


def test_flush_save_and_resuming(compiled):
    sunk = []

    def sink(chunk):
        assert not torch.compiler.is_compiling()
        sunk.append((chunk.rows["x"] + 1).tolist())

    def record(evaluation, ids, x):
        rows = evaluation.batch(ids)
        rows.collect("x", x)
        rows.sum("x", x)

    def step(group, x):
        x = x * 2
        evaluation = rw.Evaluation(group, size=3, sink=sink)
        record(evaluation, [0], x[:1])
        evaluation.flush()
        flushed = list(sunk)
        record(evaluation, [1], x[1:2])
        resumed = rw.Evaluation(group, size=3, sink=sink)
        resumed.load(evaluation.save(label="checkpoint", step=1))
        resumed.load_state_dict(evaluation.state_dict())
        record(resumed, resumed.remaining(), x[2:])
        return flushed, resumed.finish().metrics["x"]

    assert compiled(step)(rw.Group.solo(), X) == ([[3]], 12)
    assert sunk == [[3], [5], [7]]


def test_flush_and_save_in_a_loop_over_a_loader(compiled):
    def evaluate(evaluation, loader):
        for batch, rows in evaluation.over(loader):
            record(rows, batch)
            evaluation.flush()
            snapshots.append(evaluation.save())

    def record(rows, batch):
        rows.collect("x", batch * 2)

    chunks, snapshots = [], []
    evaluation = rw.Evaluation(rw.Group.solo(), size=3, sink=chunks.append)
    compiled(evaluate)(evaluation, DataLoader(range(3), batch_size=2))
    assert [chunk.rows["x"].tolist() for chunk in chunks] == [[0, 2], [4]]
    evaluation.load(snapshots[0])
    assert evaluation.remaining().tolist() == [2]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_failure_reaches_the_other_rank(compiled, by_hand):
    def fail(group, x):
        cause = ValueError(f"a loss of {(x * 2).sum().item()}")
        if by_hand:
            group.fail(cause)
            raise cause
        with group.guard():
            raise cause

    def program(group):
        if group.rank == 0:
            with pytest.raises(ValueError, match="a loss of 12"):
                compiled(fail)(group, X)
        else:
            with raises("rank_failed", "a loss of 12", ranks=[0]):
                group.any(True)
        return group.gather(group.rank).rows

    assert rw.simulate(2, program) == [[0, 1]] * 2


def test_making_a_group(compiled, monkeypatch):
    def step(x):
        x = x * 2
        groups = [
            rw.Group.solo(),
            rw.Group.from_torch(),
            rw.Group.borrow_torch(),
            rw.Group.from_store(store, 0, 1),
        ]
        return [group.gather(x).rows.tolist() for group in groups]

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = dist.HashStore()
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        assert compiled(step)(X) == [[2, 4, 6]] * 4
    finally:
        dist.destroy_process_group()


def test_a_loop_over_a_loader(compiled):
    def record(rows, batch):
        rows.sum("x", batch * 2)

    def evaluate(evaluation, loader):
        for batch, rows in evaluation.over(loader):
            record(rows, batch)
        return evaluation.finish()

    def collate(samples):
        batch = torch.tensor(samples)
        assert not torch.compiler.is_compiling()
        return batch

    loader = DataLoader(range(5), batch_size=2, collate_fn=collate)
    assert compiled(evaluate)(rw.Evaluation(rw.Group.solo(), size=5), loader).metrics == {"x": 20}


def test_a_wrong_argument_is_named(compiled):
    metrics = rw.Metrics(rw.Group.solo())
    with raises("invalid_argument", "shard is 0.5"):
        compiled(lambda x: metrics.sum("x", x * 2, shard=0.5))(X)


def python_run_by(call, *arguments):
    """The file of each Python function that the call enters."""
    files = []
    before = sys.getprofile()
    sys.setprofile(
        lambda frame, event, _: event == "call" and files.append(frame.f_code.co_filename)
    )
    try:
        call(*arguments)
    finally:
        sys.setprofile(before)
    return files


def test_outside_it_a_verb_runs_no_python_even_after_it_was_compiled(compiled):
    arguments = dict.fromkeys(["sum", "total", "mean", "min", "max", "count", "var", "std"], ())
    arguments |= {"median": (), "quantile": (0.25,), "ratio": (X,), "auroc": (LABELS,)}
    arguments |= {"classify": (LABELS, 2), "average_precision": (LABELS,)}
    arguments |= {"histogram": ([0, 2, 4],)}
    arguments |= {"sem": (), "correlation": (X,)}
    # These need other shapes, or a step, and come last.
    special = {"covariance", "top_k", "last", "throughput"}
    need_ids = {"pass_at_k": (1,), "best_of_k": (1,)}
    verbs = {name for name in vars(rw.Recorder) if not name.startswith("_")}
    assert set(arguments | need_ids) | special == verbs

    metrics, evaluation = rw.Metrics(rw.Group.solo()), rw.Evaluation(rw.Group.solo())
    compiled(lambda x: metrics.sum("sum", x * 2))(X)
    for recorder in metrics, evaluation.batch([0, 1, 2]):
        for values in X, X.numpy(), X.tolist():
            for verb, others in (arguments | ({} if recorder is metrics else need_ids)).items():
                assert python_run_by(getattr(recorder, verb), verb, values, *others) == [], verb
    assert python_run_by(metrics.covariance, "covariance", X[None]) == []
    assert python_run_by(metrics.top_k, "top_k", X, 1, 2) == []
    assert python_run_by(functools.partial(metrics.last, step=1), "last", X) == []
    assert python_run_by(functools.partial(metrics.throughput, step=1), "rate", X, 2.0) == []


def test_outside_it_a_collective_call_runs_no_wrapper(compiled):
    metrics = rw.Metrics(rw.Group.solo())
    compiled(lambda x: (x * 2, metrics.sync()))(X)
    first, *others = python_run_by(metrics.sync)
    assert first == inspect.getfile(rw.Metrics)
    assert [file for file in others if not file.startswith(rw.__path__[0])] == []
