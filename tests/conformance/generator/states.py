"""States as values: take and absorb."""

from encoding import (
    blob,
    count,
    fixed,
    listed,
    optional,
    rows_of,
    runs,
    snapshot,
    state,
    summed,
    text,
)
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
    sync,
    whole,
)
from samplers import plan
from saving import load, of_metrics, resume, step


def tasks(*spans):
    """The keys "task N", from (first N, end)."""
    return listed(*(text("task ") + count(first + 1) + count(end - first) for first, end in spans))


def window(values, *spans, verb=0, **options):
    return snapshot(4, listed(summed("x", values, verb)) + tasks(*spans), **options).hex()


def taken(ids, values=None, size=None, keys=None, name="", repeats=0):
    """Its rows have summed and collected `values`, both as "x". Each came under one of `keys`."""
    values = values or ids
    head = text(name) + optional(None if size is None else count(size)) + optional(None)
    head += count(0) + count(repeats) + count(0)
    head += listed(listed(), *(listed(text(key)) for key in keys or []))
    named = (count(id_) + count(0) + count(row + 1 if keys else 0) for row, id_ in enumerate(ids))
    table = listed(text("x") + count(0) + blob(count(0) * 4 + fixed(0)))
    states = (
        count(row) + blob(state(False, 1, count(2) + fixed(x))) for row, x in enumerate(values)
    )
    body = head + listed(*named) + listed() + table + blob(b"".join(states)) + listed() * 2
    return snapshot(5, body + listed(text("x") + rows_of(values))).hex()


def absorb(data, on=None, owner="metrics", **options):
    outcome = {} if "error" in options else {"expect": True}
    return call(f"{owner}.absorb", on, bytes=data, **outcome | options)


def absorb_rows(data, on=None, **options):
    return absorb(data, on, "evaluation", **options)


def rows_done(ids, **options):
    return result(ids, {"x": whole(sum(ids), len(ids))}, {"x": ragged(ids)}, **options)


def windows():
    yield case(
        "a window is taken without an exchange, and a new one starts",
        "STATE-1 STATE-7",
        2,
        record("sum", [3, 5], 0),
        call("metrics.take", 0, expect=window([3, 5]), exchanges=0),
        absorb(window([3, 5]), 1, exchanges=0),
        record("sum", 1, 1),
        sync(expect={"x": whole(9, 3)}),
    )
    yield case(
        "a state has no totals that were synced before",
        "STATE-1",
        1,
        [record("total", 10), sync(expect={"x": whole(10, 1)})],
        record("total", 2),
        call("metrics.take", expect=window([2], verb=1)),
        sync(expect={"x": whole(10, 1)}),
    )
    yield case(
        "a state with another verb changes nothing",
        "STATE-1",
        1,
        record("max", 4),
        absorb(window([3]), key="task 1", error=error("kind_conflict")),
        sync(expect={"x": whole(4, 1)}),
        absorb(window([3]), key="task 1"),
    )
    yield case(
        "states have no shards",
        "STATE-1",
        1,
        call("metrics.new", shard=0),
        record("sum", 4),
        call("metrics.take", error=error("invalid_argument")),
        absorb(window([3]), error=error("invalid_argument")),
        sync(expect={"x": whole(4, 1)}),
    )
    yield case(
        "states have no throughput",
        "STATE-1",
        1,
        record("throughput", 6, seconds=2, step=0),
        call("metrics.take", error=error("invalid_argument")),
        sync(expect={"x": real(3, 1)}),
    )
    whole_state = window([3])
    for name, data, code in [
        ("a state cut short", whole_state[:-2], "invalid_snapshot"),
        ("a state with a flipped bit", whole_state[:-1] + "1", "invalid_snapshot"),
        ("a sealed state that does not parse", snapshot(4, count(3)).hex(), "invalid_snapshot"),
        ("a snapshot to absorb", of_metrics(summed("x", [3])), "invalid_snapshot"),
        ("an evaluation's state", taken([1]), "invalid_snapshot"),
        ("a newer state", window([3], version=2), "newer_snapshot"),
    ]:
        yield case(
            f"{name} changes nothing",
            "STATE-7",
            1,
            record("sum", 4),
            absorb(data, error=error(code)),
            sync(expect={"x": whole(4, 1)}),
        )
    yield case(
        "a state is no snapshot", "STATE-7", 1, load(whole_state, error=error("invalid_snapshot"))
    )


def keys():
    yield case(
        "a key counts once, on any rank and after a sync",
        "STATE-2",
        2,
        absorb(window([3]), 0, key="task 1"),
        absorb(window([4]), 0, key="task 1", expect=False),
        sync(expect={"x": whole(3, 1)}, exchanges=1),
        absorb(window([5]), key="task 1", expect=False),
        absorb(window([6]), 1, key="task 01"),
        sync(expect={"x": whole(6, 1)}, exchanges=1),
        absorb(window([6]), key="", error=error("invalid_name")),
    )
    yield case(
        "keys go with their values, and a task that comes two ways is refused",
        "STATE-2 STATE-7",
        1,
        (absorb(window([task]), key=f"task {task}") for task in (3, 1, 7, 2)),
        call("metrics.take", expect=window([1, 2, 3, 7], (1, 4), (7, 8))),
        absorb(window([2]), key="task 2"),
        absorb(window([1, 2, 3], (1, 4)), error=error("repeated_id")),
        absorb(window([3, 4], (3, 5))),
        absorb(window([4]), key="task 4", expect=False),
        sync(expect={"x": whole(9, 3)}),
    )
    yield case(
        "two ranks absorb one key",
        "STATE-2 STATE-3",
        3,
        absorb(window([3]), [0, 2], key="task 1"),
        sync(error=error("repeated_id", 0, 2)),
        call("metrics.discard", 2),
        sync(expect={"x": whole(3, 1)}),
    )
    saved = snapshot(1, listed(summed("x", [2])) + tasks((1, 3)), version=2).hex()
    yield case(
        "a snapshot has the keys of earlier windows too",
        "STATE-3 SAVE-6",
        2,
        [absorb(window([1]), 0, key="task 1"), sync(expect={"x": whole(1, 1)})],
        absorb(window([2]), 1, key="task 2"),
        call("metrics.save", expect=saved),
    )
    yield case(
        "keys that one rank has loaded reach the others",
        "STATE-3",
        2,
        load(saved, 0),
        absorb(window([2]), 0, key="task 2", expect=False),
        absorb(window([2]), 1, key="task 2"),
        sync(error=error("repeated_id", 1), exchanges=2),
        call("metrics.discard", 1),
        absorb(window([2]), 1, key="task 2", expect=False),
        sync(expect={"x": whole(2, 1)}, exchanges=1),
    )


