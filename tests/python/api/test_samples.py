"""pass@k, best of k and bootstrap intervals, against exact fractions and SciPy."""

import math
import pickle
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import stats

import rankwise as rw
import resampling
from raising import raises
from resampling import share_of_mean, share_of_score

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")

SIZE, PARTS, TOKENS, K = 23, 5, 4, 3
INTERVAL = {"interval": 0.9, "seed": 2**53 - 1, "resamples": 100}
RANDOM = np.random.default_rng(0)
CORRECT = RANDOM.random((SIZE, PARTS)) < RANDOM.random((SIZE, 1))
SCORES = RANDOM.normal(size=(SIZE, PARTS)) * 10.0 ** RANDOM.integers(-8, 8, (SIZE, PARTS))
LOSSES = RANDOM.normal(size=(SIZE, PARTS, TOKENS)).astype(np.float32)
MASK = RANDOM.random(LOSSES.shape) < 0.7
MASK[4] = False
WEIGHTS = RANDOM.random((SIZE, PARTS))
TASKS = np.arange(SIZE) % 2


def record(rows, ids, parts=slice(None)):
    """A row for each id: with one part each, or with all side by side."""
    options = {"by": TASKS[ids], **INTERVAL}
    rows.pass_at_k("pass", CORRECT[ids, parts], K, **options)
    rows.best_of_k("best", SCORES[ids, parts], K, **options)
    rows.mean("loss", LOSSES[ids, parts], mask=MASK[ids, parts], **options)
    rows.mean("weighted", LOSSES[ids, parts], weight=WEIGHTS[ids, parts], **options)


def report_of(name, shares, **interval):
    return {name + end: value for end, value in resampling.results(shares, **interval).items()}


@cache
def expected(spelling="{}"):
    formulas = {
        "pass": lambda i: share_of_score(resampling.pass_at_k(CORRECT[i], K)),
        "best": lambda i: share_of_score(resampling.best_of_k(SCORES[i], K)),
        "loss": lambda i: MASK[i].any() and share_of_mean(LOSSES[i][MASK[i]].tolist()),
        "weighted": lambda i: share_of_mean(
            LOSSES[i].ravel().tolist(), WEIGHTS[i].repeat(TOKENS).tolist()
        ),
    }
    report = {}
    for name, formula in formulas.items():
        for key, ids in {"": range(SIZE), "/0": range(0, SIZE, 2), "/1": range(1, SIZE, 2)}.items():
            shares = {spelling.format(i): share for i in ids if (share := formula(i))}
            report |= report_of(name + key, shares, **INTERVAL)
    return report


def alone(verb, values, *k, **options):
    evaluation = rw.Evaluation(rw.Group.solo())
    getattr(evaluation.batch(np.arange(len(values))), verb)("x", values, *k, **options)
    return evaluation.finish().metrics


@pytest.mark.parametrize("world", range(1, 9))
@pytest.mark.parametrize("sampler", ["distributed_sampler", "batch_shard", "strided", "contiguous"])
def test_the_same_bits_under_every_plan_and_by_its_ids(sampler, world):
    order = np.random.default_rng(world).permutation(SIZE)
    plan = getattr(rw.Plan, sampler)(SIZE, batch_size=3, world_size=world, order=order)

    def program(group):
        planned, in_parts = rw.Evaluation(group, plan=plan), rw.Evaluation(group, plan=plan)
        by_ids = rw.Evaluation(group, size=SIZE)
        for ids in plan.batches(group.rank):
            record(planned.batch(), ids)
            record(by_ids.batch(ids), ids)
            parts = np.tile(np.arange(PARTS), len(ids))
            record(in_parts.batch(part=parts), np.repeat(ids, PARTS), parts)
        return [evaluation.finish().metrics for evaluation in (planned, by_ids, in_parts)]

    assert rw.simulate(world, program) == [[expected()] * 3] * world


