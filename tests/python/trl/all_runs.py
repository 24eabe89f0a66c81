"""Starts the ranks once for each world size, and runs every scenario on them."""

import functools
import logging
import os

import datasets
import offline_runs as offline
import online_runs as online
import pytest
import transformers

import launching

launching.preload("all_runs")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")

each_world = pytest.mark.parametrize("world", [1, 2, 3])

EVERYWHERE = [
    offline.stock_and_exact,
    online.stock_and_exact,
    online.variants,
    online.handing_over,
    online.names_that_differ,
    online.tools,
]
# What needs several ranks, and shows nothing more on other numbers of them.
ONLY_ON = {
    1: [],
    2: [offline.resumed, offline.unrecognised, online.sampled, online.own_evaluation],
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
