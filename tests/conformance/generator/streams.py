from language import (
    batch,
    call,
    case,
    error,
    exact_mean,
    finish,
    new,
    ragged,
    result,
    rows,
    texts,
    whole,
)
from samplers import batches, plan, record_ids


def flush(on=None, **options):
    return call("evaluation.flush", on, **options)


def chunks(on, *ids_by_chunk):
    """What the sink has taken, where sample i is worth i."""
    expect = [
        {"ids": list(ids), "parts": [0] * len(ids), "rows": {"x": ragged(ids)}}
        for ids in ids_by_chunk
    ]
    return call("evaluation.chunks", on, expect=expect)


def step(rank, ids):
    return [batch(rank, ids), record_ids(rank, ids)]


def to_a_root():
    yield case(
        "rows go to the root alone",
        "STREAM-1",
        3,
        new(size=3, root=1),
        (step(rank, [2 - rank]) for rank in range(3)),
        finish(1, expect=result(range(3), {"x": exact_mean(range(3))}, {"x": ragged(range(3))})),
        finish([0, 2], expect=result(range(3), {"x": exact_mean(range(3))})),
    )
    long = "long " * 200
    yield case(
        "rows past the envelope go to the root alone",
        "STREAM-1",
        2,
        new(root=0),
        ([batch(rank, [rank]), rows("collect", texts(long[rank:]), rank)] for rank in range(2)),
        finish(0, expect=result(range(2), fields={"x": texts(long, long[1:])}, sized=False)),
        finish(1, expect=result(range(2), sized=False)),
    )
    yield case(
        "a root that never got the rows leaves them with their rank",
        "STREAM-5 FAIL-5",
        2,
        new(root=0, sink=True),
        [batch(1, [0]), rows("collect", texts(long), 1)],
        flush(0, loses=3, error=error("transport_failed")),
        flush(1, error=error("rank_absent", 0)),
        call("evaluation.local", 1, expect=result([0], fields={"x": texts(long)}, sized=False)),
    )
    yield case(
        "ranks that never see the rows get their errors too",
        "STREAM-1 AGREE-1",
        3,
        new(root=0),
        (
            [batch(rank, [rank]), rows("collect", value, rank)]
            for rank, value in enumerate([[1], [1.5]])
        ),
        finish(error=error("type_conflict", 0, 1)),
    )
    yield case(
        "ranks name different roots",
        "STREAM-1 AGREE-2",
        2,
        new(root=2, error=error("invalid_argument")),
        new(0, root=0),
        new(1, root=1),
        finish(error=error("call_mismatch", 0, 1)),
    )


def in_order():
    loaders = {
        "torch's sampler": plan("distributed_sampler", 14, 2, 3),
        "accelerate's sampler": plan("batch_shard", 14, 2, 3),
        "uneven batches": plan("batch_shard", 14, 2, 3, even_batches=False),
    }
    for name, loader in loaders.items():
        dealt = batches(loader)
        repeats = sum(len(ids) for of_rank in dealt for ids in of_rank) - 14
        for by_plan in (False, True):
            yield case(
                f"flushes in dataset order under {name}, by {'a plan' if by_plan else 'ids'}",
                "STREAM-2 STREAM-3 STREAM-4",
                3,
                new(root=2, sink=True, **({"plan": loader} if by_plan else {"size": 14})),
                (
                    [step(rank, ids), flush(rank)]
                    for rank, of_rank in enumerate(dealt)
                    for ids in of_rank
                ),
                finish(expect=result(range(14), {"x": exact_mean(range(14))}, repeats=repeats)),
                chunks(2, range(6), range(6, 12), range(12, 14)),
                chunks([0, 1]),
            )


def unknown_lengths():
    yield case(
        "the root runs out first",
        "STREAM-3",
        2,
        new(root=0, sink=True),
        [step(0, [0]), flush(0)],
        ([step(1, [i]), flush(1)] for i in (1, 2, 3)),
        step(1, [4]),
        finish(expect=result(range(5), {"x": exact_mean(range(5))}, sized=False)),
        chunks(0, [0, 1], [2], [3], [4]),
    )
    yield case(
        "without a root, every sink takes every row",
        "STREAM-2",
        2,
        new(sink=True),
        step(0, [3]),
        step(1, [1]),
        flush(),
        flush(),
        chunks(None, [1, 3]),
        rows("sum", [1], name="late", error=error("invalid_argument")),
    )
    yield case(
        "a flush needs a sink",
        "STREAM-2",
        2,
        new(),
        flush(error=error("invalid_argument")),
        new(0, sink=True),
        flush(0, error=error("call_mismatch", 0, 1)),
        finish(1, error=error("call_mismatch", 0, 1)),
    )


def repeats_across_flushes():
    yield case(
        "a rank goes on after what looked like padding",
        "STREAM-4 AGREE-3",
        2,
        new(sink=True),
        [step(0, [0]), flush()],
        [step(1, [1, 0]), flush()],
        step(1, [2]),
        flush(error=error("repeated_id", 1)),
        flush(allow_repeats=True),
        finish(expect=result(range(3), {"x": exact_mean(range(3))}, repeats=1, sized=False)),
        chunks(None, [0], [1], [2]),
    )
    yield case(
        "a copy of a flushed row before a rank's last batch",
        "STREAM-4",
        2,
        new(sink=True),
        [step(0, [0]), flush()],
        [step(1, [0]), step(1, [1])],
        flush(error=error("repeated_id", 1)),
    )
    yield case(
        "a field that a later flush lacks",
        "STREAM-2 ORDER-5",
        1,
        new(sink=True),
        [step(0, [0]), flush()],
        [batch(0, [1]), call("rows.skip")],
        flush(error=error("incomplete_field", 0)),
        rows("collect", [1]),
        flush(),
        chunks(0, [0], [1]),
    )
    yield case(
        "fields and their types hold from the first flush on",
        "STREAM-2 ORDER-3 ORDER-5",
        2,
        new(sink=True),
        [step(0, [0]), flush()],
        batch(1, [1]),
        rows("collect", [0.5], 1, error=error("type_conflict")),
        rows("collect", [1], 1, name="late", error=error("incomplete_field")),
    )
    yield case(
        "a batch is started again after its flush",
        "STREAM-4",
        1,
        new(sink=True),
        [step(0, [2, 3]), flush(), step(0, [2, 3])],
        flush(error=error("repeated_id", 0)),
    )
    yield case(
        "ranks flush or finish different evaluations",
        "STREAM-3 AGREE-2 AGREE-3",
        2,
        (new(rank, sink=True, name=name, evaluation="other") for rank, name in enumerate("ab")),
        flush(evaluation="other", error=error("call_mismatch", 0, 1)),
        new(sink=True),
        (step(rank, [rank]) for rank in range(2)),
        (
            finish(rank, label=label, error=error("call_mismatch", 0, 1))
            for rank, label in enumerate("ab")
        ),
        chunks(None),
    )
    yield case(
        "a missing id shows at the end, and flushed metrics are still there",
        "STREAM-3 FAIL-5",
        1,
        new(size=3, sink=True),
        [batch(0, [0, 2]), rows("sum", [5, 6]), flush()],
        finish(error=error("missing_ids")),
        call("evaluation.local", expect=result([], {"x": whole(11, 2)}, missing=range(3))),
        finish(allow_missing=True, expect=result([0, 2], {"x": whole(11, 2)}, missing=[1])),
    )


def cases():
    for area in (to_a_root, in_order, unknown_lengths, repeats_across_flushes):
        yield from area()
