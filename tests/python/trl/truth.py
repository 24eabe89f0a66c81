"""What the trainers should log, worked out one sample at a time and without TRL or rankwise."""

import functools
import math
import statistics
from collections import defaultdict
from itertools import batched
from types import SimpleNamespace

import tiny
import torch
from pytest import approx  # noqa: PT013
from tiny import BETA, EOS, GENERATIONS

# The models work in float32, and padding changes their last bits.
close = functools.partial(approx, rel=2e-5, abs=1e-5)
# They describe the run and not its samples, or are checked apart.
OF_THE_RUN = {
    *("epoch", "step", "learning_rate", "grad_norm", "step_time", "model_preparation_time"),
    *("runtime", "samples_per_second", "steps_per_second", "num_tokens", "tokens_seen"),
}


def of_samples(logs, prefix=""):
    """All that is logged about the samples, so that a value without a truth fails a test."""
    found = {name.removeprefix(prefix): value for name, value in logs.items()}
    left_out = OF_THE_RUN if prefix else OF_THE_RUN | {"loss"}
    return {name: value for name, value in found.items() if name not in left_out}


def wrong_in(logs, truth):
    return {name for name in truth if logs.get(name) != approx(truth[name], rel=1e-3, abs=1e-4)}


def with_weights(model, weights):
    model.load_state_dict(weights)
    return model


@torch.no_grad()
def token_facts(model, prompt, tokens):
    logits = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1].double()
    logps = logits.log_softmax(-1)
    return SimpleNamespace(
        logps=logps[range(len(tokens)), tokens],
        entropies=-(logps.exp() * logps).sum(-1),
        logits=logits.mean(-1),
    )


class Pool:
    """Lists of numbers by name. The name says which statistic is logged."""

    def __init__(self):
        self.lists = defaultdict(list)

    def add(self, values, *names):
        for name in names:
            self.lists[name] += torch.as_tensor(values, dtype=torch.float64).reshape(-1).tolist()

    def logs(self):
        def statistic(name):
            words = [] if name.startswith("frac_") else name.replace("/", "_").split("_")
            known = {"min": min, "max": max, "std": statistics.stdev}
            return next((known[word] for word in words if word in known), statistics.fmean)

        return {name: statistic(name)(values) for name, values in self.lists.items() if values}


def training_steps(world):
    """Each rank's two samples in each step. Several ranks fill the last one from the start."""
    stream = [*range(7), *range(-7 % (2 * world) if world > 1 else 0)]
    return [list(batched(step, 2)) for step in batched(stream, 2 * world)]


@torch.no_grad()
def reward(steps):
    """Each step is the weights, and each rank's samples."""
    pool, model = Pool(), tiny.scorer()
    for weights, ranks in steps:
        with_weights(model, weights)
        for sample in (sample for samples in ranks for sample in samples):
            chosen, rejected = (
                model(torch.tensor([tiny.PAIRS[sample][side]])).logits.item()
                for side in ("chosen_ids", "rejected_ids")
            )
            pool.add([chosen, rejected], "min_reward", "mean_reward", "max_reward")
            pool.add(chosen > rejected, "accuracy")
            pool.add(chosen - rejected, "margin")
            pool.add(math.log1p(math.exp(rejected - chosen + sample / 4)), "loss")
    return pool.logs()


