"""Rows that are records or objects, and how Python stored them in snapshot format 1."""

import struct

from encoding import count, listed, object_of, rows_of, runs, sent, snapshot, strings, text
from language import array, batch, call, case, error, finish, new, ragged, result, rows, texts
from order import gather, gathered
from streams import flush

EVERY_OBJECT = [
    None,
    True,
    -(2**63),
    {"integer": str(2**63)},
    -0.0,
    "数",
    {"bytes": "ff00"},
    {"array": array("int64", [7, 8])},
    [[], [None]],
    {"tuple": [1, "a"]},
    {"dict": ["b", 1, 2, {"tuple": []}]},
    {"named_tuple": ["z", 1, "a", None]},
    {"named_dict": ["z", [], "a", "b"]},
]


def objects(*items):
    return {"objects": list(items)}


def columns(*pairs):
    return {"columns": [list(pair) for pair in pairs]}


def sample(ids):
    return columns(
        ("tokens", ragged([[id] * id for id in ids])),
        (-3, {"tuple": [texts(*map(str, ids)), ragged(ids)]}),
    )


def records():
    yield gathered(
        "records keep their columns, also for a rank that has none",
        "ORDER-7",
        [sample([2]), ragged([]), sample([0, 1])],
        sample([2, 0, 1]),
        [1, 0, 2],
    )
    yield gathered(
        "columns match by name, in the lowest rank's order",
        "ORDER-7",
        [columns(("b", [1]), ("a", [2])), columns(("a", [4]), ("b", [3]))],
        columns(("b", ragged([1, 3])), ("a", ragged([2, 4]))),
        [1, 1],
    )
    mine = columns(("1", [1]))
    for name, other in [
        ("another name", columns(("2", [1]))),
        ("an integer of the same digits", columns((1, [1]))),
        ("one more column", columns(("1", [1]), ("2", [1]))),
        ("another dtype", columns(("1", [1.0]))),
        ("objects", objects(None)),
    ]:
        conflict = gather([mine, other], error=error("type_conflict", 0, 1))
        yield case(f"records against {name}", "ORDER-3 ORDER-7", 2, conflict)
    yield case(
        "a field of records is deduplicated and ordered as one",
        "ORDER-7 ORDER-4",
        2,
        new(size=3),
        [batch(0, [2, 0]), rows("collect", sample([2, 0]), 0)],
        [batch(1, [1, 0]), rows("collect", sample([1, 0]), 1)],
        finish(expect=result(range(3), fields={"x": sample([0, 1, 2])}, repeats=1)),
    )
    yield case(
        "one column of another type leaves no mark of the others",
        "ORDER-7 AGREE-3",
        1,
        new(),
        [batch(0, [0]), rows("collect", columns(("a", [0]), ("b", [0])))],
        batch(0, [1]),
        rows("collect", columns(("a", [9]), ("b", [1.0])), error=error("type_conflict")),
        rows("collect", columns(("a", [1]), ("b", [1]))),
        finish(
            expect=result(
                [0, 1],
                fields={"x": columns(("a", ragged([0, 1])), ("b", ragged([0, 1])))},
                sized=False,
            )
        ),
    )


def named(form, **values):
    return {form: [[name, ragged(rows)] for name, rows in values.items()]}


