"""Evaluation.over, on real loaders. Sample i is the number i, so a wrong id shows in its row."""

import pytest
import torch
from accelerate import PartialState
from accelerate.data_loader import prepare_data_loader, skip_first_batches
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def prepared(group, size, shuffle=False, batch_size=3, **options):
    PartialState(cpu=True)
    generator = torch.Generator().manual_seed(0)
    loader = DataLoader(range(size), batch_size, shuffle, generator=generator)
    return prepare_data_loader(loader, None, group.size, group.rank, **options)


def sampled(group, size, shuffle, batch_size=3, **options):
    sampler = DistributedSampler(range(size), group.size, group.rank, shuffle)
    sampler.set_epoch(5)
    return DataLoader(range(size), batch_size, sampler=sampler, **options)


LOADERS = {
    "DistributedSampler": lambda g, n: sampled(g, n, shuffle=False),
    "shuffled DistributedSampler": lambda g, n: sampled(g, n, shuffle=True),
    "unpadded": lambda g, n: DataLoader(range(n), 2, sampler=range(g.rank, n, g.size)),
    "prepared": prepared,
    "prepared and shuffled": lambda g, n: prepared(g, n, shuffle=True),
    "prepared, uneven": lambda g, n: prepared(g, n, even_batches=False),
    "prepared, split": lambda g, n: prepared(g, n, batch_size=6, split_batches=True),
}


def evaluate(group, loader, size, options=None, **over):
    evaluation = rw.Evaluation(group, size=size, **(options or {}))
    steps = 0
    for batch, rows in evaluation.over(loader, **over):
        rows.collect("x", batch.reshape(-1))
        rows.mean("x", batch.reshape(-1))
        steps += 1
    result = evaluation.finish()
    assert result.rows["x"].tolist() == result.ids.tolist()
    assert result.metrics["x"] == result.ids.mean()
    return result.ids.tolist(), steps


@pytest.mark.parametrize("kind", LOADERS)
@pytest.mark.parametrize("world", [1, 2, 3])
def test_each_sample_comes_once_and_ranks_stay_in_step(kind, world):
    for size in (1, 2, 7, 9, 10, 19):
        outcomes = rw.simulate(world, lambda g, n=size: evaluate(g, LOADERS[kind](g, n), n))
        assert outcomes == [(list(range(size)), outcomes[0][1])] * world


def test_without_lockstep_each_rank_makes_its_own_steps():
    outcomes = rw.simulate(
        3, lambda g: evaluate(g, prepared(g, 4, even_batches=False), 4, lockstep=False)
    )
    assert outcomes == [([0, 1, 2, 3], steps) for steps in (1, 1, 0)]


def test_a_random_shuffle_with_persistent_workers_is_left_as_it_was():
    loader = DataLoader(range(11), 2, shuffle=True, num_workers=1, persistent_workers=True)
    sampler = loader.batch_sampler
    for _ in range(2):
        assert evaluate(rw.Group.solo(), loader, 11) == (list(range(11)), 6)
    assert loader.batch_sampler is loader._iterator._index_sampler is sampler


def test_skipped_batches_and_single_samples():
    solo = rw.Group.solo()
    skipping = skip_first_batches(prepared(solo, 8), 1)
    assert evaluate(solo, skipping, 8, {"allow_missing": True}) == ([3, 4, 5, 6, 7], 2)
    assert evaluate(solo, DataLoader(torch.arange(3), None, shuffle=True), 3) == ([0, 1, 2], 3)


def test_a_loader_that_is_not_sharded_is_an_error():
    with raises("repeated_id"):
        rw.simulate(2, lambda group: evaluate(group, DataLoader(range(8), 2), 8))


class Stream(IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        return iter(self.samples)


class Reversing(DataLoader):
    def __iter__(self):
        return reversed(list(super().__iter__()))


@pytest.mark.parametrize(
    ("loader", "words"),
    [
        ([torch.arange(2)], "list is no DataLoader"),
        (DataLoader(Stream(range(2))), "stream"),
        (Reversing(range(2)), "its own way"),
        (DataLoader(range(2), num_workers=1, in_order=False), "any order"),
        (DataLoader({"a": 0, "b": 1}, sampler=["a", "b"]), "not integers"),
    ],
)
def test_it_asks_for_ids_that_it_cannot_know(loader, words):
    with raises("invalid_argument", f'{words}.*ids="index"'):
        evaluate(rw.Group.solo(), loader, 2)
    assert evaluate(rw.Group.solo(), loader, 2, ids=lambda batch: batch)[0] == [0, 1]


def test_uneven_streams_with_batches_that_the_loop_takes_apart():
    def program(group):
        samples = [{"index": i, "x": i} for i in [range(5), range(5, 8), []][group.rank]]
        evaluation, seen = rw.Evaluation(group), []
        for batch, rows in evaluation.over(DataLoader(Stream(samples)), ids="index"):
            seen.append(batch["x"].item())
            rows.sum("x", batch.pop("x"))
        return seen, evaluation.finish().metrics["x"]

    seen = [[0, 1, 2, 3, 4], [5, 6, 7, 7, 7], [0, 0, 0, 0, 0]]
    assert rw.simulate(3, program) == [(each, 28) for each in seen]


@pytest.mark.parametrize("batch_size", [2, 3])
def test_the_lists_of_the_default_collation_are_columns(batch_size):
    dataset = [(i, {"span": [10 + i, 20 + i], "text": str(i)}) for i in range(4)]
    evaluation = rw.Evaluation(rw.Group.solo(), size=4)
    for batch, rows in evaluation.over(DataLoader(dataset, batch_size)):
        rows.collect("sample", batch)
        rows.collect("span", batch[1]["span"])
    fields = evaluation.finish().rows
    numbers, rest = fields["sample"]
    assert numbers.tolist() == [0, 1, 2, 3]
    assert rest["text"] == ["0", "1", "2", "3"]
    for span in (rest["span"], fields["span"]):
        assert [end.tolist() for end in span] == [[10, 11, 12, 13], [20, 21, 22, 23]]