def kto(steps):
    pool, policy, reference = Pool(), tiny.llama(), tiny.llama(1)

    def log_ratio(sample, key):
        row = tiny.LABELLED[sample]
        new, old = (token_facts(it, row["prompt_ids"], row[key]) for it in (policy, reference))
        return (new.logps - old.logps).sum().item()

    for weights, ranks in steps:
        with_weights(policy, weights)
        # In the last step Accelerate keeps as many ranks' estimates as there are real samples.
        heard = ranks[: 7 - ranks[0][0]]
        estimates = [log_ratio(it, "KL_completion_ids") for samples in heard for it in samples]
        baseline = max(statistics.fmean(estimates), 0)
        for sample in (sample for samples in ranks for sample in samples):
            row, ratio = tiny.LABELLED[sample], log_ratio(sample, "completion_ids")
            side, sign, weight = ("chosen", 1, 1) if row["label"] else ("rejected", -1, 0.75)
            facts = token_facts(policy, row["prompt_ids"], row["completion_ids"])
            pool.add(baseline, "kl")
            pool.add(facts.entropies, "entropy")
            pool.add(facts.logits, f"logits/{side}")
            pool.add(facts.logps.sum(), f"logps/{side}")
            pool.add(BETA * ratio, f"rewards/{side}")
            pool.add(weight / (1 + math.exp(sign * BETA * (ratio - baseline))), "loss")
    logs = pool.logs()
    return logs | {"rewards/margins": logs["rewards/chosen"] - logs["rewards/rejected"]}


def generated(prompt):
    rows = []
    for generation in range(GENERATIONS):
        tokens = tiny.completion(prompt, generation)
        scores = tiny.scores(prompt, tokens)
        terms = [s * w for s, w in zip(scores, tiny.REWARD_WEIGHTS, strict=True) if s is not None]
        row = {"tokens": tokens, "scores": scores, "reward": sum(terms) if terms else None}
        rows.append(SimpleNamespace(prompt=tiny.prompt_tokens(prompt), **row))
    return rows


def add_generated(pool, row, length):
    pool.add(length, *(f"completions/{it}_length" for it in ("mean", "min", "max")))
    pool.add(row.tokens[-1] != EOS, "completions/clipped_ratio")
    if row.tokens[-1] == EOS:
        pool.add(length, *(f"completions/{it}_terminated_length" for it in ("mean", "min", "max")))
    for name, score in zip(("dense", "sparse"), row.scores, strict=True):
        pool.add([] if score is None else score, f"rewards/{name}/mean", f"rewards/{name}/std")
    pool.add([] if row.reward is None else row.reward, "reward", "reward_std")
    pool.add(row.tokens[0], "once a batch", "once a row")


def add_clipping(pool, ratios, advantage, epsilon):
    low, high = (ratios < 1 - epsilon) & (advantage < 0), (ratios > 1 + epsilon) & (advantage > 0)
    pool.add(low, "clip_ratio/low_mean")
    pool.add(high, "clip_ratio/high_mean")
    pool.add(low | high, "clip_ratio/region_mean")
    if ratios.numel():
        pool.add(low.double().mean(), "clip_ratio/low_min")
        pool.add(high.double().mean(), "clip_ratio/high_max")


def rloo(batches, epsilon):
    """Each batch is its prompts, and the weights of each step on it. The first of them generate."""
    pool, policy, reference = Pool(), tiny.llama(), tiny.llama(1)
    for prompts, steps in batches:
        for group in map(generated, prompts):
            with_weights(policy, steps[0])
            for row in group:
                add_generated(pool, row, len(row.tokens))
                row.old = token_facts(policy, row.prompt, row.tokens).logps
                kl = row.old - token_facts(reference, row.prompt, row.tokens).logps
                pool.add(kl, "kl")
                row.gain = None if row.reward is None else row.reward - BETA * kl.sum().item()
            scored = [row for row in group if row.gain is not None]
            pool.add(len({row.gain for row in scored}) == 1, "frac_reward_zero_std")
            for weights in steps:
                with_weights(policy, weights)
                for row in group:
                    others = statistics.fmean(other.gain for other in scored if other is not row)
                    advantage = 0 if row.gain is None else row.gain - others
                    facts = token_facts(policy, row.prompt, row.tokens)
                    pool.add(facts.entropies, "entropy")
                    add_clipping(pool, (facts.logps - row.old).sum().exp(), advantage, epsilon)
                    pool.add(-advantage, "loss")  # An evaluation's, which is on its policy.
    return pool.logs()


