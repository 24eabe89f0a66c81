"""start_sync in one process. The rules themselves are tested in C++."""

import copy
import os
import threading
import time
import warnings

import pytest

import rankwise as rw
from raising import raises


def wait_until_done(pending):
    deadline = time.monotonic() + 60
    while not pending.done():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_one_process_syncs_in_the_background():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.mean("x", [1, 2])
    pending = metrics.start_sync(label="log", step=3)
    metrics.mean("x", 10)
    wait_until_done(pending)
    assert repr(pending) == "<rankwise.PendingReport: done>"
    assert isinstance(pending.result(), rw.Report)
    assert pending.result() == {"x": 1.5}
    assert pending.result().count("x") == 2
    assert metrics.start_sync(reset=False).result() == metrics.sync() == {"x": 10}


def test_simulated_ranks_read_each_report_a_step_later():
    def program(group):
        metrics, pending, logged = rw.Metrics(group), None, []
        for step in range(3):
            metrics.sum("x", step << group.rank)
            metrics.total("steps", 1)
            if pending:
                logged.append(pending.result())
            pending = metrics.start_sync(step=step)
        return [*logged, pending.result()]

    expected = [{"steps": 3 * (step + 1), "x": 7 * step} for step in range(3)]
    assert rw.simulate(3, program) == [expected] * 3


def test_ones_own_transport_is_called_on_the_callers_thread_alone():
    class Alone:
        rank, size = 0, 1

        def all_gather(self, mine, timeout):
            threads.append(threading.get_ident())
            return mine

    threads = []
    metrics = rw.Metrics(rw.Group(Alone()))
    metrics.sum("x", 1)
    pending = metrics.start_sync()
    assert not threads
    assert not pending.done()
    assert pending.result() == {"x": 1}
    assert threads == [threading.get_ident()]


def test_ctrl_c_in_the_exchange_closes_the_group_and_keeps_the_window():
    class Interrupted:
        rank, size = 0, 1

        def all_gather(self, mine, timeout):
            raise KeyboardInterrupt

    group = rw.Group(Interrupted())
    metrics = rw.Metrics(group)
    metrics.sum("x", 1)
    pending = metrics.start_sync()
    metrics.sum("x", 10)
    with pytest.raises(KeyboardInterrupt):
        pending.result()
    assert group.closed
    with raises("group_closed", "interrupted"):
        pending.result()
    assert metrics.local() == {"x": 11}


def test_a_with_passes_an_exception_to_the_others_pending_reports():
    def step(metrics, rank):
        metrics.sum("x", 1 / rank)
        metrics.start_sync().result()

    def program(group):
        metrics = rw.Metrics(group)
        with pytest.raises((ZeroDivisionError, rw.AgreedError)) as caught, metrics:
            step(metrics, group.rank)
        return getattr(caught.value, "code", None), metrics.sync()

    assert rw.simulate(2, program) == [(None, {"x": 1}), ("rank_failed", {"x": 1})]


def test_a_warning_comes_once_from_result():
    def program(group):
        metrics = rw.Metrics(group, shard=0)
        metrics.sum("x", [[1, 2], [4]][group.rank])
        pending = metrics.start_sync()
        return pending.result() is pending.result()

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert rw.simulate(2, program) == [True, True]
    assert [(each.category, each.filename) for each in caught] == [(rw.GuessWarning, __file__)] * 2


def test_a_checkpoint_and_a_copy_have_what_it_merged():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.total("tokens", 5)
    pending = metrics.start_sync()
    resumed = rw.Metrics(rw.Group.solo())
    resumed.load_state_dict(metrics.state_dict())
    metrics.total("tokens", 1)
    metrics.start_sync()
    twin, same = copy.deepcopy((metrics, pending))
    assert same is pending
    assert (resumed.sync(), twin.sync()) == ({"tokens": 5}, {"tokens": 6})


def test_other_threads_may_record_all_the_while():
    metrics = rw.Metrics(rw.Group.solo())

    def record():
        for _ in range(3000):
            metrics.sum("x", 1)

    threads = [threading.Thread(target=record) for _ in range(2)]
    for thread in threads:
        thread.start()
    pending = [metrics.start_sync() for _ in range(200)]
    for thread in threads:
        thread.join()
    reports = [metrics.sync(), *(each.result() for each in pending)]
    assert sum(report.get("x", 0) for report in reports) == 6000


def test_a_wrong_argument_is_named_and_seals_nothing():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.sum("x", 1)
    with raises("invalid_argument", "step"):
        metrics.start_sync(step="one")
    assert metrics.sync() == {"x": 1}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_is_refused_and_keeps_its_window():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.sum("x", 1)
    if (child := os.fork()) == 0:
        try:
            with raises("invalid_argument", "forked"):
                metrics.start_sync()
            os._exit(metrics.local()["x"] + 6)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
