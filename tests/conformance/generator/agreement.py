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
    still_works,
    sync,
    whole,
)
from samplers import plan

MISMATCH = error("call_mismatch", 0, 1)


def mismatch(name, first, second):
    return case(
        name,
        "AGREE-1 AGREE-2 AGREE-3",
        2,
        new(),
        {"on": [0]} | first | {"error": MISMATCH},
        {"on": [1]} | second | {"error": MISMATCH},
        still_works(),
    )


def other_options(name, first, second):
    return case(
        name, "AGREE-2", 2, new(0, **first), new(1, **second), finish(error=MISMATCH), still_works()
    )


def fail(on):
    return call("group.fail", on, cause="the batch has no rewards")


def log_steps():
    names = [f"metric {i}" for i in range(100)]
    for step, exchanges in enumerate([2, 1]):
        yield (record("mean", step / 10, name=name, exchanges=0) for name in names)
        yield sync(exchanges=exchanges, expect={name: real(step / 10, 2) for name in names})


def cases():
    vote = call("group.any", value=True)
    yield mismatch("eval against train", sync(label="eval"), sync(label="train"))
    yield mismatch("step 10 against step 20", sync(step=10), sync(step=20))
    yield mismatch("step 0 against no step", sync(step=0), sync())
    yield mismatch("any against all", vote, call("group.all", value=True))
    yield mismatch("finish against sync", finish(), sync())
    yield mismatch(
        "a large gather against a vote", call("group.gather", values=list(range(100))), vote
    )
    yield mismatch("two roots", *(call("group.broadcast", values=[1], root=r) for r in (0, 1)))
    yield mismatch("reset against no reset", sync(), sync(reset=False))
    yield other_options("datasets of different sizes", {"size": 0}, {"size": 100})
    yield other_options(
        "allow_missing on one rank", {"size": 0}, {"size": 0, "allow_missing": True}
    )
    yield other_options(
        "shuffles from different seeds",
        *({"plan": plan("strided", 2, 1, 2, order=order)} for order in ([0, 1], [1, 0])),
    )
    yield case(
        "a skipped step shows on every rank",
        "AGREE-2",
        4,
        sync([0, 1, 3], step=1, error=error("call_mismatch", 0, 1, 2, 3)),
        sync(2, step=2, error=error("call_mismatch", 0, 1, 2, 3)),
    )

    yield case(
        "a mismatch loses no record",
        "AGREE-3",
        2,
        spread("sum", 1, 2),
        sync(0, label="eval", error=MISMATCH),
        sync(1, label="train", error=MISMATCH),
        sync(label="train", expect={"x": whole(3, 2)}),
    )
    yield case(
        "a bad weight stays until it is discarded, and costs nothing else",
        "AGREE-3 REDUCE-11",
        2,
        record("sum", 1, name="kept"),
        record("mean", 4, 0),
        record("mean", 1, 1, weight=-1),
        [sync(error=error("invalid_weight", 1))] * 2,
        call("metrics.discard", 1, name="x"),
        sync(expect={"kept": whole(2, 2), "x": real(4, 1)}),
    )
    yield case(
        "an error in the second half of finish loses nothing",
        "AGREE-3",
        2,
        new(size=2),
        batch(0, [0]),
        batch(1, [1]),
        rows("sum", [1], name="kept"),
        rows("sum", [1], 0),
        rows("max", [1], 1),
        finish(error=error("kind_conflict", 0, 1)),
        call("evaluation.discard", name="x"),
        finish(expect=result([0, 1], {"kept": whole(2, 2)})),
    )
    yield case(
        "of two errors all ranks raise the first by name",
        "AGREE-1",
        2,
        record("mean", 1, 0, "b", weight=-1),
        record("sum", [2**62] * 2, 1, "a"),
        sync(error=error("integer_overflow", 1)),
    )
    yield case(
        "a local error sends nothing",
        "AGREE-3",
        2,
        call(
            "group.broadcast", 0, values=[1], root=2, error=error("invalid_argument"), exchanges=0
        ),
        still_works(),
    )

    yield case(
        "a failed batch check reaches the other rank",
        "AGREE-3 AGREE-4",
        2,
        record("mean", [1, 2], 0),
        record("mean", [1, 2], 1, mask=[1], error=error("invalid_shape")),
        fail(1),
        sync(0, error=error("rank_failed", 1)),
        sync(expect={"x": real(1.5, 2)}),
    )
    yield case(
        "a failure outranks a mismatch",
        "AGREE-4",
        4,
        new(),
        fail([1, 3]),
        finish(0, error=error("rank_failed", 1, 3)),
        sync(2, error=error("rank_failed", 1, 3)),
        still_works(),
    )
    yield case("every rank fails at once", "AGREE-4", 3, fail(None), still_works())
    yield case(
        "a cause longer than the envelope",
        "AGREE-4 WIRE-3",
        2,
        call("group.fail", 0, cause="no " * 150, exchanges=2),
        call("group.any", 1, value=True, error=error("rank_failed", 0), exchanges=2),
        still_works(),
    )

    yield case(
        "100 metrics are one exchange from the second step on", "AGREE-5 WIRE-5", 2, log_steps()
    )
    yield case(
        "an evaluation communicates only when it finishes",
        "AGREE-5",
        2,
        new(size=1, exchanges=0),
        batch(0, [0], exchanges=0),
        rows("sum", [1], 0, exchanges=0),
        finish(exchanges=2, expect=result([0], {"x": whole(1, 1)})),
    )
    yield case(
        "a label of 128 bytes and no more",
        "AGREE-6",
        2,
        sync(0, label="x" * 129, error=error("limit_exceeded")),
        sync(label="x" * 128, expect={}),
    )
    yield case(
        "a dataset past the limit", "AGREE-6", 1, new(size=2**48 + 1, error=error("limit_exceeded"))
    )
