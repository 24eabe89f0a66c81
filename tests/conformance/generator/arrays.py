"""The cases of results that are arrays, and of keys for each element."""

from math import inf, nan, sqrt

from encoding import blob, count, fixed, integer, listed, sent, snapshot, state, term, text
from language import (
    array,
    batch,
    call,
    case,
    error,
    exact_mean,
    exact_sum,
    finish,
    merged,
    new,
    real,
    record,
    result,
    rows,
    spread,
    still_works,
    sync,
    texts,
    whole,
)
from samplers import evaluate, plan


def reals(*data, shape=None):
    return {"dtype": "float64", "shape": shape or [len(data)], "data": list(map(float, data))}


def wholes(*data, shape=None):
    return {"dtype": "int64", "shape": shape or [len(data)], "data": list(data)}


def entries():
    values = [[1, 10], [[2, 20], [6, 30]], []]
    for verb, expected in {
        "sum": whole(69, 6, array=wholes(9, 60)),
        "count": whole(6, 6, array=wholes(3, 3)),
        "mean": real(11.5, 6, array=reals(3, 20)),
        "min": whole(1, 6, array=wholes(1, 10)),
        "max": whole(30, 6, array=wholes(6, 30)),
        "var": real(129.5, 6, array=reals(7, 100)),
        "std": real(sqrt(129.5), 6, array=reals(sqrt(7), 10)),
        "median": real(8, 6, array=reals(2, 20)),
    }.items():
        yield merged(f"a {verb} for each entry", "ARRAY-1", verb, values, expected, shape=[2])
    yield merged(
        "each entry is rounded once",
        "ARRAY-1",
        "sum",
        [[[1e16, 0.1], [1.0, 0.2]], [[-1e16, 0.3]]],
        exact_sum([1, 0.1, 0.2, 0.3])
        | {"count": 6, "array": reals(1, exact_sum([0.1, 0.2, 0.3])["float64"])},
        shape=[2],
    )
    yield case(
        "entries of a strided array, with a mask for some of their dimensions",
        "ARRAY-1 REDUCE-6",
        1,
        record(
            "sum",
            array("int8", list(range(8)), shape=[2, 2, 2], strides=[1, -2, 4], offset=2),
            shape=[2, 2],
            mask=[[1, 1], [0, 1]],
        ),
        sync(expect={"x": whole(18, 6, array=wholes(2, 6, 1, 9, shape=[2, 2]))}),
    )
    yield case(
        "entries with weights, denominators and skipped NaN",
        "ARRAY-1",
        1,
        record("mean", [[1, nan], [5, 2]], shape=[2], weight=[1, 3], nan="skip"),
        record("ratio", [[1, 0], [5, 0]], name="y", denominators=[[2, 0], [2, 0]], shape=[2]),
        sync(
            expect={
                "x": exact_mean([1, 5, 2], [1, 3, 3]) | {"skipped": 1, "array": reals(4, 2)},
                "y": real(1.5, 4, array=reals(1.5, nan)),
            }
        ),
    )
    yield case(
        "an array for each key",
        "ARRAY-1 STAT-8",
        2,
        record("sum", [[1, 2], [4, 8]], 0, shape=[2], by=texts("0", "1")),
        record("sum", [[16, 32]], 1, shape=[2], by=[[1, 2]]),
        sync(
            expect={
                "x": whole(63, 6, array=wholes(21, 42), keys=["0", "1", "2"]),
                "x/0": whole(3, 2, array=wholes(1, 2)),
                "x/1": whole(28, 3, array=wholes(20, 8)),
                "x/2": whole(32, 1, array=wholes(0, 32)),
            }
        ),
    )
    yield case(
        "a total of entries is carried, and counts its replicas once",
        "ARRAY-1 REDUCE-11 REPLICA-1",
        2,
        record("total", [1, 2], shape=[2], shard=0, late=1),
        sync(expect={"x": whole(3, 2, array=wholes(1, 2))}),
        record("total", [10, 20], 1, shape=[2]),
        sync(expect={"x": whole(33, 4, array=wholes(11, 22))}),
    )
    yield case(
        "replicas that differ in the count of a later entry",
        "ARRAY-1 REPLICA-4",
        2,
        (record("sum", [1, 2], rank, shape=[2], shard=0, mask=[1, rank]) for rank in range(2)),
        sync(expect={"x": whole(1, 1, array=wholes(1, 0)), "": {"warnings": 1}}),
    )
    for by_plan in (False, True):
        yield case(
            f"filler is in no entry, {'under a plan' if by_plan else 'by ids'}",
            "ARRAY-1",
            2,
            evaluate(
                plan("distributed_sampler", 3, 2, 2),
                by_plan,
                {"expect": result(range(3), {"x": whole(6, 6, array=wholes(3, 3))}, repeats=1)},
                lambda rank, ids: rows("sum", [[i, 1] for i in ids], rank, shape=[2]),
            ),
        )