def add_sampling(pool, differences, mode, is_new_trl):
    """Returns the ratios that correct the loss."""
    name = "sampling/sampling_logp_difference"
    pool.add(differences.abs(), f"{name}/mean", f"{name}/max")
    raw = differences.exp() if mode == "token_truncate" else differences.sum().exp()
    outside = (raw < 0.3) | (raw > 2)
    used = raw.clamp(0.3, 2) if mode == "token_truncate" else raw * ~outside
    ends = "/min", "/mean", "/max"
    pool.add(used, *(f"sampling/importance_sampling_ratio{end}" for end in ends))
    if is_new_trl:
        pool.add(raw, *(f"sampling/raw_importance_sampling_ratio{end}" for end in ends))
        pool.add(outside, "sampling/frac_modified_importance_sampling_ratio")
    return used


def with_advantages(pool, prompts, by_batch):
    groups = [generated(prompt) for prompt in prompts]
    everyone = [row.reward for group in groups for row in group if row.reward is not None]
    for group in groups:
        rewards = [row.reward for row in group if row.reward is not None]
        spread = statistics.stdev(everyone if by_batch else rewards)
        pool.add(spread == 0, "frac_reward_zero_std")
        for row in group:
            gain = 0 if row.reward is None else row.reward - statistics.fmean(rewards)
            yield row, gain / (spread + 1e-4)


def grpo(batches, epsilon, options, is_new_trl):
    """As rloo. The losses are an evaluation's, which is on its policy."""
    pool, policy, reference = Pool(), tiny.llama(), tiny.llama(1)
    kind, sampler = options.get("loss_type"), options.get("vllm_importance_sampling_mode")
    for prompts, steps in batches:
        for row, advantage in with_advantages(pool, prompts, "scale_rewards" in options):
            own = torch.tensor(tiny.is_own_token(row.tokens) if sampler else [1] * len(row.tokens))
            add_generated(pool, row, own.sum())
            is_masked = "mask_truncated_completions" in options and row.tokens[-1] != EOS
            kept = own.bool() & (not is_masked)
            old = token_facts(with_weights(policy, steps[0]), row.prompt, row.tokens).logps[kept]
            if sampler:
                sampled = torch.tensor(tiny.sampler_logps(row.tokens))[kept]
                correction = add_sampling(pool, old - sampled, sampler, is_new_trl)
            for weights in steps:
                facts = token_facts(with_weights(policy, weights), row.prompt, row.tokens)
                logps = facts.logps[kept]
                ratios = (logps - old).exp()
                pool.add(facts.entropies[kept], "entropy")
                if kind == "grpo":
                    of_sequence = (logps - old).mean().nan_to_num().exp()
                    add_clipping(pool, of_sequence, advantage, epsilon)
                    pool.add(0 if is_masked else -advantage, "loss", "policy_loss")
                elif kind == "cispo":
                    pool.add((ratios > epsilon) & (advantage > 0), "cispo_clip_ratio")
                    pool.add(-epsilon * advantage * logps * correction, "loss")
                elif kind == "vespo":
                    power, decay = (2, 3) if advantage >= 0 else (3, 2)
                    weight = (ratios * correction).prod()
                    phi = weight**power * (decay * (1 - weight)).exp()
                    pool.add(phi, "vespo/phi_seq_mean")
                    pool.add(-phi * advantage * logps, "loss")
                else:
                    gaps = token_facts(reference, row.prompt, row.tokens).logps - logps
                    kl = (gaps.exp() - gaps - 1) * ratios
                    pool.add(kl, "kl")
                    add_clipping(pool, ratios, advantage, epsilon)
                    pool.add(BETA * kl - advantage, "loss")
    logs = pool.logs()
    if "entropy_coef" in options:
        logs["loss"] -= options["entropy_coef"] * logs["entropy"]
    return logs


def assert_trained_alike(stock, exact):
    def bits(weights):
        return {name: tensor.numpy().tobytes() for name, tensor in weights.items()}

    assert list(map(bits, exact.weights)) == list(map(bits, stock.weights))
    assert bits(stock.weights[-1]) != bits(stock.weights[1]) != bits(stock.weights[0])
    for name in ("loss", "grad_norm"):
        assert exact.train[name] == stock.train[name]
