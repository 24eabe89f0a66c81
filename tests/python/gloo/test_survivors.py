"""A real process dies, and the others name it and go on without it."""

import os
import signal
import time

import numpy as np
import pytest
import torch
import torch.distributed as dist

import launching
import rankwise as rw
from rankwise._data import tensors

launching.preload("pytest")

SIZE = 10


class StuckCopy:
    """Stands for a copy that waits behind an all-reduce with the dead rank in it."""

    is_stuck = True

    def __init__(self, tensor):
        self.host = tensor.clone()

    def ready(self):
        return not StuckCopy.is_stuck


def evaluate(evaluation, ids):
    rows = evaluation.batch(ids)
    rows.sum("bits", 1 << ids)
    rows.collect("text", [f"sample {id_}" for id_ in ids])


def losing_rank_1():
    tensors.has_streams, tensors.DeviceCopy = lambda tensor: True, StuckCopy
    group = rw.Group.from_torch()
    metrics, evaluation = rw.Metrics(group), rw.Evaluation(group, size=SIZE)
    metrics.total("tokens", 1 << group.rank)
    metrics.sync()
    evaluate(evaluation, np.arange(group.rank, SIZE, 3))
    metrics.total("tokens", torch.nn.Parameter(torch.tensor(10 << group.rank), requires_grad=False))
    if group.rank == 1:
        time.sleep(1.5)  # The others are waiting for their devices by now.
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(rw.TransportError) as caught:
        metrics.sync()
    StuckCopy.is_stuck = False

    survivors = rw.Group.from_store(dist.FileStore("survivors"), group.rank // 2, 2)
    carried, resumed = rw.Metrics(survivors), rw.Evaluation(survivors, size=SIZE)
    carried.load(metrics.save(survivors=survivors))
    resumed.load(evaluation.save(survivors=survivors))
    lost = resumed.remaining()
    evaluate(resumed, lost[survivors.rank :: 2])
    result = resumed.finish()
    return {
        "error": (caught.value.code, caught.value.ranks),
        "lost": lost.tolist(),
        "text": result.rows["text"],
        **carried.sync(),
        **result.metrics,
    }


def test_survivors_with_stuck_devices_name_the_dead_rank_and_keep_their_records():
    expected = {
        "error": ("rank_absent", [1]),
        "lost": [1, 4, 7],
        "text": [f"sample {id_}" for id_ in range(SIZE)],
        "tokens": 7 + 10 + 40,
        "bits": 2**SIZE - 1,
    }
    assert launching.launch(3, losing_rank_1, dying=[1]) == [expected, None, expected]
