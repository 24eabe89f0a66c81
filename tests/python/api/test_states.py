"""take and absorb: states as values."""

import copy
import random
import warnings
from collections import namedtuple
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")

SIZE = 24
DRAW = np.random.default_rng(0)
VALUES = DRAW.normal(size=SIZE) * 10.0 ** DRAW.integers(-12, 12, SIZE)
LABELS = DRAW.integers(0, 2, SIZE)
TASKS = [list(range(first, first + 3)) for first in range(0, SIZE, 3)]
Pair = namedtuple("Pair", "left right")


def new_metrics(**options):
    return rw.Metrics(rw.Group.solo(), **options)


def new_evaluation(**options):
    return rw.Evaluation(rw.Group.solo(), **options)


def record(to, ids):
    values, labels = VALUES[ids], LABELS[ids]
    to.mean("mean", values, by=labels)
    to.total("total", values)
    to.std("std", values)
    to.median("median", values)
    to.auroc("auroc", values, labels)
    to.classify("class", values > 0, labels, 2)
    pairs, tags = np.stack([values, -values], 1), np.stack([labels, 1 - labels], 1)
    to.mean("shaped", pairs, shape=(2,), by=labels)
    to.histogram("histogram", values, [-1e6, 0, 1e6])
    to.average_precision("map", pairs, tags, average="macro")
    to.covariance("covariance", pairs)


