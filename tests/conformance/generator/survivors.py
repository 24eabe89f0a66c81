"""What the ranks that outlive a failure save on a new group."""

from encoding import (
    blob,
    count,
    integer,
    listed,
    rows_of,
    runs,
    sent,
    snapshot,
    summed,
    text,
    values_message,
)
from language import (
    batch,
    call,
    case,
    error,
    finish,
    new,
    ragged,
    record,
    result,
    rows,
    sync,
    then,
    whole,
)
from samplers import plan
from saving import of_evaluation, of_metrics, resume, step
from streams import chunks, flush

SAVE = 12
LOST = error("transport_failed")
REFUSED = error("call_mismatch", 0, 1)


def log(scale, on=range(3)):
    """Rank r records scale * 2^r, so that each record shows in a sum."""
    return [
        [record("sum", scale << rank, rank), record("total", scale << rank, rank, name="t")]
        for rank in on
    ]


def saved(window, totals):
    return of_metrics(summed("t", totals, verb=1), *[summed("x", window)] * bool(window))


def save(on=None, **outcome):
    return call("evaluation.save", on, **outcome)


def of_windows():
    first = [log(1), sync(expect={"x": whole(7, 3), "t": whole(7, 3)})]
    second = {"x": whole(70, 3), "t": whole(77, 6)}

    def payloads(rank):
        """The first sync ended after one exchange. Rank 2 alone got the report of the second."""
        own = listed(summed("t", [10 << rank], verb=1), summed("x", [10 << rank]))
        carried = listed(summed("t", [1, 2, 4], verb=1))
        return [count(4 * 1 + 1) + listed() + carried, count(4 * 1) + own + carried]

    yield then(
        case(
            "a window that no survivor reported is kept",
            "FAIL-7 SAVE-8 WIRE-4",
            3,
            [first, log(10)],
            [sync([0, 1], loses=0, error=LOST), sync(2, expect=second)],
        ),
        2,
        (
            call(
                "metrics.save",
                rank,
                expect=saved([10, 20], [1, 2, 4, 10, 20]),
                sends=[
                    sent(SAVE, text("metrics") + payload, sender=rank, sequence=sequence)
                    for sequence, payload in enumerate(payloads(rank))
                ],
            )
            for rank in range(2)
        ),
    )
    yield then(
        case(
            "a window that a survivor reported is only in the totals",
            "FAIL-7 SAVE-8",
            3,
            [first, log(10)],
            [sync(1, loses=0, error=LOST), sync([0, 2], expect=second)],
            log(100),
        ),
        2,
        call(
            "metrics.save", expect=saved([100, 200], [1, 2, 4, 10, 20, 40, 100, 200]), exchanges=2
        ),
        call("metrics.local", 1, expect={"x": whole(200, 1), "t": whole(277, 7)}),
    )
    yield then(
        case(
            "a rank with a newer Metrics keeps a window that nobody reported",
            "FAIL-7 SAVE-8",
            2,
            [log(1, [0]), sync(expect={"x": whole(1, 1), "t": whole(1, 1)})],
            [call("metrics.new", 1), log(10, range(2))],
            sync(loses=0, error=LOST),
        ),
        2,
        call("metrics.save", expect=saved([10, 20], [1, 10, 20])),
    )
    yield then(
        case(
            "a sync that a closed group refuses has sent no window",
            "FAIL-7 SAVE-8",
            2,
            [sync(0, expect={}), sync(1, loses=0, error=LOST)],
            [call("metrics.load", 1, bytes=of_metrics()), log(1, [1])],
            sync(1, error=error("group_closed")),
        ),
        2,
        call("metrics.save", expect=saved([2], [2]), exchanges=1),
    )


def of_stream(size, done, metrics, fields):
    head = text("") + count(1) + count(size) + count(True) + count(0)
    return snapshot(2, head + done + metrics + fields).hex()


def opening(rank, settings, old_size, began_at, finished_at, flushes, held):
    message = (
        b"".join(map(integer, (rank, began_at, finished_at, flushes))) + count(False) + blob(held)
    )
    return sent(SAVE, text(f"survivors of {old_size}, {settings}") + message, sender=rank)


