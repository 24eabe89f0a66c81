"""Values that are derived from a report."""

from encoding import count, fixed, integer, metric, sent, summed, synced, term, text
from language import (
    batch,
    call,
    case,
    error,
    finish,
    new,
    real,
    record,
    result,
    rows,
    spread,
    sync,
    whole,
)


def derive(name, on=None, owner="metrics", **function):
    return call(f"{owner}.derive", on, name=name, **function)


def cases():
    yield case(
        "a derived value is in every report, and sees those before it",
        "DERIVE-1",
        2,
        [derive("early", copies="z"), derive("z", copies="x"), derive("a", copies="z")],
        spread("sum", 1, 2),
        call("metrics.local", 1, expect={"a": whole(2, 0), "x": whole(2, 1), "z": whole(2, 0)}),
        sync(expect={"a": whole(3, 0), "x": whole(3, 2), "z": whole(3, 0)}, exchanges=2),
        sync(expect={}),
        [derive("z"), derive("a", copies="x"), spread("mean", 1, 2)],
        sync(expect={"a": real(1.5, 0), "x": real(1.5, 2)}),
    )
    yield case(
        "all ranks get the derived value of rank 0",
        "DERIVE-2",
        2,
        [derive("y", 0, copies="x"), derive("y", 1, copies="absent")],
        record("sum", 1, 1),
        sync(expect={"x": whole(1, 1), "y": whole(1, 0)}),
    )
    yield case(
        "a function that fails on one rank loses no record of a sync",
        "DERIVE-2 AGREE-3",
        3,
        [derive("y", copies="x"), derive("y", 1, fails=True)],
        spread("total", 1, 2, 4),
        sync(error=error("rank_failed", 1)),
        call("metrics.local", 1, expect={"x": whole(2, 1)}),
        derive("y", copies="x"),
        sync(expect={"x": whole(7, 3), "y": whole(7, 0)}),
    )
    yield case(
        "a function that fails on one rank loses no row of an evaluation",
        "DERIVE-2 AGREE-3",
        2,
        new(size=2),
        [derive("y", 0, "evaluation", fails=True), derive("y", 1, "evaluation", copies="x")],
        ([batch(rank, [rank]), rows("sum", [rank + 1], rank)] for rank in range(2)),
        finish(error=error("rank_failed", 0)),
        derive("y", owner="evaluation", copies="x"),
        finish(expect=result([0, 1], {"x": whole(3, 2), "y": whole(3, 0)})),
    )
    yield case(
        "ranks that derive in another order",
        "DERIVE-3",
        2,
        [derive("y", 0, copies="x"), derive("z", copies="x"), derive("y", 1, copies="x")],
        sync(error=error("call_mismatch", 0, 1)),
        derive("z"),
        sync(expect={}),
    )
    yield case(
        "a name that is derived, and recorded on one rank",
        "DERIVE-3",
        2,
        [derive("x", fails=True), record("sum", 1, 1)],
        sync(error=error("kind_conflict", 0, 1)),
        call("metrics.local", 1, expect={"x": whole(1, 1)}),
        derive("x"),
        sync(expect={"x": whole(1, 1)}),
    )
    states = summed("a", [-3]), metric("b", 0, True, 1, count(2) + fixed(0.75))
    values = count(1) + integer(-3) + count(2) + term(0.75) + count(0)
    yield case(
        "derived values on the wire",
        "DERIVE-2 WIRE-4",
        1,
        [derive(name.upper(), copies=name) for name in "abc"],
        [record("sum", -3, name="a"), record("sum", 0.75, name="b")],
        sync(
            expect={"A": whole(-3, 0), "B": real(0.75, 0), "a": whole(-3, 1), "b": real(0.75, 1)},
            sends=[
                synced(*states, settings='derive=("A", "B", "C")'),
                sent(10, text("") + text("") + values, sequence=1, label="derived values"),
            ],
        ),
    )
