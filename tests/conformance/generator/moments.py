import math
import random
from fractions import Fraction
from itertools import chain

import formulas
from encoding import count, fixed, integer, listed, metric, snapshot, term
from language import (
    array,
    average,
    batch,
    call,
    case,
    error,
    exact_weights,
    float32,
    merged,
    new,
    real,
    record,
    result,
    rounded,
    rows,
    spread,
    still_works,
    sync,
    whole,
)
from samplers import evaluate, plan
from statistic import paired

SHAPE, ARGUMENT = error("invalid_shape"), error("invalid_argument")


def standard_errors():
    def sem(name, values_by_rank, weights=None, correction=1):
        values = list(chain(*values_by_rank))
        every = exact_weights(values, weights and list(chain(*weights)))
        samples = sum(every) ** 2 / sum(weight**2 for weight in every)
        exact = formulas.variance(values, every, correction) / samples
        return case(
            name,
            "MOMENT-1",
            len(values_by_rank),
            (
                record("sem", mine, rank, weight=weights and weights[rank], correction=correction)
                for rank, mine in enumerate(values_by_rank)
            ),
            sync(expect={"x": real(formulas.root(exact), len(values))}),
        )

    yield sem("the standard error of an accuracy", [[1, 0, 1], [], [1, 1, 0, 1]])
    yield sem("a standard error without correction", [[1e9 + 0.1], [1e9, 1e9 + 0.7]], correction=0)
    yield sem("a weighted standard error", [[1.5, 0.1], [7.0]], weights=[[2, 0.3], [5]])
    yield merged("one sample has no standard error", "MOMENT-1", "sem", [[4], []], None)
    yield merged(
        "an infinity has no standard error", "MOMENT-1", "sem", [[1.0], [math.inf]], real("nan", 2)
    )


def pearson(xs, ys):
    """In two passes, where rankwise makes one."""
    xs, ys = ([Fraction(value) - average(side) for value in side] for side in (xs, ys))
    together = sum(x * y for x, y in zip(xs, ys, strict=True))
    size = formulas.root(together**2 / (sum(x * x for x in xs) * sum(y * y for y in ys)))
    return real(-size if together < 0 else size, len(xs))


def correlations():
    def correlation(name, pairs_by_rank, expected, **options):
        outcome = {"expect": {"x": expected} if expected else {}}
        return paired(name, "MOMENT-2", "correlation", "y", pairs_by_rank, outcome, **options)

    chance = random.Random(17)
    xs, ys = ([float32(chance.uniform(-1, 1)) for _ in range(40)] for _ in range(2))
    halves = [(array("float32", xs[i::2]), array("float32", ys[i::2])) for i in range(2)]
    yield correlation("a correlation of float32", halves, pearson(xs, ys))
    yield correlation(
        "ranks that each rise fall together",
        [([1, 2], [8, 9]), ([], []), ([7, 9], [0, 1])],
        pearson([1, 2, 7, 9], [8, 9, 0, 1]),
    )
    far = [1e9 + 0.1, 1e9 + 0.3, 1e9 + 0.2], [1e-200, 5e-200, 2e-200]
    yield correlation("a correlation far from 0, and of tiny values", [far], pearson(*far))
    yield correlation("a straight line", [([0.1], [-3]), ([0.7], [-4])], real(-1, 2))
    yield correlation("a constant has no correlation", [([0.1, 0.1], [1, 2])], None)
    yield correlation("one pair has no correlation", [(math.nan, 1)], None)
    yield correlation("an infinity has no correlation", [([1, 2], [math.inf, 1])], real("nan", 2))
    yield correlation(
        "a correlation skips a whole pair",
        [([1, 2, 3, math.nan], [1, math.nan, 2, 0])],
        real(1, 2, skipped=2),
        nan="skip",
    )
    yield case("a y for each x", "MOMENT-2", 1, record("correlation", [1, 2], y=[1], error=SHAPE))


def saved(*metrics):
    return call("metrics.save", expect=snapshot(1, listed(*metrics)).hex())


def covariance_state(samples, skipped=0):
    columns = [[Fraction(x) for x in column] for column in zip(*samples, strict=True)]
    if len(samples) <= len(columns):
        state = b"".join(sorted(b"".join(map(term, sample)) for sample in samples))
    else:
        state = b"".join(count(2) + fixed(sum(column)) for column in columns) + b"".join(
            fixed(sum(x * y for x, y in zip(one, other, strict=True)))
            for i, one in enumerate(columns)
            for other in columns[i:]
        )
    parameters = term(len(columns)) + term(1)
    return metric("x", 13, True, len(samples), state, skipped, after_verb=parameters)


def float64s(data, shape, samples):
    return {"array": array("float64", data, shape=shape), "count": samples}


def moments_of(samples, correction=1):
    """In two passes, where rankwise makes one."""
    columns = list(zip(*samples, strict=True))
    n, d = len(samples), len(columns)
    results = {"x/mean": float64s([rounded(average(column)) for column in columns], [d], n)}
    if n <= correction:
        return results
    centred = [[Fraction(x) - average(column) for x in column] for column in columns]
    entries = [
        rounded(sum(x * y for x, y in zip(one, other, strict=True)) / (n - correction))
        for one in centred
        for other in centred
    ]
    return results | {"x": float64s(entries, [d, d], n)}


