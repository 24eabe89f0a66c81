"""The real trainers on 1, 2 and 3 processes. Expected values come from one sample at a time."""

import functools

import pytest
import ranks
import scenarios
import torch
from pytest import approx  # noqa: PT013
from ranks import close, each_world
from scenarios import BETA, LENGTHS, PAIRS, SEQUENCES

on_each_rank = functools.partial(ranks.results, "scenarios")


@torch.no_grad()
def token_facts(model, tokens, skip=1):
    """For each token from `skip` on: its log-probability, the entropy, a hit and the mean logit."""
    logits = model(torch.tensor([tokens])).logits[0, skip - 1 : -1].double()
    targets = torch.tensor(tokens[skip:])
    logps = logits.log_softmax(-1)
    entropy = -(logps.exp() * logps).sum(-1)
    hits = logits.argmax(-1) == targets
    return torch.stack([logps[range(len(targets)), targets], entropy, hits, logits.mean(-1)])


def sft_truth(sequences, make_model=scenarios.llama):
    model = make_model()
    logp, entropy, accuracy, _ = torch.cat([token_facts(model, s) for s in sequences], 1).mean(1)
    return {"loss": -logp.item(), "entropy": entropy.item(), "mean_token_accuracy": accuracy.item()}


def dpo_truth(pairs):
    policy, reference = scenarios.llama(), scenarios.llama(seed=1)
    truth, tokens, rewards = {}, {}, {}
    for side in ("chosen", "rejected"):
        whole = [pair["prompt_ids"] + pair[f"{side}_ids"] for pair in pairs]
        facts = [token_facts(policy, sequence, skip=2) for sequence in whole]
        logps = torch.stack([fact[0].sum() for fact in facts])
        old = torch.stack([token_facts(reference, sequence, skip=2)[0].sum() for sequence in whole])
        tokens[side], rewards[side] = torch.cat(facts, 1), BETA * (logps - old)
        truth |= {f"logps/{side}": logps, f"rewards/{side}": rewards[side]}
        truth[f"logits/{side}"] = tokens[side][3]
    margins = rewards["chosen"] - rewards["rejected"]
    truth |= {
        "loss": -torch.nn.functional.logsigmoid(margins),
        "rewards/margins": margins,
        "rewards/accuracies": (margins > 0).double(),
        "entropy": torch.cat([tokens["chosen"][1], tokens["rejected"][1]]),
        "mean_token_accuracy": tokens["chosen"][2],
    }
    return {name: values.mean().item() for name, values in truth.items()}


def picked(logs, names, prefix=""):
    return {name: logs[prefix + name] for name in names}


@each_world
def test_losses_0_to_6_average_3(world):
    for found in on_each_rank(world, "seven_losses"):
        assert found["exact"]["eval_loss"] == 3
        assert found["by batches"]["eval_loss"] == (0.5 + 2.5 + 4.5 + 6) / 4
        assert found["stock"]["eval_loss"] == approx(3 if world == 1 else 2.571, abs=1e-3)


@each_world
def test_streams_empty_ranks_and_named_datasets(world):
    for found in on_each_rank(world, "seven_losses"):
        assert found["stream"].predictions.tolist() == list(range(7))
        assert found["stream"].metrics["test_loss"] == 3
        assert found["one sample"].predictions.tolist() == [5]
        assert found["one sample"].metrics["test_loss"] == 5
        assert picked(found["named"], ["low_loss", "high_loss"], "eval_") == {
            "low_loss": 1,
            "high_loss": 4.5,
        }


@each_world
def test_compute_metrics_sees_each_sample_once(world):
    steps = [list(range(7))[start : start + 2 * world] for start in range(0, 7, 2 * world)]
    for found in on_each_rank(world, "handing_over"):
        assert found[False] == ([(list(range(7)), list(range(7)), None)], 1)
        assert found[True] == ([(step, step, step is steps[-1]) for step in steps], len(steps))
        assert [chunk.tolist() for chunk in found["apart"]] == steps


@each_world
def test_eval_loss_is_weighted_by_tokens(world):
    truth, of_gpt2 = sft_truth(SEQUENCES)["loss"], sft_truth(SEQUENCES, scenarios.gpt2)["loss"]
    for found in on_each_rank(world, "language_model"):
        assert found["exact"]["eval_loss"] == close(truth)
        assert found["stock"]["eval_loss"] != approx(truth, rel=1e-3)
        assert found["exact", "GPT-2"]["eval_loss"] == close(of_gpt2)
        assert found["stock", "GPT-2"]["eval_loss"] != approx(of_gpt2, rel=1e-3)


@pytest.mark.parametrize("world", [2, 3])
def test_eval_logs_have_the_bits_of_one_process(world):
    def bits(world):
        llama, dpo = on_each_rank(world, "language_model"), on_each_rank(world, "dpo")
        return llama[-1]["exact"]["eval_loss"], picked(dpo[-1]["exact"], dpo_truth(PAIRS), "eval_")

    assert bits(world) == bits(1)


