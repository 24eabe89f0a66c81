"""Values that are derived from a report."""

import copy
import gc
import math
import pickle
import random
import threading
import weakref
from contextlib import nullcontext
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
import torch
from torchmetrics.text import BLEUScore

import rankwise as rw
from pages import ROOT, blocks
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")


class Window:
    """This and the next two give the calls that make a report one face."""

    def __init__(self, group):
        self.owner = rw.Metrics(group)
        self.recorder = lambda: self.owner
        self.close = self.owner.sync
        self.local = self.owner.local


class Started(Window):
    def __init__(self, group):
        super().__init__(group)
        self.close = lambda **options: self.owner.start_sync(**options).result()


class Pass:
    def __init__(self, group):
        self.owner = rw.Evaluation(group, size=group.size)
        self.recorder = lambda: self.owner.batch([group.rank])
        self.close = lambda **options: self.owner.finish(**options).metrics
        self.local = lambda: self.owner.local().metrics


each_call = pytest.mark.parametrize("kind", [Window, Started, Pass])
each_agreeing_call = pytest.mark.parametrize("kind", [Window, Pass])


@pytest.fixture
def metrics():
    return rw.Metrics(rw.Group.solo())


def twice_x(report):
    return 2 * report["x"]


def broken(report):
    raise ValueError("no good")


@each_call
def test_every_report_has_it_in_order_of_names(kind):
    def program(group):
        it = kind(group)
        it.owner.derive("z", twice_x)
        it.owner.derive("a", lambda report: report["z"] / 4)
        reports = []
        for step in (1, 2):
            it.recorder().sum("x", [step * (group.rank + 1)])
            reports += [list(it.local().items()), list(it.close().items())]
        return reports

    def expected(x):
        return [("a", x / 2), ("x", x), ("z", 2 * x)]

    assert rw.simulate(3, program) == [list(map(expected, (n, 6, 2 * n, 12))) for n in (1, 2, 3)]


@each_call
def test_it_is_absent_with_its_input_and_says_why(kind):
    it = kind(rw.Group.solo())
    it.owner.derive("y", twice_x)
    it.owner.derive("z", lambda report: report["y"])
    it.owner.derive("nothing", lambda report: None)
    it.recorder().mean("x", [1.0], mask=[False])
    report = it.close()
    assert report == {}
    with raises("unknown_name", r'no "z".* no "y".* no "x": all its elements were masked'):
        report["z"]
    with raises("unknown_name", "returned no value"):
        report["nothing"]


def test_a_key_error_of_the_user_s_own_is_no_absence(metrics):
    metrics.derive("y", lambda report: {}["x"])
    with raises("rank_failed", "KeyError"):
        metrics.sync()


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        (2**63 - 1, 2**63 - 1),
        (-(2**63), -(2**63)),
        (True, 1),
        (np.bool_(True), 1),
        (np.uint8(7), 7),
        (torch.tensor(7), 7),
        (2.0, 2.0),
        (-0.0, -0.0),
        (5e-324, 5e-324),
        (-math.inf, -math.inf),
        (math.nan, math.nan),
        (Fraction(1, 4), 0.25),
        (np.array(0.5, np.float32), 0.5),
        (torch.tensor(0.5, dtype=torch.bfloat16), 0.5),
    ],
)
def test_integers_stay_integers_and_floats_keep_their_bits(metrics, returned, expected):
    metrics.derive("y", lambda report: returned)
    assert repr(metrics.local()["y"]) == repr(metrics.sync()["y"]) == repr(expected)


@pytest.mark.parametrize("returned", ["1", [1], np.ones(1), 1j, 2**63])
def test_anything_else_is_refused(metrics, returned):
    metrics.derive("y", lambda report: returned)
    with raises("rank_failed", "It returned .* Return"):
        metrics.sync()


def test_wrong_arguments(metrics):
    with raises("invalid_name"):
        metrics.derive("", twice_x)
    with raises("limit_exceeded"):
        metrics.derive("y" * 1025, twice_x)
    with raises("invalid_argument", "name is 3"):
        metrics.derive(3, twice_x)
    with raises("invalid_argument", "function is 3"):
        metrics.derive("y", 3)
    assert metrics.sync() == {}


