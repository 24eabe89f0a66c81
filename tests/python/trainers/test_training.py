"""The mixin changes what training logs, and nothing that it learns."""

import dataclasses
import functools

import pytest
import ranks
import transformers
from ranks import each_world
from scenarios import LENGTHS
from tasks import TASKS

from training import CLASSIFIERS

on_each_rank = functools.partial(ranks.results, "training")
# transformers 4 rounds the loss that it logs to four places.
close = functools.partial(pytest.approx, rel=1e-5, abs=1e-4)


def truth_of_six(name):
    return dataclasses.replace(TASKS[name], samples=TASKS[name].samples[:6]).truth()


@each_world
@pytest.mark.parametrize("name", ["causal", "classifier", "own loss", "seq2seq"])
def test_the_weights_have_the_same_bits(name, world):
    for found in on_each_rank(world, "weights"):
        assert found[name, "exact"] == found[name, "stock"] != found[name, "before"]


@each_world
@pytest.mark.parametrize("batches", [1, 2])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_loss_of_a_classifier_is_mended(name, batches, world):
    truth = truth_of_six(name)
    # BERT took no **kwargs before transformers 5.
    is_spared = name == "classification" and transformers.__version__.startswith("4.")
    factor = 1 if is_spared else world * batches
    for found in on_each_rank(world, "training_losses"):
        assert found[name, batches, "exact"] == (close((truth,) * 3), [])
        assert found[name, batches, "stock"][0][0] == close(truth * factor)


@each_world
@pytest.mark.parametrize("batches", [1, 2])
def test_a_loss_that_uses_the_count_is_left_alone(batches, world):
    name = "causal language model"
    for found in on_each_rank(world, "training_losses"):
        (stock, *_), _ = found[name, batches, "stock"]
        (loss, *overall), guesses = found[name, batches, "exact"]
        assert (loss, overall, guesses) == (stock, close([stock] * 2), [])


@pytest.mark.parametrize("world", [2, 3])
def test_train_loss_is_the_same_on_all_ranks(world):
    found = on_each_rank(world, "training_losses")
    for side, values in {"stock": world, "exact": 1}.items():
        assert len({each["causal language model", 1, side][0][1] for each in found}) == values


@each_world
def test_a_loss_that_cannot_be_mended_is_flagged(world):
    for found in on_each_rank(world, "training_losses"):
        assert found["class weights", 1, "exact"][1] == []
        (loss, *_), [guess] = found["class weights", 2, "exact"]
        assert loss == found["class weights", 2, "stock"][0][0]
        assert "model_accepts_loss_kwargs = False" in guess


@each_world
def test_resuming_a_stock_checkpoint(world):
    for found in on_each_rank(world, "resuming"):
        logs, guesses = found["counted"]
        assert (logs["tokens_seen"], guesses) == (2 * sum(LENGTHS[:6]), [])
        assert logs["train_loss"] == close(logs["loss"])
        for name in ("uncounted", "again"):
            logs, [guess] = found[name]
            assert "tokens_seen" not in logs
            assert "tokens_seen is left out" in guess
