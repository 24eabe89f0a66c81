"""Following the advice of collect and gather gives the right rows."""

from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")
SOLO = rw.Group.solo()


def collected(entries, ids=(0, 1), part=None):
    evaluation = rw.Evaluation(SOLO, size=2)
    evaluation.batch(ids, part=part).collect("x", entries)
    return evaluation.finish().rows["x"]


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ([1], "Give an entry for each row", [1, 2]),
        ({"a": [1, 2], "b": 3}, "with an entry for each row", {"a": [1, 2], "b": [3, 4]}),
        ({"a": [1, 2], "b": 3}, "or leave it out", {"a": [1, 2]}),
        ({"a": [1, 2], "b": [3]}, "Give each column an entry", {"a": [1, 2], "b": [3, None]}),
        ({}, "Give it an entry", {"a": [1, 2]}),
        ({0.5: [1, 2]}, "Use strings or ints", {"0.5": [1, 2], 5: [3, 4]}),
        ([{1}, PurePosixPath("a")], "Convert it to numbers, strings, bytes", [1, "a"]),
        ([{1}, {2}], "or lists, tuples, dicts and dataclasses", [[1], ({"b": b"2"},)]),
    ],
)
def test_entries_of_a_form_that_it_takes(wrong, advice, right):
    with pytest.raises(rw.InputError, match=advice):
        collected(wrong)
    assert collected(right) == right


def test_a_dataclass_in_place_of_another_object():
    class Answer:
        def __init__(self, text):
            self.text = text

    @dataclass
    class DataAnswer:
        text: str

    with raises("invalid_dtype", "never pickles. Convert it to .* dataclasses"):
        collected([Answer("a"), Answer("b")])
    assert [row.text for row in collected([DataAnswer("a"), DataAnswer("b")])] == ["a", "b"]


def test_a_container_that_contains_itself_is_mended():
    columns, row = {"a": [1, 2]}, [1]
    columns["self"] = columns
    row.append(row)
    with raises("limit_exceeded", "check that no container contains itself"):
        collected(columns)
    with raises("limit_exceeded", "check that none contains itself"):
        collected([row, [2]])
    del columns["self"], row[-1]
    assert (collected(columns), collected([row, [2]])) == ({"a": [1, 2]}, [[1], [2]])


def test_parts_for_more_entries_than_samples():
    texts = ["a0", "a1", "b0", "b1"]
    with raises("invalid_shape", "Several rows for a sample need part="):
        collected(texts)
    assert collected(texts, ids=[0, 0, 1, 1], part=[0, 1, 0, 1]) == texts


def test_another_name_or_a_part_for_a_second_entry():
    evaluation = rw.Evaluation(SOLO, size=1)
    rows = evaluation.batch([0])
    rows.collect("x", ["first"])
    with raises("invalid_name", "Use another name, or give a sample several rows with part="):
        rows.collect("x", ["second"])
    rows.collect("y", ["second"])
    assert evaluation.finish().rows == {"x": ["first"], "y": ["second"]}

    for part, text in enumerate(["first", "second"]):
        evaluation.batch([0], part=part).collect("x", [text])
    assert evaluation.finish().rows == {"x": ["first", "second"]}


def test_one_type_for_the_rows_of_a_list():
    rows = [np.array([1]), np.array([0.5, 2])]
    with raises("type_conflict", r"Convert them to one type\."):
        collected(rows)
    found = collected([row.astype(float) for row in rows])
    assert [row.tolist() for row in found] == [[1], [0.5, 2]]


def test_one_type_for_every_batch():
    evaluation = rw.Evaluation(SOLO, size=2)
    evaluation.batch([0]).collect("x", torch.tensor([0.5]))
    rows = evaluation.batch([1])
    with raises("type_conflict", "Convert every batch to one type"):
        rows.collect("x", torch.tensor([2]))
    rows.collect("x", torch.tensor([2]).float())
    assert evaluation.finish().rows["x"].tolist() == [0.5, 2]


def test_one_type_on_every_rank():
    def program(group):
        mine = torch.tensor([[0.5], [2]][group.rank])
        with raises("type_conflict", "Convert them to one type on every rank"):
            group.gather(mine)
        return group.gather(mine.float()).rows.tolist()

    assert rw.simulate(2, program) == [[0.5, 2]] * 2


@pytest.mark.parametrize("drops", [False, True])
def test_a_field_with_gaps_is_filled_or_dropped(drops):
    def program(group):
        evaluation = rw.Evaluation(group, size=2)
        rows = evaluation.batch([group.rank])
        rows.sum("score", [1 + group.rank])
        if group.rank == 0:
            rows.collect("text", ["a"])
        with raises(
            "incomplete_field", r"in every batch, or drop it.*discard\(name\) on every rank"
        ):
            evaluation.finish()
        if drops:
            evaluation.discard("text")
        elif group.rank == 1:
            rows.collect("text", ["b"])
        result = evaluation.finish()
        return result.metrics["score"], result.rows

    assert rw.simulate(2, program) == [(3, {} if drops else {"text": ["a", "b"]})] * 2


def test_a_streamed_field_is_collected_from_the_first_batch():
    def stream(first_with_text):
        texts = []
        evaluation = rw.Evaluation(SOLO, sink=lambda c: texts.extend(c.rows.get("text", [])))
        for sample, text in enumerate("ab"):
            rows = evaluation.batch([sample])
            rows.collect("id", [sample])
            if sample >= first_with_text:
                rows.collect("text", [text])
            evaluation.flush()
        return texts

    with raises("incomplete_field", "Collect it in every batch, from the first"):
        stream(first_with_text=1)
    assert stream(first_with_text=0) == ["a", "b"]


def test_get_for_a_field_that_a_model_output_leaves_out():
    @dataclass
    class Output(dict):
        """As a ModelOutput, it is a dataclass and a mapping of the fields that are set."""

    output = Output()
    output["logits"] = [1, 2]
    found = collected(output)
    with pytest.raises(AttributeError, match=r"read such a one with get\('loss'\)"):
        _ = found.loss
    assert (found.get("loss"), found.get("logits")) == (None, [1, 2])


def test_the_side_of_what_was_padded_on_the_left():
    padded = rw.pad([[1], [2, 3]], side="left")
    with raises("invalid_argument", "Pass it alone, or pass its .values and its .side"):
        rw.unpad(padded, lengths=padded.lengths)
    for rows in (rw.unpad(padded), rw.unpad(padded.values, lengths=[1, 2], side=padded.side)):
        assert [row.tolist() for row in rows] == [[1], [2, 3]]