def passes():
    yield case(
        "a pass is taken without its filler",
        "STATE-4 STATE-7",
        1,
        new(size=4),
        step(0, [3, 1, 3]),
        call("evaluation.take", expect=taken([3, 1], size=4, repeats=1), exchanges=0),
        finish(allow_missing=True, expect=result([], missing=range(4))),
    )
    yield case(
        "take refuses what finish would",
        "STATE-4",
        1,
        new(),
        [step(0, [1]), step(0, [1])],
        call("evaluation.take", error=error("repeated_id")),
        call("evaluation.take", allow_repeats=True, expect=taken([1], repeats=1)),
        [step(0, [1]), batch(0, [2]), rows("sum", [2])],
        call("evaluation.take", error=error("incomplete_field")),
    )
    yield case(
        "a plan has no states",
        "STATE-4",
        1,
        new(plan=plan("strided", 2, 1, 1)),
        call("evaluation.take", error=error("invalid_argument")),
        absorb_rows(taken([1]), error=error("invalid_argument")),
    )
    yield case(
        "absorbed rows join the ranks' own, once and in order",
        "STATE-5",
        2,
        new(size=6),
        absorb_rows(taken([5, 2]), 0, exchanges=0),
        absorb_rows(taken([2, 1], size=6), 0),
        absorb_rows(taken([4]), 1),
        step(1, [3, 0]),
        finish(expect=rows_done(range(6), repeats=1)),
        call("evaluation.warnings", expect=0),
    )
    yield case(
        "a task that comes through two nodes counts once",
        "STATE-5 STATE-7",
        1,
        new(),
        [absorb_rows(taken([1]), key="task 1"), absorb_rows(taken([2]), key="task 2")],
        absorb_rows(taken([2], [99]), key="task 2", expect=False),
        call("evaluation.take", expect=taken([1, 2], keys=["task 1", "task 2"], repeats=1)),
        absorb_rows(taken([1, 2], keys=["task 1", "task 2"])),
        absorb_rows(taken([2, 3], [99, 3], keys=["task 2", "task 3"])),
        finish(expect=rows_done([1, 2, 3], repeats=1, sized=False)),
        call("evaluation.warnings", expect=0),
    )
    for name, data, code in [
        ("another size", taken([1], size=5), "invalid_argument"),
        ("another name", taken([1], name="test"), "invalid_argument"),
        ("an id past the size", taken([1, 3]), "invalid_id"),
        ("no rows at all", window([1]), "invalid_snapshot"),
    ]:
        yield case(
            f"a state with {name} changes nothing",
            "STATE-5",
            1,
            new(size=3),
            absorb_rows(data, key="task 1", error=error(code)),
            absorb_rows(taken([2]), key="task 1"),
            finish(allow_missing=True, expect=rows_done([2], missing=[0, 1])),
        )
    yield case(
        "two ranks absorb the rows of one key",
        "STATE-5",
        2,
        new(),
        absorb_rows(taken([1]), key="task 1"),
        finish(error=error("repeated_id", 0, 1)),
        finish(allow_repeats=True, expect=rows_done([1], repeats=1, sized=False)),
    )
    body = text("") + optional(None) + count(0) * 2 + runs((1, 2, [0])) + listed(summed("x", [1]))
    body += listed(text("x") + rows_of([1])) + listed() * 2 + tasks((1, 2))
    saved = snapshot(2, body, version=2).hex()
    yield case(
        "a resumed pass knows its keys and its rows",
        "STATE-4 STATE-5 SAVE-6",
        1,
        new(),
        absorb_rows(taken([1]), key="task 1"),
        call("evaluation.save", expect=saved),
        resume(saved),
        absorb_rows(taken([1]), key="task 1", expect=False),
        absorb_rows(taken([1, 2])),
        call("evaluation.take", error=error("invalid_argument")),
        finish(expect=rows_done([1, 2], repeats=2, sized=False)),
    )
    for name, second in [
        ("one id has other values in a second state", absorb_rows(taken([1], [99]))),
        ("one key has other ids in a second state", absorb_rows(taken([2]), key="a", expect=False)),
    ]:
        yield case(
            name,
            "STATE-6",
            1,
            new(),
            [absorb_rows(taken([1]), key="a"), second],
            finish(expect=rows_done([1], repeats=1, sized=False)),
            call("evaluation.warnings", expect=1),
        )


def cases():
    yield from windows()
    yield from keys()
    yield from passes()
