"""Evaluation.over on the loaders of torchdata and Lightning Fabric. Sample i is the number i."""

import copy
from itertools import islice

import pytest
import torch
from accelerate import PartialState
from accelerate.data_loader import prepare_data_loader
from lightning_fabric import Fabric
from torch.utils.data import DataLoader, DistributedSampler
from torchdata.stateful_dataloader import StatefulDataLoader

import rankwise as rw

pytestmark = [
    pytest.mark.filterwarnings("error::rankwise.GuessWarning"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:.*set_vital"),
]


def ids_and_values(loader, steps=None):
    ids, values = [], []
    for batch, rows in islice(rw.Evaluation(rw.Group.solo()).over(loader), steps):
        ids += rows.ids
        values += batch.tolist()
    assert ids == values
    return ids


def evaluate(group, loader, size):
    evaluation = rw.Evaluation(group, size=size)
    for batch, rows in evaluation.over(loader):
        rows.collect("x", batch)
    return evaluation.finish().rows["x"].tolist()


@pytest.mark.parametrize("size", [1, 11])
def test_stateful_loaders_on_several_ranks(size):
    PartialState(cpu=True)

    def program(group):
        sampler = DistributedSampler(range(size), group.size, group.rank)
        loaders = [
            StatefulDataLoader(range(size), 2, sampler=sampler),
            StatefulDataLoader(range(size), 2, sampler=range(group.rank, size, group.size)),
            prepare_data_loader(
                DataLoader(range(size), 2), None, 3, group.rank, use_stateful_dataloader=True
            ),
        ]
        return [evaluate(group, loader, size) for loader in loaders for _ in range(2)]

    assert rw.simulate(3, program) == [[list(range(size))] * 6] * 3


OPTIONS = {
    "shuffled": {"batch_size": 2, "shuffle": True},
    "a batch sampler without state": {"batch_sampler": [[i, i + 1] for i in range(0, 14, 2)]},
    "a worker": {"batch_size": 2, "shuffle": True, "num_workers": 1, "snapshot_every_n_steps": 2},
    "a persistent worker": {"batch_size": 2, "num_workers": 1, "persistent_workers": True},
}


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_stateful_loader_resumes_with_or_without_over(kind):
    def make(state=None):
        generator = torch.Generator().manual_seed(1)
        loader = StatefulDataLoader(
            range(14), generator=generator, collate_fn=torch.tensor, **OPTIONS[kind]
        )
        loader.load_state_dict(copy.deepcopy(state or {}))
        return loader

    order = torch.cat(list(make())).tolist()
    first = make()
    assert ids_and_values(first, steps=3) == order[:6]
    state = first.state_dict()
    assert torch.cat(list(make(state))).tolist() == order[6:]
    assert ids_and_values(make(state)) == order[6:]

    # Asking for its state makes it start.
    started = make(state)
    started.state_dict()
    assert ids_and_values(started) == order[6:]
    assert sorted(ids_and_values(started)) == list(range(14))


def test_the_loaders_of_fabric():
    fabric = Fabric(accelerator="cpu", devices=1)

    def program(group, kind, collate=None):
        sampler = DistributedSampler(range(11), group.size, group.rank)
        loader = fabric.setup_dataloaders(kind(range(11), 3, sampler=sampler, collate_fn=collate))
        return [evaluate(group, loader, 11) for _ in range(2)], sampler.epoch

    for kind in (DataLoader, StatefulDataLoader):
        assert rw.simulate(2, lambda g, k=kind: program(g, k)) == [([list(range(11))] * 2, 1)] * 2
    with pytest.warns(rw.GuessWarning, match="collate function sorts"):
        program(rw.Group.solo(), DataLoader, lambda samples: torch.tensor(sorted(samples)))