@pytest.mark.parametrize("spell", [int, "task/{}".format], ids=["integers", "text"])
@pytest.mark.parametrize("worlds", [(1, 8, 3), (5, 2, 7), (4, 6, 1)], ids=str)
def test_parts_scattered_over_batches_ranks_flushes_and_runs(worlds, spell):
    scattered = np.random.default_rng(worlds).permutation(SIZE * PARTS)

    def run(group, snapshot, work):
        evaluation = rw.Evaluation(group, size=SIZE, parts=PARTS, sink=lambda chunk: None)
        if snapshot:
            evaluation.load(snapshot)
        for step, some in enumerate(np.array_split(work, 4)):
            ids, parts = np.divmod(some[group.rank :: group.size], PARTS)
            record(evaluation.batch([spell(id) for id in ids], part=parts), ids, parts)
            if step == 1:
                evaluation.flush()
        return evaluation

    first, second, third = np.array_split(scattered, 3)
    once = rw.simulate(worlds[0], lambda group: run(group, None, first).save())[0]
    twice = rw.simulate(worlds[1], lambda group: run(group, once, second).save())[0]
    reports = rw.simulate(worlds[2], lambda group: run(group, twice, third).finish().metrics)
    assert reports == [expected("{}" if spell is int else "task/{}")] * worlds[2]


def test_a_plan_resumes_with_the_ids_that_remain():
    def run(group, snapshot, steps):
        plan = rw.Plan.batch_shard(SIZE, batch_size=2, world_size=group.size)
        evaluation = rw.Evaluation(group, plan=plan)
        if snapshot:
            evaluation.load(snapshot)
        for ids in evaluation.plan.batches(group.rank)[:steps]:
            record(evaluation.batch(), ids)
        return evaluation

    saved = rw.simulate(3, lambda group: run(group, None, 2).save())[0]
    assert rw.simulate(2, lambda g: run(g, saved, None).finish().metrics) == [expected()] * 2


@pytest.mark.parametrize("plan", [None, rw.Plan.strided(SIZE, batch_size=12)], ids=["ids", "plan"])
def test_a_batch_that_is_tried_again_counts_once(plan):
    evaluation = rw.Evaluation(rw.Group.solo(), plan=plan)
    for ids in np.split(np.arange(SIZE), [12]):
        rows = evaluation.batch(ids)
        record(rows, ids[::-1])
        rows.discard()
        record(rows, ids)
    assert pickle.loads(pickle.dumps(evaluation.finish())).metrics == expected()


@pytest.mark.parametrize(
    ("n", "c", "k"),
    [(1, 0, 1), (1, 1, 1), (200, 1, 100), (200, 7, 10), (200, 101, 100), (10_000, 3, 1000)],
)
def test_pass_at_k_is_the_unbiased_estimator(n, c, k):
    exact = 1 - Fraction(math.comb(n - c, k), math.comb(n, k))
    assert alone("pass_at_k", [np.arange(n) < c], k)["x"] == float(exact)
    assert float(exact) == pytest.approx(stats.hypergeom.sf(0, n, c, k))


@pytest.mark.parametrize("k", [1, 2, 150, 299, 300])
def test_the_best_of_k_of_1_to_n_has_a_closed_form(k):
    scores = np.random.default_rng(k).permutation(300) + 1
    assert alone("best_of_k", [scores], k)["x"] == k * 301 / (k + 1)


def test_an_interval_over_the_whole_range_of_float64():
    values = [[1e308, 5e-324], [-1e308, 1.0], [1e308, 1e308], [-3e-200, 0.0], [-1e308, -1e308]]
    shares = {id: share_of_mean(row) for id, row in enumerate(values)}
    assert alone("mean", values, **INTERVAL) == report_of("x", shares, **INTERVAL)


def test_an_interval_of_thousands_of_samples():
    values = np.random.default_rng(1).normal(size=2500)
    shares = {id: share_of_score(value) for id, value in enumerate(values)}
    assert alone("mean", values, **INTERVAL) == report_of("x", shares, **INTERVAL)


def test_an_interval_leaves_the_mean_and_its_counts_as_they_were():
    values = np.random.default_rng(2).normal(size=(3, 2500)).astype(np.float32)
    values[1, 1500] = np.nan
    plain, more = (alone("mean", values, nan="skip", **options) for options in ({}, INTERVAL))
    assert (more["x"], more.count("x"), more.skipped("x")) == (plain["x"], 7499, 1)


