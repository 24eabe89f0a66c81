"""shape=, histograms and keys for each element."""

import functools
import math
import pickle
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises
from rankwise._data import values as package_values

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")

RANDOM = np.random.default_rng(0)
SIZE = 19
GATES = RANDOM.lognormal(sigma=4, size=(SIZE, 5, 3)).astype(np.float32)
MASK = RANDOM.random((SIZE, 5)) < 0.8
WEIGHTS = RANDOM.random(SIZE)
KEYS = RANDOM.integers(3, size=(SIZE, 5))
EDGES = np.geomspace(0.01, 100, 9)


@pytest.fixture
def metrics():
    return rw.Metrics(rw.Group.solo())


def record(recorder, ids):
    gates, mask, weights, keys = (x[ids] for x in (GATES, MASK, WEIGHTS, KEYS))
    recorder.total("total", gates, shape=(5, 3))
    recorder.mean("mean", gates, shape=(3,), weight=weights, mask=mask)
    recorder.std("std", gates, shape=(3,), by=keys)
    recorder.max("max", gates, shape=(5, 3), by=keys)
    recorder.quantile("p90", gates, 0.9, shape=(3,))
    recorder.histogram("counts", gates, EDGES, mask=mask, by=keys)
    recorder.histogram("weights", gates, EDGES, weight=weights)


def bits(report):
    arrays = {name: report.array(name) for name in report.array_names()}
    return repr(report), {name: (x.dtype, x.shape, x.tobytes()) for name, x in arrays.items()}


@pytest.fixture
def alone(metrics):
    record(metrics, np.arange(SIZE))
    return metrics.sync()


def test_arrays_agree_with_numpy(alone):
    gates, weights = GATES.astype(float), np.broadcast_to(WEIGHTS[:, None, None], GATES.shape)
    expected = {
        "total": gates.sum(0),
        "mean": np.average(gates[MASK], 0, weights[MASK]),
        "std": gates.std((0, 1), ddof=1),
        "std/1": gates[KEYS == 1].std(0, ddof=1),
        "max/2": np.where(KEYS[..., None] == 2, gates, -np.inf).max(0),
        "p90": np.quantile(gates, 0.9, (0, 1)),
        "counts": np.histogram(gates[MASK], EDGES)[0],
        "counts/0": np.histogram(gates[MASK & (KEYS == 0)], EDGES)[0],
        "weights": np.histogram(gates, EDGES, weights=weights)[0],
    }
    for name, array in expected.items():
        np.testing.assert_allclose(alone.array(name), array, rtol=1e-12, err_msg=name, strict=True)
    assert alone["std"] == pytest.approx(gates.std(ddof=1), rel=1e-12)
    assert alone["counts/below"] == (gates[MASK] < EDGES[0]).sum() > 0
    assert alone["weights/above"] == math.fsum(weights[gates > EDGES[-1]]) > 0


@pytest.mark.parametrize("world", range(1, 9))
def test_the_same_bits_under_every_plan(alone, world):
    def program(group):
        reports = []
        for kind in ("distributed_sampler", "batch_shard", "strided", "contiguous"):
            plan = getattr(rw.Plan, kind)(SIZE, batch_size=2, world_size=world)
            for options in ({"plan": plan}, {"size": SIZE}):
                evaluation = rw.Evaluation(group, **options)
                for ids in plan.batches(group.rank):
                    record(evaluation.batch(ids), ids)
                reports.append(bits(evaluation.finish().metrics))
        metrics = rw.Metrics(group)
        record(metrics, np.arange(group.rank, SIZE, world))
        return [*reports, bits(metrics.start_sync().result())]

    assert rw.simulate(world, program) == [[bits(alone)] * 9] * world


