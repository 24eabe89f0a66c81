"""Batches that get nothing, parts that are lost, and copies that may be other samples."""

from encoding import count, listed, runs, snapshot, summed, text
from language import batch, call, case, error, finish, new, ragged, result, rows, whole
from samplers import plan
from streams import flush


def step(rank, ids, values=None, **options):
    return [batch(rank, ids, **options), rows("sum", ids if values is None else values, rank)]


def warnings(number):
    return call("evaluation.warnings", expect=number)


def of_sum(ids, values=None, unrecorded=(), **options):
    values = list(ids if values is None else values)
    expect = result(ids, {"x": whole(sum(values), len(values))}, **options)
    return expect | ({"unrecorded": list(unrecorded), "complete": False} if unrecorded else {})


def idle_batches():
    # Rank 1's second batch is sample 3, and rank 0's are 0 and 2.
    loader = plan("strided", 4, 1, 2)
    for how, options in [("ids", {"size": 4}), ("a plan", {"plan": loader})]:
        start = [new(**options), step(0, [0]), step(0, [2]), step(1, [1]), batch(1, [3])]
        without_it = finish(expect=of_sum(range(3), unrecorded=[3]))
        with_it = [finish(expect=of_sum(range(4))), warnings(0)]
        half_done = [rows("sum", [99], 1), rows("collect", [99], 1), call("rows.discard", 1)]
        yield case(
            f"a batch that gets nothing, by {how}", "GUESS-2", 2, start, without_it, warnings(1)
        )
        yield case(
            f"a batch that is meant to get nothing, by {how}",
            "GUESS-2",
            2,
            [start, call("rows.skip", 1), finish(expect=of_sum(range(4), range(3))), warnings(0)],
        )
        yield case(
            f"a batch that is rolled back, by {how}", "GUESS-3", 2, start, half_done, without_it
        )
        yield case(
            f"a batch that is rolled back and tried again, by {how}",
            "GUESS-3",
            2,
            [start, half_done, rows("sum", [3], 1), with_it],
        )
        yield case(
            f"a strict pass can make up for a batch, by {how}",
            "GUESS-1 GUESS-2",
            2,
            [new(strict=True, **options), start[1:]],
            finish(error=error("unchecked_guess", 0, 1)),
            [rows("sum", [3], 1), with_it],
        )
        head = text("") + count(1) + count(4) + count(0) * 2
        saved = snapshot(
            2, head + runs((0, 3, [0])) + listed(summed("x", [0, 1, 2])) + listed()
        ).hex()
        yield case(
            f"a resumed pass does an unrecorded batch again, by {how}",
            "GUESS-2 SAVE-3",
            2,
            [start, call("evaluation.save", expect=saved), call("evaluation.load", bytes=saved)],
            [call("evaluation.remaining", expect=[3]), step(0, [3]), with_it],
        )
    yield case(
        "starting a batch again is no repeat if it got nothing",
        "GUESS-2 DEDUP-2",
        1,
        [new(size=3), batch(0, [0, 1]), step(0, [0, 1]), step(0, [2])],
        [finish(expect=of_sum(range(3))), warnings(0)],
    )
    yield case(
        "a replica without results yields to one that has them",
        "GUESS-2 REPLICA-2",
        2,
        [new(size=2), batch(0, [0, 1]), step(1, [0, 1], [5, 6])],
        [finish(expect=of_sum([0, 1], [5, 6])), warnings(0)],
    )
    yield case(
        "a stream whose first flush had nothing at all",
        "GUESS-2 STREAM-2",
        1,
        [new(sink=True), batch(0, [0]), flush(), step(0, [1])],
        [finish(expect=of_sum([1], unrecorded=[0], sized=False)), warnings(1)],
    )
    yield case(
        "a bad id in a late flush costs only its batch",
        "GUESS-3 DEDUP-6",
        2,
        [new(size=3, sink=True), step(0, [0]), flush(), step(0, [1]), step(1, [-2])],
        [flush(error=error("invalid_id", 1)), call("rows.discard", 1), step(1, [2]), flush()],
        [finish(expect=of_sum(range(3))), warnings(0)],
    )
    yield case(
        "the type of a batch that was rolled back binds nothing",
        "GUESS-3",
        1,
        [new(size=1), batch(0, [0]), rows("collect", [0.5]), call("rows.discard")],
        [rows("collect", [7]), finish(expect=result([0], fields={"x": ragged([7])}))],
    )