def entry_types():
    for name, verb, values, mask, expected in [
        ("a mean", "mean", [3, 4], [1, 0], real(3, 1, array=reals(3, nan))),
        ("an integer sum", "sum", [3, 4], [1, 0], whole(3, 1, array=wholes(3, 0))),
        ("an integer extreme", "max", [3, 4], [1, 0], whole(3, 1, array=reals(3, nan))),
        ("a wholly masked extreme", "min", [3, 4], 0, {"count": 0, "array": reals(nan, nan)}),
    ]:
        options = {"shape": [2], "mask": mask}
        yield merged(f"an empty entry of {name}", "ARRAY-2", verb, [values], expected, **options)
    yield case(
        "one floating element makes all entries float64",
        "ARRAY-2",
        2,
        record("sum", [1, 2], 0, shape=[2]),
        record("sum", [0.5, 0.5], 1, shape=[2], mask=[0, 1]),
        sync(expect={"x": real(3.5, 3, array=reals(1, 2.5))}),
    )
    yield case(
        "an entry overflows, and the number does not",
        "ARRAY-2 FAIL-5",
        2,
        record("sum", [[2**62, -(2**62)]] * 2, 1, shape=[2]),
        call("metrics.local", 1, expect={"x": whole(0, 4)}),
        sync(error=error("integer_overflow", 1)),
        still_works(),
    )


def refused_shapes():
    yield case(
        "shapes that do not fit record nothing",
        "ARRAY-3",
        1,
        record("sum", [[1, 2, 3]], shape=[1], error=error("invalid_shape")),
        record("sum", [1, 2], shape=[1, 2], error=error("invalid_shape")),
        record("sum", [], shape=[0], error=error("invalid_argument")),
        record("sum", [1, 2], shape=[-1], error=error("invalid_argument")),
        record("sum", [], shape=[256, 257], error=error("limit_exceeded")),
        sync(expect={}),
        new(size=2),
        batch(0, [0, 1]),
        rows("sum", [1, 2], shape=[2], error=error("invalid_shape")),
        rows("sum", [[1], [2]], shape=[1]),
        finish(expect=result([0, 1], {"x": whole(3, 2, array=wholes(3))})),
    )
    yield case(
        "a shape belongs to the verb",
        "ARRAY-3",
        2,
        record("sum", [[1, 2]], 0, shape=[2]),
        record("sum", [[1, 2]], 0, error=error("kind_conflict")),
        record("sum", [[1, 2]], 1, shape=[1, 2]),
        sync(error=error("kind_conflict", 0, 1)),
        still_works(),
    )


def histogram(bins, used, below=0, above=0, nans=0, name="x", **more):
    rest = {"below": below, "above": above, "nan": nans}
    number = whole if bins["dtype"] == "int64" else real
    return {name: {"array": bins, "count": used} | more} | {
        f"{name}/{suffix}": number(weight, used) for suffix, weight in rest.items()
    }


