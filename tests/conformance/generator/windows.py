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