def test_the_reference_s_draws_are_poisson_and_independent():
    draws = np.array([resampling.draws(id, seed, 500) for id in range(50) for seed in (0, 1)])
    chances = [*stats.poisson.pmf(range(6), 1), stats.poisson.sf(5, 1)]
    seen = np.bincount(draws.clip(max=6).ravel())
    assert stats.chisquare(seen, np.multiply(chances, draws.size)).pvalue > 0.01
    assert abs(np.corrcoef(draws) - np.eye(100)).max() < 5 / math.sqrt(500)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_are_near_scipy_s_over_whole_samples(level):
    random = np.random.default_rng(3)
    # The tokens of a sample are alike, so resampling tokens would give a far narrower interval.
    losses = random.exponential(size=(400, 1)) + random.normal(0, 0.1, (400, 30))
    mask = np.arange(30) < random.integers(1, 31, (400, 1))
    correct = random.random((400, 8)) < random.random((400, 1)) ** 3
    scores = [resampling.pass_at_k(row, 4) for row in correct]

    def ratio(above, below, axis):
        return above.sum(axis) / below.sum(axis)

    options = {"interval": level, "resamples": 5000}
    for report, data in [
        (alone("mean", losses, mask=mask, **options), ((losses * mask).sum(1), mask.sum(1))),
        (alone("pass_at_k", correct, 4, **options), (scores, np.ones(400))),
    ]:
        low, high = stats.bootstrap(
            data, ratio, paired=True, confidence_level=level, method="percentile", rng=random
        ).confidence_interval
        ends = report["x/low"], report["x/high"]
        assert ends == pytest.approx((low, high), abs=(high - low) / 25)


def test_too_few_parts_name_the_sample_and_lose_nothing():
    def program(group):
        evaluation = rw.Evaluation(group)
        rows = evaluation.batch([f"task/{group.rank}"])
        rows.pass_at_k("pass@3", [[1, 0, 0]], 3, mask=[[1, 1, group.rank != 1]], by="math")
        rows.pass_at_k("pass@2", [[1, 0, 0]], 2)
        words = r'"pass@3/math", sample "task/1" has 2 parts, and k is 3.* smaller k; discard'
        with raises("incomplete_key", words, rw.AgreedError):
            evaluation.finish()
        evaluation.discard("pass@3")
        return evaluation.finish().metrics

    assert rw.simulate(3, program) == [{"pass@2": 2 / 3}] * 3


def test_a_row_of_too_many_parts_is_refused_at_once():
    rows = rw.Evaluation(rw.Group.solo()).batch([0])
    with raises("limit_exceeded", "up to 65536 parts"):
        rows.pass_at_k("x", np.zeros((1, 2**16 + 1)), 1)


def test_scores_given_to_pass_at_k_are_sent_to_best_of_k():
    with raises("invalid_label", r'sample "0" has the value 0\.5.* best_of_k'):
        alone("pass_at_k", [[0.5, 0.0]], 2)
    assert alone("best_of_k", [[0.5, 0.0]], 2) == {"x": 0.5}


def test_seeds_that_differ_are_both_named():
    def program(group):
        evaluation = rw.Evaluation(group)
        evaluation.batch([group.rank]).mean("x", [1], interval=0.95, seed=40 + group.rank)
        evaluation.finish()

    with raises("kind_conflict", "seed 40.* on rank 0.*seed 41.* on rank 1", rw.AgreedError):
        rw.simulate(2, program)


def test_a_metrics_sends_its_caller_to_an_evaluation():
    metrics = rw.Metrics(rw.Group.solo())
    with raises("invalid_argument", "for an interval, and a Metrics has none.* Evaluation"):
        metrics.mean("x", [1, 2], interval=0.95)
    with raises("invalid_argument", "parts together, and a Metrics has none.* Evaluation"):
        metrics.pass_at_k("x", [[1, 0]], 2)
    assert metrics.sync() == {}


def test_a_seed_or_resamples_need_an_interval():
    rows = rw.Evaluation(rw.Group.solo()).batch([0])
    with raises("invalid_argument", "a seed but no interval"):
        rows.mean("x", [1], seed=7)
    with raises("invalid_argument", "resamples but no interval"):
        rows.best_of_k("x", [1], 1, resamples=500)


def test_messages_spell_options_as_they_were_given():
    rows = rw.Evaluation(rw.Group.solo()).batch([0])
    rows.pass_at_k("x", [1], 1)
    with raises("kind_conflict", r"is a pass@k \(k 1\) already.*seed 3000000, resamples 100000"):
        rows.pass_at_k("x", [1], 1, interval=0.9, seed=3_000_000, resamples=100_000)
    with raises("limit_exceeded", "resamples 200000"):
        rows.mean("y", [1], interval=0.9, resamples=200_000)
