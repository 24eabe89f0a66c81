"""Rows come back as the kind that went in, also on a rank that had none."""

import math
import random

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises


def described(value):
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return type(value).__name__, str(value.dtype), tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(described, value))
    return repr(value)


def containing_itself(container):
    if isinstance(container, list):
        container.append(container)
    else:
        container["again"] = container
    return container


def listed(make):
    return lambda ids: [make(i) for i in ids]


# Each gives the entries for some ids. Those of all ids are what must come back.
ENTRIES = {
    "tensor": lambda ids: torch.tensor(ids, dtype=torch.int16),
    "array": lambda ids: np.array(ids, np.uint64) + 2**63,
    "ragged tensors": listed(lambda i: torch.arange(i, dtype=torch.bfloat16)),
    "ragged arrays": listed(lambda i: np.ones((i, 3 - i % 2), bool)),
    "strings": listed(lambda i: ["", "é\0\n", "\ud83d", "ÿ[1]", "<b>"][i]),
    "bytes": listed(lambda i: bytes([254, 255][: i % 3])),
    "token lists": listed(lambda i: list(range(i))),
    "anything plain": listed(
        lambda i: [None, "text", 2**70, (math.inf, -0.0, b"\xff"), {1: [{"tuple": True}]}][i]
    ),
    "bytes and none": listed(lambda i: None if i == 2 else b"ab"[:i]),
    "tensors and none": listed(lambda i: torch.ones(i) if i % 2 else None),
    "any number of tensors": listed(lambda i: [torch.ones(k) for k in range(i)]),
    "rows with keys of their own": listed(lambda i: {f"k{i}": np.arange(i), "n": np.int8(i)}),
    "dict of columns": lambda ids: {"a": torch.tensor(ids), 3: {'"]': [str(i) for i in ids]}},
    "tuple of columns": lambda ids: tuple(np.array(ids) + k for k in range(11)),
    "records": listed(
        lambda i: {"masks": torch.ones(i, 2), "pair": (np.arange(i), [i, np.ones(1)]), "s": f"{i}"}
    ),
}


@pytest.mark.parametrize("kind", ENTRIES)
@pytest.mark.parametrize("name", ["x", 'odd["name"](0)@torch'])
def test_collect(kind, name):
    def program(group):
        evaluation = rw.Evaluation(group, size=5)
        for ids in [[[3, 0], [1]], [[4], [2, 0]], []][group.rank]:
            evaluation.batch(ids).collect(name, ENTRIES[kind](ids))
        if group.rank == 2:
            evaluation.batch([]).collect(name, [])
        return evaluation.finish().rows

    for rows in rw.simulate(3, program):
        assert described(rows) == {name: described(ENTRIES[kind](list(range(5))))}


@pytest.mark.parametrize("kind", ENTRIES)
def test_gather(kind):
    def program(group):
        ids = [[0, 1], [], [2, 3, 4]][group.rank]
        return group.gather(ENTRIES[kind](ids) if ids else [])

    for rows, counts in rw.simulate(3, program):
        assert described(rows) == described(ENTRIES[kind](list(range(5))))
        assert counts == [2, 0, 3]


@pytest.mark.parametrize(
    "value",
    ["run-7", None, 1.5, [], [1, "a"], torch.eye(2), {"step": 3, "w": [torch.ones(2), np.ones(1)]}],
)
def test_broadcast(value):
    received = rw.simulate(2, lambda g: g.broadcast(value if g.rank else object(), root=1))
    assert described(received) == described([value, value])


def test_a_matrix_gives_a_list_of_its_rows_and_a_scalar_is_one_row():
    solo = rw.Group.solo()
    weights = torch.arange(6.0, requires_grad=True).reshape(3, 2).T
    assert described(solo.gather(weights).rows) == described(list(weights.detach()))
    assert solo.gather(("collated", "strings")).rows == ["collated", "strings"]
    assert solo.gather(np.array(["a", "b"])).rows == ["a", "b"]
    assert rw.simulate(2, lambda g: g.gather({"rank": g.rank}).rows) == [{"rank": [0, 1]}] * 2


