"""covariance, correlation, sem, top_k, last and throughput, against independent sources."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import top_k_accuracy_score

import rankwise as rw
from raising import raises

RANDOM = np.random.default_rng(0)
SIZE = 37
FEATURES = RANDOM.normal(size=(SIZE, 5)).astype(np.float32)
SCORES = RANDOM.integers(4, size=(SIZE, 6)) / 4
LABELS = RANDOM.integers(6, size=SIZE)
WEIGHTS = RANDOM.random(SIZE)
PLANS = rw.Plan.distributed_sampler, rw.Plan.batch_shard, rw.Plan.strided, rw.Plan.contiguous


def solo(verb, *arguments, **options):
    metrics = rw.Metrics(rw.Group.solo())
    getattr(metrics, verb)("x", *arguments, **options)
    return metrics.sync()


def exact_covariance(values, correction=1):
    """In two passes over whole numbers, with one rounding."""
    exact = [[Fraction(x) for x in row] for row in values.tolist()]
    scale = max(x.denominator for row in exact for x in row)
    whole = np.array([[int(x * scale) for x in row] for row in exact], dtype=object)
    n = len(whole)
    centred = n * whole - whole.sum(0)
    matrix = centred.T @ centred / ((n * scale) ** 2 * (n - correction))
    return matrix.tolist(), (whole.sum(0) / (n * scale)).tolist()


def with_outliers(values):
    values[3, 1], values[3, 2], values[5, 2] = 1.1e-30, -3.3e-41, 7.7e-25
    values[7, 4], values[:, 5] = 1.3e30, 0
    return values


SAMPLES = {
    "fewer rows than features": RANDOM.normal(size=(3, 7)).astype(np.float32),
    "several bands of features": RANDOM.normal(size=(60, 53)).astype(np.float32),
    "several products of rows": RANDOM.normal(size=(4200, 2)).astype(np.float32),
    "the largest digits": np.tile([[2**42 - 1, 1 - 2**42]], (2100, 1)) - np.eye(2100, 2, dtype=int),
    "outliers": with_outliers(RANDOM.normal(size=(300, 6)).astype(np.float32)),
    "float64 far from 0": 1e9 + RANDOM.normal(size=(40, 4)),
    "every magnitude": RANDOM.normal(size=(30, 4)) * 10.0 ** RANDOM.integers(-150, 150, (30, 4)),
    "int64": RANDOM.integers(-(2**63), 2**63, size=(20, 3)),
    "float16, transposed": RANDOM.normal(size=(4, 30)).astype(np.float16).T,
    "bool": RANDOM.random((20, 3)) < 0.5,
}


@pytest.mark.parametrize("values", SAMPLES.values(), ids=SAMPLES)
def test_a_covariance_is_exact(values):
    report = solo("covariance", values)
    assert (report.array("x").tolist(), report.array("x/mean").tolist()) == exact_covariance(values)
    assert report.count("x") == len(values)


def test_a_covariance_counts_whole_rows():
    values = FEATURES[:36].reshape(4, 9, 5).copy()
    values[0, 2, 3] = np.nan
    mask = LABELS[:36].reshape(4, 9) != LABELS[0]
    mask[0, 2] = True
    kept = mask & ~np.isnan(values).any(-1)
    report = solo("covariance", values, mask=mask, nan="skip", correction=0, by=list("abab"))
    assert report.array("x").tolist() == exact_covariance(values[kept], 0)[0]
    assert report.array("x/b").tolist() == exact_covariance(values[1::2][kept[1::2]], 0)[0]
    assert (report.count("x"), report.skipped("x")) == (kept.sum(), 1)


def test_what_is_not_finite_spoils_only_its_own_feature():
    values = FEATURES.astype(np.float64)
    values[4, 1], values[9, 3] = np.nan, np.inf
    report = solo("covariance", values)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(report.array("x"), np.cov(values, rowvar=False), rtol=1e-12)
    np.testing.assert_allclose(report.array("x/mean"), values.mean(0), rtol=1e-12)


def test_one_sample_has_a_mean_and_no_covariance():
    assert solo("covariance", [[1, 2]]).array_names() == ["x/mean"]
    assert solo("covariance", [[1, 2]], mask=False).array_names() == []


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_top_k_breaks_ties_as_scikit_learn_does(dtype):
    random, classes = np.random.default_rng(1), 2500
    scores = torch.from_numpy(random.integers(-3, 4, size=(3, 20, classes)) / 2).to(dtype)
    labels = random.integers(classes, size=(3, 20))
    labels[0, :3] = 0, classes - 1, -100
    kept = labels != -100
    for k in (1, 200, 900, 1300, 2300):
        report = solo("top_k", scores, labels, k, ignore=-100)
        assert report.count("x") == 59
        assert report["x"] == top_k_accuracy_score(
            labels[kept], scores.double().numpy()[kept], k=k, labels=range(classes)
        )


def record(rows, ids):
    rows.covariance("cov", FEATURES[ids])
    rows.correlation("r", FEATURES[ids, 0], SCORES[ids, 1])
    rows.sem("sem", FEATURES[ids, 2])
    rows.top_k("top", SCORES[ids], LABELS[ids], 2, weight=WEIGHTS[ids], by=LABELS[ids] % 2)


def contents(report):
    return dict(report) | {name: report.array(name).tolist() for name in report.array_names()}


@pytest.fixture(scope="module")
def one_process():
    metrics = rw.Metrics(rw.Group.solo())
    record(metrics, np.arange(SIZE))
    return contents(metrics.sync())


def test_they_agree_with_numpy_scipy_and_scikit_learn(one_process):
    features = FEATURES.astype(np.float64)
    expected = {
        "cov": np.cov(features, rowvar=False),
        "cov/mean": features.mean(0),
        "r": stats.pearsonr(features[:, 0], SCORES[:, 1]).statistic,
        "sem": stats.sem(features[:, 2]),
        "top": top_k_accuracy_score(LABELS, SCORES, k=2, sample_weight=WEIGHTS),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(one_process[name], value, rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("world", range(1, 9))
def test_the_same_bits_under_every_plan_and_by_ids(world, one_process):
    def program(group):
        found = []
        for make in PLANS:
            plan = make(SIZE, batch_size=3, world_size=world)
            for options in ({"plan": plan}, {"size": SIZE}):
                evaluation = rw.Evaluation(group, **options)
                for ids in plan.batches(group.rank):
                    record(evaluation.batch(ids), ids)
                found.append(contents(evaluation.finish().metrics))
        return found

    assert rw.simulate(world, program) == [[one_process] * 8] * world


@pytest.mark.parametrize("done", [4, 20], ids=["rows", "sums"])
def test_the_same_bits_through_save_and_resume(done, one_process):
    def run(group, ids, snapshot=None):
        evaluation = rw.Evaluation(group, size=SIZE)
        if snapshot:
            evaluation.load(snapshot)
        mine = ids[group.rank :: group.size]
        record(evaluation.batch(mine), mine)
        return contents(evaluation.finish().metrics) if snapshot else evaluation.save()

    first, rest = np.split(np.arange(SIZE), [done])
    [snapshot] = {rw.simulate(world, lambda group: run(group, first))[0] for world in (1, 3, 8)}
    assert rw.simulate(2, lambda group: run(group, rest, snapshot)) == [one_process] * 2


def test_a_sem_and_a_correlation_for_each_entry():
    x, y = FEATURES.astype(np.float64), SCORES[:, :5]
    np.testing.assert_allclose(solo("sem", x, shape=(5,)).array("x"), stats.sem(x), rtol=1e-12)
    found = solo("correlation", x, y, shape=(5,)).array("x")
    np.testing.assert_allclose(found, stats.pearsonr(x, y).statistic, rtol=1e-12)


def test_keys_over_several_dimensions_keep_rows_whole():
    values, labels = SCORES[:36].reshape(4, 9, 6), LABELS[:36].reshape(4, 9)
    odd = labels % 2 == 1
    report = solo("covariance", values, by=labels % 2)
    assert report.array("x/1").tolist() == exact_covariance(values[odd])[0]
    expected = top_k_accuracy_score(labels[odd], values[odd], k=2, labels=range(6))
    assert solo("top_k", values, labels, 2, by=labels % 2)["x/1"] == expected
    with raises("invalid_shape", "not for each feature"):
        solo("covariance", values, by=np.zeros(values.shape, int))


def test_a_top_k_state_does_not_grow_with_the_vocabulary():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.top_k("x", np.eye(8, 150_000, dtype=np.float32), np.arange(8), 5)
    assert len(metrics.save()) < 64


def test_an_error_names_both_widths():
    def program(group):
        metrics = rw.Metrics(group)
        metrics.covariance("x", np.ones((2, 3 + group.rank)))
        with raises("kind_conflict", "features 3.* rank 0.*features 4.* rank 1"):
            metrics.sync()

    rw.simulate(2, program)


TOKENS = RANDOM.integers(100, 200, size=(6, 8))
SECONDS = RANDOM.random((6, 8))


def train(metrics, group, steps):
    for step in steps:
        metrics.last("lr", 1 / (1 + step), step=step)
        metrics.throughput("rate", TOKENS[step, group.rank], SECONDS[step, group.rank], step=step)


def log_of(worlds):
    """After a step at each of these world sizes."""
    tokens = sum(int(TOKENS[step, :world].sum()) for step, world in enumerate(worlds))
    seconds = sum(Fraction(SECONDS[step, :world].max()) for step, world in enumerate(worlds))
    return {"lr": 1 / len(worlds), "rate": float(tokens / seconds)}


@pytest.mark.parametrize("world", range(1, 9))
def test_steps_follow_a_snapshot_from_another_world_size(world):
    def before(group):
        metrics = rw.Metrics(group)
        train(metrics, group, range(3))
        assert metrics.sync(reset=False) == log_of([3] * 3)
        return metrics.save()

    def after(group):
        metrics = rw.Metrics(group)
        metrics.load(snapshot)
        train(metrics, group, range(3, 6))
        return metrics.sync()

    snapshot = rw.simulate(3, before)[0]
    assert rw.simulate(world, after) == [log_of([3] * 3 + [world] * 3)] * world


def test_steps_follow_the_window_of_a_sync_that_failed():
    def program(group):
        metrics = rw.Metrics(group)
        train(metrics, group, range(3))
        pending = metrics.start_sync(label=f"rank {group.rank}")
        with raises("invalid_argument", "once a step"):
            metrics.throughput("rate", 1, 1.0, step=2)
        train(metrics, group, range(3, 6))
        with raises("call_mismatch"):
            pending.result()
        return metrics.start_sync().result()

    assert rw.simulate(2, program) == [log_of([2] * 6)] * 2


def test_replicas_count_once_in_a_throughput():
    def program(group):
        metrics = rw.Metrics(group, shard=group.rank // 2)
        metrics.throughput("rate", torch.ones(2, 5, dtype=torch.bool), 4, step=0)
        return metrics.sync()

    assert rw.simulate(4, program)[0] == {"rate": 5}


def test_a_last_value_for_each_key():
    report = solo("last", [0.1, 0.01], step=0, by=["head", "body"])
    assert report == {"x/body": 0.01, "x/head": 0.1, "x/max": 0.1, "x/min": 0.01}
