"""Evaluation.over checks that the collate function leaves its samples where they are."""

import os
import random
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, pad_sequence
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, default_collate

import rankwise as rw
from raising import raises

pytestmark = [
    pytest.mark.filterwarnings("error::rankwise.GuessWarning"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

WORDS = ["the", "boat", "left", "port", "at", "dawn", "in", "fog"]
TEXTS = [" ".join(random.Random(i).choices(WORDS, k=2 + i * 5 % 7)) for i in range(23)]


def tokens_of(text):
    return [3 + WORDS.index(word) for word in text.split()]


TOKENS = [{"input_ids": tokens_of(text), "label": i % 3} for i, text in enumerate(TEXTS)]


def padded(sequences, **options):
    return pad_sequence(list(map(torch.tensor, sequences)), batch_first=True, **options)


def pad(samples, **options):
    labels = torch.tensor([sample.pop("label") for sample in samples])
    return {"input_ids": padded([s["input_ids"] for s in samples], **options), "labels": labels}


def tokenise(texts):
    ids = padded(map(tokens_of, texts))
    return {"input_ids": ids, "mask": ids > 0}


def mask_at_random(texts):
    batch = tokenise(texts)
    hidden = torch.rand(batch["mask"].shape) < 0.3
    return batch | {"input_ids": batch["input_ids"].masked_fill(hidden, 1)}


def pack(samples):
    return {"input_ids": torch.tensor([[token for s in samples for token in s["input_ids"]]])}


def by_length(samples):
    return sorted(samples, key=lambda s: len(s if isinstance(s, str) else s["input_ids"]))


@dataclass(slots=True)
class Box:
    ids: torch.Tensor


class Fresh(list):
    """As a dataset that reads its samples anew, so that a collate function may take them apart."""

    def __getitem__(self, index):
        sample = super().__getitem__(index)
        return dict(sample) if isinstance(sample, dict) else sample


def doubts(loader):
    evaluation = rw.Evaluation(rw.Group.solo())
    for _, rows in evaluation.over(loader):
        rows.skip()
    with warnings.catch_warnings(record=True, action="always") as caught:
        evaluation.finish()
    return [str(warning.message) for warning in caught]


SOUND = {
    "default": (range(23), lambda samples: default_collate(samples)),
    "none": (TOKENS, list),
    "padding": (TOKENS, pad),
    "padding on the left": (TOKENS, lambda s: pad(s, padding_side="left")),
    "truncating": (TOKENS, lambda s: padded([each["input_ids"][:3] for each in s])),
    "time first": (TEXTS, lambda s: tokenise(s)["input_ids"].T),
    "tokenising": (TEXTS, tokenise),
    "random masking": (TEXTS, mask_at_random),
    "packing": (TOKENS, pack),
    "packing text": (TEXTS, lambda s: torch.tensor([tokens_of(" ".join(s))])),
    "adding noise": (TEXTS, lambda s: with_noise(tokenise(s)["input_ids"])),
    "noise alone": (TEXTS, lambda s: torch.rand(tokenise(s)["input_ids"].shape)),
    "a PackedSequence": (
        TEXTS,
        lambda s: pack_sequence([torch.tensor(tokens_of(t)) for t in s], enforce_sorted=False),
    ),
    "clipping": ([7, 5, 1, 9, 5, 2, 5, 8], lambda s: torch.tensor(s).clamp(max=5)),
    "flipped labels": ([0, 1, 1, 0, 1, 0], lambda s: 1 - torch.tensor(s)),
    "row numbers": ([1, 0, 2, 3, 0, 1], lambda s: (torch.tensor(s) / 9, torch.arange(len(s)))),
    "coin flips": (TEXTS, lambda s: tokenise(s) | {"swapped": torch.rand(len(s)) < 0.5}),
    "two rows a sample": (TEXTS, lambda s: tokenise(s + s)),
    "an object": (TEXTS, lambda s: Box(tokenise(s)["input_ids"])),
    "tuples": (list(zip(TEXTS, range(23), strict=True)), lambda s: tuple(zip(*s, strict=True))),
}


def without(samples, text):
    return [sample for sample in samples if sample != text]


def longest_first(texts):
    return sorted((torch.tensor(tokens_of(text)) for text in texts), key=len, reverse=True)


def with_noise(values):
    return values + torch.rand(values.shape)


def numbered(samples):
    return [{"number": number, "x": sample} for number, sample in enumerate(samples)]


def numbers_in_order(collate):
    return lambda s: (torch.tensor([each["number"] for each in s]), collate([e["x"] for e in s]))


SOUND["numbers beside text"] = numbered(TEXTS), numbers_in_order(mask_at_random)

UNSOUND = {
    "sorting one column": (numbered(TEXTS), numbers_in_order(lambda s: tokenise(by_length(s)))),
    "sorting one column of tokens": (
        numbered(map(tokens_of, TEXTS)),
        numbers_in_order(lambda s: padded(sorted(s, key=len))),
    ),
    "sorting with time first": (TEXTS, lambda s: pad_sequence(longest_first(s))),
    "sorting into a PackedSequence": (TEXTS, lambda s: pack_sequence(longest_first(s))),
    "sorting text into one row": (TEXTS, lambda s: torch.cat(longest_first(s))[None]),
    "sorting and adding noise": (TEXTS, lambda s: with_noise(tokenise(by_length(s))["input_ids"])),
    "sorting": (TOKENS, lambda s: pad(by_length(s))),
    "sorting text": (TEXTS, lambda s: tokenise(by_length(s))),
    "sorting and masking": (TEXTS, lambda s: mask_at_random(by_length(s))),
    "sorting and packing": (TOKENS, lambda s: pack(by_length(s))),
    "sorting into an object": (TEXTS, lambda s: Box(tokenise(by_length(s))["input_ids"])),
    "sorting that shows late": (["at"] * 21 + ["at dawn", "in"], lambda s: tokenise(by_length(s))),
    "reversing": (TEXTS, lambda s: tokenise(s[::-1])),
    "rotating": (TEXTS, lambda s: tokenise(s[1:] + s[:1])),
    "shuffling": (TOKENS, lambda s: pad(random.sample(s, len(s)))),
    "dropping late": (range(23), lambda s: torch.tensor(without(s, 21))),
    "dropping text late": (TEXTS, lambda s: tokenise(without(s, TEXTS[21]))),
    "replacing late": (
        range(23),
        lambda s: torch.tensor([without(s, 21)[0] if x == 21 else x for x in s]),
    ),
    "replacing None": ([*TEXTS[:21], None, "at"], lambda s: tokenise([t or "in" for t in s])),
}


@pytest.mark.parametrize("kind", SOUND)
def test_sound_collate_functions_draw_no_warning(kind):
    dataset, collate = SOUND[kind]
    torch.manual_seed(0)
    for batch_size in (1, 2, 3, 4, 8, 23):
        for shuffle in (False, True):
            assert doubts(DataLoader(Fresh(dataset), batch_size, shuffle, collate_fn=collate)) == []


@pytest.mark.parametrize("kind", UNSOUND)
def test_the_others_draw_one(kind):
    dataset, collate = UNSOUND[kind]
    random.seed(0)
    for batch_size in (4, 5, 8, 23):
        (doubt,) = doubts(DataLoader(Fresh(dataset), batch_size, collate_fn=collate))
        assert 'ids="index"' in doubt


def test_a_batch_of_one_that_is_dropped_draws_one():
    assert (
        len(doubts(DataLoader(range(3), 1, collate_fn=lambda s: torch.tensor(without(s, 2))))) == 1
    )


class InBatches(list):
    def __getitem__(self, indices):
        return [list.__getitem__(self, index) for index in indices]


def test_a_dataset_that_is_indexed_by_whole_batches():
    def loader(collate):
        sampler = BatchSampler(range(23), 4, drop_last=False)
        return DataLoader(InBatches(TEXTS), None, sampler=sampler, collate_fn=collate)

    assert [len(doubts(loader(each))) for each in (None, tokenise, tokenise_sorted)] == [0, 0, 1]


COLLATED, SEEN = 0, {"samples": 0}


def counting(texts):
    global COLLATED
    COLLATED += 1
    SEEN["samples"] += len(texts)
    return tokenise(texts)


def test_counters_in_globals_do_not_count_the_trials():
    assert doubts(DataLoader(TEXTS, 4, collate_fn=counting)) == []
    assert (COLLATED, SEEN) == (6, {"samples": 23})


def test_the_collators_of_transformers_draw_none():
    import tokenizers
    import transformers

    vocabulary = {word: i for i, word in enumerate(["[PAD]", "[MASK]", "[UNK]", *WORDS])}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]")),
        pad_token="[PAD]",
        mask_token="[MASK]",
    )
    dataset = [{"input_ids": sample["input_ids"]} for sample in TOKENS]
    for make in (
        lambda: transformers.DataCollatorWithPadding(tokenizer),
        lambda: transformers.DataCollatorForLanguageModeling(tokenizer, seed=1),
        lambda: transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
        transformers.DataCollatorWithFlattening,
    ):
        for batch_size in (2, 4):
            watched, plain = (DataLoader(dataset, batch_size, collate_fn=make()) for _ in range(2))
            evaluation = rw.Evaluation(rw.Group.solo(), strict=True)
            for (batch, rows), expected in zip(evaluation.over(watched), plain, strict=True):
                assert torch.equal(batch["input_ids"], expected["input_ids"])
                rows.skip()
            assert evaluation.finish().coverage.samples == 23


