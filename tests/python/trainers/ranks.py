"""Runs the SCENARIOS of a module on real ranks, once for each world size."""

import functools
import importlib
import multiprocessing
import warnings

import datasets
import pytest
import transformers

import launching
import rankwise as rw

launching.preload("ranks", "scenarios", "tasks", "habits", "training")
each_world = pytest.mark.parametrize("world", [1, 2, 3])
# The models work in float32, and padding changes their last bits.
close = functools.partial(pytest.approx, rel=1e-5, abs=1e-6)


def run_all(module):
    multiprocessing.set_start_method("fork", force=True)  # A loader's workers need no imports then.
    transformers.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    warnings.simplefilter("error", rw.GuessWarning)
    return {run.__name__: run() for run in importlib.import_module(module).SCENARIOS}


@functools.cache
def outcome_of(module, world):
    try:
        return launching.launch(world, run_all, module)
    except AssertionError as error:
        return error  # So that each test does not launch the ranks again.


def results(module, world, scenario):
    """What the scenario returned on each rank."""
    outcome = outcome_of(module, world)
    if not isinstance(outcome, list):
        pytest.fail(f"The ranks failed: {outcome}", pytrace=False)
    return [found[scenario] for found in outcome]
