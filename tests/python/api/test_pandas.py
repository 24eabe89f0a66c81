"""An evaluation's rows as a table."""

import math
import pickle
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import torch

import rankwise as rw

TEXTS = ["007", "NA", "1e5", "", "nan", "None", "2024-01-01", "\ud800", "a\0b", "a\0c", "a\0"]


def table_of(ids, fields, **options):
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch(ids, **options)
    for name, entries in fields.items():
        rows.collect(name, entries)
    return evaluation.finish().to_pandas()


def column_of(entries):
    return table_of(list(range(len(entries))), {"x": entries})["x"]


def test_rows_of_all_ranks_by_id_and_part():
    def program(group):
        evaluation = rw.Evaluation(group, size=2, root=0)
        rows = evaluation.batch([1 - group.rank] * 2, part=[1, 0])
        rows.collect("x", [f"{group.rank}b", f"{group.rank}a"])
        return pickle.loads(pickle.dumps(evaluation.finish())).to_pandas().to_dict("list")

    keys = {"id": [0, 0, 1, 1], "part": [0, 1, 0, 1]}
    assert rw.simulate(2, program) == [keys | {"x": ["1a", "1b", "0a", "0b"]}, keys]


def test_text_stays_text_in_ids_cells_and_names():
    texts = sorted(TEXTS)
    table = table_of(texts, {"007": texts, "r": dict.fromkeys(texts, texts)})
    assert list(table.columns) == ["id", "part", "007", *(f"r.{text}" for text in texts)]
    for name in table.columns.drop("part"):
        assert table[name].tolist() == texts


@pytest.mark.parametrize(
    ("entries", "dtype"),
    [
        ([2**63 - 1, -(2**63)], "int64"),
        ([0.1, math.nan], "float64"),
        ([True, False], "bool"),
        ([2**63, 1], "object"),
        ([2**53 + 1, 0.5], "object"),
        ([True, 1], "object"),
        ([1, "1"], "object"),
        (["NA", None], "object"),
        ([None, None], "object"),
        ([b"007", b"\xff\0"], "object"),
        ([[1, 2], [3, 4]], "object"),
        ([(1, 2), (3, 4)], "object"),
        ([{"a": 1}, {"b": [None]}], "object"),
    ],
)
def test_a_list_keeps_its_very_values(entries, dtype):
    column = column_of(entries)
    assert (column.dtype, repr(column.tolist())) == (dtype, repr(entries))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(2**63 - 1, "Int64"), (0.1, "Float64"), (math.nan, "Float64"), (False, "boolean")],
)
def test_numbers_beside_none(value, dtype):
    column = column_of([value, None])
    assert (column.dtype, repr(column.tolist())) == (dtype, repr([value, pd.NA]))


def test_ints_among_floats():
    column = column_of([1, 0.5])
    assert (column.dtype, column.tolist()) == ("float64", [1, 0.5])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float16", "float32"])
def test_arrays_and_tensors_keep_their_dtype(dtype):
    array = np.array([1, 0], dtype)
    for column in (column_of(array), column_of(torch.from_numpy(array))):
        assert (column.dtype, column.tolist()) == (dtype, [1, 0])


def test_bfloat16_is_held_exactly():
    tensor = torch.tensor([0.1, 3e38], dtype=torch.bfloat16)
    assert (column_of(tensor).dtype, column_of(tensor).tolist()) == ("float32", tensor.tolist())
    assert column_of([tensor, None])[0].tolist() == tensor.tolist()


@pytest.mark.parametrize(
    "entries",
    [
        np.arange(12).reshape(2, 3, 2),
        torch.ones(2, 1),
        [np.arange(3), np.arange(0)],
        [torch.ones(1, dtype=torch.bfloat16), torch.ones(2, dtype=torch.bfloat16)],
    ],
)
def test_a_cell_holds_a_row_s_array(entries):
    cells = column_of(entries).tolist()
    assert [type(cell) for cell in cells] == [np.ndarray] * 2
    assert [cell.tolist() for cell in cells] == [row.tolist() for row in entries]


def test_records_become_columns():
    point = namedtuple("Point", "x y")(torch.tensor([1]), ["b"])
    table = table_of([0], {"r": {"point": point, "pair": ([2], [3]), 7: [4]}})
    expected = {"r.point.x": 1, "r.point.y": "b", "r.pair.0": 2, "r.pair.1": 3, "r.7": 4}
    assert table.to_dict("records") == [{"id": 0, "part": 0} | expected]


def test_no_column_replaces_another():
    fields = {"id": [1], "id_": [2], "part": [3], "a": {"b": [4], 0: [5], "0": [6]}, "a.b": [7]}
    expected = {"id__": 1, "id_": 2, "part_": 3, "a.b_": 4, "a.0": 5, "a.0_": 6, "a.b": 7}
    assert table_of([9], fields).to_dict("records") == [{"id": 9, "part": 0} | expected]


def test_no_rows():
    table = table_of([], {"x": [], "y": np.zeros((0, 2))})
    assert (list(table.columns), len(table)) == (["id", "part", "x", "y"], 0)


def test_changing_the_table_leaves_the_result_s_columns_alone():
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.batch([0]).collect("x", np.array([1]))
    result = evaluation.finish()
    table = result.to_pandas()
    table.loc[0, ["id", "x"]] = 5
    assert (result.ids.tolist(), result.rows["x"].tolist()) == ([0], [1])


def test_a_sink_s_chunks():
    tables = []
    evaluation = rw.Evaluation(rw.Group.solo(), sink=lambda chunk: tables.append(chunk.to_pandas()))
    for name in ("007", "NA"):
        evaluation.batch([name]).collect("x", [name])
        evaluation.flush()
    expected = {"id": ["007", "NA"], "part": [0, 0], "x": ["007", "NA"]}
    assert pd.concat(tables).to_dict("list") == expected


def test_pandas_and_torch_are_imported_only_where_they_are_needed():
    program = """
import sys, rankwise as rw
evaluation = rw.Evaluation(rw.Group.solo())
evaluation.batch([0]).collect("x", ["a"])
result = evaluation.finish()
assert "pandas" not in sys.modules
assert len(result.to_pandas()) == 1 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