@each_world
def test_predictions_come_in_dataset_order(world):
    padded = [tokens + [-100] * (max(LENGTHS) - len(tokens)) for tokens in SEQUENCES]
    logits = scenarios.llama()(torch.tensor([SEQUENCES[3]])).logits[0].detach().numpy()
    for found in on_each_rank(world, "language_model"):
        assert found["stock", "by length"].label_ids.tolist() != padded
        assert found["exact", "by length"].label_ids.tolist() == padded
        assert found["exact", "by length"].predictions[3, :2] == approx(logits, abs=1e-4)


@each_world
def test_seq2seq_hands_over_7_rows(world):
    model = scenarios.t5().eval()
    first_words = [model.generate(torch.tensor([s]), max_length=2)[0, 1].item() for s in SEQUENCES]
    losses = [model(torch.tensor([s]), labels=torch.tensor([s])).loss.item() for s in SEQUENCES]
    truth = sum(loss * n for loss, n in zip(losses, LENGTHS, strict=True)) / sum(LENGTHS)
    for found in on_each_rank(world, "generation"):
        assert found["stock"].metrics["test_rows"] == {1: 7, 2: 8, 3: 12}[world]
        assert found["exact"].metrics["test_rows"] == 7
        assert found["exact"].predictions[:, 1].tolist() == first_words
        assert found["exact"].label_ids[:, :2].tolist() == [tokens[:2] for tokens in SEQUENCES]
        assert found["exact"].metrics["test_loss"] == close(truth)


@each_world
@pytest.mark.parametrize("variant", scenarios.SFT_VARIANTS)
def test_sft(world, variant):
    in_eval, in_training = sft_truth(SEQUENCES), sft_truth(SEQUENCES[:6])
    del in_training["loss"]
    for found in on_each_rank(world, "sft"):
        exact, stock = found["exact", variant], found["stock", variant]
        assert picked(exact, in_eval, "eval_") == close(in_eval)
        assert picked(exact, in_training) == close(in_training)
        assert exact["num_tokens"] == exact["eval_num_tokens"] == 2 * sum(LENGTHS[:6])
        assert stock["eval_loss"] != approx(in_eval["loss"], rel=1e-3)
        assert stock["eval_entropy"] != close(in_eval["entropy"])
        assert picked(exact, ["loss", "grad_norm"]) == picked(stock, ["loss", "grad_norm"])
        assert exact.keys() == stock.keys() | {"tokens_seen"}


@each_world
def test_dpo(world):
    in_eval, in_training = dpo_truth(PAIRS), dpo_truth(PAIRS[:6])
    del in_training["loss"]
    for found in on_each_rank(world, "dpo"):
        assert picked(found["exact"], in_eval, "eval_") == close(in_eval)
        assert picked(found["exact"], in_training) == close(in_training)
        for name in ("rewards/margins", "logps/chosen"):
            assert found["stock"][f"eval_{name}"] != approx(in_eval[name], rel=1e-3)
        assert (found["stock"]["eval_loss"] == close(in_eval["loss"])) == (world == 1)
        assert found["exact"].keys() == found["stock"].keys() | {"tokens_seen"}
        assert found["ranks gathered"] == {world}
        # Each pair's chosen sequence, and then its rejected one.
        assert found["labels"][:, 2].tolist() == [
            pair[side][0] for pair in PAIRS for side in ("chosen_ids", "rejected_ids")
        ]


@each_world
def test_own_values_reach_every_rank_and_survive_a_resume(world):
    tokens = sum(LENGTHS[:6])
    for rank, found in enumerate(on_each_rank(world, "own_values")):
        for history in found.values():
            first, evaluation, second = history[:3]
            assert picked(first, ["samples", "tokens_seen", "length"]) == {
                "samples": 12,
                "tokens_seen": 2 * tokens,
                "length": tokens / 6,
            }
            assert (second["samples"], second["tokens_seen"]) == (24, 4 * tokens)
            assert [second[f"only_on_{other}"] for other in range(world)] == list(range(world))
            assert (evaluation["eval_samples"], evaluation["eval_length"]) == (7, sum(LENGTHS) / 7)
            assert (history[-1].get("loss") == -1) == (rank == 0)


@each_world
def test_an_exception_in_one_step_reaches_every_rank(world):
    (own, loss), *others = on_each_rank(world, "failure")
    assert (repr(own), loss) == ("ValueError('a bad sample')", 3)
    for error, loss in others:
        assert (error.code, error.ranks, loss) == ("rank_failed", [0], 3)
        assert "ValueError: a bad sample" in str(error)


def test_bases_that_cannot_work_are_refused():
    from trl import DistillationTrainer

    with pytest.raises(TypeError, match="Put it first"):
        type("Backwards", (scenarios.Trainer, scenarios.TrainerMixin), {})
    with pytest.raises(TypeError, match="DistillationTrainer"):
        scenarios.exact(DistillationTrainer)