def sort_by_value(samples):
    return default_collate(sorted(samples, key=lambda sample: -sample["x"]))


def test_the_advice_gives_the_right_rows_and_strict_refuses():
    dataset = [{"index": i, "x": x} for i, x in enumerate([5, 1, 2, 3, 4])]

    def program(group, **over):
        sampler = DistributedSampler(dataset, group.size, group.rank, shuffle=False)
        loader = DataLoader(dataset, 3, sampler=sampler, collate_fn=sort_by_value)
        evaluation = rw.Evaluation(group, size=5, strict=True)
        for batch, rows in evaluation.over(loader, **over):
            rows.mean("x", batch["x"])
            rows.collect("x", batch["x"])
        result = evaluation.finish()
        return result.metrics["x"], result.rows["x"].tolist()

    with raises("unchecked_guess", 'collate function sorts.*ids="index"'):
        rw.simulate(2, program)
    assert rw.simulate(2, lambda g: program(g, ids="index")) == [(3, [5, 1, 2, 3, 4])] * 2


class Noisy:
    def __init__(self):
        self.generators = torch.Generator(), np.random.default_rng(0), random.Random(0)
        self.of_torch, self.of_numpy, self.of_python = self.generators
        self.in_containers = [random.Random(1)], {"noise": random.Random(2)}
        self.calls = 0

    def __call__(self, texts):
        self.calls += 1
        draws = [torch.rand(()).item(), np.random.rand(), random.random(), self.calls]
        draws += [torch.rand((), generator=self.of_torch).item(), self.of_numpy.random()]
        draws += [self.in_containers[0][0].random(), self.in_containers[1]["noise"].random()]
        return tokenise(texts) | {"draws": [*draws, self.of_python.random()]}


