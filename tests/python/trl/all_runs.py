"""Starts the ranks once for each world size, and runs every scenario on them."""

import functools
import logging
import os

import datasets
import offline_runs as offline
import online_runs as online
import pytest
import tiny
import transformers
import trl
from tiny import exact

import launching

launching.preload("all_runs")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")

each_world = pytest.mark.parametrize("world", [1, 2, 3])


def in_bfloat16():
    makers = {
        "sft": lambda: offline.sft(exact(offline.SFT)),
        "dpo": lambda: offline.dpo(exact(offline.DPO)),
        "reward": lambda: offline.reward(exact(offline.Reward)),
        "kto": lambda: offline.kto(exact(offline.KTO)),
        "rloo": lambda: online.make(exact(trl.RLOOTrainer), beta=tiny.BETA, num_iterations=1),
        "grpo": lambda: online.make(exact(trl.GRPOTrainer), beta=tiny.BETA, num_iterations=1),
    }
    warned = {}
    for name, make in makers.items():
        trainer = make()
        for model in filter(None, [trainer.model, getattr(trainer, "ref_model", None)]):
            model.bfloat16()
        with tiny.guesses() as warned[name]:
            # TRL 1.10's KTO aborts: a rank that lacks a label gathers a float32.
            if name != "kto":
                trainer.train()
            trainer.evaluate()
    return warned


EVERYWHERE = [
    offline.stock_and_exact,
    online.stock_and_exact,
    online.variants,
    online.handing_over,
    online.names_that_differ,
    online.tools,
]
# These would show nothing more on other numbers of ranks.
ONLY_ON = {
    1: [online.best_models],
    2: [
        in_bfloat16,
        offline.resumed,
        offline.unrecognised,
        online.sampled,
        online.unrecognised,
        online.own_evaluation,
    ],
    3: [offline.predictions, offline.other_models, online.own_loss, online.failure],
}


def run_all(world):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()
    logging.disable(logging.WARNING)
    return {scenario: scenario() for scenario in EVERYWHERE + ONLY_ON[world]}


@functools.cache
def outcome_on(world):
    try:
        return launching.launch(world, run_all, world)
    except AssertionError as error:
        return error  # So that each test does not launch the ranks again.


def on_each_rank(world, scenario):
    outcome = outcome_on(world)
    assert isinstance(outcome, list), outcome
    return [found[scenario] for found in outcome]