def test_the_same_bits_through_save_and_resume(alone):
    def first_run(group):
        ids = np.arange(group.rank, 8, group.size)
        metrics, evaluation = rw.Metrics(group), rw.Evaluation(group, size=SIZE)
        record(metrics, ids)
        record(evaluation.batch(ids), ids)
        return metrics.save(), evaluation.save()

    snapshots = rw.simulate(3, first_run)[0]

    def second_run(group):
        ids = np.arange(8 + group.rank, SIZE, group.size)
        metrics, evaluation = rw.Metrics(group), rw.Evaluation(group, size=SIZE)
        metrics.load(snapshots[0])
        evaluation.load(snapshots[1])
        record(metrics, ids)
        record(evaluation.batch(ids), ids)
        return bits(metrics.sync()), bits(evaluation.finish().metrics)

    assert rw.simulate(2, second_run) == [(bits(alone), bits(alone))] * 2


@pytest.mark.parametrize("leading", [(2500,), (2, 1250), (50, 50)])
def test_entries_of_many_blocks_are_exact(metrics, leading):
    random = np.random.default_rng(1)
    values = random.lognormal(sigma=5, size=(3, *leading)).astype(np.float32)
    values, mask = np.moveaxis(values, 0, -1), random.random(leading) < 0.9
    metrics.mean("x", values, shape=3, mask=mask)
    columns = values[mask].T.tolist()
    expected = [float(sum(map(Fraction, column)) / len(column)) for column in columns]
    assert metrics.sync().array("x").tolist() == expected


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64"])
@pytest.mark.parametrize("bins", [1, 2, 7, 5000])
def test_a_long_histogram_is_numpy_s(metrics, dtype, bins):
    random = np.random.default_rng(2)
    values = (random.integers(-160, 160, 3000) / 4).astype(dtype)
    mask, edges = random.random(3000) < 0.9, np.linspace(-35, 35, bins + 1)
    if values.dtype.kind == "f":
        values[2000], mask[2000] = np.nan, True
    metrics.histogram("x", values, edges, mask=mask)
    report, kept = metrics.sync(), values[mask].astype(float)
    assert report.array("x").tolist() == np.histogram(kept, edges)[0].tolist()
    outside = {"x/below": kept < -35, "x/above": kept > 35, "x/nan": np.isnan(kept)}
    assert report == {name: found.sum() for name, found in outside.items()}


@pytest.mark.parametrize(
    ("shape", "dimensions"),
    [
        ((3, 2), 2),
        ((9000, 2), 2),
        ((2, 17000), 2),
        ((6, 5, 4), 2),
        ((6, 5, 4), 3),
        ((5, 4, 300), 2),
    ],
)
def test_keys_of_several_dimensions(metrics, shape, dimensions):
    random = np.random.default_rng(3)
    values, mask = random.integers(1000, size=shape), np.arange(shape[0]) != 1
    keys = random.integers(4, size=shape[:dimensions][::-1]).T
    metrics.sum("x", values, by=keys, mask=mask)
    expected = {f"x/{key}": values[mask][keys[mask] == key].sum() for key in np.unique(keys)}
    assert metrics.sync() == expected | {"x": values[mask].sum()}


def test_the_keys_of_scores_follow_their_labels(metrics):
    random = np.random.default_rng(4)
    scores, labels = random.random((6, 9, 3)), random.integers(3, size=(6, 9))
    keys = random.integers(2, size=(6, 9))
    metrics.auroc("x", scores, labels, by=keys)
    metrics.auroc("y", scores[keys == 1], labels[keys == 1])
    report = metrics.sync()
    assert report["x/1"] == report["y"] != report["x"]


@pytest.mark.parametrize("verb", ["auroc", "average_precision", "classify"])
def test_the_labels_of_a_sample_share_its_key(metrics, verb):
    random = np.random.default_rng(5)
    values, labels = random.integers(2, size=(2, 6, 9, 3))
    keys = random.integers(2, size=(6, 9))
    options = {"classes": 3, "multilabel": True} if verb == "classify" else {}
    record = functools.partial(getattr(metrics, verb), average="macro", **options)
    record("x", values, labels, by=keys)
    record("y", values[keys == 1], labels[keys == 1])
    with raises("invalid_shape", "Give a key for each sample"):
        record("x", values, labels, by=labels)
    report, suffix = metrics.sync(), "/f1" if verb == "classify" else ""
    assert report[f"x/1{suffix}"] == report[f"y{suffix}"] != report[f"x{suffix}"]


