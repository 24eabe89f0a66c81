"""What the tests' modules and trainers share. Unless a test says otherwise, sample i is i."""

import functools

import pytest
import torch
import torch.distributed as dist
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from torch.utils.data import DataLoader, IterableDataset

import rankwise as rw
from rankwise.lightning import ModuleMixin

rank, world = dist.get_rank, dist.get_world_size
# For values that a step has rounded to float32.
close = functools.partial(pytest.approx, rel=1e-6, abs=1e-7)
warns = functools.partial(pytest.warns, rw.GuessWarning)


class Stock(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def training_step(self, batch):
        return self.weight * 1


class Exact(ModuleMixin, Stock):
    pass


class Notebook(Logger):
    """Unlike Lightning's loggers, it listens on every rank."""

    name, version = "notebook", 0

    def __init__(self):
        super().__init__()
        self.rows = []

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step=None):
        self.rows.append((step, dict(metrics)))

    def history(self, name):
        return [row[name] for _, row in self.rows if name in row]

    def steps(self, name):
        return [step for step, row in self.rows if name in row]


def make_trainer(kind=Trainer, **options):
    defaults = {
        "accelerator": "cpu",
        "devices": world(),
        "strategy": "ddp" if world() > 1 else "auto",
        "logger": Notebook(),
        "max_epochs": 1,
        "log_every_n_steps": 1,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return kind(**defaults | options)


def validate(model, loaders, **options):
    return make_trainer(**options).validate(model, loaders, verbose=False)


def numbers(count, batch_size=2, **options):
    return DataLoader(torch.arange(count, dtype=torch.float32), batch_size, **options)


class Stream(IterableDataset):
    def __init__(self, samples):
        self.samples = [float(sample) for sample in samples]

    def __iter__(self):
        return iter(self.samples)


def floats(metrics):
    return {name: float(value) for name, value in metrics.items()}


def mean(values):
    values = list(values)
    return sum(values) / len(values)
