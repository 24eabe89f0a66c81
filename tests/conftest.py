"""Keeps the garbage collector off the million objects that importing a trainer makes."""

import gc

import launching  # noqa: F401  # It tunes the collector, before the slow imports.


def pytest_collection_finish():
    gc.freeze()
