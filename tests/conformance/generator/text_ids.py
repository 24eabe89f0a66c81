"""Ids that are text. Each row collects the length of its id in bytes."""

from encoding import count, listed, rows_of, runs, snapshot, text
from language import batch, call, case, error, finish, new, ragged, result, rows, texts
from samplers import plan
from streams import flush


def lengths(ids):
    return [len(id.encode()) for id in ids]


def step(rank, ids, **options):
    return [batch(rank, texts(*ids), **options), rows("collect", lengths(ids), rank)]


def of(ids, **options):
    return result(ids, fields={"x": ragged(lengths(ids))}, **options)


def cases():
    ordered = ["", "Z", "task/10", "task/7", "é", "数"]
    yield case(
        "text ids come back sorted by their bytes, and filler is dropped",
        "DEDUP-10",
        3,
        [new(size=6), step(0, ["数", "task/7", "Z"]), step(0, [""]), batch(2, [])],
        step(1, ["é", "task/10"]),
        step(1, ["数"]),
        finish(expect=of(ordered, repeats=1)),
    )
    yield case(
        "text ids have parts",
        "DEDUP-10 DEDUP-3",
        1,
        [new(parts=2), step(0, ["bb", "a", "bb", "a"], part=[1, 1, 0, 0])],
        finish(expect=of(["a", "a", "bb", "bb"], parts=[0, 1, 0, 1], sized=False)),
    )
    yield case(
        "too few text ids, and then too many",
        "DEDUP-10 DEDUP-5",
        1,
        [new(size=2), step(0, ["a"]), finish(error=error("missing_ids"))],
        call("evaluation.local", expect=of(["a"]) | {"complete": False}),
        [step(0, ["b", "c"]), finish(error=error("invalid_id", 0))],
    )
    yield case(
        "a text id where no sampler pads",
        "DEDUP-10 DEDUP-2",
        1,
        [new(), step(0, ["a", "a", "b"]), finish(error=error("repeated_id", 0))],
    )
    yield case(
        "text and integers do not mix",
        "DEDUP-10",
        2,
        [new(), batch(0, texts("1")), batch(0, [1], error=error("invalid_dtype")), batch(1, [1])],
        finish(error=error("invalid_id", 0, 1)),
    )
    yield case(
        "a plan takes no text",
        "DEDUP-10",
        1,
        [new(plan=plan("strided", 1, 1, 1)), batch(0, texts("0"), error=error("invalid_dtype"))],
    )
    yield case(
        "each chunk of text ids is sorted, and so is the result",
        "DEDUP-10 STREAM-2 GUESS-2",
        2,
        [new(sink=True), step(0, ["dddd"]), step(1, ["bb"]), flush()],
        [step(0, ["ccc", "a"]), step(1, ["dddd"]), batch(0, texts("e")), flush()],
        call(
            "evaluation.chunks",
            expect=[
                {"ids": ids, "parts": [0, 0], "rows": {"x": ragged(lengths(ids))}}
                for ids in (["bb", "dddd"], ["a", "ccc"])
            ],
        ),
        finish(
            expect=result(["a", "bb", "ccc", "dddd"], repeats=1)
            | {"unrecorded": ["e"], "complete": False}
        ),
    )

    head = text("") + count(1) + count(4) + count(0) * 2 + runs((0, 2, [0])) + listed()
    tail = listed(text("bb"), text("dddd")) + listed()
    saved = snapshot(2, head + listed(text("x") + rows_of([2, 4])) + tail, version=2).hex()
    yield case(
        "text ids are saved",
        "DEDUP-10 SAVE-6",
        2,
        [new(size=4), step(0, ["dddd"]), step(1, ["bb"]), call("evaluation.save", expect=saved)],
    )
    yield case(
        "text ids are resumed at another world size",
        "DEDUP-10 SAVE-3",
        3,
        [new(size=4), call("evaluation.load", 2, bytes=saved)],
        call("evaluation.resumed", 2, expect=["bb", "dddd"]),
        call("evaluation.remaining", 2, error=error("invalid_argument")),
        [step(0, ["ccc"]), step(1, ["a", "bb"])],
        finish(expect=of(["a", "bb", "ccc", "dddd"], repeats=1)),
    )
    yield case(
        "integers after a snapshot of text ids",
        "DEDUP-10",
        1,
        [new(size=4), call("evaluation.load", bytes=saved), batch(0, [2]), rows("collect", [1])],
        finish(error=error("invalid_id", 0)),
    )