def test_a_second_function_takes_the_place_of_the_first(metrics):
    metrics.derive("y", broken)
    metrics.derive("z", lambda report: report["y"] + 1)
    metrics.derive("y", twice_x)
    metrics.sum("x", 1)
    assert metrics.sync(reset=False) == {"x": 1, "y": 2, "z": 3}
    metrics.derive("y", None)
    metrics.derive("never derived", None)
    assert metrics.sync() == {"x": 1}


@each_agreeing_call
@pytest.mark.parametrize("failing", [[0], [2], [0, 1, 2]])
@pytest.mark.parametrize("guarded", [[], [2], [0, 1, 2]])
def test_an_exception_is_one_error_everywhere_and_loses_nothing(kind, failing, guarded):
    def program(group):
        it = kind(group)
        it.owner.derive("y", broken if group.rank in failing else twice_x)
        it.recorder().total("x", [group.rank + 1])
        guard = it.owner if group.rank in guarded else nullcontext()
        for step in range(2):
            with pytest.raises(rw.AgreedError) as caught, guard:
                it.close(step=step)
        error = caught.value
        assert isinstance(error.__cause__, ValueError) == (group.rank in failing)
        assert it.local()["x"] == group.rank + 1
        it.owner.derive("y", twice_x)
        assert it.close(step=2) == {"x": 6, "y": 12}
        return error.code, error.ranks, str(error)

    [(code, ranks, message)] = {(c, tuple(r), m) for c, r, m in rw.simulate(3, program)}
    assert (code, list(ranks)) == ("rank_failed", failing)
    assert '"y" failed (ValueError: no good)' in message


@pytest.mark.parametrize("reset", [True, False])
@pytest.mark.parametrize("next_call", ["sync", "start_sync", "save"])
def test_records_around_a_failure_count_once(reset, next_call):
    def program(group):
        metrics = rw.Metrics(group)

        def record(value):
            metrics.total("total", value)
            metrics.sum("x", value)

        record(1)
        metrics.sync()
        record(10)
        metrics.derive("y", broken)
        with raises("rank_failed"):
            metrics.sync(reset=reset)
        record(100)
        metrics.derive("y", twice_x)
        if next_call == "save":
            metrics.load(metrics.save())
        report = metrics.start_sync().result() if next_call == "start_sync" else metrics.sync()
        return report, metrics.sync()

    assert rw.simulate(2, program) == [({"total": 222, "x": 220, "y": 440}, {"total": 222})] * 2


def test_a_failure_does_not_swallow_a_sync_s_one_warning():
    def program(group):
        metrics = rw.Metrics(group, shard=0)
        metrics.sum("x", [1] * (group.rank + 1))
        metrics.derive("y", broken)
        with raises("rank_failed", 'Also: .*"x"'):
            metrics.sync()

    rw.simulate(2, program)


def test_a_started_sync_keeps_its_report_and_mismatches_no_later_call():
    def program(group):
        metrics = rw.Metrics(group)
        metrics.derive("y", broken if group.rank == 1 else twice_x)
        metrics.sum("x", 1)
        pending = metrics.start_sync(step=0)
        if group.rank == 1:
            with raises("rank_failed", "no good", rw.AgreedError), metrics:
                pending.result()
            metrics.derive("y", twice_x)
        first = pending.result()
        metrics.sum("x", 10)
        return first, metrics.sync(step=1)

    assert rw.simulate(2, program) == [({"x": 2, "y": 4}, {"x": 20, "y": 40})] * 2


def test_it_runs_on_the_thread_that_reads_a_started_sync_even_without_the_metrics():
    threads = []
    metrics = rw.Metrics(rw.Group.solo())
    metrics.derive("y", lambda report: threads.append(threading.get_ident()) or 1)
    pending = metrics.start_sync()
    metrics.snapshot()  # Waits for the worker.
    assert pending.done()
    assert threads == []
    del metrics
    assert pending.result() == pending.result() == {"y": 1}
    assert threads == [threading.get_ident()]


