"""Exceptions on real processes: a signal handler's during a wait, and one that a guard reports."""

import os
import signal
import threading
import time
from functools import partial

import pytest
import torch.distributed as dist

import launching
import rankwise as rw
from rankwise._groups import c10d

launching.preload("pytest")


class PreemptedError(RuntimeError):
    """Of the type that c10d fails with."""


def preempt(number, frame):
    del number, frame
    raise PreemptedError


def preempt_once(*arguments):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise PreemptedError


def check_preempted(call, handler=preempt, after=0.4):
    signal.signal(signal.SIGTERM, handler)
    if after:
        threading.Timer(after, os.kill, (os.getpid(), signal.SIGTERM)).start()
    with pytest.raises(PreemptedError):
        call()


def check_sync(group, *arguments, **options):
    metrics = rw.Metrics(group)
    metrics.sum("x", 5)
    check_preempted(partial(guarded_sync, metrics), *arguments, **options)
    assert group.closed
    assert metrics.local() == {"x": 5}


def guarded_sync(metrics):
    with metrics:
        metrics.sync()


class Sleeping:
    rank, size = 0, 2

    def all_gather(self, mine, timeout):
        time.sleep(timeout)


def preempted_everywhere():
    waiting, calling_roll = (rw.Group.from_torch(timeout=60) for _ in range(2))
    starting = rw.Group.borrow_torch(timeout=60)
    if dist.get_rank() > 0:
        del calling_roll  # Rank 0's exchange then fails at once, and it waits to learn why.
        return dist.barrier()
    check_sync(waiting)
    check_sync(calling_roll, preempt_once, after=1)
    for handler in (preempt, partial(preempt), preempt_once):
        check_sync(rw.Group(Sleeping()), handler)
    check_preempted(partial(rw.Group.from_torch, timeout=60))

    with pytest.MonkeyPatch.context() as patch:
        # Inside the Python that c10d's calls are made from.
        patch.setattr(
            c10d.BorrowedTransport, "_start", lambda *_: signal.raise_signal(signal.SIGTERM)
        )
        check_sync(starting, after=0)
        patch.setattr(c10d, "_gloo", lambda *_: time.sleep(60))
        check_preempted(partial(rw.Group.from_store, dist.HashStore(), 0, 1))
    return dist.barrier()


def test_a_signal_handlers_exception_comes_out_as_itself_and_the_records_stay():
    launching.launch(3, preempted_everywhere)


def raising_one_object_twice():
    group, error, seen = rw.Group.from_torch(timeout=60), ValueError("no reward"), []
    for _ in range(2):
        try:
            with group.guard():
                if group.rank == 1:
                    raise error
                group.any(True)
        except rw.AgreedError as told:
            seen.append((told.code, "no reward" in str(told)))
        except ValueError as own:
            seen.append(own is error)
    return seen, group.all(True)


def test_a_guard_tells_the_others_each_time_that_one_exception_is_raised():
    told = [("rank_failed", True)] * 2
    assert launching.launch(2, raising_one_object_twice) == [(told, True), ([True] * 2, True)]