def names():
    for form in ("named_tuple", "named_dict"):
        yield gathered(
            f"a {form} keeps its names and their order, also for a rank that has none",
            "ORDER-9",
            [ragged([]), named(form, z=[1], a=[2]), named(form, z=[3], a=[4])],
            named(form, z=[1, 3], a=[2, 4]),
            [0, 1, 1],
        )
    yield gathered(
        "a named tuple matches a tuple by position",
        "ORDER-9",
        [{"tuple": [[1], [2]]}, named("named_tuple", z=[3], a=[4]), {"tuple": [[5], [6]]}],
        named("named_tuple", z=[1, 3, 5], a=[2, 4, 6]),
        [1, 1, 1],
    )
    yield gathered(
        "attributes match text keys, and give the order",
        "ORDER-9",
        [columns(("a", [2]), ("z", [1])), named("named_dict", z=[3], a=[4])],
        named("named_dict", z=[1, 3], a=[2, 4]),
        [1, 1],
    )
    mine = named("named_tuple", z=[1], a=[2])
    for name, other in [
        ("another name", named("named_tuple", z=[1], b=[2])),
        ("another order", named("named_tuple", a=[2], z=[1])),
        ("a dict", columns(("z", [1]), ("a", [2]))),
        ("attributes", named("named_dict", z=[1], a=[2])),
    ]:
        conflict = gather([mine, other], error=error("type_conflict", 0, 1))
        yield case(f"a named tuple against {name}", "ORDER-9", 2, conflict)
    for form, key in [("named_tuple", 3), ("named_dict", 4)]:
        schema = count(4) + listed(*(count(key) + text(name) + b"\0\4\0" for name in "za"))
        stored = saved(1, {"x": count(1) + schema + count(1) + struct.pack("<2q", 5, 6)}, 2)
        yield case(
            f"a {form} in a snapshot",
            "ORDER-9 SAVE-6",
            1,
            [new(size=1), batch(0, [0]), rows("collect", named(form, z=[5], a=[6]))],
            call("evaluation.save", expect=stored),
            call("evaluation.load", bytes=stored),
            finish(expect=result([0], fields={"x": named(form, z=[5], a=[6])})),
        )
    for form, steps in [("named_tuple", ["(0)", "(1)"]), ("named_dict", ['["z"]', '["a"]'])]:
        stored = {f"x{step}": rows_of([value]) for value, step in enumerate(steps)}
        yield case(
            f"a {form} goes on from format 1, which has no such names",
            "ORDER-9 SAVE-7",
            1,
            new(),
            call("evaluation.load_from_python", bytes=saved(1, stored, 1, sized=False)),
            [batch(0, [1]), rows("collect", named(form, z=[5], a=[6]))],
            finish(
                expect=result([0, 1], fields={"x": named(form, z=[0, 5], a=[1, 6])}, sized=False)
            ),
        )


