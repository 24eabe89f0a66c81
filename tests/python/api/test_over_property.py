"""Random loops over random loaders: each gives the one-process answer, an error or a warning."""

import random
import warnings
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import torch
from accelerate.data_loader import BatchSamplerShard
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

import rankwise as rw

DRAWS = 400


def pad(samples):
    return pad_sequence([torch.tensor(sample) for sample in samples], batch_first=True)


def tokenise(samples):
    """Its rows do not show the samples' own values, though their sums do."""
    return (
        pad([[token + shift for token in sample for shift in (-200, 200)] for sample in samples])
        / 2
    )


def drop(samples):
    kept = [sample for sample in samples if sample[0] % 5]
    return pad(kept) if kept else None


def refill(samples):
    kept = [sample for sample in samples if sample[0] % 5] or samples
    return pad((kept * len(samples))[: len(samples)])


SOUND_COLLATES = {"plain": None, "padding": pad, "tokenising": tokenise}
COLLATES = SOUND_COLLATES | {
    "sorting": lambda samples: pad(sorted(samples, key=len)),
    "sorting and tokenising": lambda samples: tokenise(sorted(samples, key=len)),
    "reversing": lambda samples: pad(samples[::-1]),
    "dropping": drop,
    "refilling": refill,
}
SOUND_SAMPLERS = ["distributed", "shuffled", "accelerate", "strided", "replicas"]
OWN_PARTS = ["own parts", "own parts, repeats allowed", "own parts, dealt out again"]
SOUND_LOOPS = ["plain", "retrying", "retrying in a with"]


class Draw(NamedTuple):
    world: int
    batch_size: int
    dataset: list
    sampler: str
    collate: str
    loop: str
    # The rank and the step at which the model fails.
    failure: tuple[int, int]

    @property
    def is_sound(self):
        sound_loader = self.sampler in SOUND_SAMPLERS and self.collate in SOUND_COLLATES
        return sound_loader and self.loop in SOUND_LOOPS


def draw_from(seed):
    rng = random.Random(seed)

    def mostly(sound, others):
        return rng.choice(list(sound if rng.random() < 0.7 else others))

    world = rng.randint(1, 4)
    sampler = mostly(SOUND_SAMPLERS, OWN_PARTS)
    collate = mostly(SOUND_COLLATES, [name for name in COLLATES if name not in SOUND_COLLATES])
    size = rng.randint(1, 23) if sampler in SOUND_SAMPLERS else world * rng.randint(1, 7)
    firsts = rng.sample(range(1, 100), size)
    dataset = [[first, *rng.choices(range(1, 9), k=rng.randint(0, 3))] for first in firsts]
    if collate == "plain":
        dataset = [torch.tensor(sample[:1]) for sample in dataset]
    loop = mostly(SOUND_LOOPS, ["skipping", "rolling back", "breaking"])
    failure = rng.randrange(world), rng.randrange(2)
    batch_size = rng.randint(1, 5)
    return Draw(world, batch_size, dataset, sampler, collate, loop, failure)


def loader_of(draw, group):
    dataset, rank, world = draw.dataset, group.rank, group.size
    if draw.sampler.startswith("own parts"):
        dataset = dataset[rank::world]
    indices = range(len(dataset))
    if draw.sampler in ("distributed", "shuffled", "own parts, dealt out again"):
        indices = DistributedSampler(dataset, world, rank, shuffle=draw.sampler == "shuffled")
    elif draw.sampler == "strided":
        indices = indices[rank::world]
    batches = BatchSampler(indices, draw.batch_size, drop_last=False)
    if draw.sampler == "accelerate":
        batches = BatchSamplerShard(batches, world, rank)
    return DataLoader(dataset, batch_sampler=batches, collate_fn=COLLATES[draw.collate])


def record(rows, batch, *, fails=False):
    # As with a model's one loss for the batch, no shape gives away that a sample was dropped.
    sums = (batch.sum(1).tolist() * len(rows))[: len(rows)]
    rows.mean("sum", sums)
    if fails:
        raise MemoryError
    rows.collect("sum", [int(each) for each in sums])


def evaluate(draw, group):
    loader = loader_of(draw, group)
    allow_repeats = draw.sampler in ("replicas", "own parts, repeats allowed")
    evaluation = rw.Evaluation(group, size=len(loader.dataset), allow_repeats=allow_repeats)
    for step, (batch, rows) in enumerate(evaluation.over(loader)):
        if draw.loop == "breaking" and step == draw.failure[1]:
            break
        if batch is None:
            continue
        if (group.rank, step) == draw.failure:
            if draw.loop in ("retrying in a with", "rolling back"):
                with suppress(MemoryError), rows:
                    record(rows, batch, fails=True)
            elif draw.loop == "retrying":
                with suppress(MemoryError):
                    record(rows, batch, fails=True)
                rows.discard()
            if draw.loop in ("skipping", "rolling back"):
                continue
        record(rows, batch)
    result = evaluation.finish()
    return result.metrics.get("sum"), result.rows.get("sum"), result.coverage.complete


def outcome_of(draw):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            results = rw.simulate(draw.world, lambda group: evaluate(draw, group))
        except rw.Error:
            return "error"
    if any(warning.category is rw.GuessWarning for warning in caught):
        return "warning"
    if all(result[:2] == (None, None) for result in results):
        return "no number"
    sums = [int(sum(sample)) for sample in draw.dataset]
    expected = float(Fraction(sum(sums), len(sums))), sums, True
    return "right" if results == [expected] * draw.world else "wrong"


def test_no_draw_is_silently_wrong_and_no_sound_one_warns():
    outcomes = Counter()
    for seed in range(DRAWS):
        draw = draw_from(seed)
        outcome = outcome_of(draw)
        assert outcome == "right" or (outcome != "wrong" and not draw.is_sound), (seed, draw)
        outcomes[outcome] += 1
    assert min(outcomes[outcome] for outcome in ("right", "warning", "error")) > DRAWS / 50
