"""Evaluation.over tells ranks that each number a part of the dataset from replicas and stages."""

import random

import datasets
import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, Subset, TensorDataset

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")


class Opaque:
    """As a dataset that reads files, which only its own code can do."""

    def __init__(self, samples):
        self.samples = samples

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        return self.samples[index]


def mean_of(group, loader, output=1, **over):
    evaluation = rw.Evaluation(group, allow_repeats=True, strict=True)
    for _, rows in evaluation.over(loader, **over):
        rows.mean("x", [output] * len(rows))
    return evaluation.finish().metrics["x"]


@pytest.mark.parametrize("batch_size", [3, 7])
def test_the_first_batch_tells_parts_from_replicas(batch_size):
    def program(group, samples, output):
        return mean_of(group, DataLoader(Opaque(samples), batch_size), output)

    # The outputs point the other way in each case.
    with raises("unchecked_guess", "other inputs"):
        rw.simulate(3, lambda group: program(group, range(group.rank, 21, 3), 1))
    assert rw.simulate(3, lambda group: program(group, range(7), 1 + group.rank)) == [1] * 3


DATASETS = {
    "range": lambda numbers: numbers,
    "dicts": lambda numbers: [{"text": f"sample {number}"} for number in numbers],
    "array": np.array,
    "TensorDataset": lambda numbers: TensorDataset(torch.tensor(numbers)),
    "Subset": lambda numbers: Subset(Opaque(range(24)), numbers),
    "ConcatDataset": lambda numbers: ConcatDataset([numbers[:3], numbers[3:]]),
    "datasets": lambda numbers: datasets.Dataset.from_dict({"x": range(24)}).select(numbers),
}
SAMPLERS = {
    "distributed": lambda group: DistributedSampler(range(12), group.size, group.rank),
    "shuffled by each rank": lambda group: random.Random(group.rank).sample(range(12), 12),
}


@pytest.mark.parametrize("kind", DATASETS)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_parts_of_equal_length_and_equal_outputs(kind, sampler):
    def program(group, numbers):
        dataset = DATASETS[kind](numbers)
        return mean_of(group, DataLoader(dataset, 3, sampler=SAMPLERS[sampler](group)))

    with raises("unchecked_guess", "rank 1 has other inputs.*ids of the whole dataset"):
        rw.simulate(2, lambda group: program(group, range(group.rank, 24, 2)))
    assert rw.simulate(2, lambda group: program(group, range(12))) == [1, 1]


def test_parts_that_begin_alike():
    with raises("unchecked_guess"):
        rw.simulate(2, lambda group: mean_of(group, DataLoader([0, 0, 0, group.rank], 2)))


def test_parts_with_ids_of_the_whole_dataset():
    def program(group):
        loader = DataLoader(range(group.rank, 7, 2), 2)
        return mean_of(group, loader, group.rank, ids=lambda batch: batch)

    assert rw.simulate(2, program) == [3 / 7] * 2


def test_samples_that_an_earlier_pass_has_changed():
    def collate(samples):
        for sample in samples:
            sample["tokens"] += [0]
            sample["answer"] = "seen"
        return [sample["tokens"][0] for sample in samples]

    def program(group):
        dataset = [{"tokens": [number]} for number in range(6)]
        sampler = DistributedSampler(dataset, group.size, group.rank)
        loader = DataLoader(dataset, 2, sampler=sampler, collate_fn=collate)
        return mean_of(group, loader), mean_of(group, loader)

    assert rw.simulate(2, program) == [(1, 1)] * 2


@pytest.mark.parametrize("by_plan", [False, True])
def test_pipeline_stages_are_told_to_give_parts(by_plan):
    def program(group, part):
        by_ids = {"size": 4, "allow_repeats": True}
        options = {"plan": rw.Plan.strided(4, batch_size=2), "shard": 0} if by_plan else by_ids
        evaluation = rw.Evaluation(group, strict=True, **options)
        for ids in ([0, 1], [2, 3]):
            rows = evaluation.batch(ids, part=part)
            for layer in (2 * group.rank + 2, 2 * group.rank + 3):
                rows.sum("norm", [layer, layer], by=layer)
        return evaluation.finish().metrics

    with raises("unchecked_guess", "norm/4.* on rank 1.*pipeline stages.*its own part="):
        rw.simulate(2, lambda group: program(group, None))
    expected = {"norm": 56} | {f"norm/{layer}": 4 * layer for layer in range(2, 6)}
    assert rw.simulate(2, lambda group: program(group, group.rank)) == [expected] * 2


@pytest.mark.parametrize("verb", ["sum", "collect"])
@pytest.mark.parametrize("by_plan", [False, True])
def test_stages_with_equal_inputs_do_not_lose_a_name_in_silence(verb, by_plan):
    def program(group):
        by_ids = {"size": 4, "allow_repeats": True}
        options = {"plan": rw.Plan.strided(4, batch_size=2), "shard": 0} if by_plan else by_ids
        evaluation = rw.Evaluation(group, strict=True, **options)
        for batch, rows in evaluation.over(DataLoader(range(4), 2)):
            getattr(rows, verb)(f"stage {group.rank}", batch)
        evaluation.finish()

    with pytest.raises(rw.AgreedError, match="stage 1"):
        rw.simulate(2, program)
