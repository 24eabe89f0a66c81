"""Following the advice of pad, stack and unpad gives the right arrays."""

import numpy as np
import pytest

import rankwise as rw
from raising import raises

ROWS = [[1], [2, 3]]
DENSE = [[1, 0], [2, 3]]


def as_lists(rows):
    return [row.tolist() for row in rows]


@pytest.mark.parametrize(
    ("wrong", "advice", "right", "expected"),
    [
        ({"length": -1}, "Give a length from 0", {"length": 2}, DENSE),
        ({"multiple": 0}, "a multiple from 1", {"multiple": 1}, DENSE),
        ({"length": 1}, "Raise the length", {"length": 3}, [[1, 0, 0], [2, 3, 0]]),
        ({"length": 2**40}, "to a shorter length", {"length": 2}, DENSE),
        ({"fill": [9, 9]}, "Give a single number", {"fill": 9}, [[1, 9], [2, 3]]),
        ({"fill": 0.5}, "Choose another fill", {"fill": -1}, [[1, -1], [2, 3]]),
        ({"dimensions": 2}, "Pad from one to all of them", {"dimensions": 1}, DENSE),
    ],
)
def test_another_option_of_pad(wrong, advice, right, expected):
    with pytest.raises(rw.InputError, match=advice):
        rw.pad(ROWS, **wrong)
    assert rw.pad(ROWS, **right).values.tolist() == expected


def test_long_rows_are_cut_first():
    with raises("invalid_shape", "or cut the rows first"):
        rw.pad(ROWS, length=1)
    assert rw.pad([row[:1] for row in ROWS], length=1).values.tolist() == [[1], [2]]


def test_fewer_rows_at_a_time():
    rows = np.ones((2**17, 1))
    with raises("limit_exceeded", "Pad fewer rows"):
        rw.pad(rows, length=2**17)
    padded = rw.pad(rows[:2], length=2**17).values
    assert (padded.shape, padded.sum()) == ((2, 2**17), 2)


def test_the_rows_are_converted_to_hold_the_fill():
    with raises("invalid_argument", "or convert the rows"):
        rw.pad(ROWS, fill=0.5)
    rows = [np.array(row, float) for row in ROWS]
    assert rw.pad(rows, fill=0.5).values.tolist() == [[1, 0.5], [2, 3]]


def test_stack_for_rows_of_one_shape():
    with raises("invalid_shape", "use stack for rows of one shape"):
        rw.pad([1, 2])
    assert rw.stack([1, 2]).tolist() == [1, 2]


def test_pad_for_as_many_dimensions_as_differ():
    rows = [[[1, 2]], [[3], [4]]]
    with raises("invalid_shape", "call pad with dimensions=1"):
        rw.stack(rows)
    with raises("invalid_shape", "call pad with dimensions=2"):
        rw.pad(rows, dimensions=1)
    assert rw.pad(rows, dimensions=2).values.tolist() == [[[1, 2], [0, 0]], [[3, 0], [4, 0]]]


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ({}, "Give either lengths or a mask", {"lengths": [1, 2]}),
        ({}, "Give either lengths or a mask", {"mask": [[1, 0], [1, 1]]}),
        ({"lengths": 2}, r"Give lengths shaped \[rows\]", {"lengths": [1, 2]}),
        ({"lengths": [1.0, 2.0]}, "Pass them as integers", {"lengths": [1, 2]}),
        ({"lengths": [1, 3]}, "Give one from 0 to 2", {"lengths": [1, 2]}),
        ({"mask": [1, 0, 1, 1]}, "like the values' first two", {"mask": [[1, 0], [1, 1]]}),
    ],
)
def test_another_option_of_unpad(wrong, advice, right):
    with pytest.raises(rw.InputError, match=advice):
        rw.unpad(DENSE, **wrong)
    assert as_lists(rw.unpad(DENSE, **right)) == ROWS


def test_a_length_for_each_padded_dimension():
    dense = [[[1, 2], [0, 0]], [[3, 0], [4, 0]]]
    with raises("invalid_shape", r"or \[rows, n\] if n dimensions are padded"):
        rw.unpad(dense, lengths=[1, 2, 2, 1])
    assert as_lists(rw.unpad(dense, lengths=[[1, 2], [2, 1]])) == [[[1, 2]], [[3], [4]]]


def test_the_values_of_a_padded_for_a_mask_of_ones_own():
    padded, mask = rw.pad(ROWS), [[1, 0], [0, 1]]
    with raises("invalid_argument", "pass its .values"):
        rw.unpad(padded, mask=mask)
    assert as_lists(rw.unpad(padded.values, mask=mask)) == [[1], [3]]