def histograms():
    for name, values, options, expected in [
        (
            "only the last bin is closed",
            [[0, 1, 1], [], [0.5, 2.0, -0.0]],
            {"edges": [0, 1, 2]},
            histogram(wholes(3, 3), 6),
        ),
        (
            "what falls in no bin is counted",
            [[-1.0, -inf, nan], [2.5, 1.0]],
            {"edges": [0, 2]},
            histogram(wholes(1), 5, below=2, above=1, nans=1),
        ),
        (
            "a histogram skips NaN",
            [[nan, 1.0]],
            {"edges": [0, 2], "nan": "skip"},
            histogram(wholes(1), 1, skipped=1),
        ),
        (
            "infinite and equal edges",
            [[-inf, 0.0, 0.0, inf]],
            {"edges": [-inf, 0, 0, inf]},
            histogram(wholes(1, 0, 3), 4),
        ),
        (
            "integers beyond float64 are compared exactly",
            [[2**60 - 1, 2**60, 2**61 - 1, 2**61, 2**61 + 1]],
            {"edges": [2**60, 2**61]},
            histogram(wholes(3), 5, below=1, above=1),
        ),
        (
            "a bin's weights are rounded once",
            [[0, 0, 0, 1, 9]],
            {"edges": [0, 1, 2], "weight": [0.1, 0.2, 0.3, 0, 0.5]},
            histogram(reals(exact_sum([0.1, 0.2, 0.3])["float64"], 0), 4, above=0.5),
        ),
        ("a histogram of nothing", [[]], {"edges": [0, 1, 2]}, histogram(wholes(0, 0), 0)),
    ]:
        calls = spread("histogram", *values, **options)
        yield case(name, "ARRAY-4", len(values), calls, sync(expect=expected))
    yield case(
        "a histogram for each key, of replicas",
        "ARRAY-4 STAT-8 REPLICA-1",
        2,
        record("histogram", [0, 1, 5], edges=[0, 1, 2], by=[7, 8, 8], shard=0, late=1),
        sync(
            expect=histogram(wholes(1, 1), 3, above=1, keys=["7", "8"])
            | histogram(wholes(1, 0), 1, name="x/7")
            | histogram(wholes(0, 1), 2, above=1, name="x/8")
        ),
    )
    yield case(
        "edges that are none record nothing",
        "ARRAY-5",
        1,
        (
            record("histogram", 1, edges=edges, error=error(code))
            for edges, code in [
                (10, "invalid_shape"),
                ([1], "invalid_shape"),
                ([[0, 1]], "invalid_shape"),
                ([0, 2, 1], "invalid_argument"),
                ([0, nan], "invalid_argument"),
                ([0, 2**53 + 1], "invalid_argument"),
            ]
        ),
        sync(expect={}),
    )
    yield case(
        "edges belong to the verb, whatever their dtype",
        "ARRAY-5",
        2,
        record("histogram", 1, 0, edges=[0, 2]),
        record("histogram", 1, 1, edges=array("float32", [-0.0, 2.0])),
        sync(expect=histogram(wholes(2), 2)),
        (record("histogram", 1, rank, edges=[0, 1 + rank, 3]) for rank in range(2)),
        sync(error=error("kind_conflict", 0, 1)),
    )


def keys_of_elements():
    expected = {"x": whole(7, 3, keys=["0", "5"]), "x/0": whole(1, 1), "x/5": whole(6, 2)}
    yield case(
        "a key for each element",
        "STAT-8",
        1,
        record("sum", [[1, 2], [4, 8]], by=[[0, 5], [5, 0]], mask=[[1, 1], [1, 0]]),
        record("sum", [[1, 2]], by=[[0], [5]], error=error("invalid_shape")),
        sync(expect=expected),
    )
    tags = {"labels": [[1, 0]], "classes": 2, "multilabel": True, "by": [[0, 5]]}
    yield case(
        "the labels of a sample cannot have keys of their own",
        "STAT-8 LABEL-2",
        1,
        record("classify", [[1, 1]], **tags, error=error("invalid_shape")),
        sync(expect={}),
    )
    yield case(
        "the keys of a dropped row's elements are dropped too",
        "STAT-8",
        1,
        new(size=1),
        batch(0, [0, 0]),
        rows("sum", [[1, 2, 4], [8, 8, 8]], by=[[0, 5, 5], [0, 6, 7]]),
        finish(expect=result([0], expected, repeats=1)),
    )


