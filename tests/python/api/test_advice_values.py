"""Following the advice about the values and options of a verb gives the right number."""

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")


def recorded(verb, *values, name="x", **options):
    metrics = rw.Metrics(rw.Group.solo())
    getattr(metrics, verb)(name, *values, **options)
    return metrics.sync()


def mean(values, **options):
    return recorded("mean", values, **options)["x"]


def test_numbers_in_place_of_text_or_a_dict():
    for wrong in "3", {"loss": 3}:
        with raises("invalid_dtype", "Pass a number, an array, a tensor or a list of these"):
            mean(wrong)
    for right in 3, np.array([1, 5]), torch.tensor([1, 5]), [1, np.array(2), torch.tensor(6)]:
        assert mean(right) == 3


@pytest.mark.parametrize(("dtype", "total"), [(bool, 2), (int, 6), (np.float16, 6), (float, 6)])
def test_an_array_of_another_dtype_is_converted(dtype, total):
    values = np.array([0, 1, 5], object)
    with raises("invalid_dtype", "Convert it to bool, an integer type or a real float"):
        recorded("sum", values)
    assert recorded("sum", values.astype(dtype))["x"] == total


@pytest.mark.parametrize(("dtype", "total"), [(bool, 2), (int, 6), (torch.bfloat16, 6)])
def test_a_tensor_of_another_dtype_is_converted(dtype, total):
    values = torch.tensor([0, 1, 5]).to(torch.float8_e4m3fn)
    with raises("invalid_dtype", "Convert it to bool, an integer type or a real float"):
        recorded("sum", values)
    assert recorded("sum", values.to(dtype))["x"] == total


def test_a_mask_or_nan_in_place_of_none():
    with raises("invalid_dtype", 'a mask in place of None, or NaN with nan="skip"'):
        mean([1, None, 5])
    assert mean([1, 0, 5], mask=[True, False, True]) == 3
    assert mean([1, np.nan, 5], nan="skip") == 3


@pytest.mark.parametrize("masked", [np.ma.array([1, 9, 5], mask=[0, 1, 0]), np.ma.array([1, 5])])
def test_the_data_and_the_mask_of_a_masked_array(masked):
    with raises("invalid_argument", r"Pass its \.data, and ~its \.mask as mask="):
        mean(masked)
    assert mean(masked.data, mask=~masked.mask) == 3


def test_one_shape_or_padding_for_a_ragged_list():
    ragged = [[1], [2, 6]]
    with raises("invalid_shape", "one shape, or pass the values and the mask that rankwise.pad"):
        mean(ragged)
    assert mean([[1], [2], [6]]) == 3
    padded = rw.pad(ragged)
    assert mean(padded.values, mask=padded.mask) == 3


def test_one_type_or_two_calls_for_an_integer_that_a_float_would_round():
    large, other = 2**53 + 1, -(2.0**53)
    with raises("invalid_dtype", "Convert them to one type, or record them apart"):
        recorded("sum", [large, other])
    assert recorded("sum", [large, int(other)])["x"] == 1
    metrics = rw.Metrics(rw.Group.solo())
    metrics.sum("x", large)
    metrics.sum("x", other)
    assert metrics.sync()["x"] == 1


def test_what_has_too_many_dimensions_is_flattened():
    array = np.reshape([1, 5], (2,) + (1,) * 16)
    with raises("limit_exceeded", "Flatten some of them"):
        mean(array)
    assert mean(array.reshape(2, -1)) == 3


def test_a_list_that_contains_itself_is_mended():
    values = [torch.tensor(1), 5]
    values.append(values)
    with raises("limit_exceeded", "check that no list contains itself"):
        mean(values)
    assert mean(values[:-1]) == 3


def test_a_tensor_with_values_in_place_of_a_meta_one():
    with raises("invalid_argument", "Pass one that holds values"):
        mean(torch.tensor([1, 5], device="meta"))
    assert mean(torch.tensor([1, 5], device="cpu")) == 3


def test_a_plain_tensor_in_place_of_a_wrapper():
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function, types, arguments, keywords=None):
            raise NotImplementedError

    plain = torch.tensor([1.0, 5.0])
    with raises("invalid_argument", "Wrapper, which does not hold its values itself. Pass a plain"):
        mean(torch.Tensor._make_wrapper_subclass(Wrapper, plain.shape))
    assert mean(plain) == 3


