"""pass@k, best of k, and bootstrap intervals."""

from math import inf, nan

import resampling
from encoding import blob, count, fixed, listed, runs, snapshot, state, term, text
from language import (
    array,
    batch,
    call,
    case,
    error,
    exact_mean,
    finish,
    new,
    real,
    record,
    result,
    rows,
    sync,
    texts,
)
from resampling import best_of_k, pass_at_k, share_of_mean, share_of_score
from samplers import batches, plan

INTERVAL = {"interval": 0.9, "seed": 7, "resamples": 100}


def reported(shares, elements, name="x", **interval):
    found = resampling.results(shares, **interval)
    return {name + suffix: real(value, elements) for suffix, value in found.items()}


def scored(formula, parts_by_id, k, name="x", **interval):
    shares = {id: share_of_score(formula(parts, k)) for id, parts in parts_by_id.items()}
    return reported(shares, sum(map(len, parts_by_id.values())), name, **interval)


def one_sample(name, rules, verb, values, k, expected, **options):
    return case(
        name,
        rules,
        1,
        [new(size=1), batch(ids=[0]), rows(verb, [values], k=k, **options)],
        finish(expect=result([0], {"x": expected})),
    )


def estimators():
    yield case(
        "the parts of a sample lie on several ranks",
        "SAMPLE-1",
        2,
        [new(size=1), batch(0, [0, 0], part=[0, 1]), rows("best_of_k", [1, 4], 0, k=2)],
        [batch(1, [0], part=2), rows("best_of_k", [2], 1, k=2)],
        finish(expect=result([0, 0, 0], {"x": real(10 / 3, 3)}, parts=[0, 1, 2])),
    )
    for name, scores, k, best in [
        ("scores that cancel", [-1e16, 1.0, 1e16, 1.0], 1, 0.5),
        ("tied scores", [0.1, 0.3, 0.3, -0.7, 0.1], 3, best_of_k([0.1, 0.3, 0.3, -0.7, 0.1], 3)),
        ("negative zeros", [-0.0, -0.0], 2, 0.0),
        ("an infinity that is never the best", [-inf, 1.0, 4.0], 2, 3.0),
        ("an infinity that can be", [-inf, -inf, 4.0], 2, -inf),
        ("both infinities", [-inf, inf], 1, nan),
        ("a NaN", [nan, 1.0, 4.0], 2, nan),
    ]:
        yield one_sample(
            f"best of k with {name}", "SAMPLE-1", "best_of_k", scores, k, real(best, len(scores))
        )
    correct = [1] * 3 + [0] * 147
    expected = real(pass_at_k(correct, 70), 150)
    yield one_sample("pass@k past 64 bits", "SAMPLE-2", "pass_at_k", correct, 70, expected)
    yield one_sample(
        "parts that are masked or skipped are no parts",
        "SAMPLE-2",
        "pass_at_k",
        [1.0, nan, 0.0, 0.5, 0.0],
        2,
        real(2 / 3, 3, skipped=1),
        mask=[[1, 1, 1, 0, 1]],
        nan="skip",
    )
    yield case(
        "pass@k by task, without filler",
        "SAMPLE-2 STAT-8",
        2,
        [new(size=3), batch(0, texts("a", "c")), batch(1, texts("b", "a"))],
        rows("pass_at_k", [[1, 0, 0], [0, 0, 0]], 0, k=2, by=texts("code", "math")),
        rows("pass_at_k", [[1, 1, 0], [1, 1, 1]], 1, k=2, by=texts("code", "code")),
        finish(
            expect=result(
                "abc",
                {"x": exact_mean([2 / 3, 1, 0]) | {"count": 9, "keys": ["code", "math"]}}
                | scored(pass_at_k, {"a": [1, 0, 0], "b": [1, 1, 0]}, 2, "x/code")
                | {"x/math": real(0, 3)},
                repeats=1,
            )
        ),
    )


