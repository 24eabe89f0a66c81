"""The evaluation harness among the examples survives SIGKILL and a change of world size."""

import contextlib
import io
import json
import os
import re
import runpy
import signal
from collections import defaultdict
from itertools import count
from unittest import mock

import launching
import rankwise as rw
import resampling
from pages import ROOT

SCRIPT = str(ROOT / "examples/python/harness.py")

launching.preload()


def run_harness(folder, fatal_checkpoint=None):
    """What it prints. Rank 0 is killed when it has written a step's rows and not its checkpoint."""
    replace, checkpoints = os.replace, count(1)

    def replace_or_die(*paths):
        if next(checkpoints) == fatal_checkpoint:
            os.kill(os.getpid(), signal.SIGKILL)
        replace(*paths)

    with (
        mock.patch("sys.argv", [SCRIPT, str(folder)]),
        mock.patch("torch.distributed.init_process_group"),  # These ranks have met already.
        mock.patch("os.replace", replace_or_die),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        try:
            runpy.run_path(SCRIPT, run_name="__main__")
        except rw.TransportError:
            return "lost a rank"
    return out.getvalue()


def expected_from(lines):
    correct = defaultdict(list)
    for row in map(json.loads, lines):
        correct[row["id"]].append(row["correct"])
    expected = {}
    for k in (1, 4):
        for task in ("", "/add", "/multiply"):
            shares = {
                id: resampling.share_of_score(resampling.pass_at_k(parts, k))
                for id, parts in correct.items()
                if id.startswith(task[1:])
            }
            found = resampling.results(shares, interval=0.95)
            expected |= {f"pass@{k}{task}{end}": value for end, value in found.items()}
    return expected


def test_a_killed_run_resumes_to_the_numbers_and_the_file_of_an_unbroken_one(tmp_path):
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    [printed] = launching.launch(1, run_harness, unbroken)
    whole = (unbroken / "generations.jsonl").read_bytes()
    assert len(set(whole.splitlines())) == 50 * 8
    numbers = {name: float(x) for name, x in re.findall(r"^(pass\S+) +(\S+)", printed, re.M)}
    assert numbers == expected_from(whole.splitlines())
    assert "stand-in" in printed

    assert launching.launch(3, run_harness, broken, 3, dying=[0])[1:] == ["lost a rank"] * 2
    written = (broken / "generations.jsonl").read_bytes()
    saved = json.loads((broken / "checkpoint.json").read_text())["bytes"]
    assert (written[:saved].count(b"\n"), written.count(b"\n")) == (160, 240)

    assert launching.launch(2, run_harness, broken) == [printed, ""]
    assert (broken / "generations.jsonl").read_bytes() == whole

    # A run that has ended only reports again.
    assert launching.launch(1, run_harness, broken) == [printed]
    assert (broken / "generations.jsonl").read_bytes() == whole