def mixed():
    yield gathered(
        "every kind of object comes back as it was",
        "ORDER-8",
        [objects(*EVERY_OBJECT[:4]), objects(*EVERY_OBJECT[4:])],
        objects(*EVERY_OBJECT),
        [4, 9],
    )
    yield gathered(
        "objects take in text, bytes and arrays",
        "ORDER-8",
        [objects(None), texts("a"), {"bytes": ["62"]}, [[5, 6]]],
        objects(None, "a", {"bytes": "62"}, {"array": array("int64", [5, 6])}),
        [1] * 4,
    )
    vector, other = ({"array": array(dtype, [1])} for dtype in ("int64", "int32"))
    yield case(
        "arrays among objects still share one type",
        "ORDER-8 ORDER-3",
        2,
        gather([objects(vector, None), objects(None, other)], error=error("type_conflict", 0, 1)),
    )
    items = [{"bytes": "61"}, {"bytes": "62"}, None, {"bytes": "63"}]
    for world, size in [(1, 4), (1, 2), (2, 2), (4, 1)]:
        yield case(
            f"bytes and none, in batches of {size} on {world} ranks",
            "ORDER-8",
            world,
            new(size=4),
            (
                [batch(rank, ids), rows("collect", objects(*(items[id] for id in ids)), rank)]
                for start in range(0, 4, size)
                for rank, ids in [(start // size % world, list(range(start, start + size)))]
            ),
            finish(expect=result(range(4), fields={"x": objects(*items)})),
        )
    yield case(
        "objects that are all text once a copy is dropped",
        "ORDER-8 DEDUP-1",
        2,
        new(size=2),
        [batch(0, [0]), rows("collect", objects("a"), 0)],
        [batch(1, [1, 0]), rows("collect", objects("b", None), 1)],
        finish(expect=result([0, 1], fields={"x": texts("a", "b")}, repeats=1)),
    )
    yield case(
        "objects follow text that was flushed",
        "ORDER-8 STREAM-2",
        1,
        new(sink=True),
        [batch(0, [0]), rows("collect", texts("a")), flush()],
        [batch(0, [1]), rows("collect", objects(None)), flush()],
        call(
            "evaluation.chunks",
            expect=[
                {"ids": [id], "parts": [0], "rows": {"x": entries}}
                for id, entries in enumerate([texts("a"), objects(None)])
            ],
        ),
    )


def saved(size, fields, version, sized=True):
    """A whole pass over ids below `size`, with no metrics."""
    known = count(1) + count(size) if sized else count(0)
    head = text("") + known + count(0) * 2 + runs((0, size, [0])) + listed()
    stored = (text(name) + fields[name] for name in sorted(fields, key=str.encode))
    return snapshot(2, head + listed(*stored), version).hex()


def text_rows(*items):
    return b"\1\1" + count(len(items)) + strings(*items)


def encodings():
    size = len(EVERY_OBJECT)
    ids = list(range(size))
    values = columns(("o", objects(*EVERY_OBJECT)), (7, {"tuple": [ragged(ids)]}))
    given = columns(("o", objects(*EVERY_OBJECT)), (7, {"tuple": [ids]}))
    inner = count(4) + listed(count(2) + text("0") + b"\0\4\0")
    schema = count(4) + listed(count(0) + text("o") + b"\3\1\4\1", count(1) + text("7") + inner)
    body = strings(*map(object_of, EVERY_OBJECT)) + struct.pack(f"<{size}q", *ids)
    encoded = count(1) + schema + count(size) + body
    stored = saved(size, {"x": encoded}, 2)
    yield case(
        "records and objects on the wire",
        "WIRE-4",
        1,
        call(
            "group.gather",
            values=given,
            expect={"rows": values, "counts": [size]},
            sends=[sent(2, text("") + encoded)],
        ),
    )
    yield case(
        "records and objects make a snapshot of format 2",
        "SAVE-6",
        1,
        [new(size=size), batch(0, ids), rows("collect", given)],
        call("evaluation.save", expect=stored),
        call("evaluation.load", bytes=stored),
        finish(expect=result(ids, fields={"x": values})),
    )
    tensors = saved(1, {"x": b"\1\5\4\0\1" + struct.pack("<q", 5)}, 2)
    yield case(
        "tensors stay tensors in a snapshot",
        "SAVE-6 ORDER-3",
        1,
        new(size=1),
        call("evaluation.load", bytes=tensors),
        call("evaluation.save", expect=tensors),
    )
    odd = saved(1, {"top(5)": rows_of([5])}, 2)
    yield case(
        "a name that Python would misread makes a snapshot of format 2",
        "SAVE-6 SAVE-7",
        1,
        [new(size=1), batch(0, [0]), rows("collect", [5], name="top(5)")],
        call("evaluation.save", expect=odd),
        call("evaluation.load_from_python", bytes=odd),
        finish(expect=result([0], fields={"top(5)": ragged([5])})),
    )


def from_python(name, stored, fields):
    return case(
        name,
        "SAVE-7",
        2,
        new(size=2),
        call("evaluation.load_from_python", 1, bytes=saved(2, stored, 1)),
        finish(expect=result([0, 1], fields=fields)),
    )


def format_1():
    yield from_python(
        "format 1 spells records in names",
        {
            'x["\\u00e9"]@torch': rows_of([1, 2]),
            **{f"x[-3]({place})": rows_of([place, 0]) for place in range(11)},
            '"a[0]"': text_rows(b"p", b"q"),
            "not(a name": rows_of([3, 4]),
        },
        {
            "x": columns(
                ("é", ragged([1, 2])),
                (-3, {"tuple": [ragged([place, 0]) for place in range(11)]}),
            ),
            "a[0]": texts("p", "q"),
            "not(a name": ragged([3, 4]),
        },
    )
    written = (
        rb'[null,true,-0.0,1e-07,1.5e+300,18446744073709551616,"\n\ud83d\ude42",{"bytes":"ff"},'
        rb'{"tuple":[1]},{"dict":[[{"tuple":[]},[]]]}]'
    )
    read = [None, True, -0.0, 1e-7, 1.5e300, {"integer": str(2**64)}, "\n🙂", {"bytes": "ff"}]
    read += [{"tuple": [1]}, {"dict": [{"tuple": []}, []]}]
    yield from_python(
        "format 1 spells objects in JSON",
        {"x": text_rows(b"null", b"\xff" + written)},
        {"x": objects("null", read)},
    )
    vectors = b"\1\0\4\1\2" + bytes([1, 2]) + struct.pack("<3q", 5, 6, 7)
    yield from_python(
        "format 1 takes rows that hold arrays apart",
        {'x[:]["a"]<0>': vectors, 'x[:]["b"]': text_rows(b"s", b"\xffnull")},
        {
            "x": objects(
                *(
                    {"dict": ["a", [{"array": array("int64", data)}], "b", other]}
                    for data, other in [([5], "s"), ([6, 7], None)]
                )
            )
        },
    )


def cases():
    yield from records()
    yield from names()
    yield from mixed()
    yield from encodings()
    yield from format_1()
