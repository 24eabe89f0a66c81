import math

from encoding import listed, snapshot, summed
from language import call, case, error, real, record, spread, sync, whole


def cases():
    yield case(
        "a name that one rank lacks",
        "REDUCE-10",
        2,
        spread("mean", 1, 3, name="loss"),
        record("mean", 4, 0),
        sync(expect={"loss": real(2, 2), "x": real(4, 1)}),
    )
    yield case(
        "names in another order do not swap",
        "REDUCE-10",
        2,
        record("mean", 2, 0, "loss"),
        record("mean", 0.5, name="acc"),
        record("mean", 2, 1, "loss"),
        sync(expect={"loss": real(2, 2), "acc": real(0.5, 2)}),
    )
    yield case(
        "names are compared byte for byte",
        "REDUCE-10",
        2,
        record("sum", 1, 0, "é"),
        record("sum", 2, 1, "e\u0301"),
        record("sum", 1, name="", error=error("invalid_name")),
        sync(expect={"é": whole(1, 1), "e\u0301": whole(2, 1)}),
    )
    yield case(
        "a sum on one rank and a maximum on another",
        "REDUCE-10",
        3,
        record("sum", 1, 0),
        record("max", 1, 1),
        sync(error=error("kind_conflict", 0, 1)),
    )
    yield case(
        "a sum and a total on one rank",
        "REDUCE-10",
        1,
        record("sum", 1),
        record("total", 1, error=error("kind_conflict")),
        sync(expect={"x": whole(1, 1)}),
    )
    yield case(
        "a sync starts a new window",
        "REDUCE-11",
        2,
        record("max", 9),
        sync(expect={"x": whole(9, 2)}),
        sync(expect={}),
        record("min", 1),
        sync(expect={"x": whole(1, 2)}),
    )
    yield case(
        "a sync can keep its window",
        "REDUCE-11",
        2,
        record("sum", 1),
        sync(reset=False, expect={"x": whole(2, 2)}),
        record("sum", 1),
        sync(expect={"x": whole(4, 4)}),
    )
    yield case(
        "a total carries on, and counts each record once",
        "REDUCE-11",
        2,
        spread("total", 3, 5),
        sync(expect={"x": whole(8, 2)}),
        sync(expect={"x": whole(8, 2)}),
        record("total", 1, 1),
        sync(expect={"x": whole(9, 3)}),
    )
    yield case(
        "discard keeps what a total carried in",
        "REDUCE-11",
        2,
        record("total", 5),
        sync(expect={"x": whole(10, 2)}),
        record("total", 100),
        record("mean", 1, 0, "y"),
        call("metrics.discard", 0),
        sync(expect={"x": whole(110, 3)}),
    )
    yield case(
        "a total that has become NaN is dropped on request",
        "REDUCE-12",
        2,
        [spread("total", math.nan, 1.0), record("total", 1, name="y")],
        sync(expect={"x": real(math.nan, 2), "y": whole(2, 2)}),
        call("metrics.discard", name="x"),
        sync(expect={"x": real(math.nan, 2), "y": whole(2, 2)}),
        call("metrics.discard", name="x", totals=True),
        call("metrics.snapshot", expect=snapshot(1, listed(summed("y", [1, 1], verb=1))).hex()),
        record("total", 3),
        sync(expect={"x": whole(6, 2), "y": whole(2, 2)}),
        call("metrics.discard", totals=True),
        sync(expect={}),
    )
    yield case(
        "a total stays while any rank carries it",
        "REDUCE-12",
        2,
        [record("total", 5), sync(expect={"x": whole(10, 2)})],
        call("metrics.discard", 0, totals=True),
        sync(expect={"x": whole(10, 2)}),
    )
    yield case(
        "integer keys in numeric order",
        "STAT-9",
        1,
        record("sum", [1, 1, 1, 1, 1], by=[10, 2, -1, 0, -20]),
        call("metrics.integer_keys", name="x", expect=[-20, -1, 0, 2, 10]),
        record("sum", 1, name="y", by="07"),
        call("metrics.integer_keys", name="y", error=error("invalid_dtype")),
    )