@pytest.mark.parametrize("workers", [0, 1])
def test_no_random_state_changes(workers):
    def draws(batches_of):
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        loader = DataLoader(TEXTS, 4, shuffle=True, collate_fn=Noisy(), num_workers=workers)
        seen = [(b["input_ids"].tolist(), b["draws"]) for b in batches_of(loader)]
        return seen, Noisy()(["at"])["draws"]

    evaluation = rw.Evaluation(rw.Group.solo())
    assert draws(lambda loader: (batch for batch, _ in evaluation.over(loader))) == draws(iter)


class OnlyInWorkers(list):
    def __getitem__(self, index):
        assert os.getpid() != self.main_process
        return super().__getitem__(index)


def tokenise_sorted(texts):
    return tokenise(by_length(texts))


@pytest.mark.parametrize("started", [False, True])
@pytest.mark.parametrize(("collate", "count"), [(tokenise, 0), (tokenise_sorted, 1)])
def test_persistent_workers_are_checked_and_left_as_they_were(collate, count, started):
    dataset = OnlyInWorkers(TEXTS)
    dataset.main_process = os.getpid()
    loader = DataLoader(dataset, 4, collate_fn=collate, num_workers=1, persistent_workers=True)
    expected = [collate(TEXTS[i : i + 4])["input_ids"].tolist() for i in range(0, 23, 4)]
    if started:
        assert len(list(loader)) == 6
    for _ in range(2):
        assert len(doubts(loader)) == count
        assert [batch["input_ids"].tolist() for batch in loader] == expected
    assert loader.collate_fn is collate


def test_spawned_workers_are_checked():
    loader = DataLoader(
        [3, 1, 2], 3, collate_fn=sorted, num_workers=1, multiprocessing_context="spawn"
    )
    assert len(doubts(loader)) == 1