def collect(rows, ids):
    rows.collect("ragged", [np.arange(i % 4) for i in ids])
    rows.collect("tensor", torch.tensor(ids)[:, None])
    rows.collect("text", [f"\N{ANCHOR}{i}" for i in ids])
    rows.collect("record", {"id": np.array(ids), "pair": Pair(ids, [b"x"] * len(ids))})
    # Each task has one type, and only all together are objects.
    rows.collect("mixed", [[i, str(i), None, {"a": [i]}][i // 3 % 4] for i in ids])


def window_of(ids):
    metrics = new_metrics()
    record(metrics, ids)
    return metrics.take()


def summed(value, name="x"):
    metrics = new_metrics()
    metrics.sum(name, value)
    return metrics.take()


def evaluate(evaluation, ids, named=int):
    for part in (1, 0):
        rows = evaluation.batch([named(i) for i in ids], part=part)
        record(rows, ids)
        collect(rows, ids)
        rows.pass_at_k("pass@2", LABELS[ids] * part, 2, interval=0.9, resamples=100)
        rows.best_of_k("best@2", VALUES[ids] + part, 2)
    return evaluation


def pass_of(ids, values=None, **options):
    evaluation = new_evaluation(**options)
    rows = evaluation.batch(ids)
    rows.sum("x", values or [1] * len(ids))
    return evaluation.take()


def through_a_tree(states, new_node, draw):
    """Merges (key, state) pairs, a few at a time, until one state is left."""
    while len(states) > 1:
        draw.shuffle(states)
        node = new_node()
        for key, state in [states.pop() for _ in range(draw.randint(1, min(3, len(states))))]:
            node.absorb(state, key=key)
        states.append((None, node.take()))
    return states[0][1]


def bits_of(report):
    arrays = [report.array(name).tobytes() for name in ("shaped", "histogram", "covariance")]
    return dict(report), arrays


def shown(result):
    return repr(
        (bits_of(result.metrics), result.ids.tolist(), result.parts.tolist(), dict(result.rows))
    )


@pytest.mark.parametrize("seed", range(5))
def test_metrics_have_the_bits_of_one_process_in_any_tree(seed):
    states = [(task, window_of(ids)) for task, ids in enumerate(TASKS)]
    driver, alone = new_metrics(), new_metrics()
    driver.absorb(through_a_tree(states, new_metrics, random.Random(seed)))
    record(alone, list(range(SIZE)))
    report = driver.sync()
    assert bits_of(report) == bits_of(alone.sync())
    assert report["mean"] == float(sum(map(Fraction, VALUES)) / SIZE)
    assert not any(driver.absorb(window_of(ids), key=task) for task, ids in enumerate(TASKS))


@pytest.mark.parametrize("named", [int, "id {}".format], ids=["integers", "text"])
@pytest.mark.parametrize("seed", range(5))
def test_rows_come_back_as_in_one_process_through_any_tree_with_retries(seed, named):
    tries = [*enumerate(TASKS), (2, TASKS[2]), (None, [4, 23, 9])]
    states = [(key, evaluate(new_evaluation(), ids, named).take()) for key, ids in tries]
    driver = new_evaluation(size=SIZE, parts=2)
    driver.absorb(through_a_tree(states, new_evaluation, random.Random(seed)))
    result = driver.finish()
    assert shown(result) == shown(evaluate(new_evaluation(), list(range(SIZE)), named).finish())
    assert result.ids.tolist()[::2] == sorted(map(named, range(SIZE)))
    assert (result.coverage.complete, result.coverage.repeats) == (True, 12)


@pytest.mark.parametrize("world", range(1, 9))
def test_drivers_that_are_ranks_save_and_resume(world):
    windows = [window_of(ids) for ids in TASKS]
    passes = [evaluate(new_evaluation(), ids).take() for ids in TASKS]

    def absorb(group, metrics, evaluation, tasks):
        for task in tasks[group.rank :: group.size]:
            metrics.absorb(windows[task], key=task)
            evaluation.absorb(passes[task], key=task)

    def first_run(group):
        metrics, evaluation = rw.Metrics(group), rw.Evaluation(group, size=SIZE)
        absorb(group, metrics, evaluation, [4, 0, 3])
        return metrics.save(), evaluation.save()

    def second_run(group):
        metrics, evaluation = rw.Metrics(group), rw.Evaluation(group, size=SIZE)
        metrics.load(saved[0])
        evaluation.load(saved[1])
        absorb(group, metrics, evaluation, range(len(TASKS)))
        return bits_of(metrics.sync()), shown(evaluation.finish())

    saved = rw.simulate(9 - world, first_run)[0]
    alone = new_metrics()
    record(alone, list(range(SIZE)))
    expected = bits_of(alone.sync()), shown(evaluate(new_evaluation(), list(range(SIZE))).finish())
    assert rw.simulate(world, second_run) == [expected] * world


def test_a_worker_may_take_its_steps_in_any_order():
    worker, driver = new_metrics(), new_metrics()
    driver.derive("twice", lambda report: 2 * report["lr"])
    for step in (1, 2, 0):
        worker.last("lr", 0.5**step, step=step)
        driver.absorb(worker.take())
    assert dict(driver.sync()) == {"lr": 0.25, "twice": 0.5}


def test_a_throughput_stays_out_of_states():
    worker, driver = new_metrics(), new_metrics()
    worker.sum("tokens", 300)
    worker.throughput("speed", 300, 1.0, step=0)
    with raises("invalid_argument", "Record it on the driver"):
        worker.take()
    worker.discard("speed")
    driver.absorb(worker.take())
    assert dict(driver.sync()) == {"tokens": 300}


def test_keys_behave_as_a_set_of_strings():
    draw, state, seen = random.Random(0), summed(1), set()
    driver = new_metrics()
    for step in range(3000):
        key = draw.choice(["", "0", "a", "a0", "9" * 17]) + draw.choice(
            ["b", str(draw.randrange(120))]
        )
        assert driver.absorb(state, key=key) == (key not in seen)
        seen.add(key)
        if step % 500 == 0:
            driver.sync()
            saved, driver = driver.state_dict(), new_metrics()
            driver.load_state_dict(saved)


def test_numbered_keys_take_constant_room():
    driver, state = new_metrics(), summed(1)
    for task in np.random.default_rng(0).permutation(5000):
        driver.absorb(state, key=task)
    assert driver.sync()["x"] == 5000
    assert len(driver.snapshot()) - len(new_metrics().snapshot()) < 8


def test_a_sync_does_not_send_old_keys_again():
    class Counting:
        rank, size, sent = 0, 1, 0

        def all_gather(self, mine, timeout):
            self.sent += len(mine.rstrip(b"\0"))
            return mine

    transport = Counting()
    driver = rw.Metrics(rw.Group(transport))
    for task in range(1000):
        driver.absorb(summed(1), key=f"{task} of many")
    driver.sync()
    transport.sent = 0
    driver.sync()
    assert transport.sent < 100


def test_started_syncs_keep_keys_whether_they_succeed_or_fail():
    def program(group):
        metrics = rw.Metrics(group)
        metrics.absorb(summed(1), key=group.rank)
        failed = metrics.start_sync(step=group.rank)
        assert not metrics.absorb(summed(1), key=group.rank)
        with raises("call_mismatch"):
            failed.result()
        pending = metrics.start_sync()
        metrics.sum("x", 5)
        assert not metrics.absorb(summed(1), key=1 - group.rank)
        return pending.result()["x"], metrics.take()

    assert rw.simulate(2, program) == [(2, summed(5))] * 2


def test_a_sync_whose_report_was_lost_counts_its_tasks_once():
    driver = new_metrics()
    driver.absorb(summed(3), key="task")
    sync = rw._core.sync

    def sync_and_interrupt(*arguments):
        sync(*arguments)
        raise KeyboardInterrupt

    with mock.patch("rankwise._core.sync", sync_and_interrupt), pytest.raises(KeyboardInterrupt):
        driver.sync()
    assert not driver.absorb(summed(3), key="task")
    with raises("invalid_argument", "gave no report"):
        driver.take()
    assert driver.sync()["x"] == 3
    assert not driver.absorb(summed(3), key="task")


def test_a_copy_has_the_keys():
    driver = new_metrics()
    driver.absorb(summed(1), key=1)
    driver.sync()
    driver.absorb(summed(1), key=2)
    twin = copy.deepcopy(driver)
    assert [twin.absorb(summed(1), key=key) for key in (1, 2, 3)] == [False, False, True]


def test_a_conflict_in_a_later_name_leaves_the_earlier_ones_out():
    worker, driver = new_metrics(), new_metrics()
    worker.sum("a", 1)
    worker.sum("z", 1)
    state = worker.take()
    driver.total("z", 5)
    for _ in ("in the window", "carried"):
        with raises("kind_conflict", '"z"', rw.InputError):
            driver.absorb(state, key=0)
        assert dict(driver.sync()) == {"z": 5}


def test_a_state_with_another_shape_is_refused_with_both():
    worker, driver = new_metrics(), new_metrics()
    worker.sum("load", np.ones(3), shape=(3,))
    driver.sum("load", np.ones(2), shape=(2,))
    with raises("kind_conflict", "2.* already.*3", rw.InputError):
        driver.absorb(worker.take())
    assert driver.sync().array("load").tolist() == [1, 1]


def test_a_conflicting_pass_changes_nothing():
    def state_with(ids, verb="sum", field=(1.5,)):
        worker = new_evaluation()
        rows = worker.batch(ids)
        rows.sum("a", [1])
        getattr(rows, verb)("z", [1])
        rows.collect("field", np.array(field))
        return worker.take()

    driver = new_evaluation()
    driver.absorb(state_with([0]))
    before = driver.save()
    for code, state in [
        ("kind_conflict", state_with([1], verb="max")),
        ("type_conflict", state_with([1], field=(1,))),
        ("invalid_dtype", state_with(["one"])),
    ]:
        with raises(code, kind=rw.InputError):
            driver.absorb(state, key=1)
        assert driver.save() == before


@pytest.mark.parametrize(
    ("new", "state"), [(new_metrics, summed(1)), (new_evaluation, pass_of([0]))], ids=["m", "e"]
)
def test_every_cut_and_every_flipped_byte_is_refused(new, state):
    driver = new()
    before = driver.save()
    for at in range(len(state)):
        for damaged in (state[:at], state[:at] + bytes([state[at] ^ 16]) + state[at + 1 :]):
            with raises("invalid_snapshot", "cannot be absorbed"):
                driver.absorb(damaged, key=0)
    with raises("invalid_snapshot", r"goes to its load\(\)"):
        driver.absorb(before)
    with raises("invalid_snapshot", r"goes to its absorb\(\)"):
        driver.load(state)
    with raises("invalid_argument", "key is 1.5"):
        driver.absorb(state, key=1.5)
    with raises("invalid_argument", "state is None"):
        driver.absorb(None)
    assert driver.save() == before


@pytest.mark.parametrize("named", [int, str])
def test_a_driver_streams_each_row_to_its_sink_once(named):
    chunks = []
    driver = new_evaluation(size=6, sink=chunks.append)
    for ids in ([4, 5], [5, 0, 1], [1, 4], [2, 3]):
        driver.absorb(evaluate(new_evaluation(), ids, named).take())
        driver.flush()
    with raises("invalid_argument", "flushed"):
        driver.take()
    result = driver.finish()
    assert [chunk.rows["record"]["id"].tolist()[::2] for chunk in chunks] == [
        [4, 5],
        [0, 1],
        [2, 3],
    ]
    assert (result.metrics.count("total"), result.coverage.repeats) == (12, 6)


def test_a_batch_that_failed_on_a_worker_is_unrecorded_until_a_retry_makes_up_for_it():
    worker = new_evaluation()
    worker.batch([0]).sum("x", [1])
    failed = worker.batch([1])
    failed.sum("x", [100])
    failed.discard()
    driver = new_evaluation(size=2)
    driver.absorb(worker.take())
    assert driver.local().coverage.unrecorded.tolist() == [1]
    driver.absorb(pass_of([1]))
    result = driver.finish()
    assert (result.metrics["x"], result.coverage.complete) == (2, True)


def test_a_pass_that_only_counts_ids():
    worker, driver = new_evaluation(), new_evaluation(size=2)
    worker.batch([1, 0])
    driver.absorb(worker.take())
    assert driver.finish().coverage.complete


def test_a_metric_that_a_worker_discarded_is_in_doubt():
    worker, driver = new_evaluation(), new_evaluation(strict=True)
    worker.batch([0]).sum("x", [1])
    worker.discard("x")
    driver.absorb(worker.take())
    driver.absorb(pass_of([1]))
    with raises("unchecked_guess", "discarded"):
        driver.finish()


@pytest.mark.parametrize(
    ("keys", "options", "warned"),
    [((1, 2), {}, 1), ((1, 1), {}, 0), ((1, 2), {"allow_repeats": True}, 0)],
)
def test_other_values_for_an_id_are_in_doubt_unless_they_are_tries(keys, options, warned):
    middle, driver = new_evaluation(**options), new_evaluation()
    middle.absorb(pass_of([0, 1], [1, 2]), key=keys[0])
    middle.absorb(pass_of([0, 1], [3, 4]), key=keys[1])
    driver.absorb(middle.take())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert driver.finish().metrics["x"] == 3
    assert len(caught) == warned


def test_a_key_of_its_own_ends_the_doubt_about_a_dropped_state():
    driver = new_evaluation(strict=True)
    driver.absorb(pass_of([0]), key="task")
    assert not driver.absorb(pass_of([1]), key="task")
    with raises("unchecked_guess", "a key of its own"):
        driver.finish()
    driver.absorb(pass_of([1]), key="other")
    assert driver.finish().ids.tolist() == [0, 1]