def test_an_interval_takes_a_key_for_each_element_and_no_shape():
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch(np.arange(SIZE))
    rows.mean("x", GATES, by=KEYS, interval=0.9, resamples=100)
    rows.mean("y", GATES, mask=KEYS == 1, interval=0.9, resamples=100)
    with raises("invalid_argument", "interval cannot have"):
        rows.mean("z", GATES, shape=3, interval=0.9)
    report = evaluation.finish().metrics
    assert report["x/1/low"] == report["y/low"] < report["y/high"] == report["x/1/high"]


def test_text_keys_of_several_dimensions(metrics):
    values, keys = [[1, 2], [4, 8]], [["a", "b"], ("b", 7)]
    for spelled in (keys, np.array(keys), np.array(keys, object)):
        metrics.sum("x", values, by=spelled)
        metrics.sum("x", np.zeros((0, 2), int), by=np.zeros((0, 2), str))
        assert metrics.sync() == {"x": 15, "x/7": 8, "x/a": 1, "x/b": 6}
    with raises("invalid_shape", "differ in shape"):
        metrics.sum("x", values, by=[["a", "b"], ["b"]])
    with raises("invalid_dtype", "A key is None"):
        metrics.sum("x", values, by=[["a", "b"], ["b", None]])
    endless = []
    endless += [endless, endless]
    with raises("limit_exceeded", "contains itself"):
        metrics.sum("x", values, by=endless)


def test_a_shape_is_an_int_or_ints(metrics):
    values = torch.ones(3, 2)
    for shape in (2, np.int64(2), [2], (np.int32(2),), values.shape[1:]):
        metrics.sum("x", values, shape=shape)
    assert metrics.sync().array("x").tolist() == [15, 15]
    for wrong in (2.0, "two", (None,), (2**70,)):
        with raises("invalid_argument", "Give a tuple of ints"):
            metrics.sum("x", values, shape=wrong)


@pytest.mark.parametrize("verb", ["sum", "total", "mean"])
def test_a_tensor_with_a_shape_is_not_summed_on_its_device(metrics, verb):
    # The binding asks about any tensor that is not a plain one on the CPU.
    values = torch.nn.Parameter(torch.tensor([[1.0, 2.0]]))
    with mock.patch.object(package_values, "summed_on_device", return_value=None) as summing:
        getattr(metrics, verb)("x", values, shape=(2,))
        assert not summing.called
        getattr(metrics, verb)("y", values)
        assert summing.called
    assert metrics.sync().array("x").tolist() == [1, 2]


def test_an_error_names_both_shapes_or_both_edges():
    def program(group):
        metrics, edges = rw.Metrics(group), np.arange(20.0)
        metrics.mean("x", np.ones(2 + group.rank), shape=2 + group.rank)
        with raises("kind_conflict", r"shape \[2\] on rank 0; .*shape \[3\] on rank 1"):
            metrics.sync()
        metrics.discard()
        metrics.histogram("x", 1, [0, 0.5 + group.rank])
        with raises("kind_conflict", r"edges 0, 0.5\) on rank 0; .*edges 0, 1.5\) on rank 1"):
            metrics.sync()
        metrics.discard()
        edges[10] += group.rank / 2
        metrics.histogram("x", 1, edges)
        with raises("kind_conflict", "20 edges from 0 to 19 .* on rank 0; .*20 edges .* on rank 1"):
            metrics.sync()

    rw.simulate(2, program)


def test_the_largest_arrays(metrics):
    most = 2**16
    with raises("limit_exceeded", "65537 bins"):
        metrics.histogram("bins", 0, np.arange(most + 2))
    metrics.histogram("bins", most, np.arange(most + 1))
    metrics.count("entries", np.zeros((256, 256)), shape=(256, 256))
    report = metrics.sync()
    assert report.array("bins").nonzero()[0].tolist() == [most - 1]
    assert (report.array("entries") == np.ones((256, 256))).all()


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_pickled_result_has_its_arrays(alone, protocol):
    evaluation = rw.Evaluation(rw.Group.solo())
    record(evaluation.batch(np.arange(SIZE)), np.arange(SIZE))
    again = pickle.loads(pickle.dumps(evaluation.finish(), protocol))
    assert bits(again.metrics) == bits(alone)