@each_agreeing_call
def test_local_leaves_out_what_fails_or_clashes(kind):
    it = kind(rw.Group.solo())
    for name, function in {"y": broken, "x": twice_x, "z": twice_x}.items():
        it.owner.derive(name, function)
    it.recorder().sum("x", [1])
    assert it.local() == {"x": 1, "z": 2}
    with raises("unknown_name", "ValueError: no good"):
        it.local()["y"]


@each_agreeing_call
@pytest.mark.parametrize("name", ["x", "x/key"])
def test_a_name_that_one_rank_has_recorded(kind, name):
    def program(group):
        it = kind(group)
        it.owner.derive(name, twice_x)
        rows = it.recorder()
        rows.sum("x" if group.rank == 0 else "other", [1], by="key")
        with raises("kind_conflict", "both recorded and derived", rw.AgreedError), it.owner:
            it.close()
        it.owner.derive(name, None)
        it.owner.derive("y", twice_x)
        return it.close()

    expected = {"x": 1, "x/key": 1, "other": 1, "other/key": 1, "y": 2}
    assert rw.simulate(2, program) == [expected] * 2


@each_call
@pytest.mark.parametrize("others", ["", "y", "zy"])
def test_ranks_that_derive_different_names(kind, others):
    def program(group):
        it = kind(group)
        for name in "yz" if group.rank == 0 else others:
            it.owner.derive(name, twice_x)
        it.recorder().sum("x", [1])
        with raises("call_mismatch", r'\("y", "z"\) on rank 0; .* on rank 1', ranks=[0, 1]):
            it.close()
        it.owner.derive("z", None)
        it.owner.derive("y", twice_x)
        return it.close()

    assert rw.simulate(2, program) == [{"x": 2, "y": 4}] * 2


def test_a_sync_does_not_pair_with_a_started_one():
    def program(group):
        it = [Window, Started][group.rank](group)
        it.owner.derive("y", twice_x)
        with raises("call_mismatch", "derive=.*derive_later="):
            it.close()
        return group.all(True)

    assert rw.simulate(2, program) == [True] * 2


@each_agreeing_call
def test_all_ranks_get_the_values_of_rank_0(kind):
    def program(group):
        it = kind(group)
        it.owner.derive("a", lambda report: [0.5, 7, None][group.rank])
        it.owner.derive("b", lambda report: [None, 7, 0.5][group.rank])
        it.recorder().sum("x", [1])
        return it.close()

    assert rw.simulate(3, program) == [{"a": 0.5, "x": 3}] * 3


def test_deriving_takes_one_more_exchange():
    transport = mock.Mock(
        rank=0, size=1, all_gather=mock.Mock(side_effect=lambda mine, _: bytes(mine))
    )
    metrics = rw.Metrics(rw.Group(transport))
    metrics.sync()
    assert transport.all_gather.call_count == 1
    metrics.derive("y", twice_x)
    metrics.derive("z", twice_x)
    metrics.sync()
    assert transport.all_gather.call_count == 3


def test_a_network_that_fails_between_the_exchanges_loses_nothing():
    transport = mock.Mock(
        rank=0, size=1, all_gather=mock.Mock(side_effect=lambda mine, _: bytes(mine))
    )
    metrics = rw.Metrics(rw.Group(transport))
    metrics.derive("y", lambda report: setattr(transport.all_gather, "side_effect", OSError))
    metrics.total("x", 5)
    with raises("transport_failed", "derived values"):
        metrics.sync()
    survivor = rw.Metrics(survivors := rw.Group.solo())
    survivor.load(metrics.save(survivors=survivors))
    assert survivor.sync() == {"x": 5}


@each_agreeing_call
def test_ctrl_c_in_a_function_stays_what_it_is_and_loses_nothing(kind):
    it = kind(rw.Group.solo())
    it.owner.derive("y", mock.Mock(side_effect=[KeyboardInterrupt, KeyboardInterrupt, 7]))
    it.recorder().sum("x", [1])
    for call in (it.local, it.close):
        with pytest.raises(KeyboardInterrupt):
            call()
    assert it.close() == {"x": 1, "y": 7}


