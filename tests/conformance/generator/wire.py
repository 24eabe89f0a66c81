"""The cases that hold rankwise to the wire format."""

import struct
from fractions import Fraction

from encoding import (
    blob,
    checksum,
    count,
    fixed,
    followed,
    ids_message,
    integer,
    listed,
    metric,
    sent,
    snapshot,
    state,
    summed,
    synced,
    term,
    text,
    values_message,
)
from language import (
    array,
    batch,
    call,
    case,
    error,
    exact_mean,
    finish,
    new,
    ragged,
    real,
    record,
    result,
    rows,
    sync,
    texts,
    whole,
)
from samplers import plan


def frames():
    yield case(
        "the first frame of a group",
        "WIRE-1 WIRE-2",
        1,
        call("group.any", value=True, expect=True, sends=[sent(4, b"\0\1")]),
    )
    yield case(
        "sender, sequence, label and step",
        "WIRE-1",
        2,
        (
            call(
                "group.all",
                rank,
                value=False,
                label="é",
                step=-step,
                expect=False,
                sends=[sent(5, b"\0\0", sender=rank, sequence=step, label="é", step=-step)],
            )
            for step in range(2)
            for rank in range(2)
        ),
    )

    for length in (322, 323):
        payloads = [text("") + b"\1\1\1" + text(string) for string in ("x" * length, "y")]
        expect = {"rows": texts("x" * length, "y"), "counts": [1, 1]}
        sends = [[sent(2, payload, sender=rank)] for rank, payload in enumerate(payloads)]
        if (longest := len(payloads[0])) > 328:
            sends[0] = [sent(2, b"", size=longest)]
            for rank, payload in enumerate(payloads):
                sends[rank].append(followed(2, payload, longest, sender=rank, sequence=1))
        yield case(
            f"a payload of {longest} bytes",
            "WIRE-2 WIRE-3",
            2,
            (
                call(
                    "group.gather",
                    rank,
                    values=texts(expect["rows"]["text"][rank]),
                    expect=expect,
                    sends=sends[rank],
                )
                for rank in range(2)
            ),
            call(
                "group.any",
                0,
                value=True,
                expect=True,
                sends=[sent(4, b"\0\1", sequence=len(sends[0]))],
            ),
            call("group.any", 1, value=True, expect=True),
        )

    names = "abcdefghijklmnopqrst"
    table = text("") + count(0) + listed(*(metric(name, 5, False, 1, b"") for name in names))
    yield case(
        "one rank's sync enlarges every rank's envelope",
        "WIRE-5 AGREE-5",
        2,
        (record("count", 0, 1, name) for name in names),
        sync(expect={name: whole(1, 1) for name in names}),
        (
            call(
                "group.any",
                rank,
                value=True,
                expect=True,
                sends=[sent(4, b"\0\1", len(table) + 24 * len(names), sender=rank, sequence=1)],
            )
            for rank in range(2)
        ),
    )


