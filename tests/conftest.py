"""What all the pytest suites share."""

import functools
import gc
import socket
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


@pytest.fixture
def reserved_port():
    """A port for another process to listen on.

    It stays bound, or the kernel could give it to any other socket first. A server that sets
    SO_REUSEADDR, as the stores do, can still take it.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
