"""The verbs, collected rows, and TorchMetrics objects."""

import itertools
import statistics

import pytest
import torch
from kit import Exact, Stock, Stream, close, make_trainer, numbers, rank, validate, warns, world
from standing_ranks import on_ranks
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MeanMetric, Metric, MetricCollection
from torchmetrics.classification import BinaryAccuracy, BinaryAUROC, BinaryRecall
from torchmetrics.retrieval import RetrievalMRR

from raising import raises


@on_ranks(1, 2, 3)
def test_verbs_and_collected_rows():
    class Model(Exact):
        def validation_step(self, batch, batch_idx, dataloader_idx):
            x, _ = batch
            rows = self.rank_rows()
            assert rows.ids == x.tolist()
            rows.median("median", x**2)
            rows.collect("sample", batch)
            self.rank_rows().mean("mean", x, by=x % 2)
            self.rank_metrics.std("std", x)

        def on_validation_epoch_end(self):
            self.collected = [result.rows["sample"] for result in self.rank_results]

    model, sizes = Model(), (7, 2)
    loaders = [DataLoader([(i, f"#{i}") for i in range(n)], 3, shuffle=True) for n in sizes]
    found = validate(model, loaders)
    for index, samples in enumerate(map(range, sizes)):
        truth = {
            "median": statistics.median(i**2 for i in samples),
            "mean": statistics.mean(samples),
            "mean/0": statistics.mean(samples[::2]),
            "mean/1": statistics.mean(samples[1::2]),
            "std": statistics.stdev(samples),
        }
        assert found[index] == {f"{k}/dataloader_idx_{index}": v for k, v in truth.items()}
        x, texts = model.collected[index]
        assert (x.tolist(), texts) == (list(samples), [f"#{i}" for i in samples])


@on_ranks(2)
def test_a_stream_needs_ids():
    class Model(Exact):
        def validation_step(self, batch):
            with raises("invalid_argument", "pass them to self.rank_rows"):
                self.rank_rows()
            self.rank_rows(batch.long()).collect("x", batch)
            with raises("invalid_argument", "has its rows already"):
                self.rank_rows([0])

    model = Model()
    validate(model, DataLoader(Stream([[4, 0, 2], [3, 1, 0]][rank()]), 2))
    assert model.rank_results[0].rows["x"].tolist() == [0, 1, 2, 3, 4]


@on_ranks(2)
def test_a_sorting_collate_function_draws_a_warning_only_if_it_matters():
    class Model(Exact):
        def validation_step(self, batch):
            self.log("x", batch.double().mean())

    class Collects(Exact):
        def validation_step(self, batch):
            self.rank_rows().collect("x", batch)

    loader = DataLoader(range(7), 2, collate_fn=lambda s: torch.tensor(sorted(s, reverse=True)))
    assert validate(Model(), loader) == [{"x": 3}]
    with warns(match="collate function sorts"):
        validate(Collects(), loader)


@on_ranks(1)
def test_training_has_verbs_but_no_rows():
    class Model(Exact):
        def training_step(self, batch):
            with raises("invalid_argument", "use the verbs of self.rank_metrics"):
                self.rank_rows()
            self.rank_metrics.max("largest", batch)
            return super().training_step(batch)

    trainer = make_trainer()
    trainer.fit(Model(), numbers(5))
    assert trainer.logger.history("largest") == [1, 3, 4]


class Listed(Metric):
    """Its state is a list that TorchMetrics gathers item by item, as for detection and ROUGE."""

    def __init__(self):
        super().__init__()
        self.add_state("items", [], dist_reduce_fx=None)

    def update(self, values):
        self.items += list(values)

    def compute(self):
        return torch.stack(self.items).sum() + 100 * len(self.items)


SCORES = [0.9, 0.8, 0.3, 0.6, 0.2, 0.7, 0.4]
LABELS = [0, 1, 0, 1, 1, 0, 1]


def scorer(base):
    class Scorer(base):
        def __init__(self):
            super().__init__()
            self.scores = MetricCollection({"accuracy": BinaryAccuracy(), "recall": BinaryRecall()})
            self.mean, self.auroc = MeanMetric(), BinaryAUROC()
            self.listed, self.mrr = Listed(), RetrievalMRR()

        def validation_step(self, batch):
            scores, labels = batch
            self.scores(scores, labels)
            self.auroc.update(scores, labels)
            self.mean.update(scores)
            self.listed.update(scores)
            self.mrr.update(scores, labels, torch.zeros_like(labels))
            self.log_dict(self.scores)
            self.log_dict(
                {name: getattr(self, name) for name in ("mean", "auroc", "listed", "mrr")}
            )

    return Scorer()


def true_scores(size):
    samples = list(zip(SCORES[:size], LABELS, strict=False))
    positive, negative = ([s for s, label in samples if label == wanted] for wanted in (1, 0))
    return {
        "accuracy": statistics.mean((s > 0.5) == label for s, label in samples),
        "recall": statistics.mean(s > 0.5 for s in positive),
        "mean": statistics.mean(SCORES[:size]),
        "auroc": statistics.mean(p > n for p, n in itertools.product(positive, negative)),
        "listed": sum(SCORES[:size]) + 100 * size,
        "mrr": 1 / (1 + sum(n > max(positive) for n in negative)),
    }


def scored(size, batch_size):
    return DataLoader(
        TensorDataset(*(torch.tensor(c[:size]) for c in (SCORES, LABELS))), batch_size
    )


@on_ranks(1, 2, 3, shape=[(7, 4), (7, 1), (2, 2)])
def test_torchmetrics_objects_see_no_filler(shape):
    trainer = make_trainer(max_epochs=2)
    trainer.fit(scorer(Exact), numbers(6), scored(*shape))
    for name, value in true_scores(shape[0]).items():
        assert trainer.logger.history(name) == close([value] * 2), name
    if shape[0] % world():
        assert validate(scorer(Stock), scored(*shape))[0]["mean"] != pytest.approx(
            true_scores(shape[0])["mean"], rel=1e-3
        )


@on_ranks(2)
def test_a_metric_in_a_plain_dict_sees_no_filler():
    class Model(Exact):
        def validation_step(self, batch):
            self.by_split["val"].update(batch)

        def on_validation_epoch_end(self):
            self.log("x", self.by_split["val"].compute(), batch_size=1)

    model = Model()
    model.by_split = {"val": MeanMetric()}
    assert validate(model, numbers(5)) == [{"x": 2}]
