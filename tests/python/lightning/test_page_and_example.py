"""The page's code, the example, and Fabric."""

import contextlib
import io
import re
import runpy
import statistics
from unittest import mock

import torch
from kit import Exact, Notebook, close, numbers, world
from lightning.fabric import Fabric
from standing_ranks import on_ranks
from torch.nn.functional import cross_entropy

import rankwise as rw
from pages import ROOT, blocks


@on_ranks(2)
def test_the_page_s_code_runs():
    page = ROOT / "docs/lightning.md"
    exec(compile("\n".join(blocks(page)), page.name, "exec"), {"__name__": "page"})


@on_ranks(1, 2, 3)
def test_the_example_prints_what_one_sample_at_a_time_gives():
    example = runpy.run_path(str(ROOT / "examples/python/lightning_module.py"))
    with (
        mock.patch("sys.argv", ["example", "--devices", str(world())]),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        example["main"]()
    if not out.getvalue():  # Only the first rank prints.
        assert torch.distributed.get_rank() > 0
        return

    torch.manual_seed(0)
    layer = torch.nn.Linear(3, 3)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.5)
    inputs, labels = example["points"](96, seed=1).tensors
    for _ in range(10):
        optimizer.zero_grad()
        (train_loss := cross_entropy(layer(inputs), labels)).backward()
        optimizer.step()
    held_out = example["points"](37, seed=2)
    losses = [cross_entropy(layer(x), label).item() for x, label in held_out]
    pairs = [(layer(x).argmax().item(), label.item()) for x, label in held_out]
    f1 = [2 * pairs.count((c, c)) / sum(pair.count(c) for pair in pairs) for c in range(3)]
    truth = {
        "hardest_sample": losses.index(max(losses)),
        "train_loss": train_loss.item(),
        "val_f1": statistics.mean(f1),
        "val_loss": statistics.mean(losses),
        "val_median_loss": statistics.median(losses),
    }
    printed = dict(re.findall(r"^(\w+) +(\S+)$", out.getvalue(), re.MULTILINE))
    assert printed.pop("predicted") == "".join(str(guess) for guess, _ in pairs)
    assert {name: float(value) for name, value in printed.items()} == close(truth, abs=6e-5)


@on_ranks(1, 2, 3)
def test_fabric():
    logger = Notebook()
    fabric = Fabric(accelerator="cpu", devices=world(), strategy="ddp", loggers=logger)
    fabric.launch()
    loader = fabric.setup_dataloaders(numbers(7, shuffle=True))
    evaluation = rw.Evaluation(rw.Group.from_torch(), size=7)
    for _ in range(2):
        for batch, rows in evaluation.over(loader):
            rows.mean("x", batch)
            rows.collect("x", batch)
        result = evaluation.finish()
        fabric.log_dict(result.metrics)
        assert result.rows["x"].tolist() == list(range(7))
    assert logger.history("x") == [3, 3]

    usual = fabric.all_reduce(torch.cat(list(fabric.setup_dataloaders(numbers(7)))).mean())
    assert usual.item() == close([3, 2.625, 22 / 9][world() - 1])


@on_ranks(1)
def test_under_fabric_the_mixin_changes_nothing():
    logger = Notebook()
    Fabric(accelerator="cpu", devices=1, loggers=logger).setup(model := Exact())
    model.log("x", 0.5)
    assert logger.history("x") == [0.5]
