from encoding import frame, rows_of, text
from language import (
    batch,
    call,
    case,
    error,
    finish,
    new,
    ragged,
    real,
    record,
    result,
    rows,
    spread,
    still_works,
    sync,
    whole,
)


def closed(on):
    return [
        call("group.closed", on, expect=True),
        call("group.any", on, value=True, error=error("group_closed"), exchanges=0),
    ]


def damaged(name, rules, offset, data, code="corrupt_message"):
    """Rank 1's envelope is damaged on its way to every rank, itself included."""
    return case(
        name,
        f"{rules} FAIL-4 FAIL-5",
        3,
        spread("sum", 1, 2, 3),
        sync([0, 2], error=error(code, 1)),
        sync(1, damage={"offset": offset, "bytes": data.hex()}, error=error(code, 1)),
        closed(None),
        (call("metrics.local", rank, expect={"x": whole(rank + 1, 1)}) for rank in range(3)),
    )


def forged(name, payload, **header):
    """Rank 1's envelope is replaced by one with a sound checksum."""
    forgery = frame(**{"operation": 2, "sender": 1, "payload": payload} | header).ljust(184, b"\0")
    outcome = {"values": [1], "error": error("corrupt_message", 1)}
    return case(
        name,
        "FAIL-2",
        2,
        call("group.gather", 0, **outcome),
        call("group.gather", 1, damage={"offset": 0, "bytes": forgery.hex()}, **outcome),
    )


def cases():
    yield case(
        "a rank that never comes",
        "FAIL-1 FAIL-4 FAIL-5",
        3,
        still_works(),
        spread("mean", 1, 2, 3),
        sync([0, 2], error=error("rank_absent", 1)),
        closed([0, 2]),
        (call("metrics.local", rank, expect={"x": real(rank + 1, 1)}) for rank in (0, 2)),
    )
    yield case(
        "an evaluation on rank 0 alone",
        "FAIL-1 FAIL-5",
        3,
        still_works(),
        new(0, size=3),
        batch(0, [2, 0]),
        rows("collect", [20, 0], 0),
        finish(0, error=error("rank_absent", 1, 2)),
        call(
            "evaluation.local", 0, expect=result([0, 2], fields={"x": ragged([0, 20])}, missing=[1])
        ),
    )
    yield case(
        "one call too many",
        "FAIL-1",
        2,
        still_works(),
        call("group.any", 1, value=True, error=error("rank_absent", 0)),
    )

    yield damaged("bytes that are not rankwise's", "FAIL-2", 0, b"\0\0\x80\x3f")
    yield damaged("one wrong byte in the payload", "FAIL-2", 59, b"y")
    yield damaged("a frame whose tail is lost", "FAIL-2", 60, bytes(16))
    yield damaged("a later protocol version", "FAIL-3", 4, b"\3", "version_mismatch")
    yield damaged("an earlier protocol version", "FAIL-3", 4, b"\1", "version_mismatch")
    one = text("") + rows_of([1])
    yield forged("a frame from an earlier or later exchange", one, sequence=1)
    yield forged("a frame in another rank's place", one, sender=0)
    yield forged("an operation that does not exist", one, operation=99)
    yield forged("a declared size past the limit", b"", size=2**36 + 1)
    yield forged("a size that wraps to the true one in 32 bits", one, size=2**32 + len(one))
    yield forged("a payload that ends early", one[:-1])
    yield forged("a payload with bytes left over", one + b"\0")
    yield forged("more rows than there are bytes", text("") + b"\1\0\4\0" + b"\xff" * 8 + b"\1")
    yield forged("settings that are not UTF-8", b"\1\xff" + rows_of([1]))

    yield case(
        "local reads without changing anything",
        "FAIL-5",
        2,
        record("sum", 1),
        call("metrics.local", expect={"x": whole(1, 1)}, exchanges=0),
        sync(expect={"x": whole(2, 2)}),
    )
    yield case(
        "local allows repeats and leaves out an incomplete field",
        "FAIL-5",
        1,
        new(size=2),
        [batch(0, [0]), call("rows.skip")] * 2,
        batch(0, [1]),
        rows("collect", [1]),
        call("evaluation.local", expect=result([0, 1], repeats=1)),
    )
    yield case(
        "local leaves out what is faulty, and nothing else",
        "FAIL-5",
        1,
        new(size=2),
        batch(0, [1, -1, 0]),
        rows("mean", [4, 100, 100], weight=[1, 1, -1]),
        rows("sum", [2**62] * 3, name="y"),
        call("evaluation.local", expect=result([0, 1], {"x": real(4, 1)})),
    )
    yield forged("an object of an unknown kind", text("") + b"\1\3\0\1" + b"\1\x0b")
    yield forged("a dict that ends in a key", text("") + b"\1\3\0\1" + b"\3\x0a\1\0")
    yield forged("records without columns", text("") + b"\1\4\0\1")
