"""GRPO and RLOO on real processes."""

import sys
from itertools import batched
from types import ModuleType

import numpy as np
import online_runs as runs
import pytest
import tiny
import torch
import trl
import truth
from all_runs import each_world, on_each_rank
from online_runs import EPSILON
from packaging.version import Version
from tiny import EVAL_PROMPTS, GENERATIONS, TRAIN_PROMPTS
from truth import close, of_samples, wrong_in

from rankwise.trainer._trl import filler

each_trainer = pytest.mark.parametrize("kind", ["GRPOTrainer", "RLOOTrainer"])


def eval_batches(world):
    """The prompts of each step, as TRL's sampler shuffles them."""
    order = torch.randperm(5, generator=torch.Generator().manual_seed(42)).tolist()
    prompts = [EVAL_PROMPTS[place] for place in order]
    return batched(prompts, tiny.EVAL_ROWS[world] * world // GENERATIONS)


def truths(logs_of, world, weights):
    in_training = logs_of(zip(batched(TRAIN_PROMPTS, 4), batched(weights[:-1], 2), strict=True))
    del in_training["loss"]
    return in_training, logs_of((prompts, weights[-1:]) for prompts in eval_batches(world))


def grpo_truth(options, logs):
    is_new_trl = "sampling/frac_modified_importance_sampling_ratio" in logs
    return lambda batches: truth.grpo(batches, EPSILON, options, is_new_trl)


@each_world
@pytest.mark.parametrize("name", ["rloo", "grpo"])
def test_each_value_is_true_and_stock_s_are_not(world, name):
    ranks = [found[name] for found in on_each_rank(world, runs.stock_and_exact)]
    logs_of = grpo_truth({}, {}) if name == "grpo" else lambda it: truth.rloo(it, EPSILON)
    in_training, in_eval = truths(logs_of, world, ranks[0]["stock"].weights)
    assert min(in_training["clip_ratio/low_mean"], in_training["clip_ratio/high_mean"]) > 0
    rows = [row for prompt in TRAIN_PROMPTS for row in truth.generated(prompt)]
    tokens = sum(len(row.prompt + row.tokens) for row in rows)
    for found in ranks:
        exact, stock = found["exact"], found["stock"]
        assert of_samples(exact.train) == close(in_training)
        assert of_samples(exact.eval, "eval_") == close(in_eval)
        assert exact.train["num_tokens"] == exact.eval["eval_num_tokens"] == tokens
        assert exact.warned == []
        assert (exact.train.keys(), exact.eval.keys()) == (stock.train.keys(), stock.eval.keys())
        faults = {"clip_ratio/high_max", "reward_std", "rewards/sparse/mean"}
        assert faults <= wrong_in(of_samples(stock.train), in_training)
        faults = {"completions/mean_length", "reward", "kl", "once a batch", "once a row"}
        assert faults <= wrong_in(of_samples(stock.eval, "eval_"), in_eval)


@each_world
@pytest.mark.parametrize("variant", runs.GRPO_VARIANTS)
def test_grpo_s_other_losses_and_the_sampler_s_values(world, variant):
    ranks = [found[variant] for found in on_each_rank(world, runs.variants)]
    logs_of = grpo_truth(runs.GRPO_VARIANTS[variant], ranks[0].train)
    in_training, in_eval = truths(logs_of, world, ranks[0].weights)
    if "policy_loss" in in_training:
        # The steps' objectives, as `loss` is. The bonus is all that lies between the two.
        bonus = pytest.approx(0.25 * in_training["entropy"], rel=0.3)
        assert ranks[0].train["policy_loss"] - ranks[0].train["loss"] == bonus
        in_training |= {"policy_loss": ranks[0].train["policy_loss"], "entropy_coef": 0.25}
    for run in ranks:
        assert of_samples(run.train) == close(in_training)
        assert of_samples(run.eval, "eval_") == close(in_eval)
        assert run.warned == []


@each_world
@pytest.mark.parametrize("name", ["rloo", "grpo"])
def test_the_weights_have_the_bits_of_stock_s(world, name):
    for found in on_each_rank(world, runs.stock_and_exact):
        truth.assert_trained_alike(**found[name])


def test_also_with_sampling_an_evaluation_and_more_collectives_in_the_loss():
    for found in on_each_rank(2, runs.sampled):
        truth.assert_trained_alike(**found)
        assert found["exact"].warned == []
        for name in ("policy_loss", "entropy_coef"):
            assert found["exact"].train[name] == close(found["stock"].train[name])


def assert_are_of(prompts, predictions):
    groups = [truth.generated(prompt) for prompt in prompts]

    def each(read):
        return [[read(row) for row in group] for group in groups]

    assert predictions["prompts"] == [tiny.text_of(group[0].prompt) for group in groups]
    assert predictions["completion_ids"] == each(lambda row: row.tokens)
    assert predictions["completions"] == each(lambda row: tiny.text_of(row.tokens))
    for name, expected in {
        "reward": each(lambda row: row.reward),
        "rewards/dense": each(lambda row: row.scores[0]),
        "rewards/sparse": each(lambda row: row.scores[1]),
    }.items():
        np.testing.assert_array_equal(predictions[name], np.array(expected, float), name)


@each_world
@each_trainer
def test_compute_metrics_gets_each_prompt_once_and_in_order(world, kind):
    for found in on_each_rank(world, runs.handing_over):
        (given, _, _), logs, predicted, _ = found[kind]
        assert_are_of(EVAL_PROMPTS, given)
        assert logs["eval_prompts"] == 5
        assert_are_of([12], predicted.predictions)
        assert predicted.metrics["test_reward"] == close(np.nanmean(given["reward"][2]))


@each_world
@each_trainer
def test_a_stream_s_filler_is_left_out(world, kind):
    for found in on_each_rank(world, runs.handing_over):
        (_, _, given), logs, _, of_stream = found[kind]
        prompts = [int(text.split()[0][1:]) for text in given["prompts"]]
        assert sorted(prompts) == list(EVAL_PROMPTS)
        assert_are_of(prompts, given)
        assert of_samples(of_stream, "eval_") == close(of_samples(logs, "eval_"))


@each_world
@each_trainer
def test_ranks_may_log_other_names(world, kind):
    def lengths(prompts):
        groups = {prompt: truth.generated(prompt) for prompt in prompts}
        return {f"length/{n}": sum(len(row.tokens) for row in groups[n]) / 3 for n in groups}

    for found in on_each_rank(world, runs.names_that_differ):
        run, column = found[kind]
        for logs, prompts in (run.train, TRAIN_PROMPTS), (run.eval, EVAL_PROMPTS):
            named = {name.removeprefix("eval_"): value for name, value in logs.items()}
            assert {name: named[name] for name in named if "length/" in name} == lengths(prompts)
        # The table of completions holds the last 12 rows, and only rank 0 filled this column.
        assert len(column) == 12
        assert (None in column) == (world > 1)


@each_world
def test_tool_calls(world):
    keys = [row.tokens[0] for prompt in EVAL_PROMPTS for row in truth.generated(prompt)]
    calls, failures = sum(key % 3 for key in keys), sum(key % 3 for key in keys if key % 2)
    expected = {
        "eval_tools/call_frequency": calls / len(keys),
        "eval_tools/failure_frequency": failures / calls,
    }
    for found in on_each_rank(world, runs.tools):
        (exact, warned), (stock, _) = found["exact"], found["stock"]
        assert {name: exact[name] for name in expected} == close(expected)
        assert warned == []
        assert wrong_in(stock, expected)


def test_a_subclass_with_its_own_loss_warns_until_it_says_its_weight():
    batches = [(prompts, [tiny.llama().state_dict()]) for prompts in eval_batches(3)]
    expected = truth.grpo(batches, EPSILON, {}, is_new_trl=False)
    del expected["loss"]
    for found in on_each_rank(3, runs.own_loss):
        (unknown, [warning]), (weighed, warned) = found["unknown"], found["weighed"]
        assert "'loss'" in warning
        assert "loss_weight" in warning
        assert {name: unknown[f"eval_{name}"] for name in expected} == close(expected)
        assert (weighed["eval_loss"], weighed["eval_rows"], warned) == (
            unknown["eval_loss"],
            15,
            [],
        )


def test_a_subclass_s_own_predictions_replace_the_completions():
    rows = [row for prompt in EVAL_PROMPTS for row in truth.generated(prompt)]
    for found in on_each_rank(2, runs.own_evaluation):
        assert found["step"].predictions.tolist() == [row.tokens[0] for row in rows]
        assert found["step"].label_ids.tolist() == [len(row.tokens) for row in rows]


def test_a_subclass_s_own_loop_keeps_trl_s_values_and_warns():
    for found in on_each_rank(2, runs.own_evaluation):
        (exact, warned), (stock, _) = found["exact"], found["stock"]
        assert of_samples(exact, "eval_") == close(of_samples(stock, "eval_"))
        assert any("'reward'" in text for text in warned)


def test_a_subclass_that_generates_other_rows_keeps_trl_s_values_and_warns():
    for found in on_each_rank(2, runs.unrecognised):
        (exact, warned), (stock, _) = found["exact"], found["stock"]
        named = {text.split("'")[1] for text in warned}
        assert named >= {"reward", "completions/max_length", "loss"}
        for name in named - {"loss"}:
            assert exact.get(f"eval_{name}") == close(stock[f"eval_{name}"])


def test_reward_functions_of_one_name_warn():
    for found in on_each_rank(2, runs.unrecognised):
        logs, warned = found["nameless"]
        assert [text.split("'")[1] for text in warned] == [
            "rewards/<lambda>/mean",
            "rewards/<lambda>/std",
        ]
        assert logs["eval_reward"] == sum(EVAL_PROMPTS) / 5 + 0.5


def test_an_exception_in_a_reward_function_reaches_every_rank():
    *others, (own, reward) = on_each_rank(3, runs.failure)
    assert (repr(own), reward) == ("ValueError('a bad completion')", 1)
    for error, reward in others:
        assert (error.code, error.ranks, reward) == ("rank_failed", [2], 1)


def test_filler_takes_its_images_along():
    texts = {"completion_ids": torch.arange(3)[:, None]}
    # TRL 1.21 lists each row's images, and has no functions to split them.
    listed = texts | {"images": [["a", "b"], [], ["c"]]}
    cut = filler.first_rows(1, listed, ModuleType("without_functions"))
    assert (len(cut["completion_ids"]), cut["images"]) == (1, [["a", "b"]])

    module = sys.modules[trl.GRPOTrainer.__module__]
    packs_images = Version(trl.__version__) < Version("1.21")
    assert hasattr(module, "split_pixel_values_by_grid") == packs_images
    if packs_images:
        packed = texts | {
            "num_images": [2, 0, 1],
            "image_grid_thw": torch.tensor([[1, 1, 2], [1, 2, 2], [1, 1, 3]]),
            "pixel_values": torch.arange(9)[:, None],
        }
        cut = filler.first_rows(1, packed, module)
        assert (len(cut["completion_ids"]), cut["num_images"]) == (1, [2])
        assert cut["image_grid_thw"].tolist() == [[1, 1, 2], [1, 2, 2]]
        assert cut["pixel_values"].reshape(-1).tolist() == list(range(6))


def test_the_metric_for_the_best_model_is_always_there():
    (found,) = on_each_rank(1, runs.best_models)
    assert found["masked"]["eval_loss"] == 0
    assert found["datasets"]["eval_reward"] == found["datasets"]["eval_a_reward"] == 1