def faults():
    yield case(
        "pass@k of a score",
        "SAMPLE-2",
        2,
        [new(size=1), batch(1, [0]), rows("pass_at_k", [[1.0, 0.5]], 1, k=1)],
        call("evaluation.save", error=error("invalid_label", 1)),
        finish(error=error("invalid_label", 1)),
    )
    yield case(
        "a sample with fewer than k parts, and then with enough",
        "SAMPLE-3",
        2,
        [new(size=1), batch(0, [0]), rows("pass_at_k", [[1, 0]], 0, k=3)],
        finish(error=error("incomplete_key", 0)),
        call("evaluation.local", 0, expect=result([0])),
        [batch(1, [0], part=1), rows("pass_at_k", [[0, 0]], 1, k=3)],
        finish(expect=result([0, 0], {"x": real(3 / 4, 4)}, parts=[0, 1])),
    )

    def zeros(parts):
        return array("int8", [0], shape=[1, parts], strides=[0, 0])

    yield case(
        "a sample with too many parts",
        "SAMPLE-3",
        1,
        [new(size=1), batch(ids=[0])],
        rows("pass_at_k", zeros(2**16), k=1),
        call("evaluation.local", expect=result([0], {"x": real(0, 2**16)})),
        rows("pass_at_k", [1], k=1),
        finish(error=error("incomplete_key", 0)),
    )
    yield case(
        "a sample with too many parts over all keys",
        "SAMPLE-3",
        1,
        [new(size=1), batch(ids=[0]), rows("pass_at_k", zeros(2**16), k=1, by=[0])],
        rows("pass_at_k", [1], k=1, by=[1]),
        finish(error=error("incomplete_key", 0)),
    )
    refused = {
        "invalid_argument": [
            {"k": 0},
            {"seed": -1},
            {"resamples": 99},
            *({"interval": level} for level in (0, 1, 95, nan)),
        ],
        "limit_exceeded": [{"k": 2**16 + 1}, {"seed": 2**53}, {"resamples": 100_001}],
        "invalid_name": [{"by": texts("low")}, {"by": texts("high")}],
    }
    yield case(
        "options for samples that are out of range",
        "SAMPLE-6",
        1,
        [new(size=1), batch(ids=[0])],
        (
            rows("best_of_k", [1], error=error(code), **({"k": 1} | INTERVAL | options))
            for code, wrong in refused.items()
            for options in wrong
        ),
        rows("best_of_k", [[[1]]], k=1, error=error("invalid_shape")),
        rows("best_of_k", [1], k=1, by=texts("low")),
        finish(expect=result([0], {"x": real(1, 1, keys=["low"]), "x/low": real(1, 1)})),
    )
    yield case(
        "a Metrics has no samples",
        "SAMPLE-6",
        1,
        record("pass_at_k", [[1, 0]], k=1, error=error("invalid_argument")),
        record("best_of_k", [[1, 0]], k=1, error=error("invalid_argument")),
        record("mean", [1, 0], interval=0.95, error=error("invalid_argument")),
        sync(expect={}),
    )
    yield case(
        "a seed or resamples without an interval",
        "SAMPLE-6",
        1,
        [new(size=1), batch(ids=[0])],
        rows("mean", [1], seed=1, error=error("invalid_argument")),
        rows("pass_at_k", [1], k=1, resamples=200, error=error("invalid_argument")),
        record("mean", [1], resamples=200, error=error("invalid_argument")),
    )
    for option, other in {"k": 2, "interval": 0.95, "seed": 8, "resamples": 101}.items():
        usual = {"k": 1} | INTERVAL
        yield case(
            f"ranks differ in the {option} of a pass@k",
            "SAMPLE-6",
            2,
            [new(size=2), batch(0, [0]), rows("pass_at_k", [[1, 0]], 0, **usual)],
            [batch(1, [1]), rows("pass_at_k", [[1, 0]], 1, **(usual | {option: other}))],
            finish(error=error("kind_conflict", 0, 1)),
        )
    for name, copy, warnings in [("nearly equal", 0.50000001, 0), ("other", 0.6, 1)]:
        yield case(
            f"replicas with {name} scores for one of several parts",
            "SAMPLE-7 GUESS-4",
            2,
            [new(size=1, allow_repeats=True), batch(ids=[0, 0], part=[0, 1])],
            [rows("best_of_k", [0.5, 0.25], 0, k=2), rows("best_of_k", [copy, 0.25], 1, k=2)],
            finish(expect=result([0, 0], {"x": real(0.5, 2)}, parts=[0, 1], repeats=2)),
            call("evaluation.warnings", expect=warnings),
        )


