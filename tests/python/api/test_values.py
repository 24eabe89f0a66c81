"""Values as users have them. Expected results come from exact fractions."""

import array
from fractions import Fraction

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises

NUMBERS = [0.1, 1e16, 0.3, -1e16, 7.0, -2.5]
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905


def recorded(verb, *values, **options):
    metrics = rw.Metrics(rw.Group.solo())
    getattr(metrics, verb)("x", *values, **options)
    return metrics.sync()


class OnlyDLPack:
    def __init__(self, values):
        self.array = np.array(values)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def unaligned(values):
    records = np.zeros(len(values), [("pad", "u1"), ("x", "f8")])
    records["x"] = values
    return records["x"]


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


KINDS = {
    "list": list,
    "tuple": tuple,
    "nested lists": lambda x: [x[:3], x[3:]],
    "array": np.array,
    "reversed array": lambda x: np.array(x)[::-1],
    "big-endian array": lambda x: np.array(x, ">f8"),
    "field of records": unaligned,
    "NumPy scalars": lambda x: list(np.array(x)),
    "buffer": lambda x: array.array("d", x),
    "DLPack": OnlyDLPack,
    "tensor": doubles,
    "column": lambda x: doubles([[number, 99] for number in x])[:, 0],
    "transposed": lambda x: doubles(x).reshape(2, 3).T,
    "requires grad": lambda x: doubles(x).requires_grad_() * 1,
    "parameter": lambda x: torch.nn.Parameter(doubles(x)),
    "lazily negated": lambda x: torch.complex(doubles(x), -doubles(x)).conj().imag,
    "list of tensors": lambda x: list(doubles(x).requires_grad_()),
    "floats and tensors": lambda x: [x[0], *doubles(x[1:4]), torch.tensor(7), torch.tensor(-2.5)],
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_exact_mean(kind):
    report = recorded("mean", KINDS[kind](NUMBERS))
    assert report["x"] == float(sum(map(Fraction, NUMBERS)) / 6)
    assert report.count("x") == 6


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_keeps_its_extremes(dtype):
    limits = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype if dtype != "bool" else "u1")
    values = np.array(
        [limits.min, 1, min(int(limits.max), 2**63 - 1) if "int" in dtype else limits.max], dtype
    )
    for given in (values, torch.from_numpy(values)):
        assert recorded("min", given)["x"] == values.min().item()
        assert recorded("max", given)["x"] == values.max().item()
        assert type(recorded("max", given)["x"]) is (float if "float" in dtype else int)


def test_scalars_and_awkward_sums():
    assert recorded("sum", torch.tensor([256, 1, 1], dtype=torch.bfloat16))["x"] == 258
    assert recorded("sum", torch.ones(1).expand(5, 4))["x"] == 20
    assert recorded("sum", [2**60, 1])["x"] == 2**60 + 1
    assert recorded("mean", 2**63)["x"] == 2.0**63
    assert [recorded("sum", x)["x"] for x in (True, 3, 0.5, np.float16(2), [])] == [1, 3, 0.5, 2, 0]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize(
    ("make", "code", "words"),
    [
        (lambda: "1.5", "invalid_dtype", "not str"),
        (lambda: {"a": 1}, "invalid_dtype", "not dict"),
        (lambda: [1.0, None], "invalid_dtype", "in place of None"),
        (lambda: 2**64, "invalid_dtype", "dtype object"),
        (lambda: [2**60 + 1, 0.5], "invalid_dtype", "exactly"),
        (lambda: [torch.tensor(2**60 + 1), 0.5], "invalid_dtype", "exactly"),
        (lambda: [torch.tensor(1), 2**63], "invalid_dtype", "exactly"),
        (lambda: np.array(["2020"], "datetime64[Y]"), "invalid_dtype", "datetime64"),
        (lambda: np.ma.array([1, 2], mask=[0, 1]), "invalid_argument", "lose its mask"),
        (lambda: [[1], [2, 3]], "invalid_shape", "rankwise.pad"),
        (lambda: [torch.ones(1), torch.ones(())], "invalid_shape", "differ in shape"),
        (lambda: torch.ones(2, dtype=torch.complex64), "invalid_dtype", "complex64"),
        (lambda: torch.ones(2, device="meta"), "invalid_argument", "meta"),
        (lambda: torch.ones(2).to_sparse(), "invalid_argument", "to_dense"),
        (lambda: torch.nested.nested_tensor([[1], [2, 3]]), "invalid_argument", "unbind"),
        (lambda: np.ones((1,) * 17), "limit_exceeded", "16"),
    ],
)
def test_bad_values_are_refused_and_leave_no_mark(make, code, words):
    metrics = rw.Metrics(rw.Group.solo())
    with raises(code, words, rw.InputError):
        metrics.sum("x", make())
    metrics.max("x", 1)
    assert metrics.sync() == {"x": 1}


@pytest.mark.parametrize("kind", [list, tuple, np.array, lambda keys: np.array(keys, object)])
def test_keys_are_strings_or_integers(kind):
    report = recorded("sum", [1, 2, 4], by=kind(["é", "b", "é"]))
    assert report == {"x": 7, "x/b": 2, "x/é": 5}
    assert report.keys_of("x") == ["b", "é"]
    assert recorded("sum", [1, 2], by=torch.tensor([5, 3])) == {"x": 3, "x/3": 2, "x/5": 1}
    assert recorded("sum", [1, 2], by="all") == {"x": 3, "x/all": 3}


def test_a_misspelt_option_lists_the_choices():
    with raises("invalid_argument", 'nan is "ignore". Give "propagate" or "skip"'):
        recorded("mean", 1, nan="ignore")
