"""The private group on more ranks than each is connected to."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import torch.distributed as dist

import launching
import rankwise as rw
from rankwise._groups import c10d

launching.preload("pytest")

SIZE = 12


def open_sockets():
    count = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            count += descriptor.readlink().name.startswith("socket:")
    return count


def row_of(rank):
    return bytes([rank]) * (3000 * (rank % 3))


def connecting(old_rank):
    if dist.get_rank() == old_rank:
        c10d._HAS_LAZY_GLOO = False
    before = open_sockets()
    group = rw.Group.from_torch(timeout=120)
    with ThreadPoolExecutor(1) as another_thread:
        rows = another_thread.submit(group.gather, [row_of(group.rank)]).result().rows
    assert rows == [row_of(rank) for rank in range(SIZE)]
    assert group.broadcast(row_of(group.rank), root=5) == row_of(5)
    sockets = open_sockets() - before
    dist.barrier()
    return sockets


def both_ways():
    return connecting(old_rank=None), connecting(old_rank=7)


def test_a_rank_connects_only_to_those_a_power_of_two_away_unless_some_pytorch_is_old():
    # One socket listens. Among 12, the rank 8 ahead is the rank 4 behind.
    assert launching.launch(SIZE, both_ways) == [(1 + 6, 1 + 11)] * SIZE


def losing(victim):
    group = rw.Group.from_torch(timeout=120)
    dist.barrier()
    if group.rank == victim:
        time.sleep(0.3)  # The others must be out of the barrier.
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(rw.TransportError) as caught:
        group.all(True)
    return caught.value.code, caught.value.ranks


def test_a_dead_rank_is_named_by_those_that_have_no_connection_to_it():
    *survivors, _ = launching.launch(SIZE, losing, SIZE - 1, dying=[SIZE - 1])
    assert survivors == [("rank_absent", [SIZE - 1])] * (SIZE - 1)