def covariances():
    chance = random.Random(18)
    samples = [[chance.gauss(0, 10**power) for power in (-9, 0, 9)] for _ in range(7)]
    yield case(
        "a covariance with and without a correction, and of one sample",
        "MOMENT-4",
        3,
        spread("covariance", samples[:2], [], samples[2:]),
        sync(expect=moments_of(samples)),
        spread("covariance", samples[:1], samples[1:2], correction=0),
        sync(expect=moments_of(samples[:2], 0)),
        record("covariance", samples[:1], 2),
        sync(expect=moments_of(samples[:1])),
    )
    spoiled = float64s([2.0, math.nan, math.nan, math.nan], [2, 2], 2)
    yield case(
        "an infinity spoils only its own feature",
        "MOMENT-4",
        2,
        spread("covariance", [[1, math.inf]], [[3, 0.5]]),
        sync(expect={"x": spoiled, "x/mean": float64s([2.0, math.inf], [2], 2)}),
    )
    for name, size in (("its rows", 3), ("its sums", 4), ("the sums of rows and of sums", 7)):
        yield case(
            f"a covariance's state is {name}",
            "MOMENT-4 WIRE-4",
            2,
            record("covariance", samples[:2], 0),
            record("covariance", samples[2:size], 1),
            saved(covariance_state(samples[:size])),
        )
    yield case(
        "a mask or a NaN leaves out a whole sample",
        "MOMENT-3",
        1,
        record("covariance", [[1.5, 2], [3, math.nan], [5, 6]], mask=[1, 1, 0], nan="skip"),
        record("covariance", []),
        saved(covariance_state([[1.5, 2]], skipped=1)),
    )
    yield case(
        "the shapes that a covariance refuses",
        "MOMENT-3 MOMENT-4",
        1,
        record("covariance", [1, 2], error=SHAPE),
        record("covariance", [[1, 2]], mask=[[1, 0]], error=SHAPE),
        record("covariance", [[]], error=ARGUMENT),
        record(
            "covariance",
            array("float32", [1], shape=[1, 4097], strides=[0, 0]),
            error=error("limit_exceeded"),
        ),
        sync(expect={}),
    )
    yield case(
        "ranks with different numbers of features",
        "MOMENT-3",
        2,
        record("covariance", [[1, 2]], 0),
        record("covariance", [[1, 2, 3]], 1),
        sync(error=error("kind_conflict", 0, 1)),
        still_works(),
    )


def top_k():
    def accuracy(name, pairs_by_rank, k, expected, **options):
        outcome = {"expect": {"x": expected} if expected else {}}
        rules = "MOMENT-3 MOMENT-5"
        return paired(name, rules, "top_k", "labels", pairs_by_rank, outcome, k=k, **options)

    rising = [0.1, 0.2, 0.7]
    yield accuracy("top 2", [([rising] * 2, [0, 1]), ([], []), (rising, 2)], 2, real(2 / 3, 3))
    yield accuracy("top k of negative integers", [([[-5, -1, -3]] * 2, [0, 2])], 2, real(0.5, 2))
    for dtype in ("int8", "float16", "bfloat16", "float32", "float64"):
        level = array(dtype, [1, 1, 1], shape=[3, 3], strides=[0, 1])
        yield accuracy(
            f"of equal {dtype} scores the higher class comes first",
            [(level, [0, 1, 2])],
            2,
            real(6 / 7, 3),
            weight=[1, 2, 4],
        )
    zeros = [([[0.0, -0.0]], [1]), ([[-0.0, 0.0]], [1])]
    yield accuracy("a score of -0 ties with 0", zeros, 1, real(1, 2))
    holed = [([[math.nan, 1], [0, math.inf]], [1, 1])]
    yield accuracy("a NaN among the scores", holed, 1, real("nan", 2))
    yield accuracy("a NaN score skips its sample", holed, 1, real(1, 1, skipped=1), nan="skip")
    yield accuracy("top k of ignored samples", holed, 1, None, ignore=1)
    yield case(
        "the arguments that top k refuses",
        "MOMENT-5",
        2,
        record("top_k", [rising], labels=[0], k=0, error=ARGUMENT),
        record("top_k", [rising], labels=[0], k=4, error=ARGUMENT),
        record("top_k", rising, labels=[0, 1, 0], k=1, error=SHAPE),
        record("top_k", [rising], 1, labels=[3], k=1),
        sync(error=error("invalid_label", 1)),
    )
    yield case(
        "ranks with different k",
        "MOMENT-3",
        2,
        (record("top_k", [rising], rank, labels=[0], k=rank + 1) for rank in range(2)),
        sync(error=error("kind_conflict", 0, 1)),
    )

    def each_batch(rank, ids):
        return rows("top_k", [rising] * len(ids), rank, labels=[i % 3 for i in ids], k=2)

    outcome = {"expect": result(range(7), {"x": real(4 / 7, 7)}, repeats=2)}
    for by_plan in (False, True):
        yield case(
            f"top k leaves out filler, {'under a plan' if by_plan else 'by ids'}",
            "MOMENT-3",
            3,
            evaluate(plan("distributed_sampler", 7, 2, 3), by_plan, outcome, each_batch),
        )


