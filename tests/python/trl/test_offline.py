"""SFT, DPO, Reward and KTO on real processes. tests/python/trainers has the first two's values."""

from itertools import batched

import offline_runs as runs
import pytest
import tiny
import torch
import trl
import truth
from all_runs import each_world, in_bfloat16, on_each_rank
from tiny import LABELLED, PAIRS, SEQUENCES
from truth import close, of_samples, wrong_in

TRUTHS = {"reward": truth.reward, "kto": truth.kto}


def truths(name, world, weights):
    in_training = TRUTHS[name](zip(weights[:-1], truth.training_steps(world), strict=True))
    del in_training["loss"]
    # An evaluation makes the batches of one process.
    return in_training, TRUTHS[name]((weights[-1], [batch]) for batch in batched(range(7), 2))


@each_world
@pytest.mark.parametrize("name", TRUTHS)
def test_each_value_is_true_and_stock_s_are_not(world, name):
    ranks = [found[name] for found in on_each_rank(world, runs.stock_and_exact)]
    in_training, in_eval = truths(name, world, ranks[0]["stock"].weights)
    for found in ranks:
        exact, stock = found["exact"], found["stock"]
        assert of_samples(exact.train) == close(in_training)
        assert of_samples(exact.eval, "eval_") == close(in_eval)
        assert exact.warned == []
        assert exact.train.keys() == stock.train.keys() | {"tokens_seen"}
        assert exact.eval.keys() == stock.eval.keys()
        faults = ("max_reward", "mean_reward") if name == "reward" else ("entropy", "entropy")
        assert faults[0] in wrong_in(of_samples(stock.train), in_training)
        assert faults[1] in wrong_in(of_samples(stock.eval, "eval_"), in_eval)


@each_world
@pytest.mark.parametrize("name", TRUTHS)
def test_num_tokens_has_every_rank_s(world, name):
    rows = {"reward": PAIRS, "kto": LABELLED}[name]
    keys = {"reward": ("chosen_ids", "rejected_ids"), "kto": ("prompt_ids", "completion_ids")}[name]
    samples = [it for step in truth.training_steps(world) for batch in step for it in batch]
    tokens = sum(len(rows[sample][key]) for sample in samples for key in keys)
    for found in on_each_rank(world, runs.stock_and_exact):
        exact, stock = found[name]["exact"], found[name]["stock"]
        assert exact.train["num_tokens"] == exact.eval["eval_num_tokens"] == tokens
        # There, the last step's gather drops two ranks.
        assert (stock.train["num_tokens"] < tokens) == (world == 3)


@each_world
@pytest.mark.parametrize("name", ["sft", "dpo", "reward", "kto"])
def test_the_weights_have_the_bits_of_stock_s(world, name):
    for found in on_each_rank(world, runs.stock_and_exact):
        truth.assert_trained_alike(**found[name])


@pytest.mark.parametrize("world", [2, 3])
def test_kto_s_baseline_in_training_is_of_all_ranks(world):
    found = on_each_rank(world, runs.stock_and_exact)[0]["kto"]
    # It is clamped at 0, where the test of the weights could not see a change.
    assert found["exact"].train["kl"] == close(found["stock"].train["kl"])
    assert found["exact"].train["kl"] > 0.05


def test_predictions_come_once_and_in_order():
    model = tiny.scorer()
    sequences = [pair[side] for pair in PAIRS for side in ("chosen_ids", "rejected_ids")]
    rewards = [model(torch.tensor([tokens])).logits.item() for tokens in sequences]
    for found in on_each_rank(3, runs.predictions):
        assert found["reward"].reshape(-1).tolist() == close(rewards)
        assert found["kto"][:, 0].tolist() == [row["prompt_ids"][0] for row in LABELLED]


@torch.no_grad()
def test_aux_loss_is_the_batches_weighted_by_samples():
    model, total = tiny.mixtral(), 0
    for batch in batched(SEQUENCES, 2):
        tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), batch_first=True)
        outputs = model(tokens, attention_mask=tokens > 0, output_router_logits=True)
        total += outputs.aux_loss.item() * len(batch)
    for found in on_each_rank(3, runs.other_models):
        assert found["experts"]["eval_aux_loss"] == close(total / 7)


@torch.no_grad()
def test_behind_virtual_tokens_the_first_label_counts():
    model = tiny.llama()
    for found in on_each_rank(3, runs.other_models):
        (logs, virtual), entropies = found["virtual tokens"], []
        for tokens in SEQUENCES:
            embedded = torch.cat([virtual, model.model.embed_tokens(torch.tensor([tokens]))], 1)
            logits = model(inputs_embeds=embedded).logits[0, 1:-1]
            entropies.append(torch.distributions.Categorical(logits=logits).entropy())
        assert logs["eval_entropy"] == close(torch.cat(entropies).mean().item())
        assert found["warned"] == []


def test_what_is_not_recognised_keeps_trl_s_value_and_warns_once():
    usual = on_each_rank(2, runs.stock_and_exact)[0]["reward"]
    for found in on_each_rank(2, runs.unrecognised):
        run = found["behind"]
        assert run.train["rows"] == 8
        assert run.train["min_reward"] == usual["exact"].train["min_reward"]
        assert run.train["max_reward"] != close(usual["exact"].train["max_reward"])
        assert [text.split("'")[1] for text in run.warned] == ["max_reward", "rows"]
        assert "self.rank_metrics" in run.warned[0]
        # The subclass's gather met batches of 2 and of 1 pairs in the last step.
        assert run.eval["eval_rows"] == (8 + 6) / 2
        assert run.eval["eval_max_reward"] == usual["exact"].eval["eval_max_reward"]


def test_a_subclass_in_front_can_read_and_fill_trl_s_lists():
    usual = on_each_rank(2, runs.stock_and_exact)[0]["reward"]
    for found in on_each_rank(2, runs.unrecognised):
        run = found["in front"]
        assert run.train["twice"] == close(2 * usual["stock"].train["mean_reward"])
        assert run.train["max_reward"] == usual["exact"].train["max_reward"]
        assert [text.split("'")[1] for text in run.warned] == ["twice"]


def test_rounding_in_bfloat16_raises_no_doubt():
    for warned in on_each_rank(2, in_bfloat16):
        assert warned == {name: [] for name in ("sft", "dpo", "reward", "kto", "rloo", "grpo")}


def test_a_window_survives_a_resume():
    for whole, resumed in on_each_rank(2, runs.resumed):
        assert of_samples(resumed) == of_samples(whole)
        assert resumed["num_tokens"] == whole["num_tokens"]


def test_trainers_that_cannot_work_are_refused(monkeypatch):
    with pytest.raises(TypeError, match="not its DistillationTrainer"):
        tiny.exact(trl.DistillationTrainer)
    monkeypatch.delattr(trl.GRPOTrainer, "_calculate_rewards")
    with pytest.raises(TypeError, match=r"needs _calculate_rewards.*pip install"):
        tiny.exact(trl.GRPOTrainer)