def collected(rows, batch_size, world_size):
    def program(group):
        evaluation = rw.Evaluation(group, size=len(rows))
        try:
            with evaluation:
                for start in range(0, len(rows), batch_size)[group.rank :: group.size]:
                    batch = rows[start : start + batch_size]
                    evaluation.batch(range(start, start + len(batch))).collect("x", batch)
                return described(evaluation.finish().rows["x"])
        except rw.Error as error:
            return error.code

    # A rank that is told of another's conflict has rank_failed, which sorts first.
    return max(rw.simulate(world_size, program), key=str)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([np.float64(0.5), np.float64(1), 0.0, np.float64(0.5)], [0.5, 1.0, 0.0, 0.5]),
        ([b"a", b"b", None, b"c"], [b"a", b"b", None, b"c"]),
        (["a", "b", b"c", b"d"], ["a", "b", b"c", b"d"]),
        ([np.int8(1), np.int8(2), np.float32(3), np.float32(4)], [1, 2, 3.0, 4.0]),
        (list(np.arange(4, dtype=np.int8)), np.arange(4, dtype=np.int8)),
        ([torch.tensor(1.0), 0.0, 0.0, 0.0], [torch.tensor(1.0), 0.0, 0.0, 0.0]),
        ([np.ones(1, np.float32), torch.ones(2)], [torch.ones(1), torch.ones(2)]),
        (
            [np.ones(1, np.float32), torch.ones(2), None, np.ones(3, np.float32)],
            [torch.ones(1), torch.ones(2), None, torch.ones(3)],
        ),
    ],
)
@pytest.mark.parametrize(("batch_size", "world_size"), [(4, 1), (2, 1), (2, 2), (1, 4)])
def test_a_list_comes_back_the_same_however_it_is_batched(rows, expected, batch_size, world_size):
    assert collected(rows, batch_size, world_size) == described(expected)


def test_no_mix_of_kinds_depends_on_its_batches():
    kinds = [None, 1, 0.5, "a", b"b", [1], {"k": torch.ones(1)}, np.float64(2), np.int32(3)]
    kinds += [np.array(1.5), np.ones(2, int), np.ones(1, bool), np.ones(1, np.float32)]
    kinds += [torch.tensor(4), torch.ones(2)]
    draw = random.Random(7)
    conflicts = 0
    for _ in range(300):
        rows = draw.choices(draw.sample(kinds, draw.randint(1, 3)), k=6)
        whole = collected(rows, 6, 1)
        conflicts += isinstance(whole, str)
        assert collected(rows, draw.randint(1, 3), draw.randint(1, 3)) == whole, rows
    assert 0 < conflicts < 100


def test_a_dict_keeps_the_order_of_its_keys():
    assert list(rw.Group.solo().gather({"z": [1], 10: [2], "a": [3]}).rows) == ["z", 10, "a"]


def test_an_empty_tensor_conflicts_with_no_list():
    gathered = rw.simulate(2, lambda g: g.gather([0.5] if g.rank else torch.empty(0)))
    assert gathered == [([0.5], [0, 1])] * 2


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (
            [torch.ones(1), torch.ones(1).int()],
            "float32 scalars on rank 0; int32 scalars on rank 1",
        ),
        ([{"a": [1]}, {"b": [1]}], '{"a": objects} on rank 0; {"b": objects} on rank 1'),
        ([{"a": [1]}, [{"a": 1}]], '{"a": objects} on rank 0; objects on rank 1'),
        ([[None, np.ones(1)], np.ones((1, 1, 1))], "1-d float64 arrays among objects on rank 0"),
    ],
)
def test_ranks_that_gather_different_things_get_one_error(values, words):
    def program(group):
        with raises("type_conflict", words, rw.AgreedError, [0, 1]):
            group.gather(values[group.rank])
        return group.all(True)

    assert rw.simulate(2, program) == [True, True]