def intervals():
    values = [[(7 * id + 3 * token) % 11 / 10 - 0.4 for token in range(3)] for id in range(11)]
    weights = [0.5 + id % 3 for id in range(11)]
    shares = {id: share_of_mean(values[id], [weights[id]] * 3) for id in range(11)}
    expected = reported(shares, 33, **INTERVAL)
    expected |= scored(best_of_k, dict(enumerate(values)), 2, "best", **INTERVAL)
    for world, by_plan in [(1, False), (3, False), (4, True)]:
        loader = plan("distributed_sampler", 11, 4, world)
        yield case(
            f"intervals at world {world}, by {'a plan' if by_plan else 'ids'}",
            "SAMPLE-4 SAMPLE-5",
            world,
            new(plan=loader) if by_plan else new(size=11),
            (
                [
                    batch(rank, None if by_plan else ids),
                    rows("mean", mine, rank, weight=[weights[id] for id in ids], **INTERVAL),
                    rows("best_of_k", mine, rank, "best", k=2, **INTERVAL),
                ]
                for rank, of_rank in enumerate(batches(loader))
                for ids in of_rank
                for mine in [[values[id] for id in ids]]
            ),
            finish(expect=result(range(11), expected, repeats=-11 % world)),
        )
    pair = reported({"": share_of_mean([1]), "é": share_of_mean([4])}, 2, interval=0.4)
    yield case(
        "an interval of two text ids, with the default seed and resamples",
        "SAMPLE-4 SAMPLE-5",
        1,
        [new(size=2), batch(ids=texts("é", "")), rows("mean", [4, 1], interval=0.4)],
        finish(expect=result(["", "é"], pair)),
    )
    yield case(
        "no interval for one sample, and none that is finite for an infinity",
        "SAMPLE-5",
        1,
        [new(size=2), batch(ids=[0, 1]), rows("mean", [[1, 2], [3, 4]], mask=[1, 0], **INTERVAL)],
        rows("mean", [1.0, inf], name="y", **INTERVAL),
        finish(
            expect=result(
                [0, 1],
                {
                    "x": real(1.5, 2),
                    "y": real(inf, 2),
                    "y/low": real(nan, 2),
                    "y/high": real(nan, 2),
                },
            )
        ),
    )


def saving():
    def metric(name, kind, parameters, elements, samples):
        heading = text(name) + count(4 * kind) + b"".join(map(term, parameters))
        return heading + blob(state(False, elements, samples))

    ten = text("10") + count(2) + term(0) + count(1) + term(1) + count(1)
    two = text("2") + count(2) + term(1) + count(2)
    sums = (text(id) + count(1) + count(2) + fixed(x) + fixed(0) for id, x in [("10", 5), ("2", 3)])
    table = listed(
        metric("best", 25, [3, 0, 0, 1000], 4, ten + two),
        metric("mean", 23, INTERVAL.values(), 2, b"".join(sums)),
        metric("pass", 24, [3, 0, 0, 1000], 4, ten + two),
    )
    head = text("") + count(0) * 3 + runs((2, 3, [0]), (10, 11, [0]))
    saved = snapshot(2, head + table + listed()).hex()

    def step(rank, ids, correct, values, part):
        return [
            batch(rank, ids, part=part),
            rows("pass_at_k", correct, rank, "pass", k=3),
            rows("best_of_k", correct, rank, "best", k=3),
            rows("mean", values, rank, "mean", **INTERVAL),
        ]

    yield case(
        "samples are saved while they lack parts",
        "SAMPLE-3 SAVE-6",
        2,
        [new(), step(0, [2], [[1, 1]], [3], 0), step(1, [10], [[1, 0]], [5], 0)],
        call("evaluation.save", expect=saved),
    )
    correct = {2: [1, 1, 0, 0], 10: [1, 0, 0, 0]}
    expected = scored(pass_at_k, correct, 3, "pass") | scored(best_of_k, correct, 3, "best")
    shares = {2: share_of_mean([3, 4]), 10: share_of_mean([5, 9])}
    expected |= reported(shares, 4, "mean", **INTERVAL)
    yield case(
        "samples get their other parts in a resumed pass",
        "SAMPLE-1 SAMPLE-5 SAVE-3",
        3,
        [new(), call("evaluation.load", bytes=saved), step(2, [2, 10], [[0, 0]] * 2, [4, 9], 1)],
        finish(expect=result([2, 2, 10, 10], expected, parts=[0, 1, 0, 1], sized=False)),
    )


def cases():
    for area in (estimators, faults, intervals, saving):
        yield from area()
