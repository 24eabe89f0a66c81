"""The package's names, its groups and its errors."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.distributed as dist
from every_field import FIELDS, SIZE
from likeness import assert_alike
from refusals import refused

import rankwise as rw

NAMES = {
    *("AgreedError", "Batch", "Chunk", "Confusion", "Coverage", "EarlyStopping", "Error"),
    *("Evaluation", "EvaluationResult", "Gathered", "Group", "InputError", "Lockstep", "Metrics"),
    *("Moments", "Padded", "Plan", "Recorder", "Report", "StepCheck", "Transport"),
    *("TransportError", "__version__", "count_tokens", "moments_by_key", "pad", "simulate"),
    *("stack", "unpad", "whiten"),
}
OPTIONS = {"timeout": 60, "fail_timeout": 5.0, "backlog_bytes": 1024}


def test_every_name_is_exported():
    assert set(rw.__all__) & set(dir(rw)) >= NAMES
    assert tuple(map(int, rw.__version__.split(".")[:2])) >= (0, 1)


def test_solo_and_simulated_groups():
    solo = rw.Group.solo()
    assert (solo.rank, solo.size, solo.closed) == (0, 1, False)
    found = rw.simulate(world_size=64, program=lambda g: (isinstance(g, rw.Group), g.rank, g.size))
    assert found == [(True, rank, 64) for rank in range(64)]
    with pytest.raises(ZeroDivisionError):
        rw.simulate(2, lambda group: group.any(1 / group.rank))


def test_votes():
    def program(group):
        return [
            group.any(group.rank == 1, label="stop", step=3),
            group.any(mine=torch.tensor(False)),
            group.all(group.rank == 1, label="go", step=4),
            group.all(mine=np.bool_(True)),
        ]

    assert_alike(rw.simulate(2, program), [[True, False, False, True]] * 2)


@pytest.mark.parametrize("name", FIELDS)
def test_gather_takes_what_collect_takes(name):
    field = FIELDS[name]
    ids = [range(12), [], range(12, SIZE)]

    def program(group):
        return group.gather(field.given(ids[group.rank]) if ids[group.rank] else [])

    for rows, counts in rw.simulate(3, program):
        field.compare(rows, field.returned(range(SIZE)))
        assert counts == [12, 0, SIZE - 12]


def test_gather_takes_one_value_as_one_row():
    def program(group):
        values = [group.rank, f"rank {group.rank}", torch.tensor(group.rank), None, {"a": 1.5}]
        return [group.gather(values=value, label="one", step=0) for value in values]

    found = rw.simulate(2, program)[0]
    assert all(isinstance(it, rw.Gathered) and it.counts == [1, 1] for it in found)
    assert_alike(
        [it.rows for it in found],
        [[0, 1], ["rank 0", "rank 1"], torch.tensor([0, 1]), [None, None], {"a": [1.5, 1.5]}],
    )
    assert rw.simulate(2, lambda group: tuple(group.gather([]))) == [([], [0, 0])] * 2


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 10**30, -0.0, "größe", b"\xff", [], [1, "a", None], (1, (2,)), {}),
        {"run": "baseline", "seed": 7, (1, None): [b"x"]},
        torch.tensor(2.5),
        torch.ones(2, 3, dtype=torch.bfloat16),
        np.arange(3, dtype=np.uint16),
        [torch.arange(2), torch.arange(3)],
        {"weights": torch.ones(2), "more": (np.zeros((1, 2)), "text"), "step": 3},
    ],
)
def test_broadcast_gives_the_value_of_the_root(value):
    def program(group):
        mine = value if group.rank == 1 else object()
        return group.broadcast(value=mine, root=1, label="settings", step=2)

    assert_alike(rw.simulate(2, program), [value, value])
    assert rw.simulate(2, lambda group: group.broadcast(group.rank + 5)) == [5, 5]


class ThreadTransport(rw.Transport):
    rank, size = 0, 2

    def __init__(self, rank, board, barrier):
        self.rank, self.board, self.barrier = rank, board, barrier

    def all_gather(self, mine, timeout):
        assert isinstance(mine, bytes)
        assert 0 < timeout <= OPTIONS["timeout"]
        self.board[self.rank] = mine
        self.barrier.wait(timeout)
        joined = b"".join(self.board)
        self.barrier.wait(timeout)
        return np.frombuffer(joined, np.uint8) if self.rank else joined


def test_a_transport_of_ones_own():
    board, barrier = [b"", b""], threading.Barrier(2)

    def run(rank):
        group = rw.Group(transport=ThreadTransport(rank, board, barrier), **OPTIONS)
        return group.gather([str(rank) * 100_000]).rows

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [0, 1])) == [["0" * 100_000, "1" * 100_000]] * 2


@pytest.mark.parametrize(
    ("error", "code", "ranks"),
    [
        (rw.TransportError("rank_absent", "It never came.", [1]), "rank_absent", [1]),
        (OSError("The cable is cut."), "transport_failed", []),
    ],
)
def test_a_transport_that_fails_closes_its_group(error, code, ranks):
    class Broken:
        rank, size = 0, 2

        def all_gather(self, mine, timeout):
            raise error

    group = rw.Group(Broken())
    metrics = rw.Metrics(group)
    metrics.sum("kept", 3)
    with refused(code, rw.TransportError, ranks):
        metrics.sync()
    assert group.closed is True
    assert metrics.local() == {"kept": 3}
    with refused("group_closed", rw.TransportError):
        group.any(True)


def test_groups_over_torch(monkeypatch, tmp_path):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        groups = [
            rw.Group.from_torch(),
            rw.Group.from_torch(process_group=dist.new_group([0]), **OPTIONS),
            rw.Group.borrow_torch(),
            rw.Group.borrow_torch(process_group=dist.group.WORLD, **OPTIONS),
            rw.Group.from_store(dist.HashStore(), 0, 1),
            rw.Group.from_store(store=dist.HashStore(), rank=0, size=1, **OPTIONS),
        ]
        for group in groups:
            assert isinstance(group, rw.Group)
            assert (group.rank, group.size, group.gather([5, 7]).rows) == (0, 1, [5, 7])
    finally:
        dist.destroy_process_group()


@pytest.mark.parametrize("guard", [lambda group: group.guard(), rw.Metrics, rw.Evaluation])
def test_a_guard_tells_the_others(guard):
    def program(group):
        if group.rank == 1:
            with pytest.raises(KeyError), guard(group):
                raise KeyError("the cause")
        else:
            with refused("rank_failed", rw.AgreedError, [1]), guard(group):
                group.any(True)
        return group.all(True)

    assert rw.simulate(3, program) == [True] * 3


@pytest.mark.parametrize("cause", ["out of memory", MemoryError("out of memory")])
def test_fail_gives_the_others_its_cause(cause):
    def program(group):
        if group.rank == 0:
            return group.fail(cause=cause)
        with pytest.raises(rw.AgreedError, match="out of memory") as raised:
            group.any(True)
        return raised.value.code, raised.value.ranks

    assert rw.simulate(2, program) == [None, ("rank_failed", [0])]


def test_calls_that_do_not_pair_are_errors():
    def program(group):
        with refused("call_mismatch", rw.AgreedError, [0, 1]):
            group.any(True, step=group.rank)
        with refused("call_mismatch", rw.AgreedError, [0, 1]):
            group.gather([1], label=str(group.rank))
        with refused("limit_exceeded"):
            group.any(True, label="a" * 129)
        if group.rank == 0:
            with refused("rank_absent", rw.TransportError, [1]):
                group.all(True)
        return group.rank

    assert rw.simulate(2, program) == [0, 1]


@pytest.mark.parametrize("kind", [rw.Error, rw.InputError, rw.AgreedError, rw.TransportError])
def test_errors_can_be_made_and_pickled(kind):
    error = pickle.loads(pickle.dumps(kind(code="rank_absent", message="Gone.", ranks=[2, 0])))
    assert (type(error), error.code, error.ranks) == (kind, "rank_absent", [0, 2])
    assert str(error) == "Gone."
    assert isinstance(error, rw.Error)