def test_a_function_that_uses_its_own_metrics_is_refused(metrics):
    metrics.derive("y", lambda report: metrics.sync()["x"])
    with raises("rank_failed", "under way"):
        metrics.sync()


def test_a_sink_and_a_pickle_keep_it():
    chunks = []
    evaluation = rw.Evaluation(rw.Group.solo(), sink=chunks.append)
    evaluation.derive("y", twice_x)
    for sample in range(2):
        evaluation.batch([sample]).sum("x", [3])
        evaluation.flush()
    evaluation.derive("z", lambda report: report["misspelt"])
    report = pickle.loads(pickle.dumps(evaluation.finish())).metrics
    assert report == {"x": 6, "y": 12}
    with raises("unknown_name", "misspelt"):
        report["z"]


def test_it_reads_arrays(metrics):
    metrics.derive("busiest", lambda report: report.array("load").argmax())
    assert metrics.sync() == {}
    metrics.sum("load", [[1, 5, 2], [1, 0, 2]], shape=(3,))
    assert metrics.sync()["busiest"] == 1


def test_early_stopping_follows_it(metrics):
    metrics.derive("perplexity", lambda report: math.exp(report["loss"]))
    stopping, improved = rw.EarlyStopping("perplexity", patience=1), []
    for loss in (2, 1, 3):
        metrics.mean("loss", loss)
        improved.append(stopping.update(metrics.sync()))
    assert (improved, stopping.should_stop) == ([True, True, False], True)


class Model:
    def __init__(self, kind):
        self.scale = 2
        self.owner = kind(rw.Group.solo())
        self.owner.derive("y", self.scaled)

    def scaled(self, report):
        return self.scale * report["x"]


def test_the_copy_of_a_model_derives_with_its_own_method():
    model = Model(rw.Metrics)
    model.owner.sum("x", 1)
    twin = copy.deepcopy(model)
    twin.scale = 3
    twin.owner.derive("z", twice_x)
    assert (model.owner.sync(), twin.owner.sync()) == ({"x": 1, "y": 2}, {"x": 1, "y": 3, "z": 2})


@pytest.mark.parametrize(("kind", "call"), [(rw.Metrics, "sync"), (rw.Evaluation, "finish")])
def test_a_cycle_through_a_function_is_collected_even_after_a_failure(kind, call):
    model = Model(kind)
    model.owner.derive("z", lambda report, model=model: model.lacks_this)
    with raises("rank_failed"):
        getattr(model.owner, call)()
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_the_page_s_bleu_is_torchmetrics_at_any_world_size_and_after_resuming():
    [code] = [block for block in blocks(ROOT / "docs/results.md") if "def bleu" in block]
    page = {"math": math, "rw": rw, "group": rw.Group.solo()}
    exec(code, page)
    draw = random.Random(0)
    references = [draw.choices("abcdefg", k=draw.randint(1, 12)) for _ in range(23)]
    predictions = [" ".join(w for w in words if draw.random() < 0.85) for words in references]
    references = [" ".join(words) for words in references]

    def record(evaluation, ids):
        texts = ([each[i] for i in ids] for each in (predictions, references))
        page["record_bleu"](evaluation.batch(ids), *texts)

    def program(group, snapshot=None):
        evaluation = rw.Evaluation(
            group, plan=rw.Plan.distributed_sampler(23, world_size=group.size)
        )
        evaluation.derive("bleu", page["bleu"])
        if snapshot:
            evaluation.load(snapshot)
        for ids in evaluation.plan.batches(group.rank):
            record(evaluation, ids)
        return evaluation.finish().metrics["bleu"]

    begun = rw.Evaluation(rw.Group.solo(), size=23)
    record(begun, list(range(9)))
    snapshot = begun.save()
    found = [score for world in range(1, 9) for score in rw.simulate(world, program)]
    [score] = {*found, *rw.simulate(3, lambda group: program(group, snapshot))}
    expected = BLEUScore()(predictions, [[text] for text in references]).item()
    assert 0.3 < score < 0.9
    assert score == pytest.approx(expected, rel=1e-6)