@pytest.mark.parametrize("role", ["mask", "weight"])
def test_a_mask_or_weight_follows_the_leading_dimensions(role):
    values = [[1, 2, 6], [10, 20, 60]]
    with raises("invalid_shape", f"Give a scalar, or a {role} shaped like the values' leading"):
        mean(values, **{role: [1, 1, 0]})
    assert mean(values, **{role: 1}) == 99 / 6
    assert mean(values, **{role: [1, 0]}) == 9 / 3
    assert mean(values, **{role: [[1, 1, 0]] * 2}) == 33 / 4


def test_keys_follow_the_leading_dimensions():
    values = [[1, 2], [4, 8]]
    with raises("invalid_shape", "Give one key, or keys shaped like the values' leading"):
        recorded("sum", values, by=[0, 0, 1, 1])
    assert recorded("sum", values, by=[[0, 1], [1, 1]]) == {"x": 15, "x/0": 1, "x/1": 14}
    assert recorded("sum", values, by=0) == {"x": 15, "x/0": 15}
    assert recorded("sum", values, by=[0, 1]) == {"x": 15, "x/0": 3, "x/1": 12}


@pytest.mark.parametrize(
    ("wrong", "code", "advice", "right"),
    [
        ([0.0, 1.0], "invalid_dtype", "Pass them as integers", [0, 1]),
        (["a", None], "invalid_dtype", "Give strings or integers", ["a", "none"]),
        (["a", None], "invalid_dtype", "Give strings or integers", ["a", -1]),
        (["a", "\udcff"], "invalid_name", "Give it another, or a number", ["a", "b"]),
        (["a", "\udcff"], "invalid_name", "Give it another, or a number", ["a", 255]),
    ],
)
def test_keys_of_a_kind_that_it_takes(wrong, code, advice, right):
    with raises(code, advice):
        recorded("sum", [1, 2], by=wrong)
    assert recorded("sum", [1, 2], by=right) == {"x": 3, f"x/{right[0]}": 1, f"x/{right[1]}": 2}


@pytest.mark.parametrize(
    ("wrong", "code", "advice", "right"),
    [
        ("", "invalid_name", "Give it another", "loss"),
        ("n" * 1025, "limit_exceeded", "Shorten it to 1024 at most", "n" * 1024),
        (7, "invalid_argument", "Give a str", "7"),
    ],
    ids=["empty", "long", "a number"],
)
def test_another_name(wrong, code, advice, right):
    with raises(code, advice):
        recorded("sum", [1, 2], name=wrong)
    assert recorded("sum", [1, 2], name=right) == {right: 3}


def test_a_choice_that_is_listed():
    with raises("invalid_argument", 'Give "propagate" or "skip"'):
        mean([3, np.nan], nan="omit")
    assert np.isnan(mean([3, np.nan], nan="propagate"))
    assert mean([3, np.nan], nan="skip") == 3


def test_a_quantile_in_place_of_a_percentile():
    values = [0, 10, 20, 30, 40]
    with raises("invalid_argument", "Give a number from 0 to 1"):
        recorded("quantile", values, 75)
    assert recorded("quantile", values, 0.75)["x"] == np.percentile(values, 75)


def test_a_denominator_for_each_numerator():
    errors, lengths = [[1, 0], [1, 1]], [2, 4]
    with raises("invalid_shape", "Give a denominator for each numerator"):
        recorded("ratio", errors, lengths)
    assert recorded("ratio", np.sum(errors, axis=1), lengths)["x"] == 3 / 6


def test_a_score_for_each_label_or_each_class():
    # Of the four pairs of a positive and a negative, three are in the right order.
    by_class, labels = np.array([[9, 6, 7, 2], [1, 4, 3, 8]]), [0, 0, 1, 1]
    with raises("invalid_shape", "a score for each label, or a last dimension with one for each"):
        recorded("auroc", by_class, labels)
    assert recorded("auroc", by_class[1], labels)["x"] == 3 / 4
    assert recorded("auroc", by_class.T, labels)["x"] == 3 / 4


def test_the_argmax_of_logits():
    logits, labels = torch.tensor([[2, 1], [0, 3], [5, 4], [1, 2]]), [0, 1, 1, 1]
    with raises("invalid_shape", "logits of several classes, their argmax"):
        recorded("classify", logits, labels, 2)
    assert recorded("classify", logits.argmax(-1), labels, 2)["x/accuracy"] == 3 / 4
