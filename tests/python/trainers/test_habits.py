"""Callbacks, streams, collate functions and loaders that work with the stock Trainer."""

import functools
import math
from unittest import mock

import pytest
import ranks
import transformers
from ranks import close, each_world
from scenarios import LENGTHS, SEQUENCES
from tasks import TASKS

from rankwise.trainer import TrainerMixin, _versions

on_each_rank = functools.partial(ranks.results, "habits")
SEVEN = list(range(7))


def rows_and_loss(output):
    return output.predictions.tolist(), output.metrics["test_loss"]


@each_world
def test_one_rank_may_read_the_loader_and_log(world):
    found = on_each_rank(world, "calls_on_one_rank")
    assert found[0][0][:3] == [SEQUENCES[0]] * 3
    for _, tokens, loss in found:
        assert tokens == [steps * sum(LENGTHS[:6]) for steps in (1, 2, 3)]
        assert loss == found[0][2]


@each_world
def test_own_values_cannot_replace_the_trainer_s(world):
    for errors in on_each_rank(world, "clashing_names"):
        assert (errors.pop("other"), errors.pop("train other")) == (None, None)
        assert "'loss'" in errors["train loss"]
        assert "'eval_accuracy'" in errors["accuracy"]
        assert all("under another name" in error for error in errors.values())


@each_world
def test_a_value_that_is_derived_once_is_in_all_logs(world):
    for training, seven, one in on_each_rank(world, "derived_values"):
        assert training["twice"] == 2 * training["x"]
        assert (seven["eval_twice"], one["eval_twice"]) == (6, 10)


@each_world
def test_streams_that_each_rank_reads(world):
    for found in on_each_rank(world, "streams"):
        assert len(found["stock"].predictions) == {1: 7, 2: 8, 3: 12}[world]
        for name in ("exact", "worker", "split"):
            assert rows_and_loss(found[name]) == (SEVEN, 3)
        assert rows_and_loss(found["short"]) == ([5], 5)
        rows, loss = rows_and_loss(found["shards"])
        assert (sorted(rows), loss) == (SEVEN, close(3))


@each_world
def test_a_stream_under_sft(world):
    truth = TASKS["causal language model"].truth()
    for found in on_each_rank(world, "sft_stream"):
        assert found["exact"]["eval_loss"] == close(truth)
        assert found["stock"]["eval_loss"] != close(truth)


@each_world
def test_a_collate_function_that_moves_samples_needs_ids(world):
    for found in on_each_rank(world, "collating"):
        assert rows_and_loss(found["sorting"]) == (SEVEN, 3)
        assert rows_and_loss(found["dropping"]) == ([0, 1, 3, 4, 5, 6], 19 / 6)
        for name in ("sorting", "dropping", "stream"):
            assert any("id_column" in guess for guess in found[name, "without ids"])
        assert found["steps"] == 1
        assert "A batch has no 'index'" in found["absent"]
        assert "the same 'index'" in found["equal"]


@each_world
def test_loaders_and_loops_of_a_subclass(world):
    for found in on_each_rank(world, "own_loaders"):
        for name, rows in {"sampler": SEVEN, "subset": [1, 2, 6]}.items():
            assert (rows_and_loss(found[name][0]), found[name][1]) == ((rows, 3), [])
        output, guesses = found["unsharded"]
        assert rows_and_loss(output) == (SEVEN, 3)
        assert any("more than once" in guess for guess in guesses) == (world > 1)
        output, [guess] = found["any order"]
        assert rows_and_loss(output) == (SEVEN, 3)
        assert "in the order in which they came" in guess
    logs, [guess] = on_each_rank(world, "own_loaders")[0]["loop"]
    assert logs["eval_first"] == 0.5
    assert "evaluation_loop of its own" in guess


@each_world
def test_trials_leave_no_trace_and_keep_ranks_in_step(world):
    for (traces, steps), (without_trials, plain_steps) in on_each_rank(world, "extra_steps"):
        assert traces == without_trials
        assert traces[0] == 7
        assert plain_steps == {1: 4, 2: 2, 3: 2}[world]
        assert plain_steps < steps <= plain_steps + 6


@each_world
def test_a_weight_that_cannot_be_checked_draws_one_warning(world):
    for [first], second in on_each_rank(world, "undecided"):
        assert "could not be told" in first
        assert second == []


@each_world
def test_batch_eval_metrics_gets_padded_steps_and_all_inputs(world):
    steps = [SEQUENCES[start : start + 2 * world] for start in range(0, 7, 2 * world)]
    truth = []
    for step in steps:
        width = max(map(len, step))
        labels = [tokens + [-100] * (width - len(tokens)) for tokens in step]
        truth.append(((len(step), width), labels, ["attention_mask", "input_ids", "labels"]))
    for rank, (found, notes_by_batch, notes) in enumerate(on_each_rank(world, "by_batch")):
        assert (found, notes_by_batch) == (truth, 0)
        expected = [True] if rank == 0 and world > 1 else []
        assert ["preprocess_logits_for_metrics" in note for note in notes] == expected


@each_world
def test_it_takes_a_group_of_the_trainer_s_ranks(world):
    for found in on_each_rank(world, "groups"):
        assert found["given"] == (True, 3)
        assert ("rank 0 of 1 in rank_group" in str(found["solo"])) == (world > 1)
        assert "Give a rankwise.Group" in found["torch's"]
        assert "data parallelism alone" in found["tensor parallel"]


def test_a_compiled_model_is_not_compiled_again():
    truth = sum(math.log1p(math.exp(2 * x if x % 2 else -2 * x)) for x in SEVEN) / 7
    [(first, second)] = on_each_rank(1, "compiled")
    assert first == second
    assert first[0] == close(truth)
    # For batches of 2 and of 1, with the cross-entropy watched and not.
    assert 2 <= first[1] <= 4


def test_data_parallel():
    [found] = on_each_rank(1, "data_parallel")
    assert len(found) == 8
    for loss, truth in found.values():
        assert loss == close(truth)


@pytest.mark.parametrize("hook", _versions.HOOKS)
def test_a_missing_hook_is_named_on_import(hook, monkeypatch):
    monkeypatch.delattr(transformers.Trainer, hook)
    with pytest.raises(ImportError, match=f"no Trainer.{hook}, .* pip install 'transformers>="):
        _versions.check()


def test_a_missing_attribute_is_named_on_import(monkeypatch):
    monkeypatch.setattr(_versions, "ATTRIBUTES", ("_total_loss_scalar", "_renamed"))
    with pytest.raises(ImportError, match=r"has no Trainer\._renamed, which"):
        _versions.check()


def test_every_private_override_is_checked():
    layer = next(kind for kind in TrainerMixin.__mro__ if kind.__name__ == "StockLayer")
    overridden = vars(layer).keys() & vars(transformers.Trainer).keys()
    private = {name for name in overridden if name[0] == "_" and name[1] != "_"}
    assert len(private) > 3
    assert private <= set(_versions.HOOKS)


def test_an_old_or_absent_library_is_named_on_import():
    with (
        mock.patch("transformers.__version__", "4.56.2"),
        pytest.raises(ImportError, match=r"4\.56\.2 is too old"),
    ):
        _versions.check()
    with (
        mock.patch.dict("sys.modules", accelerate=None),
        pytest.raises(ImportError, match=r"needs accelerate.*rankwise\[trainer\]"),
    ):
        _versions.check()


@each_world
def test_a_loss_may_gather_its_rows(world):
    for seen, sizes in on_each_rank(world, "own_gathers"):
        assert seen == [sample["labels"] for sample in TASKS["classification"].samples]
        assert sizes[0] == 2 * world
