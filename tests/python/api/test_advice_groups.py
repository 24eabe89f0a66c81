"""Following the advice about groups and their collective calls gives the right answer."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch.distributed as dist

import rankwise as rw
from raising import raises


def transport(all_gather=lambda mine, timeout: mine, rank=0):
    """That of a single rank, which by default is sound."""
    return SimpleNamespace(rank=rank, size=1, all_gather=all_gather)


def total(group, **options):
    metrics = rw.Metrics(group)
    metrics.sum("x", [1, 2])
    return metrics.sync(**options)["x"]


def test_the_same_calls_in_the_same_order():
    def program(group):
        with raises("call_mismatch", "same collective calls, in the same order, on every rank"):
            [group.any, group.all][group.rank](group.rank)
        return group.any(group.rank), group.all(group.rank)

    assert rw.simulate(2, program) == [(True, False)] * 2


def test_the_same_settings_on_every_rank():
    def program(group):
        metrics = rw.Metrics(group)
        metrics.sum("x", 1 + group.rank)
        with raises("call_mismatch", "Pass the same on every rank"):
            metrics.sync(reset=group.rank == 0)
        return metrics.sync(reset=True)["x"]

    assert rw.simulate(2, program) == [3, 3]


def test_a_call_is_repeated_once_the_failed_rank_is_mended():
    def program(group):
        metrics = rw.Metrics(group)
        if group.rank == 0:
            metrics.sum("x", 1)
            with raises("rank_failed", "Fix the cause there; this call changed nothing"):
                metrics.sync()
        else:
            with raises("invalid_argument", "Give an exception or a str"):
                group.fail(404)
            group.fail("no data")
            metrics.sum("x", 2)
        return metrics.sync()["x"]

    assert rw.simulate(2, program) == [3, 3]


def test_a_root_that_the_group_has():
    def program(group):
        with raises("invalid_argument", "Give a rank from 0 to 1"):
            group.broadcast(10 + group.rank, root=-1)
        return group.broadcast(10 + group.rank, root=1)

    assert rw.simulate(2, program) == [11, 11]


def test_a_shorter_label():
    with raises("limit_exceeded", "Shorten it to 128 at most"):
        total(rw.Group.solo(), label="n" * 129)
    assert total(rw.Group.solo(), label="n" * 128) == 3


@pytest.mark.parametrize("seconds", [0.001, 20 * 24 * 3600])
def test_a_timeout_within_the_range(seconds):
    with raises("invalid_argument", "give one from 1 ms to 20 days"):
        rw.Group(transport(), timeout=0)
    assert total(rw.Group(transport(), timeout=seconds)) == 3


def test_ranks_count_from_zero():
    with raises("invalid_argument", "Ranks count from 0"):
        rw.Group(transport(rank=1))
    assert total(rw.Group(transport(rank=0))) == 3


@pytest.mark.parametrize(
    ("all_gather", "advice"),
    [
        (lambda mine, timeout: mine[:-1], "must return each rank's bytes whole"),
        (lambda mine, timeout: mine[::-1], "Check the transport"),
    ],
)
def test_a_new_group_over_a_mended_transport(all_gather, advice):
    metrics = rw.Metrics(rw.Group(transport(all_gather)))
    metrics.sum("x", [1, 2])
    with raises("corrupt_message", advice):
        metrics.sync()
    with raises("group_closed", r"make a new one\. local\(\) still reads this rank's records"):
        metrics.sync()
    assert metrics.local()["x"] == total(rw.Group(transport())) == 3


def test_collective_calls_from_one_thread():
    waiting, released = threading.Event(), threading.Event()

    def all_gather(mine, timeout):
        waiting.set()
        released.wait(timeout)
        return mine

    group = rw.Group(transport(all_gather), timeout=10)
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(total, group)
        waiting.wait(10)
        with raises("invalid_argument", "Make collective calls from one thread"):
            total(group)
        second = thread.submit(total, group)
        released.set()
    assert (first.result(), second.result()) == (3, 3)


@pytest.fixture
def start_job(monkeypatch):
    """Makes this process a job of one rank."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    yield lambda: dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    if dist.is_initialized():
        dist.destroy_process_group()


def test_a_process_group_first_or_a_solo_group(start_job):
    with raises("invalid_argument", r"Call init_process_group\(\) .* or use Group.solo\(\)"):
        rw.Group.from_torch()
    assert total(rw.Group.solo()) == 3
    start_job()
    assert total(rw.Group.from_torch()) == 3


def test_from_torch_for_a_process_group(start_job):
    start_job()
    with raises("invalid_argument", r"For PyTorch, use Group.from_torch\(\)"):
        rw.Group(dist.group.WORLD)
    assert total(rw.Group.from_torch(dist.group.WORLD)) == 3


def test_only_members_make_a_group(start_job):
    start_job()
    with raises("invalid_argument", "Call this on its members only"):
        rw.Group.from_torch(dist.GroupMember.NON_GROUP_MEMBER)
    assert total(rw.Group.from_torch(dist.new_group([0]))) == 3


def test_a_borrowed_group_where_there_is_no_gloo(start_job, monkeypatch):
    start_job()
    monkeypatch.setattr(dist, "is_gloo_available", lambda: False)
    with raises("invalid_argument", r"Use Group.borrow_torch\(\)"):
        rw.Group.from_torch()
    assert total(rw.Group.borrow_torch()) == 3


@pytest.mark.usefixtures("start_job")
def test_a_store_in_place_of_a_dict():
    with raises("invalid_argument", "Pass a TCPStore or its like"):
        rw.Group.from_store({}, 0, 1)
    assert total(rw.Group.from_store(dist.HashStore(), 0, 1)) == 3


def test_a_subclass_of_transport_may_assign_its_rank_and_size():
    class Alone(rw.Transport):
        def __init__(self):
            self.rank, self.size = 0, 1

        def all_gather(self, mine, timeout):
            return mine

    assert total(rw.Group(Alone())) == 3


@pytest.mark.parametrize("attribute", ["rank", "size", "all_gather"])
def test_a_transport_is_told_which_attributes_it_needs(attribute):
    faulty = transport()
    setattr(faulty, attribute, None)
    with pytest.raises(rw.InputError, match="attributes rank and size, and a method all_gather"):
        rw.Group(faulty)
