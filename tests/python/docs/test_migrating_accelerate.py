"""Each line of the Accelerate table in docs/migrating.md, against Accelerate on two ranks."""

import os
import tempfile
from pathlib import Path

import pytest
import torch
from accelerate import Accelerator, DataLoaderConfiguration, debug_launcher, utils
from accelerate.tracking import GeneralTracker
from migrating_page import Checklist
from torch.utils.data import DataLoader

import launching
import rankwise as rw

launching.preload("accelerate", "pytest")

line = Checklist("Accelerate")
on_ranks = []


def both_ranks(first_cell):
    """Marks a function of an accelerator and a group. They all share one launch, which is slow."""

    def mark(check):
        on_ranks.append(check)
        return line(first_cell)(check)

    return mark


def run_checks():
    group = rw.Group.from_torch()
    for check in on_ranks:
        check(Accelerator(cpu=True), group)
    return len(on_ranks)


def test_every_line_has_a_test():
    assert sorted(line.tests) == line.lines_on_page()


def test_the_lines_on_two_ranks():
    assert launching.launch(2, run_checks) == [len(on_ranks)] * 2


@both_ranks("`gather_for_metrics(x)` in a loop")
def gather_for_metrics(accelerator, group):
    loader = accelerator.prepare(DataLoader(range(11), batch_size=2))
    theirs = torch.cat([accelerator.gather_for_metrics(3 * batch) for batch in loader])
    evaluation = rw.Evaluation(group, size=11)
    for batch, rows in evaluation.over(loader):
        rows.collect("x", 3 * batch)
    assert torch.equal(evaluation.finish().rows["x"], theirs)


@both_ranks("`gather_for_metrics(loss.repeat(n)).mean()`")
def loss(accelerator, group):
    loader = accelerator.prepare(DataLoader(range(8), batch_size=2))
    token_loss = torch.arange(32.0).reshape(8, 4)
    for lengths, agree in [([3] * 8, True), ([1] * 4 + [4] * 4, False)]:
        mask = torch.arange(4) < torch.tensor(lengths)[:, None]
        losses = (token_loss[ids][mask[ids]].mean().repeat(2) for ids in loader)
        theirs = torch.cat([accelerator.gather_for_metrics(one) for one in losses]).mean()
        evaluation = rw.Evaluation(group, size=8)
        for ids, rows in evaluation.over(loader):
            rows.mean("loss", token_loss[ids], mask=mask[ids])
        ours = evaluation.finish().metrics["loss"]
        assert ours == pytest.approx(token_loss[mask].mean().item())
        assert (ours == theirs) == agree


@both_ranks("`gather(x)`, `gather_object(items)`")
def gather(accelerator, group):
    x, items = torch.full((2, 3), group.rank), [{"rank": group.rank}] * (1 + group.rank)
    assert torch.equal(rw.stack(group.gather(x).rows), accelerator.gather(x))
    assert group.gather(items).rows == utils.gather_object(items)


@both_ranks("`pad_across_processes(x)` before a gather")
def pad(accelerator, group):
    x = torch.ones(2, 1 + group.rank)
    theirs = accelerator.gather(accelerator.pad_across_processes(x, dim=1))
    assert torch.equal(rw.pad(group.gather(x).rows).values, theirs)


@both_ranks('`reduce(x, "mean")` or `"sum"`, for a log')
def reduce(accelerator, group):
    x, metrics = torch.tensor([1.0, 4.0]) + group.rank, rw.Metrics(group)
    metrics.mean("mean", x)
    metrics.sum("sum", x)
    theirs = {"mean": accelerator.reduce(x, "mean"), "sum": accelerator.reduce(x, "sum")}
    assert metrics.sync() == {"mean": theirs["mean"].mean(), "sum": theirs["sum"].sum()}


@both_ranks("`gather(mask.sum()).sum()`, to scale a loss")
def count_tokens(accelerator, group):
    mask = torch.arange(5) < 2 + group.rank
    assert rw.count_tokens(group, mask) == accelerator.gather(mask.sum()).sum() == 5


@both_ranks("`broadcast(x)`, `broadcast_object_list(items)`")
def broadcast(accelerator, group):
    x, items = torch.full((2,), 7 + group.rank), [f"rank {group.rank}", group.rank]
    assert torch.equal(group.broadcast(x), utils.broadcast(x.clone()))
    assert group.broadcast(items) == utils.broadcast_object_list(items.copy()) == ["rank 0", 0]


@both_ranks("`set_trigger()`, `check_trigger()`")
def trigger(accelerator, group):
    for flag in (False, group.rank == 1):
        if flag:
            accelerator.set_trigger()
        assert group.any(flag) == accelerator.check_trigger()


@both_ranks("`wait_for_everyone()`")
def wait(accelerator, group):
    for name, barrier in [("a", accelerator.wait_for_everyone), ("b", lambda: group.all(True))]:
        Path(f"{name}{group.rank}").touch()
        barrier()
        assert Path(f"{name}{1 - group.rank}").exists()


@both_ranks("`split_between_processes(items)`")
def split(accelerator, group):
    items = list("abcde")
    plan = rw.Plan.contiguous(len(items), world_size=group.size)
    with accelerator.split_between_processes(items) as theirs:
        assert [items[i] for [i] in plan.batches(group.rank)] == theirs


@both_ranks("`join_uneven_inputs`, in an evaluation")
def uneven_inputs(accelerator, group):
    """Accelerate joins only on GPUs, so this shows what that is for: a collective in each step."""
    uneven = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(even_batches=False))
    loader = uneven.prepare(DataLoader(range(5), batch_size=2))
    assert len(loader) == 2 - group.rank
    evaluation = rw.Evaluation(group, size=5)
    for batch, rows in evaluation.over(loader):
        assert accelerator.reduce(torch.ones(()), "sum") == 2
        rows.collect("x", batch)
    assert evaluation.finish().rows["x"].tolist() == list(range(5))


class Notebook(GeneralTracker):
    name, requires_logging_directory, tracker = "notebook", False, None

    def log(self, values, step=None):
        self.values = values


@both_ranks("`log(values)`")
def log(accelerator, group):
    notebook, metrics = Notebook(), rw.Metrics(group)
    logging = Accelerator(cpu=True, log_with=notebook)
    logging.init_trackers("run")
    metrics.sum("x", 2)
    logging.log(metrics.sync())
    assert group.rank > 0 or notebook.values == {"x": 4}


@both_ranks("`register_for_checkpointing(thing)`")
def checkpoint(accelerator, group):
    metrics = rw.Metrics(group)
    accelerator.register_for_checkpointing(metrics)
    metrics.total("tokens", 4)
    metrics.sync()
    accelerator.save_state("checkpoint")
    accelerator.wait_for_everyone()
    metrics.total("tokens", 100)
    accelerator.load_state("checkpoint")
    assert metrics.sync() == {"tokens": 8}


def gather_ranks(folder):
    accelerator = Accelerator(cpu=True)
    ranks = accelerator.gather(torch.tensor([accelerator.process_index]))
    Path(folder, str(os.getpid())).write_text(str(ranks.tolist()))


@line("`debug_launcher(function)`")
def test_debug_launcher():
    with tempfile.TemporaryDirectory() as folder:
        launcher = launching.CONTEXT.Process(target=debug_launcher, args=(gather_ranks, (folder,)))
        launcher.start()
        launcher.join(launching.DEADLINE)
        launcher.kill()
        theirs = [file.read_text() for file in Path(folder).iterdir()]
    assert rw.simulate(2, lambda group: str(group.gather([group.rank]).rows)) == theirs
