"""Spares the tests what the trainers would otherwise do again and again."""

import functools
import gc
from importlib import metadata

import pytest

import launching

# Accelerate and Lightning read these files for each new loader and Trainer.
metadata.metadata = functools.cache(metadata.metadata)
metadata.entry_points = functools.cache(metadata.entry_points)


@pytest.fixture(scope="session", autouse=True)
def _imports_are_done():
    gc.freeze()  # Keeps the collector off the million objects that importing a trainer makes.
    launching.fork_the_server()
