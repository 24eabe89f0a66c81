"""A report as JSON, read back by Python's own parser."""

import json
import math

import numpy as np
import pytest

import rankwise as rw


def through_json(values):
    metrics = rw.Metrics(rw.Group.solo())
    for name, value in values.items():
        metrics.max(name, value)
    line = metrics.sync().to_json()
    assert "\n" not in line
    parsed = json.loads(line, parse_constant=pytest.fail)
    assert (list(parsed), parsed["arrays"]) == (["values", "arrays"], {})
    return parsed["values"]


def test_numbers_keep_their_type_and_their_bits():
    drawn = np.frombuffer(np.random.default_rng(0).bytes(8000), np.float64)
    numbers = [0, -1, 2**53 + 1, 2**63 - 1, -(2**63), 0.0, -0.0, 2.0, 0.1, 1e5, 1e22, 5e-324]
    numbers += [2.0**53, 2.0**63, 1.2345678901234568e20, *drawn[np.isfinite(drawn)].tolist()]
    values = {f"{place:04}": number for place, number in enumerate(numbers)}
    assert repr(through_json(values)) == repr(values)


def test_what_json_has_no_number_for():
    found = through_json({"a": math.nan, "b": math.inf, "c": -math.inf})
    assert found == {"a": "NaN", "b": "Infinity", "c": "-Infinity"}


def test_names_stay_the_same_text():
    names = ["007", "NA", "1e5", 'a"b', "a\\", "a\0b", "a\0c", "\\u0041", "\u2028", "\U0001f600"]
    values = {name: place for place, name in enumerate([*names, *map(chr, range(256))])}
    assert through_json(values) == values


def test_keys_and_absent_results():
    metrics = rw.Metrics(rw.Group.solo())
    assert metrics.sync().to_json() == '{"values":{},"arrays":{}}'
    metrics.sum("x", [1, 2], by=["", "007"])
    metrics.mean("absent", [])
    assert json.loads(metrics.sync().to_json())["values"] == {"x": 3, "x/": 1, "x/007": 2}


def test_arrays_nest_and_keep_their_type():
    integers = np.array([[[1, -2, 3]], [[4, 5, 2**63 - 1]]])
    metrics = rw.Metrics(rw.Group.solo())
    metrics.max("integers", integers[None], shape=(2, 1, 3))
    metrics.max("floats", [[1.0, -0.0, math.nan, -math.inf]], shape=(4,))
    metrics.histogram("007", [0.5, 1.5, 1.5], [0, 1, 2])
    arrays = json.loads(metrics.sync().to_json(), parse_constant=pytest.fail)["arrays"]
    assert repr(arrays["integers"]) == repr(integers.tolist())
    assert repr(arrays["floats"]) == repr([1.0, -0.0, "NaN", "-Infinity"])
    assert repr(arrays["007"]) == "[1, 2]"
