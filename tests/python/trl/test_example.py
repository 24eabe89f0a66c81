"""examples/python/grpo_trainer.py, with real generation."""

import ast
import contextlib
import io
import re
import runpy
import warnings

import all_runs  # noqa: F401  # It has the fork server do the slow imports.

import launching
import rankwise as rw
from pages import ROOT


def printed_by_the_example():
    warnings.simplefilter("error", rw.GuessWarning)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        runpy.run_path(str(ROOT / "examples/python/grpo_trainer.py"), run_name="__main__")
    return out.getvalue()


def test_it_learns_and_its_logs_are_those_of_the_completions_that_it_prints():
    printed, _ = launching.launch(2, printed_by_the_example)
    rows = re.findall(r"^(\d) -> (.*)$", printed, re.MULTILINE)
    assert [prompt for prompt, _ in rows] == list("01234")
    hits = [
        [text.startswith(str((int(prompt) + 1) % 5)) for text in ast.literal_eval(texts)]
        for prompt, texts in rows
    ]
    logs = dict(re.findall(r"^test_(\S+) (\S+)$", printed, re.MULTILINE))
    assert float(logs["reward"]) == sum(map(sum, hits)) / 40
    assert float(logs["pass@8"]) == sum(map(any, hits)) / 5
    [before] = re.findall(r"'eval_reward': '?([\d.]+)", printed)
    assert float(before) < 0.4 < 0.7 < float(logs["reward"])
