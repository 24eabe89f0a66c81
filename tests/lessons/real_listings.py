"""Runs the page's Python listings, and Lightning's sync_dist, as one of two real ranks.

The inputs are those of the lessons: sample i is worth i.
"""

import runpy
from pathlib import Path
from types import SimpleNamespace

import torch
import torch.distributed as dist
from accelerate import Accelerator
from lightning import pytorch as pl
from torch.distributed.device_mesh import init_device_mesh
from torch.utils.data import DataLoader, DistributedSampler
from transformers import TrainingArguments

import rankwise as rw

FOLDER = Path(__file__).parents[2] / "web/listings"
usual, ours, fixes = (
    SimpleNamespace(**runpy.run_path(f"{FOLDER}/{name}.py"))
    for name in ("usual", "with_rankwise", "fixes")
)

SAMPLES = [{"id": i, "labels": float(i)} for i in range(7)]


def score(batch, weight=1):
    return batch["labels"]


def sampled():
    return DataLoader(SAMPLES, 2, sampler=DistributedSampler(SAMPLES, shuffle=False))


def passes(accelerator, group):
    prepared = accelerator.prepare(DataLoader(SAMPLES, 3))
    yield "last-batch-torch", usual.last_batch_torch(accelerator, SAMPLES, 3, score)
    yield "last-batch-accelerate", usual.last_batch_accelerate(accelerator, SAMPLES, 3, score)
    yield "gather-at-end", usual.gather_at_end(accelerator, sampled(), score)
    yield "gather-and-cut", usual.gather_and_cut(accelerator, SAMPLES, sampled(), score)
    yield "for-metrics", usual.for_metrics(accelerator, prepared, score)
    yield "for-metrics-once", usual.for_metrics_once(accelerator, prepared, score)
    yield "our last-batch", ours.last_batch(group, SAMPLES, sampled(), score)
    yield "our order", ours.order(group, SAMPLES, sampled(), score)


def means_and_shapes(accelerator, group):
    losses = torch.full((10,), 4.0) if group.rank == 0 else torch.ones(1000)
    logged = {}
    usual.rank_0(losses, losses > 0, logged.update)
    yield "rank-0", logged.get("loss")
    usual.mean_of_means(losses, losses > 0, logged.update)
    yield "mean-of-means", logged["loss"]
    ours.means(group, losses, losses > 0, logged.update)
    yield "our means", logged["loss"]

    ids = torch.tensor([[5, 6], [7, 9]] if group.rank == 0 else [[1, 9, 9], [2, 3, 4]])
    yield "pad-none", usual.pad_none(accelerator, ids[:, :2].contiguous(), 9)
    yield "pad-maximum", usual.pad_maximum(accelerator, ids, 9, 8)
    yield "pad-longest", usual.pad_longest(accelerator, ids, 9)
    yield "our shapes", ours.shapes(rw.Metrics(group), ids, 9)


def agreement(group):
    """A real hang would end the test, so the epochs are counted and make no collective."""

    def epochs_trained(listing, *first):
        epochs = []
        losses = iter([0.9, 0.6, 0.62, 0.65, 0.7, 0.8])
        listing(*first, 6, lambda: epochs.append(0), losses.__next__, 2)
        return len(epochs)

    yield "early-stop", epochs_trained(usual.early_stop)
    yield "our early-stop", epochs_trained(ours.early_stop, rw.Metrics(group))

    def logged_loss(listing, *first):
        stats = [("loss", torch.tensor(2.0)), ("accuracy", torch.tensor(0.5))]
        logged = {}
        listing(*first, dict(stats[:: -1 if group.rank else 1]), logged.__setitem__)
        return logged["loss"]

    yield "names", logged_loss(usual.names)
    yield "our names", logged_loss(ours.names, rw.Metrics(group))


def streams(accelerator, group):
    def stream(batches):
        first = 12 * batches[0] * group.rank
        ids = torch.arange(first, first + 12 * batches[group.rank])
        return iter([{"id": rows, "labels": rows.double()} for rows in ids.split(12)])

    def train(batch, weight=1):
        dist.all_reduce(torch.zeros(1))
        return score(batch)

    yield "uneven", usual.uneven(accelerator, stream([2, 2]), score)
    yield "training", usual.training(accelerator, stream([2, 2]), train)
    yield "our uneven", ours.uneven(group, stream([5, 3]), score)
    yield "our training", ours.training(group, stream([5, 3]), train, next(stream([1, 1])))


