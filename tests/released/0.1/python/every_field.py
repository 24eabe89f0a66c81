"""Every kind of collected field: what a batch of it is, and what docs/python.md says comes back."""

from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import numpy as np
import torch
from likeness import assert_alike

# The even ids and the odd ones each reach every one of a field's values.
PERIOD = 11
SIZE = 2 * PERIOD


def assert_equal_lists(found, expected):
    assert type(found) is list
    assert found == expected


class Field(NamedTuple):
    given: Callable
    returned: Callable
    compare: Callable = assert_alike


def picking(*values):
    assert len(values) <= PERIOD
    return lambda ids: [values[i % PERIOD % len(values)] for i in ids]


def listed(*rows):
    return Field(picking(*rows), picking(*rows))


def equal(*rows):
    """NumPy's scalars among Python's values need only come back equal."""
    return Field(picking(*rows), picking(*rows), assert_equal_lists)


def each(row):
    return listed(*map(row, range(PERIOD)))


def dict_of(columns):
    return Field(
        lambda ids: {key: column.given(ids) for key, column in columns.items()},
        lambda ids: {key: column.returned(ids) for key, column in columns.items()},
    )


def tuple_of(*columns):
    return Field(
        lambda ids: tuple(column.given(ids) for column in columns),
        lambda ids: tuple(column.returned(ids) for column in columns),
    )


def numeric(make, values):
    """The ways to collect one dtype. `make` turns a number or nested lists into an array."""
    pick = picking(*values)

    def line(ids):
        return make(pick(ids))

    def grids(ids):
        return [[pick([i, i + 1]), pick([i + 2, i + 3])] for i in ids]

    return {
        "line": Field(line, line),
        "scalars": Field(lambda ids: [make(value) for value in pick(ids)], line),
        "dense": Field(lambda ids: make(grids(ids)), lambda ids: list(map(make, grids(ids)))),
        "ragged": each(lambda i: make(pick(range(i, i + i % 3)))),
    }


FLOATS = [0.5, -0.0, nan, inf, -inf, -3.0]
VALUES = {
    "bool": [True, False, False],
    **{f"int{n}": [-(2 ** (n - 1)), 2 ** (n - 1) - 1, 0, -1, 7] for n in (8, 16, 32, 64)},
    **{f"uint{n}": [2**n - 1, 0, 7] for n in (8, 16, 32, 64)},
    "float16": [*FLOATS, 65504.0, 2.0**-24],
    "bfloat16": [*FLOATS, 2.0**100],
    "float32": [*FLOATS, 0.1, 2.0**-149],
    "float64": [*FLOATS, 0.1, 1e-320, 1e22],
}


def of_dtype(dtype, values):
    makers = {"tensor": lambda data: torch.tensor(data, dtype=getattr(torch, dtype))}
    fields = {}
    if dtype != "bfloat16":
        makers["array"] = lambda data: np.array(data, dtype)
        fields[f"{dtype} NumPy scalars"] = Field(
            picking(*np.array(values, dtype)), lambda ids: np.array(picking(*values)(ids), dtype)
        )
    for library, make in makers.items():
        fields |= {f"{dtype} {library} {way}": it for way, it in numeric(make, values).items()}
    return fields


NUMBERS = {name: it for item in VALUES.items() for name, it in of_dtype(*item).items()}
TENSOR, ARRAY = NUMBERS["float32 tensor line"], NUMBERS["int16 array line"]
TOKENS = each(lambda i: torch.arange(i % 4) + i)
TEXT = each(lambda i: f"sample {i}")
BYTES = listed(b"", b"\xff", b"\x00\x01", b"text", b'\xff"json"', b"\xed\xa0\x80")
ODD_KEYS = [0, -3, 10**20, "0", "", ":", 'a"b', "a\\", "a]", "@torch", "(0)", "<1>", "[:]", "\n"]
FOREIGN_KEYS = ["größe", "日本", "\U0001f600", "\ud800"]


def columns_under(keys):
    return dict_of({key: each(lambda i, n=n: i + 100 * n) for n, key in enumerate(keys)})