def parts():
    ids, numbers = [0, 0, 1, 2, 2], [0, 1, 1, 0, 1]
    for how, size in [("a size", 3), ("no size", None)]:
        yield case(
            f"a sample that lacks a part is missing, with {how}",
            "DEDUP-9",
            1,
            [
                new(size=size, parts=2),
                step(0, ids, part=numbers),
                finish(error=error("missing_ids")),
            ],
            finish(allow_missing=True, expect=of_sum(ids, parts=numbers, missing=[1])),
        )
    yield case(
        "the parts of a sample may lie on several ranks",
        "DEDUP-9",
        2,
        [new(size=1, parts=2), step(0, [0], part=1), step(1, [0], part=0)],
        finish(expect=of_sum([0, 0], parts=[0, 1])),
    )
    yield case(
        "a part too many",
        "DEDUP-9",
        1,
        [new(parts=1), step(0, [0, 0], part=[0, 1]), finish(error=error("invalid_id", 0))],
    )
    yield case("no parts", "DEDUP-9", 1, new(parts=0, error=error("invalid_argument")))


def copies():
    def two_ranks(name, theirs, warned, *before, **options):
        return case(
            name,
            "GUESS-4",
            2,
            [new(size=2, **options), before, batch(ids=[0, 1])],
            [rows("max", [1.0, 2.5], 0), rows("max", theirs, 1)],
            finish(expect=result([0, 1], {"x": {"float64": 2.5, "count": 2}}, repeats=2)),
            warnings(warned),
        )

    def prints(*pairs):
        return [
            call("evaluation.fingerprint", r, key=k, digest=d) for r, (k, d) in enumerate(pairs)
        ]

    same, other = [1.0, 2.5], [1.0, 3.5]
    yield two_ranks("each rank numbers its own samples", other, 1)
    yield two_ranks("each rank numbers its own, with repeats allowed", other, 1, allow_repeats=True)
    yield two_ranks("replicas have the same values", same, 0)
    yield two_ranks("replicas may differ in their last digits", [1.0, 2.50001], 0)
    yield two_ranks("equal inputs may have other outputs", other, 0, prints((7, 1), (7, 1)))
    yield two_ranks("other inputs may have equal outputs", same, 1, prints((7, 1), (7, 2)))
    yield two_ranks(
        "fingerprints of different things tell nothing", other, 1, prints((7, 1), (8, 1))
    )
    yield two_ranks(
        "a second fingerprint may tell ranks apart",
        same,
        1,
        prints((7, 1), (7, 1)),
        prints((8, 1), (8, 2)),
    )
    yield two_ranks(
        "only ranks whose fingerprints are all equal may have other outputs",
        other,
        1,
        prints((7, 1), (7, 1)),
        prints((8, 1), (9, 1)),
    )
    yield case(
        "other inputs are a warning even if no id is shared",
        "GUESS-4",
        2,
        [new(size=2), prints((7, 1), (7, 2)), step(0, [0]), step(1, [1])],
        [finish(expect=of_sum(range(2))), warnings(1)],
    )
    for who, digest, warned in [("a replica", 1, 0), ("a rank with other inputs", 2, 1)]:
        yield case(
            f"{who} makes up for an idle batch",
            "GUESS-4 GUESS-2",
            2,
            [new(size=2), prints((7, 1), (7, digest)), step(0, [0, 1]), batch(1, [0, 1])],
            [finish(expect=of_sum(range(2))), warnings(warned)],
        )
    yield case(
        "filler after real rows may hold anything",
        "GUESS-4 DEDUP-1",
        2,
        [new(size=3), step(0, [0, 2]), step(1, [1, 0], [1, 99])],
        [finish(expect=of_sum(range(3), repeats=1)), warnings(0)],
    )
    yield case(
        "a copy before real rows may not",
        "GUESS-4",
        2,
        [new(), step(0, [0]), step(1, [0, 1], [99, 1])],
        [finish(expect=of_sum(range(2), repeats=1, sized=False)), warnings(1)],
    )
    yield case(
        "flushes compare copies too, and the pass warns once",
        "GUESS-4 GUESS-1",
        2,
        new(sink=True, allow_repeats=True),
        ([step(0, [id]), step(1, [id], [99]), flush()] for id in range(3)),
        [finish(expect=of_sum(range(3), repeats=3, sized=False)), warnings(1)],
    )