def limits_of_keys():
    def ones(rows):
        return array("int8", [1], shape=[rows, 4096], strides=[0, 0])

    yield case(
        "keys that are too many only when the ranks come together",
        "ARRAY-6",
        3,
        record("covariance", ones(4), 0, by=[0, 1, 2, 3]),
        record("covariance", ones(1), 2, by=[4]),
        sync(error=error("limit_exceeded", 0, 2)),
        still_works(),
    )
    heading = text("x") + count(4 * 13 + 1) + term(4096) + term(1)
    taken = snapshot(4, listed(heading + blob(listed() + count(1))) + listed())
    yield case(
        "a metric with too many keys keeps no state",
        "ARRAY-6 STATE-7",
        1,
        record("covariance", ones(5), by=[0, 1, 2, 3, 4]),
        call("metrics.local", expect={}),
        call("metrics.take", expect=taken.hex()),
        call("metrics.absorb", bytes=taken.hex(), expect=True),
        sync(error=error("limit_exceeded", 0)),
    )
    refused = {"error": error("invalid_name")}
    yield case(
        "keys that are spelled like results",
        "ARRAY-7",
        1,
        record("histogram", [1], edges=[0, 1], by=texts("nan"), **refused),
        record("covariance", [[1]], by=texts("mean"), **refused),
        record("last", [1], step=0, by=texts("max"), **refused),
        sync(expect={}),
    )


def encodings():
    edges = listed(term(0), term(0.5), term(2))
    cells = listed(count(0) + fixed(1), count(2) + fixed(3))
    counted = text("h") + count(4 * 12) + edges + blob(state(False, 2, count(1) + cells))
    sums = blob(b"".join(blob(state(False, 1, count(2) + fixed(n))) for n in (3, 4)))
    shape = listed(count(1), count(2))
    own = text("s") + count(1024 + 2) + shape + integer(9) + sums
    stored = snapshot(1, listed(counted, text("s") + count(1024) + shape + sums)).hex()
    payload = text("") + count(0) + listed(counted, own)
    expected = histogram(reals(0, 3), 2, below=1, name="h") | {
        "s": whole(7, 2, array=wholes(3, 4, shape=[1, 2]))
    }
    records = [
        record("histogram", [-1, 1], name="h", edges=[0, 0.5, 2], weight=[1, 3]),
        record("sum", [[3, 4]], name="s", shape=[1, 2], shard=9),
    ]
    yield case(
        "the bytes of a histogram and of entries",
        "WIRE-4 WIRE-5 SAVE-6",
        1,
        records,
        sync(expect=expected, sends=[sent(6, payload, wanted=len(payload) + 24 * 3)]),
        records,
        call("metrics.save", expect=stored),
        call("metrics.new"),
        call("metrics.load", bytes=stored),
        sync(expect=expected),
    )

    one, empty = blob(state(False, 1, b"")), state(False, 0, count(0) + listed())
    faulty = [
        count(1024 + 4 * 5) + listed(count(2)) + blob(one),
        count(1024 + 4 * 5) + listed(count(1)) + blob(one * 2),
        count(1024 + 4 * 5) + listed(count(2**40)) + blob(one),
        count(1024 + 4 * 5) + listed() + one,
        count(1024 + 4 * 12) + edges + listed(count(1)) + blob(blob(empty)),
        count(4 * 12) + listed(term(0)) + blob(empty),
        count(4 * 12) + listed(term(1), term(0)) + blob(empty),
        count(4 * 12) + edges + blob(state(False, 1, count(0) + listed(count(5) + fixed(1)))),
    ]
    yield case(
        "snapshots whose shapes, entries, edges or cells are wrong",
        "SAVE-5",
        1,
        (
            call(
                "metrics.load",
                bytes=snapshot(1, listed(text("x") + metric)).hex(),
                error=error("invalid_snapshot"),
            )
            for metric in faulty
        ),
    )


def cases():
    yield from entries()
    yield from entry_types()
    yield from refused_shapes()
    yield from histograms()
    yield from keys_of_elements()
    yield from limits_of_keys()
    yield from encodings()