def last_values():
    yield case(
        "the last value is that of the greatest step, on whichever rank",
        "MOMENT-6",
        2,
        record("last", 0.3, step=1),
        record("last", 0.1, 1, step=2),
        record("last", 0.9, 0, step=3, mask=0),
        sync(expect={"x": real(0.1, 3)}),
        record("last", 2**62 + 1, step=4),
        sync(expect={"x": whole(2**62 + 1, 2)}),
        sync(expect={}),
    )
    yield case(
        "last values that differ give their ends",
        "MOMENT-6",
        3,
        (record("last", value, rank, step=5) for rank, value in enumerate([2, 7.5, -1])),
        sync(expect={"x/max": real(7.5, 3), "x/min": real(-1, 3)}),
        (record("last", value, rank, step=6) for rank, value in enumerate([2, math.nan, 2])),
        sync(expect={"x": real("nan", 3)}),
    )


def throughputs():
    def step(number, *seconds):
        return [record("throughput", 100, r, seconds=s, step=number) for r, s in enumerate(seconds)]

    yield case(
        "a step lasts as long as on its slowest rank",
        "MOMENT-7",
        2,
        step(1, 1, 2),
        sync(reset=False, expect={"x": real(100, 2)}),
        step(2, 3, 1),
        sync(expect={"x": real(80, 4)}),
        step(3, 0.1),
        record("throughput", [], 1, seconds=0.3, step=3),
        sync(expect={"x": real(rounded(100 / Fraction(0.3)), 1)}),
        step(4, 0, 0),
        sync(expect={}),
    )
    yield case(
        "the arguments that a throughput refuses",
        "MOMENT-7",
        1,
        (record("throughput", 1, seconds=s, step=1, error=ARGUMENT) for s in (-1, math.inf)),
        record("throughput", 1, seconds=1, step=1, by=3, error=ARGUMENT),
        sync(expect={}),
    )

    earlier = metric("x", 18, False, 8, count(2) + fixed(800) + listed(integer(7) + term(4)))
    yield case(
        "a loaded throughput comes before the steps that follow",
        "MOMENT-7 MOMENT-8",
        2,
        call("metrics.load", bytes=snapshot(1, listed(earlier)).hex()),
        record("throughput", 100, seconds=1, step=7, error=ARGUMENT),
        step(8, 1, 1),
        sync(expect={"x": real(200, 10)}),
    )


def step_orders():
    yield case(
        "steps that repeat or fall",
        "MOMENT-8",
        1,
        [record("last", 0.5, name="a", step=5)] * 2,
        record("throughput", 6, name="b", seconds=2, step=5),
        record("throughput", 6, name="b", seconds=2, step=5, error=ARGUMENT),
        sync(expect={"a": real(0.5, 2), "b": real(3, 1)}),
        record("last", 0.25, name="a", step=4, error=ARGUMENT),
        call("metrics.discard", name="a"),
        record("last", 0.25, name="a", step=4),
        record("throughput", 6, name="b", seconds=2, step=4, error=ARGUMENT),
        call("metrics.discard"),
        record("throughput", 8, name="b", seconds=2, step=4),
        sync(expect={"b": real(4, 1)}),
    )
    yield case(
        "an evaluation has no steps",
        "MOMENT-8",
        1,
        new(),
        batch(0, [0]),
        rows("last", [1], step=1, error=ARGUMENT),
        rows("throughput", [1], seconds=1, step=1, error=ARGUMENT),
    )


def encodings():
    def total(value):
        return count(2) + fixed(value)

    moments = total(4) + total(3) + fixed(10) + fixed(-1) + fixed(29)
    squares = total(4) + fixed(0) + fixed(10) + fixed(2)
    steps = listed(integer(-1) + term(0.5), integer(3) + term(2))
    yield case(
        "the states of a correlation, a last value, a sem, a throughput and a top k",
        "WIRE-4",
        1,
        record("correlation", [1, 3], name="c", y=[5, -2]),
        record("last", [4, 1], name="l", step=9),
        record("sem", [1, 3], name="s"),
        record("throughput", 5, name="t", seconds=0.5, step=-1),
        record("throughput", 6, name="t", seconds=2, step=3),
        record("top_k", [[1, 2, 3]] * 2, name="u", labels=[0, 1], k=2),
        saved(
            metric("c", 14, False, 2, moments),
            metric("l", 17, False, 2, integer(9) + term(1) + term(4)),
            metric("s", 15, False, 2, squares, after_verb=term(1)),
            metric("t", 18, False, 2, total(11) + steps),
            metric("u", 16, False, 2, total(1) + fixed(0), after_verb=term(3) + term(2)),
        ),
    )


def cases():
    yield from standard_errors()
    yield from correlations()
    yield from covariances()
    yield from top_k()
    yield from last_values()
    yield from throughputs()
    yield from step_orders()
    yield from encodings()