PLAIN = {
    "text": listed(
        *("", "plain", "größe 日本", "\U0001f600", "\ud800", "a\udfffb", "\ud83d\ude00"),
        *("\x00\x01\n\t\x7f", '"\\', "\xff", '{"tuple":[1]}'),
    ),
    "text like other values": listed("null", "1", "true", "NaN", "[]"),
    "text in a tuple": Field(lambda ids: tuple(TEXT.given(ids)), TEXT.returned),
    "text in an array": Field(lambda ids: np.array(TEXT.given(ids)), TEXT.returned),
    "objects in an array": Field(
        lambda ids: np.array(picking("a", None, 2)(ids), object), picking("a", None, 2)
    ),
    "bytes": BYTES,
    "none": listed(None),
    "bools": listed(True, False, False),
    "ints": listed(0, -1, 2**53 + 1, 2**63, -(2**63) - 1, 2**64, 10**40, -(10**40)),
    "floats": listed(nan, inf, -inf, -0.0, 0.0, 1e-320, 1e22, 0.1, 1e16, 1.7976931348623157e308),
    "anything": listed(None, "a", 1, 1.0, True, b"b", [1], (1,), {"a": 1}, "", b""),
    "text or none": listed("a", None, None, ""),
    "bytes or none": listed(b"a", b"\xff", *[None] * 9),
    "lists": listed([], [1, 2], [0.5, None, "a", True], [[1], [[2.0], []]], [nan, -inf, -0.0]),
    "tuples": listed((), (1,), (1, "a", None), ((1, 2), [3, (4,)]), (10**30, 1e-320)),
    "dicts": listed(
        {},
        {"a": 1, "b": {"c": [None]}},
        {1: "int", "1": "str", -2: "negative"},
        {(1, ("a", None)): "tuple", None: "none"},
        {True: "bool", 0.5: "float", b"k": "bytes"},
        {"tuple": [1]},
        {"dict": [[1, 2]]},
        {"bytes": "00"},
    ),
    "text in containers": listed(
        ["", "größe 日本"], ("\U0001f600",), {"\ud800": "a\udfffb"}, ['\x00\n\b\f\r\t"\\/\x7f']
    ),
    "bytes in containers": listed([b""], (b"\xff\x00", 1), {"a": b"abc"}, [[b"x"], "x"]),
    "NumPy scalars in containers": equal(
        [np.float32(0.5), np.int8(-3)],
        {"a": np.float64(0.1), "b": np.bool_(True)},
        (np.uint64(2**64 - 1), np.float16(2)),
    ),
    "NumPy scalars beside numbers": equal(np.float64(0.5), 0.0, np.float32(0.25), *range(8)),
}

COLUMNS = {
    "ragged in two dimensions": each(lambda i: np.full((i % 3, i % 2 + 1), i, np.int32)),
    "dict": dict_of({"tensor": TENSOR, "array": ARRAY, "text": TEXT, "bytes": BYTES}),
    "dict of one": dict_of({"only": TOKENS}),
    "tuple": tuple_of(TENSOR, TEXT, TOKENS, PLAIN["dicts"]),
    "tuple of one": tuple_of(ARRAY),
    "tuple of twelve": tuple_of(*(each(lambda i, n=n: i + 100 * n) for n in range(12))),
    "dict of twelve": columns_under(range(12)),
    "odd keys": columns_under(ODD_KEYS),
    "foreign keys": columns_under(FOREIGN_KEYS),
    "nested": dict_of(
        {
            "a": dict_of({"b": tuple_of(TENSOR, dict_of({5: TEXT})), "c": ARRAY}),
            "d": tuple_of(tuple_of(TOKENS, BYTES), NUMBERS["bfloat16 tensor dense"]),
        }
    ),
}


def turn(i):
    return {"tokens": torch.arange(i % 3), "text": f"turn {i}", "reward": i / 4 if i % 2 else None}


RECORDS = {
    "rows of dicts": each(turn),
    "rows of tuples": each(lambda i: (np.arange(i % 3, dtype=np.uint8), i, b"\xff" * i)),
    "rows of lists": each(lambda i: [torch.tensor([i]), torch.ones(i % 2, 2), "a"]),
    "rows with scalars": each(lambda i: {"tensor": torch.tensor(i), "numpy": np.float32(i)}),
    "rows with bfloat16": each(lambda i: (torch.full((i % 2,), i, dtype=torch.bfloat16),)),
    "rows of twelve in a list": each(lambda i: [np.array([i]), *range(11)]),
    "rows of twelve in a tuple": each(lambda i: (*range(11), torch.tensor([i]))),
    "rows with odd keys": each(
        lambda i: {key: np.array([i, n]) for n, key in enumerate(ODD_KEYS + FOREIGN_KEYS)}
    ),
    "rows that nest": each(
        lambda i: {
            "turns": [turn(i), (np.array([[i]]), {7: torch.tensor([i / 2])})],
            "plain": {None: [i] * (i % 3), (1, 2): b"x"},
            "empty": {},
        }
    ),
    "columns of rows": dict_of({"turns": each(turn), "more": tuple_of(each(turn), TENSOR)}),
}

# The first two would meet if names were spelt as the parts of a field are.
NAMES = {
    "a": dict_of({"b": TEXT}),
    'a["b"]': ARRAY,
    "top(5)": TENSOR,
    "x": TENSOR,
    "x@torch": ARRAY,
    "a<0>": TEXT,
    "a[:]": each(turn),
    '"quoted"': BYTES,
    "größe[\U0001f600]\n\\": tuple_of(TEXT, TOKENS),
    "a]b)c>d\\ e/日本": dict_of({"k": TOKENS}),
}

FIELDS = NUMBERS | PLAIN | COLUMNS | RECORDS | NAMES


def collect(rows, names, ids):
    for name in names:
        rows.collect(name, FIELDS[name].given(ids))


def check(fields, names, ids=range(SIZE)):
    assert sorted(fields) == sorted(names)
    for name in names:
        FIELDS[name].compare(fields[name], FIELDS[name].returned(ids))