@pytest.mark.parametrize(
    ("entries", "code", "words"),
    [
        ([object(), 1], "invalid_dtype", "never pickles"),
        ("ab", "invalid_shape", "one str"),
        ({"a": [1, 2], "b": [1]}, "invalid_shape", 'In x: .*"b" has 1'),
        ({"a": [1, 2], "b": torch.ones(2, device="meta")}, "invalid_argument", "meta"),
        ([np.ones(1), np.ones(1, int)], "type_conflict", "In x: Row 1"),
        ([[np.complex64(1)], None], "invalid_dtype", "complex64"),
        ([containing_itself([]), None], "limit_exceeded", "contains itself"),
        (containing_itself({}), "limit_exceeded", "contains itself"),
        ({1.5: [1, 2]}, "invalid_name", "strings or ints"),
        ({}, "invalid_argument", "empty dict"),
    ],
)
def test_bad_entries_leave_no_mark(entries, code, words):
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch([0, 1])
    with raises(code, words, rw.InputError):
        rows.collect("x", entries)
    rows.collect("x", ["a", "b"])
    with raises("invalid_name", "already"):
        rows.collect("x", torch.ones(2))
    assert evaluation.finish().rows == {"x": ["a", "b"]}


@pytest.mark.parametrize("bad", [torch.ones(2), [torch.tensor(1), torch.tensor(1.0)]])
def test_one_part_of_another_type_leaves_no_mark_of_the_others(bad):
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.batch([0]).collect("x", {"a": ["a"], "b": torch.tensor([0])})
    rows = evaluation.batch([1, 2])
    with raises("type_conflict", "float32", rw.InputError):
        rows.collect("x", {"a": ["wrong", "wrong"], "b": bad})
    rows.collect("x", {"a": ["b", "c"], "b": torch.tensor([1, 2])})
    assert described(evaluation.finish().rows["x"]) == described(
        {"a": ["a", "b", "c"], "b": torch.arange(3)}
    )


def test_a_discarded_field_can_be_collected_again_in_the_same_batch():
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch([0])
    rows.collect("x", {"a": [1]})
    evaluation.discard("x")
    rows.collect("x", [2])
    assert evaluation.finish().rows == {"x": [2]}


def test_gathered_arrays_can_be_written_to_and_outlive_later_gathers():
    solo = rw.Group.solo()
    first = solo.gather([np.arange(3), np.arange(2)]).rows
    solo.gather([np.full(5, 9)])
    first[0] += 10
    assert [row.tolist() for row in first] == [[10, 11, 12], [0, 1]]


@pytest.mark.parametrize("resumed", [False, True])
def test_discard_drops_all_parts_of_a_field(resumed):
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch([0])
    rows.collect("x", {"a": torch.ones(1), "b": ["b"]})
    rows.collect("y", [1])
    if resumed:
        snapshot, evaluation = evaluation.save(), rw.Evaluation(rw.Group.solo())
        evaluation.load(snapshot)
    evaluation.discard("x")
    result = evaluation.finish()
    assert result.rows == {"y": [1]}
    with raises("unknown_name", r"only \['y'\]", KeyError):
        result.rows["x"]


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_padding_keeps_the_kind(kind):
    padded = rw.pad([kind([5, 6]), kind([7, 8, 9])], side="left", fill=-1, multiple=2)
    assert type(padded.values) is (torch.Tensor if kind is torch.tensor else np.ndarray)
    assert padded.values.tolist() == [[-1, -1, 5, 6], [-1, 7, 8, 9]]
    assert padded.mask.tolist() == [[False, False, True, True], [False, True, True, True]]
    assert [row.tolist() for row in rw.unpad(padded)] == [[5, 6], [7, 8, 9]]
    assert type(rw.unpad(padded)[0]) is type(padded.values)
    assert rw.stack([kind([1]), kind([2])]).tolist() == [[1], [2]]


def test_lists_are_padded_in_the_dtype_that_fits_them_all():
    assert rw.pad([[1], [], [0.5, 2]]).values.tolist() == [[1, 0], [0, 0], [0.5, 2]]
    assert rw.pad([[True], []]).values.dtype == bool
    with raises("invalid_dtype", f"{2**60 + 1} .* exactly"):
        rw.pad([[2**60 + 1], [0.5]])