def numbers(group):
    texts, weights = ["a", "b", "c"], torch.tensor([1.0, 1, 2])
    table = torch.arange(6.0).view(3, 2)
    metrics = rw.Metrics(group)
    ours.malformed(group, metrics, texts, texts, table, weights)
    yield "our malformed", metrics.sync()["reward"]
    yield "malformed", usual.malformed(texts, texts, table[:, :1].contiguous(), weights, max)

    losses = torch.tensor([2.0**24, 1, 1])
    yield "float32", usual.rounding(losses, range(6), torch.float32)
    yield "float64", usual.rounding(losses, range(6), torch.float64)
    yield "our rounding", ours.rounding(metrics, losses)


def replicas(group, grids):
    for grid in grids:
        mesh = init_device_mesh("cpu", grid, mesh_dim_names=("dp", "cp", "tp"))
        data, context, _ = mesh.get_coordinate()
        mask = (torch.arange(12) < [12, 10][data]).chunk(grid[1])[context]
        yield ("all-ranks", grid), usual.all_ranks(mask)
        yield ("data-ranks", grid), usual.data_ranks(mesh, mask)
        yield ("one-copy", grid), usual.one_copy(mesh, mask)
        yield ("our replicas", grid), ours.replicas(group, mesh, mask)


class LabelsAsLoss(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, labels):
        return {"loss": labels.mean()}


def validate(base, loader):
    class Logging(base):
        def validation_step(self, batch):
            self.log("x", batch.mean(), sync_dist=True)

    trainer = pl.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", logger=False, enable_progress_bar=False
    )
    return trainer.validate(Logging(), loader, verbose=False)[0]["x"]


def trainers(accelerator):
    loop = (score, lambda output, batch: output)
    plain = fixes.pytorch(SAMPLES, sampled(), *loop)
    prepared = fixes.accelerate(accelerator, SAMPLES, DataLoader(SAMPLES, 3), *loop)
    for name, result in (("pytorch", plain), ("accelerate", prepared)):
        yield f"our {name} rows", result.rows["output"]
        yield f"our {name}", result.metrics["score"]

    arguments = TrainingArguments(".", per_device_eval_batch_size=3, use_cpu=True)
    exact = fixes.trainer()(LabelsAsLoss(), arguments)
    yield "our trainer", exact.evaluate(SAMPLES)["eval_loss"]

    # Lightning comes last, since it changes the environment as it ends.
    counting = DataLoader(torch.arange(7.0), 2)
    unpadded = DistributedSampler(range(9), shuffle=False)
    unpadded.total_size, unpadded.drop_last = 9, True
    unpadded.num_samples = len(range(dist.get_rank(), 9, 2))
    yield "our lightning", validate(fixes.lightning(), counting)
    yield "sync-dist", validate(pl.LightningModule, counting)
    ones = DataLoader(torch.ones(9), 5, sampler=unpadded)
    yield "sync-dist of ones", validate(pl.LightningModule, ones)


def run_listings(grids):
    accelerator, group = Accelerator(cpu=True), rw.Group.from_torch()
    parts = (
        passes(accelerator, group),
        means_and_shapes(accelerator, group),
        agreement(group),
        streams(accelerator, group),
        numbers(group),
        replicas(group, grids),
        trainers(accelerator),
    )
    results = (result for part in parts for result in part)
    return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in results}


def run_and_trace(grids):
    """The results, and the listings that never ran."""
    unused = set()

    def watched(label, listing):
        unused.add(label)
        return lambda *arguments: (unused.discard(label), listing(*arguments))[1]

    for file in (usual, ours, fixes):
        for name, listing in vars(file).items():
            if getattr(listing, "__module__", None) == "<run_path>":
                vars(file)[name] = watched((file.__file__, name), listing)
    assert unused
    return run_listings(grids), unused
