"""Calls inside torch.compile give what they give outside it."""

import pytest
import torch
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
    recorder.classify("class", labels, labels, 2)
    return doubled + 1


X, LABELS = torch.tensor([1.0, 2.0, 3.0]), torch.tensor([0, 1, 1])
EXPECTED = {"sum": 12, "total": 7, "mean": 5, "mean/b": 5, "min": 2, "max": 6, "count": 3}
EXPECTED |= {"ratio": 2, "var": 4, "std": 2, "quantile": 3, "median": 4, "auroc": 1}
EXPECTED |= {"class/accuracy": 1}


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
