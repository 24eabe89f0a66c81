from encoding import count, listed, rows_of, runs, snapshot, summed, text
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
    spread,
    sync,
    whole,
)
from samplers import batches, plan
from streams import chunks, flush


def of_metrics(*table, **options):
    return snapshot(1, listed(*table), **options).hex()


def of_evaluation(size, spans, values, repeats=0, streamed=False, entries=None):
    """Its rows have summed and collected `values`, both as "x"."""
    head = text("") + (count(0) if size is None else count(1) + count(size)) + count(streamed)
    entries = [] if streamed else values if entries is None else entries
    tables = listed(summed("x", values)) + listed(text("x") + rows_of(entries))
    return snapshot(2, head + count(repeats) + runs(*spans) + tables).hex()


def load(saved, on=None, owner="metrics", **outcome):
    return call(f"{owner}.load", on, bytes=saved, **outcome)


def resume(saved, on=None, **outcome):
    return load(saved, on, "evaluation", **outcome)


def step(rank, ids, **options):
    return [batch(rank, ids, **options), rows("sum", ids, rank), rows("collect", ids, rank)]


def metrics():
    window, total = summed("x", [3, 5]), summed("t", [1, 1], verb=1)
    saved = of_metrics(total, window)
    yield case(
        "a save merges the ranks, and the window goes on",
        "SAVE-1 SAVE-6",
        2,
        call("metrics.snapshot", expect=of_metrics()),
        spread("sum", 3, 5),
        record("total", 1, name="t"),
        call("metrics.save", expect=saved, exchanges=1),
        call("metrics.snapshot", 1, expect=saved, exchanges=0),
        sync(expect={"x": whole(8, 2), "t": whole(2, 2)}),
        record("total", 9, name="t"),
        call("metrics.snapshot", 0, expect=of_metrics(total)),
    )
    for world, loaders in [(1, [0]), (3, [0, 1, 2]), (3, [2])]:
        yield case(
            f"loaded on {len(loaders)} of {world} ranks, it counts once",
            "SAVE-2",
            world,
            load(saved, loaders, exchanges=0),
            record("total", 10, 0, name="t"),
            sync(expect={"x": whole(8, 2), "t": whole(12, 3)}),
            sync(expect={"t": whole(12, 3)}),
            call("metrics.save", expect=of_metrics(summed("t", [1, 1, 10], verb=1))),
        )
    yield case(
        "a load replaces what a rank has",
        "SAVE-2",
        1,
        record("total", 7, name="old"),
        load(saved),
        call("metrics.snapshot", expect=saved),
        sync(expect={"x": whole(8, 2), "t": whole(2, 2)}),
    )
    yield case(
        "one rank loads totals that the others carry",
        "SAVE-2",
        2,
        [record("total", 1, name="t"), sync(expect={"t": whole(2, 2)})],
        [load(of_metrics(total), 0), sync(expect={"t": whole(2, 2)})],
        [record("total", 1, name="t"), sync(expect={"t": whole(4, 4)})],
        [load(of_metrics(total), 0), sync(error=error("call_mismatch", 0, 1))],
    )
    yield case(
        "replicas are saved once",
        "SAVE-1 REPLICA-1",
        2,
        record("sum", [3, 5], shard=0),
        call("metrics.save", expect=of_metrics(window)),
    )
    yield case(
        "ranks load different metrics",
        "SAVE-2",
        2,
        load(saved, 0),
        load(of_metrics(summed("x", [1])), 1),
        sync(error=error("call_mismatch", 0, 1)),
    )
    yield case(
        "a fault is not saved",
        "SAVE-1",
        2,
        record("mean", 1, 1, weight=-1),
        call("metrics.save", error=error("invalid_weight", 1)),
    )

    damaged = {
        "an empty snapshot": "",
        "a snapshot cut short": saved[:-2],
        "a snapshot with a byte more": saved + "00",
        "a snapshot with a flipped bit": saved[:-1] + format(int(saved[-1], 16) ^ 1, "x"),
        "bytes that are no snapshot": b"loss=0.25, tokens=4096, step=7".hex(),
        "a sealed body that does not parse": snapshot(1, count(3)).hex(),
        "an evaluation's snapshot": of_evaluation(1, [(0, 1, [0])], [0]),
    }
    refused = [(name, data, "invalid_snapshot") for name, data in damaged.items()]
    for name, data, code in [
        *refused,
        ("a newer snapshot", of_metrics(version=3), "newer_snapshot"),
    ]:
        yield case(
            f"{name} changes nothing",
            "SAVE-5",
            1,
            record("sum", 4),
            load(data, error=error(code)),
            sync(expect={"x": whole(4, 1)}),
        )