def test_a_report_prints_its_arrays_after_its_table(metrics):
    metrics.sum("x", [[1, 2], [3, 4]], shape=(2, 2))
    metrics.mean("a\nb", np.arange(100), shape=100)
    assert str(metrics.sync()).splitlines() == [
        "metric  value  count",
        "'a\\nb'   49.5    100",
        "x          10      4",
        "'a\\nb' = [ 0.,  1.,  2., ..., 97., 98., 99.]",
        "x = [[1, 2],",
        "     [3, 4]]",
    ]


def test_what_falls_in_no_bin_has_the_type_of_the_bins(metrics):
    metrics.histogram("counts", [-1, 9, math.nan], [0, 1])
    metrics.histogram("weights", [-1, 9, math.nan], [0, 1], weight=2)
    assert {name: repr(value) for name, value in metrics.sync().items()} == {
        f"{name}/{suffix}": value
        for name, value in {"counts": "1", "weights": "2.0"}.items()
        for suffix in ("below", "above", "nan")
    }


def test_a_key_that_is_spelled_like_a_result_is_refused_at_once(metrics):
    for key, record in {
        "nan": lambda by: metrics.histogram("x", [1], [0, 1], by=by),
        "mean": lambda by: metrics.covariance("x", [[1]], by=by),
        "max": lambda by: metrics.last("x", [1], step=0, by=by),
    }.items():
        with raises("invalid_name", f'the key "{key}"', rw.InputError):
            record([key])
    assert metrics.sync().to_json() == '{"values":{},"arrays":{}}'


def record_bins(rows, keys):
    """Up to 256 keys."""
    rows.histogram("x", np.zeros(len(keys)), np.arange(4097), by=keys)


def record_features(rows, keys):
    """Up to 4 keys."""
    rows.covariance("x", np.ones((len(keys), 4096)), by=keys)


@pytest.mark.parametrize(("record", "most"), [(record_bins, 256), (record_features, 4)])
@pytest.mark.parametrize("way", ["one rank", "ranks", "replicas", "states", "evaluation"])
def test_keys_times_the_size_of_an_array_are_limited(record, most, way):
    def program(group):
        keys = np.arange(most + 1)
        if way == "evaluation":
            owner = rw.Evaluation(group)
            rows = owner.batch(keys[group.rank :: 2])
            record(rows, keys[group.rank :: 2])
            rows.max("other", [7] * len(rows))
            close = lambda: owner.finish().metrics  # noqa: E731
        else:
            owner = rw.Metrics(group, shard=0 if way == "replicas" else None)
            if way == "states":
                worker = rw.Metrics(rw.Group.solo())
                record(worker, keys)
                owner.absorb(worker.take())
            else:
                record(owner, keys[group.rank :: 2] if way == "ranks" else keys)
            owner.max("other", 7)
            close = owner.sync
        with raises("limit_exceeded", f"limit of {most} keys", rw.AgreedError):
            close()
        owner.discard("x")
        return close()

    for report in rw.simulate(1 if way == "one rank" else 2, program):
        assert (report, report.array_names()) == ({"other": 7}, [])


def test_the_last_key_within_the_limit_is_reported(metrics):
    record_bins(metrics, np.arange(256))
    assert len(metrics.local().keys_of("x")) == 256
    record_bins(metrics, [256])
    assert metrics.local().array_names() == []


def test_keys_times_entries_are_limited(metrics):
    keys = np.arange(2**16)
    metrics.count("x", keys, by=keys, shape=2**16)
    with raises("limit_exceeded", r"limit of 16 keys.*shape \[65536\]"):
        metrics.sync()