def of_passes():
    dealt = [step(rank, [rank, rank + 3]) for rank in range(3)]
    kept = of_evaluation(6, [(0, 2, [0]), (3, 5, [0])], [0, 1, 3, 4])
    whole_pass = result(range(6), {"x": whole(15, 6)}, {"x": ragged(range(6))})
    for name, options in [
        ("by ids", {"size": 6}),
        ("under a plan", {"plan": plan("strided", 6, 2, 3)}),
        ("whose root is gone", {"size": 6, "root": 2}),
    ]:
        yield then(
            case(
                f"survivors save a pass {name}",
                "SAVE-8",
                3,
                new(**options),
                dealt,
                finish(loses=0, error=LOST),
            ),
            2,
            save(expect=kept),
            [new(size=6), resume(kept), call("evaluation.remaining", expect=[2, 5])],
            [step(1, [2, 5]), finish(expect=whole_pass)],
        )
    hollow = of_evaluation(6, [(0, 2, [0]), (3, 5, [0])], [0, 1, 3, 4], entries=[])
    yield then(
        case("a root that survives stays the root", "SAVE-8", 3, new(size=6, root=1), dealt),
        2,
        [save(0, expect=hollow), save(1, expect=kept)],
    )

    earlier = [(0, 2, [0])], [0, 1]
    for name, root, left in [
        ("is gone", 2, ([(3, 4, [0])], [3])),
        ("survives", 0, ([(0, 2, [0]), (3, 4, [0])], [0, 1, 3])),
    ]:
        yield then(
            case(
                f"the rank that has loaded a snapshot's entries {name}",
                "SAVE-8",
                3,
                new(size=6),
                (
                    resume(of_evaluation(6, *earlier, entries=None if rank == root else []), rank)
                    for rank in range(3)
                ),
                step(1, [3]),
            ),
            2,
            save(expect=of_evaluation(6, *left)),
        )

    held = runs((0, 1, [0]), (2, 3, [0]))
    ledger = count(1) + count(1) + count(0) + count(0)
    settings = text("size=3, sink")
    ids = count(0) * 4 + count(1) * 2 + listed() * 5 + count(0) + ledger
    closing = count(0) * 2 + count(1) + bytes([SAVE]) + blob(b"") + count(0) + ids[3:]
    yield then(
        case(
            "survivors say which flushed rows they hold",
            "SAVE-8 WIRE-4",
            2,
            new(size=3, sink=True),
            finish(allow_missing=True, expect=result([], missing=range(3)), exchanges=3),
            [call("group.any", value=True, expect=True), call("evaluation.discard")],
            [batch(0, [0, 2]), rows("sum", [0, 2], 0), batch(1, [1]), rows("sum", [1], 1)],
            flush(),
        ),
        1,
        save(
            expect=of_stream(3, held, listed(summed("x", [0, 2])), listed()),
            sends=[
                opening(0, "size=3, sink", 2, 4, 3, 1, held),
                sent(11, settings + closing, sequence=1, step=1),
                sent(SAVE, settings + ids, sequence=2),
                sent(SAVE, text("") + values_message(listed(summed("x", [0, 2]))), sequence=3),
            ],
        ),
    )

    streaming = [[step(rank, [rank]) for rank in range(3)], flush()]
    for survivors, done in [(2, [0, 1, 3]), (3, [0, 1, 2, 3])]:
        spans = [(0, 2, [0]), (3, 4, [0])] if survivors == 2 else [(0, 4, [0])]
        yield then(
            case(
                f"{survivors} of 3 ranks hold the metrics of flushed rows",
                "SAVE-8",
                3,
                [new(size=6, sink=True), streaming, step(0, [3])],
            ),
            survivors,
            save(expect=of_evaluation(6, spans, done, streamed=True)),
            chunks(None, [0, 1, 2], [3]),
        )
    yield then(
        case(
            "a batch that got nothing is not done, though only a lost rank had records",
            "SAVE-8 GUESS-2",
            2,
            [new(size=2, sink=True), step(1, [0]), flush(), batch(0, [1])],
        ),
        1,
        save(expect=of_stream(2, runs(), listed(), listed(text("x") + rows_of([])))),
    )

    yield then(
        case(
            "survivors refuse a flush that is half done",
            "SAVE-8",
            2,
            [new(sink=True), step(0, [0])],
            [flush(0), flush(1, loses=1, error=LOST)],
        ),
        2,
        save(error=REFUSED),
    )
    yield then(
        case("survivors refuse a stream whose root is gone", "SAVE-8", 3, new(sink=True, root=2)),
        2,
        save(error=REFUSED),
    )
    empty = finish(expect=result([], sized=False))
    one_row = result([0], {"x": whole(0, 1)}, {"x": ragged([0])}, sized=False)
    yield then(
        case(
            "survivors refuse a pass that one of them has finished",
            "SAVE-8",
            2,
            [new(), empty, new(0), step(1, [0])],
            [finish(0, expect=one_row), finish(1, loses=1, error=LOST)],
            step(0, [7]),
        ),
        2,
        save(error=REFUSED),
        call("evaluation.discard", 1),
        save(expect=of_evaluation(None, [(7, 8, [0])], [7])),
    )
    yield then(
        case(
            "a rank with a newer evaluation is not taken to be a pass behind",
            "SAVE-8",
            2,
            [new(), empty, new(1), step(1, [0])],
            finish(loses=0, error=LOST),
        ),
        2,
        save(expect=of_evaluation(None, [(0, 1, [0])], [0])),
    )


def cases():
    yield from of_windows()
    yield from of_passes()
