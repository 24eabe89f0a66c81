"""A C++ process and this Python one are the two ranks of a group."""

import json
import os
import subprocess

import numpy as np
import pytest

import rankwise as rw
from loopback_torchrun import serve_store


def python_rank(store, rank, absent):
    """Keep it in step with mixed_rank.cpp."""
    group = rw.Group.from_store(store, rank, 2, timeout=120)

    metrics = rw.Metrics(group)
    metrics.mean("loss", np.full(rank + 1, 1.0 + 3 * rank))
    seen = {"loss": metrics.sync(label="log", step=7)["loss"]}

    gathered = group.gather(np.full(rank + 1, 10 + rank))
    seen["gathered"] = [gathered.rows.tolist(), gathered.counts]

    ids = np.array([rank, rank + 2, 4])
    evaluation = rw.Evaluation(group, size=5)
    rows = evaluation.batch(ids)
    rows.sum("id", ids)
    rows.collect("square", ids * ids)
    result = evaluation.finish()
    seen["evaluation"] = [result.metrics["id"], result.coverage.repeats]
    seen["squares"] = result.rows["square"].tolist()

    brief = rw.Group.from_store(store, rank, 2, timeout=3)
    try:
        if rank != absent:
            brief.any(True)
    except rw.TransportError as error:
        seen["error"] = [error.code, error.ranks]
    group.all(True)
    return seen


@pytest.mark.parametrize("cpp_rank", [0, 1])
def test_the_two_languages_agree_and_each_names_the_other_when_it_is_absent(cpp_rank, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # c10d looks up the name of each address, and a lost answer would outlast the deadline.
    monkeypatch.setenv("RES_OPTIONS", "timeout:1 attempts:1")
    store, absent = serve_store(), 1
    command = [os.environ["RANKWISE_MIXED_RANK"], *map(str, (store.port, cpp_rank, absent))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            seen = {1 - cpp_rank: python_rank(store, 1 - cpp_rank, absent)}
            seen[cpp_rank] = json.loads(process.communicate(timeout=120)[0])
        finally:
            process.kill()
    agreed = {
        "loss": 3,
        "gathered": [[10, 11, 11], [1, 2]],
        "evaluation": [10, 1],
        "squares": [0, 1, 4, 9, 16],
    }
    assert seen == {0: agreed | {"error": ["rank_absent", [absent]]}, 1: agreed}
