"""What an interrupt, a call under way and a resume leave behind, on real processes."""

import signal
import threading
import time

import pytest
import torch.distributed as dist

import launching
import rankwise as rw
from rankwise._recording import evaluation as evaluating

launching.preload("pytest")


def ctrl_c_in_finish():
    group = rw.Group.from_torch()
    evaluation = rw.Evaluation(group, size=4)
    ids = [group.rank, group.rank + 2]
    evaluation.batch(ids).collect("id", ids)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        # Where Python raises a signal that came while the core was computing.
        patch.setattr(evaluating, "EvaluationResult", lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            evaluation.finish()
    return evaluation.local().ids.tolist(), evaluation.finish().rows["id"]


def test_ctrl_c_in_finish_keeps_the_rows_and_the_group():
    found = launching.launch(2, ctrl_c_in_finish)
    assert [(own, list(whole)) for own, whole in found] == [
        ([0, 2], [0, 1, 2, 3]),
        ([1, 3], [0, 1, 2, 3]),
    ]


def watching_a_call():
    group, seen = rw.Group.from_torch(), []
    if group.rank == 1:
        dist.barrier()
        return group.any(False)
    call = threading.Thread(target=group.any, args=(True,))
    call.start()
    while rw._core.exchanges(group) == 0:
        time.sleep(0.01)
    seen.append(group.closed)
    dist.barrier()
    call.join()
    return [*seen, group.closed]


def test_a_group_is_not_closed_during_a_healthy_call():
    assert launching.launch(2, watching_a_call) == [[False, False], True]


def saving_what_rank_0_loaded():
    group, written = rw.Group.from_torch(), []

    def streaming(on):
        return rw.Evaluation(on, size=2, root=0, sink=lambda c: written.extend(c.rows["text"]))

    first, second, third = streaming(rw.Group.solo()), streaming(group), streaming(rw.Group.solo())
    first.batch([0]).collect("text", ["a"])
    snapshot = first.save()
    if group.rank == 0:
        second.load(snapshot)
    third.load(second.save())
    third.batch([1]).collect("text", ["b"])
    return third.finish().coverage.complete, written


def test_every_ranks_snapshot_of_a_stream_resumes_though_one_rank_loaded():
    assert launching.launch(2, saving_what_rank_0_loaded) == [(True, ["a", "b"])] * 2