def stages():
    def layer(rank, number, **options):
        return [batch(rank, [0], **options), rows("sum", [number], rank, by=[number])]

    def layers(*numbers, **options):
        whole_sum = whole(sum(numbers), len(numbers), keys=list(map(str, numbers)))
        metrics = {"x": whole_sum} | {f"x/{n}": whole(n, 1) for n in numbers}
        return finish(expect=result([0] * len(numbers), metrics, **options))

    same_inputs = call("evaluation.fingerprint", key=7, digest=1)
    by_plan = new(plan=plan("strided", 1, 1, 1), shard=0)
    for how, rule, start in [
        ("ids", "GUESS-4", [new(size=1, allow_repeats=True), same_inputs]),
        ("a plan", "GUESS-5", by_plan),
    ]:
        yield case(
            f"a key that only the dropped copy has, by {how}",
            rule,
            2,
            [start, layer(0, 2), layer(1, 4), layers(2, repeats=1), warnings(1)],
            [layer(0, 2, part=0), layer(1, 4, part=1), layers(2, 4, parts=[0, 1]), warnings(0)],
        )
        yield case(
            f"a replica may record less than the rank that counts, by {how}",
            rule,
            2,
            [start, layer(0, 2), batch(1, [0]), call("rows.skip", 1)],
            [layers(2, repeats=1), warnings(0)],
        )
    yield case(
        "replicas under a plan have equally many elements",
        "GUESS-5",
        2,
        [by_plan, step(0, [0], [[1, 2]]), step(1, [0], [[4]])],
        [finish(expect=of_sum([0], [1, 2], repeats=1)), warnings(1)],
    )


def discarded_metrics():
    def discard(on=None):
        return call("evaluation.discard", on, name="x")

    start = [new(size=2), step(0, [0], [5]), step(1, [1], [7])]
    yield case(
        "a metric that only one rank discards",
        "GUESS-6",
        2,
        [start, discard(1), finish(expect=of_sum([0, 1], [5])), warnings(1)],
        [start, discard(), finish(expect=result([0, 1])), warnings(0)],
    )
    yield case(
        "a metric that is discarded and recorded again",
        "GUESS-6",
        2,
        [start, discard(1), rows("sum", [9], 1), finish(expect=of_sum([0, 1], [5, 9]))],
        [warnings(0), step(0, [0], [5]), discard(), step(0, [1], [7])],
        [finish(expect=of_sum([0, 1], [7])), warnings(1)],
    )


def doubts():
    head = text("") + count(1) + count(1) + count(0) * 2 + runs((0, 1, [0]))
    body = head + listed(summed("x", [0])) + listed() + listed() + listed(text("why"))
    saved = snapshot(2, body, version=2).hex()
    yield case(
        "one rank's doubt reaches all, once, and outlasts a snapshot",
        "GUESS-1 SAVE-6",
        2,
        [new(size=1), step(0, [0]), [call("evaluation.doubt", 1, warning="why")] * 2],
        [call("evaluation.save", expect=saved), finish(expect=of_sum([0])), warnings(1)],
        [call("evaluation.load", 0, bytes=saved), finish(expect=of_sum([0])), warnings(1)],
        [step(0, [0]), finish(expect=of_sum([0])), warnings(0)],
    )


def cases():
    yield from idle_batches()
    yield from parts()
    yield from copies()
    yield from stages()
    yield from discarded_metrics()
    yield from doubts()
