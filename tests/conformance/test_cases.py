"""The cases, the schema, the generator and the specification stay in step."""

import json
import re
from collections import Counter
from pathlib import Path

import jsonschema_rs
import pytest

import generate

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SPEC = (ROOT / "docs/spec.md").read_text("utf-8")
FILES = sorted((HERE / "cases").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_bytes())["cases"]]
VALIDATOR = jsonschema_rs.Draft202012Validator(json.loads((HERE / "schema.json").read_bytes()))


def test_each_rule_has_a_case_and_each_case_a_rule():
    rules = re.findall(r"^- \*\*([A-Z]+-\d+)\*\*", SPEC, re.MULTILINE)
    assert len(rules) == len(set(rules))
    assert all(case["rules"] for case in CASES)
    assert {rule for case in CASES for rule in case["rules"]} == set(rules)


def test_case_names_are_unique():
    assert [name for name, uses in Counter(c["name"] for c in CASES).items() if uses > 1] == []


def test_the_files_are_what_the_generator_writes():
    stored = {file: file.read_text("utf-8") for file in FILES}
    assert stored == generate.files(), "run tests/conformance/generator/generate.py"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_file_follows_the_schema(file):
    VALIDATOR.validate(json.loads(file.read_bytes()))


@pytest.mark.parametrize("change", [{"expct": 1}, {"weight": 1}, {"values": "1"}, {"call": "add"}])
def test_the_schema_refuses_a_slip(change):
    def file_with(call):
        return {"cases": [{"name": "", "rules": ["A-1"], "world": 1, "calls": [call]}]}

    call = {"call": "metrics.sum", "name": "x", "values": 1}
    assert VALIDATOR.is_valid(file_with(call))
    assert not VALIDATOR.is_valid(file_with(call | change))


def test_the_error_codes_are_those_of_the_specification():
    header = (ROOT / "core/rankwise/base/error.hpp").read_text("utf-8")
    declared = dict(re.findall(r"(\w+) = (\d+),", header))
    assert {
        name: number for number, name in re.findall(r"\| (\d+) \| `(\w+)` \|", SPEC)
    } == declared
