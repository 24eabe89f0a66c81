import os
import pickle
import signal
import time

import pytest

import rankwise as rw
from raising import raises

GUARDS = {"group": lambda group: group.guard(), "metrics": rw.Metrics, "evaluation": rw.Evaluation}


@pytest.mark.parametrize("guard", GUARDS)
def test_an_exception_reaches_all_ranks_once(guard):
    def program(group):
        try:
            with group.guard(), GUARDS[guard](group):
                group.any(1 / group.rank)
        except (ZeroDivisionError, rw.AgreedError) as error:
            return error, group.gather(group.rank).rows

    (own, ranks), (told, _) = rw.simulate(2, program)
    assert (type(own), ranks) == (ZeroDivisionError, [0, 1])
    assert (told.code, told.ranks) == ("rank_failed", [0])
    assert "ZeroDivisionError: division by zero" in str(told)


def test_one_exception_that_is_raised_in_two_guards_is_reported_by_both():
    error = ValueError("no batch")

    def program(group):
        for step in range(2):
            if group.rank == 1:
                with pytest.raises(ValueError, match="no batch"), group.guard():
                    raise error
            else:
                with raises("rank_failed", "no batch", ranks=[1]):
                    group.any(True, step=step)
        return group.all(True)

    assert rw.simulate(2, program) == [True, True]


def test_a_sink_that_raises_in_a_finish_is_reported_once():
    def sink(chunk):
        raise OSError("the disk is full")

    def program(group):
        evaluation = rw.Evaluation(group, root=0, sink=sink)
        evaluation.batch([group.rank])
        with pytest.raises((OSError, rw.AgreedError), match="disk is full"), evaluation:
            evaluation.finish()
        return group.all(True)

    assert rw.simulate(2, program) == [True, True]


def test_an_error_of_another_group_is_news_to_this_one():
    def program(group):
        with group.guard():
            if group.rank == 1:
                rw.Evaluation(rw.Group.solo(), size=1).finish()
            with raises("rank_failed", "AgreedError", ranks=[1]):
                group.any(True)
            return "told"

    def survive(group):
        try:
            return program(group)
        except rw.AgreedError as error:
            return error.code

    assert rw.simulate(2, survive) == ["told", "missing_ids"]


def test_errors_pickle():
    error = pickle.loads(pickle.dumps(rw.TransportError("rank_absent", "gone", [2, 1])))
    assert (type(error), error.code, error.ranks) == (rw.TransportError, "rank_absent", [1, 2])
    assert str(error) == "gone"


def test_simulate_raises_the_cause_and_not_its_effects():
    with pytest.raises(ZeroDivisionError) as caught:
        rw.simulate(3, lambda group: group.any(1 / (group.rank - 2)))
    assert caught.value.__notes__ == ["Raised on simulated rank 2 of 3."]
    with raises("rank_absent", ranks=[0]):
        rw.simulate(2, lambda group: group.rank and group.any(True))
    with pytest.raises(rw.InputError, match="64"):
        rw.simulate(65, print)


def test_ctrl_c_ends_a_simulation():
    ended = []

    def program(group):
        try:
            if group.rank == 1:
                os.kill(os.getpid(), signal.SIGINT)
                for _ in range(6000):
                    time.sleep(0.01)
            group.any(True)
        except BaseException as error:
            ended.append(type(error))

    # A shell makes the jobs that it starts in the background ignore the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            rw.simulate(3, program)
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(ended) == 2
    assert ended[0] is KeyboardInterrupt


class Failing:
    rank, size = 0, 2

    def __init__(self, outcome):
        self.outcome = outcome

    def all_gather(self, mine, timeout):
        if isinstance(self.outcome, BaseException):
            raise self.outcome
        return self.outcome


@pytest.mark.parametrize(
    ("outcome", "code", "words"),
    [
        (OSError("cable"), "transport_failed", "OSError: cable"),
        (rw.TransportError("rank_absent", "late", [1]), "rank_absent", "late"),
        (b"short", "corrupt_message", "5 bytes"),
        (None, "transport_failed", "bytes-like"),
    ],
)
def test_a_failed_transport_closes_the_group_and_loses_nothing(outcome, code, words):
    group = rw.Group(Failing(outcome))
    metrics = rw.Metrics(group)
    metrics.sum("x", 4)
    with raises(code, words, rw.TransportError), metrics:
        metrics.sync()
    assert group.closed
    assert metrics.local() == {"x": 4}


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_every_wait_needs_a_deadline(timeout):
    with raises("invalid_argument", "deadline"):
        rw.Group(Failing(None), timeout=timeout)


def test_from_torch_never_falls_back_to_one_process():
    with raises("invalid_argument", "init_process_group"):
        rw.Group.from_torch()
    with raises("invalid_argument", "from_torch"):
        rw.Group(None)