def evaluations():
    saved = of_evaluation(6, [(0, 3, [0])], [0, 1, 2])
    whole_pass = result(range(6), {"x": whole(15, 6)}, {"x": ragged(range(6))})
    yield case(
        "a pass is saved midway, and goes on",
        "SAVE-3 SAVE-6",
        2,
        new(size=6),
        [step(0, [0, 2]), step(1, [1])],
        call("evaluation.save", expect=saved),
        step(1, [3, 4, 5]),
        finish(expect=whole_pass),
    )
    for world, loaders in [(1, [0]), (3, [0, 1, 2]), (3, [1])]:
        yield case(
            f"a pass resumed on {len(loaders)} of {world} ranks",
            "SAVE-3",
            world,
            new(size=6),
            resume(saved, loaders),
            call("evaluation.remaining", loaders, expect=[3, 4, 5]),
            (step(rank, [3, 4, 5][rank::world]) for rank in range(world)),
            finish(expect=whole_pass),
            call("evaluation.remaining", expect=list(range(6))),
        )

    gaps = of_evaluation(6, [(1, 2, [0]), (4, 5, [0])], [1, 4], repeats=2)
    for name, order in [("in order", None), ("shuffled", [5, 1, 0, 4, 3, 2])]:
        left = [i for i in order or range(6) if i not in (1, 4)]
        dealt = batches(plan("distributed_sampler", 4, 1, 3))
        yield case(
            f"a plan goes on over the ids that remain, {name}",
            "SAVE-4",
            3,
            new(plan=plan("distributed_sampler", 6, 1, 3, **({"order": order} if order else {}))),
            resume(gaps),
            call("evaluation.remaining", expect=left),
            (step(rank, [left[p] for p in places]) for rank in range(3) for places in dealt[rank]),
            finish(expect=whole_pass | {"repeats": 4}),
        )
    yield case(
        "under a plan, every rank must load",
        "SAVE-4",
        2,
        new(plan=plan("strided", 6, 1, 2)),
        resume(saved, 0),
        finish(error=error("call_mismatch", 0, 1)),
    )
    yield case(
        "ranks load different passes",
        "SAVE-3",
        2,
        new(size=6),
        resume(saved, 0),
        resume(gaps, 1),
        finish(error=error("call_mismatch", 0, 1)),
    )
    spans, values = [(1, 2, [0]), (2, 4, [0, 1]), (4, 5, [0])], [1, 2, 2, 3, 3, 4]
    yield case(
        "a resumed pass is saved again, with parts, and with entries on the root alone",
        "SAVE-3 SAVE-6 STREAM-1",
        2,
        new(size=6, root=1),
        resume(gaps),
        step(0, [2, 2, 3, 3], part=[0, 1, 0, 1]),
        call("evaluation.save", 0, expect=of_evaluation(6, spans, values, 2, entries=[])),
        call("evaluation.save", 1, expect=of_evaluation(6, spans, values, 2)),
    )
    hollow = of_evaluation(6, [(0, 3, [0])], [0, 1, 2], entries=[])
    for name, of_root in [("the root's", saved), ("no", hollow)]:
        refused = {"error": error("incomplete_field", 0)} if of_root == hollow else None
        yield case(
            f"a plan is resumed with {name} entries",
            "SAVE-3 SAVE-4",
            2,
            new(plan=plan("batch_shard", 6, 2, 2), root=1),
            [resume(hollow, 0), resume(of_root, 1)],
            [step(0, [3, 4]), step(1, [5, 0])],
            finish(0, **refused or {"expect": whole_pass | {"rows": {}, "repeats": 1}}),
            finish(1, **refused or {"expect": whole_pass | {"repeats": 1}}),
        )
    yield case(
        "a save may allow repeats",
        "SAVE-3",
        1,
        new(size=6),
        [step(0, [0, 0]), step(0, [1, 2])],
        call("evaluation.save", error=error("repeated_id", 0)),
        call(
            "evaluation.save",
            allow_repeats=True,
            expect=of_evaluation(6, [(0, 3, [0])], [0, 1, 2], 1),
        ),
    )
    yield case(
        "a resumed pass starts from the beginning by mistake",
        "SAVE-3 STREAM-4",
        1,
        new(size=6),
        resume(saved),
        [step(0, [0, 1, 2]), step(0, [3, 4, 5])],
        finish(error=error("repeated_id", 0)),
        finish(allow_repeats=True, expect=whole_pass | {"repeats": 3}),
    )

    streamed = of_evaluation(None, [(0, 2, [0])], [0, 1], streamed=True)
    yield case(
        "a save flushes first",
        "SAVE-3 STREAM-3",
        2,
        new(sink=True),
        (step(rank, [rank]) for rank in range(2)),
        call("evaluation.save", expect=streamed),
        chunks(None, [0, 1]),
    )
    yield case(
        "a stream is resumed",
        "SAVE-3",
        2,
        new(sink=True),
        resume(streamed, 1),
        call("evaluation.resumed", 1, expect=[0, 1]),
        call("evaluation.remaining", error=error("invalid_argument")),
        [step(0, [2, 0]), flush()],
        finish(expect=result(range(3), {"x": whole(3, 3)}, repeats=1, sized=False)),
        chunks(None, [2]),
    )
    yield case(
        "a snapshot of another evaluation changes nothing",
        "SAVE-5",
        1,
        new(),
        step(0, [9]),
        resume(saved, error=error("invalid_argument")),
        resume(streamed, error=error("invalid_argument")),
        new(name="test", evaluation="named"),
        resume(of_evaluation(None, [], []), evaluation="named", error=error("invalid_argument")),
        resume(of_metrics(), error=error("invalid_snapshot")),
        resume(of_evaluation(None, [(0, 2, [0])], [0]), error=error("invalid_snapshot")),
        finish(expect=result([9], {"x": whole(9, 1)}, {"x": ragged([9])}, sized=False)),
    )


def cases():
    yield from metrics()
    yield from evaluations()
