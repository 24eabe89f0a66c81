"""A call that is interrupted after its exchanges, while it computes, keeps the records."""

import functools
import operator
import signal
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

import rankwise as rw

ROWS = 100_000


class PreemptedError(Exception):
    pass


@contextmanager
def interrupted_by(kind):
    def handler(*_):
        raise kind

    before = signal.signal(signal.SIGALRM, handler)
    try:
        with pytest.raises(kind):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def interrupt(call, kind):
    with interrupted_by(kind):
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        call()


@pytest.mark.parametrize("kind", [KeyboardInterrupt, PreemptedError])
def test_a_signal_during_finish(kind):
    ids = np.random.default_rng(0).permutation(ROWS)
    evaluation = rw.Evaluation(rw.Group.solo(), size=ROWS)
    rows = evaluation.batch(ids)
    rows.collect("id", ids)
    rows.sum("sum", ids)
    interrupt(evaluation.finish, kind)

    assert evaluation.local().coverage.samples == ROWS
    rows.count("later", ids)
    result = evaluation.finish()
    assert result.metrics == {"sum": ROWS * (ROWS - 1) // 2, "later": ROWS}
    assert np.array_equal(result.rows["id"], np.arange(ROWS))
    assert evaluation.local().coverage.samples == 0


def test_a_signal_during_sync():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.total("steps", 1)
    metrics.sync()
    metrics.total("steps", 1)
    metrics.median("median", np.random.default_rng(0).permutation(ROWS + 1), shard=0)
    interrupt(metrics.sync, KeyboardInterrupt)

    assert metrics.local() == {"median": ROWS / 2, "steps": 2}
    metrics.total("steps", 1)
    assert metrics.sync() == {"median": ROWS / 2, "steps": 3}
    assert metrics.sync() == {"steps": 3}


def test_a_warning_that_is_made_an_error_keeps_the_pass():
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.batch([0]).sum("x", [1])
    idle = evaluation.batch([1])
    with warnings.catch_warnings(action="error"), pytest.raises(rw.GuessWarning):
        evaluation.finish()
    idle.sum("x", [2])
    assert evaluation.finish().metrics == {"x": 3}


@pytest.mark.parametrize(("interrupted", "window"), [({0, 1}, 330), ({0}, 300), ({1}, 300)])
def test_a_window_counts_again_only_if_no_rank_got_its_report(monkeypatch, interrupted, window):
    due = []
    sync = rw._core.sync

    def sync_and_interrupt(metrics, *arguments):
        report = sync(metrics, *arguments)
        if metrics in due:
            raise KeyboardInterrupt
        return report

    monkeypatch.setattr(rw._core, "sync", sync_and_interrupt)

    def program(group):
        metrics = rw.Metrics(group)
        for scale in (1, 10, 100):
            metrics.sum("window", scale << group.rank)
            metrics.total("total", scale << group.rank)
            if scale == 10 and group.rank in interrupted:
                due.append(metrics)
                with pytest.raises(KeyboardInterrupt):
                    metrics.sync()
                due.remove(metrics)
            else:
                report = metrics.sync()
        return report

    assert rw.simulate(2, program) == [{"window": window, "total": 333}] * 2


def test_a_finish_that_succeeds_lets_go_of_its_pass():
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch([0])
    rows.sum("x", [1])
    evaluation.finish()
    with pytest.raises(rw.InputError, match="pass that has ended"):
        rows.sum("x", [1])


def test_the_pass_is_freed_only_once_python_has_looked_for_signals():
    evaluation = rw.Evaluation(rw.Group.solo())
    rows, undo = evaluation.batch([0]), [rw._core.Undo()]
    rows.sum("x", [1])
    evaluation._core.finish("", None, False, False, undo[0], {})
    record = functools.partial(rows.sum, "y", [1])
    # No bytecode runs between these two, so the second finds the pass still there.
    list(map(operator.call, [undo.clear, record]))
    with pytest.raises(rw.InputError, match="pass that has ended"):
        record()
