"""start_sync on real processes."""

import os
import signal
import sys
import time

import pytest
import torch
import torch.distributed as dist

import launching
import rankwise as rw
from pages import run

launching.preload("pytest")


def logging_beside_the_trainer(make):
    metrics, pending = rw.Metrics(getattr(rw.Group, make)()), []
    for step in range(20):
        metrics.sum("x", step << dist.get_rank())
        metrics.total("steps", 1)
        # Rank 0 could not come to the all-reduce if its start waited for the others.
        if dist.get_rank() == 0:
            pending.append(metrics.start_sync(step=step))
        gradient = torch.ones(1)
        dist.all_reduce(gradient)
        assert gradient == 3
        if dist.get_rank() != 0:
            pending.append(metrics.start_sync(step=step))
    while make == "from_torch" and not pending[-1].done():
        time.sleep(0.001)
    return [dict(each.result()) for each in pending]


@pytest.mark.parametrize("make", ["from_torch", "borrow_torch"])
def test_it_never_pairs_with_the_trainers_collectives(make):
    expected = [{"steps": 3 * (step + 1), "x": 7 * step} for step in range(20)]
    assert launching.launch(3, logging_beside_the_trainer, make) == [expected] * 3


def interrupt(call):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    call()


def ctrl_c_in_result():
    group = rw.Group.from_torch()
    metrics = rw.Metrics(group)
    metrics.sum("x", 1 + group.rank)
    if group.rank == 0:
        pending = metrics.start_sync()
        with pytest.raises(KeyboardInterrupt):
            interrupt(pending.result)
    dist.barrier()
    return dict(pending.result() if group.rank == 0 else metrics.sync()), group.all(True)


def test_ctrl_c_in_result_costs_neither_the_report_nor_the_group():
    assert launching.launch(2, ctrl_c_in_result) == [({"x": 3}, True)] * 2


def losing_rank_1():
    group = rw.Group.from_torch()
    metrics = rw.Metrics(group)
    metrics.total("tokens", 1 << group.rank)
    metrics.start_sync().result()
    dist.barrier()
    if group.rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    metrics.total("tokens", 10 << group.rank)
    pending = metrics.start_sync()
    metrics.total("tokens", 100 << group.rank)
    with pytest.raises(rw.TransportError) as caught:
        pending.result()

    survivors = rw.Group.from_store(dist.FileStore("survivors"), group.rank // 2, 2)
    carried = rw.Metrics(survivors)
    carried.load(metrics.save(survivors=survivors))
    return caught.value.code, caught.value.ranks, carried.sync()["tokens"]


def test_survivors_name_the_dead_rank_and_keep_both_windows():
    expected = "rank_absent", [1], 7 + 50 + 500
    assert launching.launch(3, losing_rank_1, dying=[1]) == [expected, None, expected]


# Three scripts end with a sync pending, each in a group of two with their parent.
EXITING = """
import atexit, ctypes, gc, os, sys

@atexit.register  # Before rankwise's own, so it runs after them.
def read_too_late():
    if served and not abandoned:
        try:
            pending.result()
        except rw.TransportError:
            print("gave up")

import torch.distributed as dist
import rankwise as rw, rankwise._groups.c10d

def join(name, rank, fail_timeout=3600):
    store = dist.FileStore(sys.argv[1] + name)
    return rw.Metrics(rw.Group.from_store(store, rank, 2, timeout=3600, fail_timeout=fail_timeout))

gc.freeze()  # A quick finalisation may fall between two wakings of the worker.
if (served := os.fork()) == 0:
    metrics = join("served", 1)
    metrics.sum("x", 2)
    metrics.start_sync()
elif (abandoned := os.fork()) == 0:
    pending = join("abandoned", 1, fail_timeout=0.085).start_sync()
    libc = ctypes.CDLL(None)
    libc.__cxa_atexit(libc.usleep, 150_000, None)  # The process outlives its interpreter.
elif (interrupted := os.fork()) == 0:
    pending = join("interrupted", 1).start_sync()
    raise KeyboardInterrupt
else:
    metrics, *silent = [join(name, 0) for name in ("served", "abandoned", "interrupted")]
    ends = [os.waitpid(child, 0)[1] for child in (abandoned, interrupted)]
    metrics.sum("x", 1)
    print(metrics.sync()["x"], os.waitpid(served, 0)[1], *map(os.waitstatus_to_exitcode, ends))
"""


def test_an_exit_serves_the_ranks_that_come_and_neither_hangs_nor_crashes_without_them(tmp_path):
    printed = run(sys.executable, "-c", EXITING, tmp_path / "store").stdout
    assert printed == f"gave up\n3 0 0 {-signal.SIGINT}\n"