def envelopes():
    """The sync is refused, so that its records stay for the next."""
    keys = range(1000, 2000)
    states = listed(*(text(str(key)) + blob(state(False, 1, b"")) for key in keys))
    payload = text("") + count(0) + listed(text("x") + count(4 * 5 + 1) + blob(states))
    room = len(payload) + 24 * (1 + len(keys))

    def large_sync(exchanges):
        return sync(error=error("kind_conflict", 0, 1), exchanges=exchanges)

    def small_calls():
        for size in [184 + room] * (2**20 // room) + [512] * 2:
            yield call("group.any", value=True, expect=True, sends=[{"size": size}])

    yield case(
        "an envelope shrinks, and grows again when its call is due",
        "WIRE-5 AGREE-5",
        2,
        record("count", [1] * len(keys), 0, by=list(keys)),
        record("sum", 1, 1),
        [large_sync(2), small_calls()],
        [large_sync(2), small_calls()],
        large_sync(1),
    )


def payloads():
    matrices = b"\1\0\2\2" + count(2) + bytes([1, 2, 1, 1]) + struct.pack("<3h", 1, -2, 3)
    values = ragged([[[1, -2]], [[3]]], "int16")
    yield case(
        "ragged rows, from the root alone",
        "WIRE-4",
        2,
        (
            call(
                "group.broadcast",
                rank,
                values=values,
                root=1,
                expect=values,
                sends=[sent(3, text("root=1") + body, sender=rank)],
            )
            for rank, body in enumerate([b"", matrices])
        ),
    )
    yield case(
        "a cause",
        "WIRE-4",
        1,
        call("group.fail", cause="no", sends=[sent(1, text("") + text("no"))]),
    )

    products = Fraction(0.1) * 3 - Fraction(2.5) * 256
    yield case(
        "the states of metrics, sorted by name",
        "WIRE-4",
        1,
        record("total", [256, 512], name="t"),
        record("mean", [0.1, -2.5], name="m", weight=[3, 256]),
        record("max", array("float32", [-0.75, "nan"]), name="a", nan="skip"),
        record("sum", [-0.0, "inf"], name="s"),
        sync(
            reset=False,
            expect={
                "a": real(-0.75, 1, skipped=1),
                "m": exact_mean([0.1, -2.5], [3, 256]),
                "s": real(float("inf"), 2),
                "t": whole(768, 2),
            },
            sends=[
                synced(
                    metric("a", 4, True, 1, term(-0.75), skipped=1),
                    metric("m", 2, True, 2, count(2) + fixed(products) + fixed(259)),
                    metric("s", 0, True, 2, count(4) + fixed(0)),
                    metric("t", 1, False, 2, count(2) + fixed(768)),
                    settings="reset=false",
                    new_totals=summed("t", [256, 512], verb=1),
                )
            ],
        ),
    )
    refused = (
        text("x") + count(4 * 2) + blob(count(1) + term(-3) + bytes(2) + count(0) + fixed(0) * 2)
    )
    yield case(
        "an invalid weight travels in its state",
        "WIRE-4",
        1,
        record("mean", 1, weight=-3),
        sync(error=error("invalid_weight", 0), sends=[synced(refused)]),
    )

    ledger = b"\1\0\0" + listed(listed(*(integer(sample) + integer(0) for sample in (1, 0, 1))))
    summary = text("x") + b"\1\0\4\0" + count(2)
    kept = values_message(listed(summed("x", [11, 10])), summary) + struct.pack("<2q", 11, 10)
    yield case(
        "ids first, then states and kept rows",
        "WIRE-4",
        1,
        new(size=2),
        batch(0, [1, 0, 1]),
        rows("sum", [11, 10, 99]),
        rows("collect", [11, 10, 99]),
        finish(
            expect=result([0, 1], {"x": whole(21, 2)}, {"x": ragged([10, 11])}, repeats=1),
            sends=[
                sent(7, text("size=2") + ids_message(ledger, has_fields=True, has_metrics=True)),
                sent(8, text("") + kept, sequence=1),
            ],
        ),
    )

    order = checksum(struct.pack("<2q", 1, 0))
    settings = (
        f"plan=batch_shard(2, batch_size=1, world_size=1, order=#{order}, "
        "drop_last=false, even_batches=true, split_batches=false), allow_missing=true"
    )
    ledger = count(0) * 2 + count(2) + listed(count(1) + listed(integer(0), integer(3))) + count(0)
    yield case(
        "a plan sends its progress in place of ids",
        "WIRE-4",
        1,
        new(plan=plan("batch_shard", 2, 1, 1, order=[1, 0]), allow_missing=True),
        batch(),
        batch(part=[0, 3]),
        finish(
            expect=result([0, 0, 1], parts=[0, 3, 0]),
            sends=[
                sent(7, text(settings) + ids_message(ledger, untouched=[0, 1])),
                sent(8, text("") + values_message(), sequence=1),
            ],
        ),
    )


def statistics():
    scores = [count(label) + term(score) + term(1) + count(1) for label, score in [(0, -1), (1, 3)]]
    cells = listed(count(0) + count(1) + fixed(2))
    by_key = listed(text("7") + blob(state(False, 1, count(2) + fixed(5))))
    table = [
        metric("a", 11, False, 2, b"".join(scores), after_verb=term(1)),
        metric("c", 10, False, 2, cells, after_verb=term(2)),
        text("k") + count(1) + blob(by_key),
        metric("q", 9, False, 3, term(1) + count(1) + term(4) + count(2), after_verb=term(0.5)),
        metric("r", 6, False, 1, count(2) + fixed(3) + count(2) + fixed(4), 0, integer(9), 2),
        metric(
            "v",
            7,
            False,
            2,
            count(2) + fixed(4) + fixed(0) + fixed(10) + fixed(2),
            after_verb=term(0),
        ),
    ]
    payload = text("metrics") + count(0) + listed(*table)
    table[4] = metric("r", 6, False, 1, count(2) + fixed(3) + count(2) + fixed(4))
    yield case(
        "the states of the other statistics, with parameters, keys and a shard",
        "WIRE-4 SAVE-6",
        1,
        record("auroc", [3, -1], name="a", labels=[1, 0]),
        record("classify", [1, 1], name="c", labels=[0, 0], classes=2),
        record("sum", 5, name="k", by=7),
        record("median", [4, 1, 4], name="q"),
        record("ratio", 3, name="r", denominators=4, shard=9),
        record("var", [1, 3], name="v", correction=0),
        call("metrics.save", expect=snapshot(1, listed(*table)).hex(), sends=[sent(12, payload)]),
    )

    ledger = b"\1\0\0" + listed(listed(integer(0) + integer(0)))
    yield case(
        "a flush to a root sends ids, summaries, rows and a receipt",
        "WIRE-4",
        1,
        new(root=0, sink=True),
        batch(0, [0]),
        rows("collect", [5]),
        call(
            "evaluation.flush",
            sends=[
                sent(
                    11,
                    text("size=unknown, root=0, sink") + ids_message(ledger, has_fields=True),
                    step=0,
                ),
                sent(
                    11,
                    text("") + values_message(listed(), text("x") + b"\1\0\4\0\1"),
                    sequence=1,
                    step=0,
                ),
                sent(11, text("") + struct.pack("<q", 5), sequence=2, step=0),
                sent(11, text(""), sequence=3, step=0),
            ],
        ),
    )


def shared_states():
    def quantile(name, q, used, value=1):
        return metric(name, 9, False, used, term(value) + count(used), after_verb=term(q))

    def repeated(name, q, offset):
        return text(name) + count(4 * 9) + term(q) + blob(b"") + count(offset)

    first, other = quantile("a", 0, 256), quantile("b", 0, 256, value=2)
    offset = len(count(3) + first + text("b") + count(4 * 9) + term(0))
    for used, table in [
        (255, [quantile("a", 0, 255), quantile("b", 0, 255, 2), quantile("c", 1, 255, 2)]),
        (256, [first, other, repeated("c", 1, offset)]),
    ]:
        yield case(
            f"two quantiles of the same {used} elements",
            "WIRE-4",
            1,
            record("quantile", [1] * used, name="a", q=0),
            record("quantile", [2] * used, name="b", q=0),
            record("quantile", [2] * used, name="c", q=1),
            sync(
                expect={"a": real(1, used), "b": real(2, used), "c": real(2, used)},
                sends=[synced(*table)],
            ),
        )


def cases():
    yield from frames()
    yield from envelopes()
    yield from payloads()
    yield from statistics()
    yield from shared_states()
