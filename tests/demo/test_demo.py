"""The demo, run as a user runs it, on real processes."""

import functools
import json
import math
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEMO = os.environ["RANKWISE_DEMO"]
BUNDLED = ROOT / "examples/demo/harbour.txt"


def start(*arguments, **environment):
    return subprocess.Popen(
        [DEMO, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | environment,
    )


def finish(process):
    """Also checks that no process of its group is left."""
    out, err = process.communicate(timeout=120)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


@functools.cache
def output(*arguments):
    result = finish(start(*arguments))
    assert result.returncode == 0, result.stderr
    return result.stdout


def score_lines(path):
    """The model, written again from its description: the losses and hits of each line."""
    lines = [line for line in path.read_bytes().split(b"\n") if line]
    examples = [list(zip([-1, -1, *line], [-1, *line], line, strict=False)) for line in lines]
    after_one, after_two = defaultdict(Counter), defaultdict(Counter)
    for line in examples:
        for first, second, byte in line:
            after_one[second][byte] += 1
            after_two[first, second][byte] += 1

    model = {}
    for (first, second), counts in after_two.items():
        one = after_one[second]
        prior = [(one[byte] + 1 / 256) / (one.total() + 1) for byte in range(256)]
        odds = [(counts[byte] + prior[byte]) / (counts.total() + 1) for byte in range(256)]
        model[first, second] = odds, odds.index(max(odds))
    return [
        [(-math.log(model[a, b][0][byte]), model[a, b][1] == byte) for a, b, byte in line]
        for line in examples
    ]


def figures(lines):
    tokens = [token for line in lines for token in line]
    loss, accuracy = (math.fsum(column) / len(tokens) for column in zip(*tokens, strict=True))
    return [len(lines), len(tokens), loss, accuracy]


@pytest.fixture(scope="module")
def long_text(tmp_path_factory):
    words = [*BUNDLED.read_text(encoding="utf-8").split(), "naïve", "数", "🙂"]
    chance = random.Random(1)
    lines = (" ".join(chance.choices(words, k=chance.randint(1, 30))) for _ in range(10_000))
    path = tmp_path_factory.mktemp("texts") / "long.txt"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


@pytest.mark.parametrize("long", [False, True], ids=["bundled", "10000 lines"])
def test_every_world_and_batch_prints_the_same_bytes(long, long_text):
    file = [long_text] if long else []
    outputs = {
        output(*file, "--json", "--world", world, "--batch", batch)
        for world in (1, 2, 3, 4, 7)
        for batch in (1, 12, 200)
    }
    assert len(outputs) == 1

    result = json.loads(outputs.pop())
    samples, tokens, loss, accuracy = figures(score_lines(long_text if long else BUNDLED))
    assert result["samples"] == samples == (10_000 if long else 109)
    assert (result["tokens"], result["accuracy"]) == (tokens, accuracy)
    assert result["loss"] == pytest.approx(loss, rel=1e-7)  # The demo's losses are float32.


def test_the_table_shows_what_each_usual_recipe_would_log():
    lines = score_lines(BUNDLED)
    padded = lines + lines[:2]
    batches = [
        padded[rank::3][start : start + 12] for rank in range(3) for start in (0, 12, 24, 36)
    ]
    means = [sum(figures(batch)[column] for batch in batches) / 12 for column in (2, 3)]
    expected = {
        "rankwise": figures(lines),
        "rank 0 only": figures(padded[::3]),
        "mean of means": figures(padded)[:2] + means,
        "gather with filler": figures(padded),
    }
    table = output()
    for recipe, numbers in expected.items():
        (row,) = (line for line in table.splitlines() if line.startswith(recipe))
        assert [float(cell) for cell in row.split()[-4:]] == pytest.approx(numbers, rel=1e-7)
    shown = [table.index(line[:40]) for line in BUNDLED.read_text("utf-8").splitlines()[:5]]
    assert shown == sorted(shown)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.rstrip(b"\n"),
        lambda text: b"\n" + text.replace(b"\n", b"\n\r\n"),
    ],
    ids=["byte-order mark", "CRLF", "CR", "no last newline", "empty lines"],
)
def test_how_a_file_was_saved_changes_nothing(change, tmp_path):
    (tmp_path / "a file.txt").write_bytes(change(BUNDLED.read_bytes()))
    assert output(tmp_path / "a file.txt", "--json") == output("--json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n\n", "is empty"),
        (b"text\n\x7fELF\x00\x01", "line 2 has a NUL byte"),
        (b"one\r\ntwo\r\ncaf\xe9\r\n", "line 3 is not UTF-8"),
        ("text".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_gets_one_message(content, cause, tmp_path):
    path = tmp_path / "input.txt"
    if content is not None:
        path.write_bytes(content)
    result = finish(start(path, "--json"))
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert str(path) in message
    assert cause in message


def test_more_processes_than_lines_and_no_control_character_reaches_the_terminal(tmp_path):
    (tmp_path / "one.txt").write_text("\x1b[2J\x9b", encoding="utf-8")
    table = output(tmp_path / "one.txt", "--world", 4)
    assert "·[2J·" in table
    assert "\x1b" not in table


def test_a_long_input_shows_progress_on_standard_error(long_text):
    result = finish(start(long_text, "--json", "--batch", 1))
    assert "batch 3334 of 3334 (100%)" in result.stderr
    assert json.loads(result.stdout)["samples"] == 10_000


@pytest.mark.parametrize("victim", ["launcher", "rank"])
def test_ending_one_process_ends_them_all(victim, long_text, tmp_path):
    process = start(long_text, "--batch", 1, TMPDIR=str(tmp_path))
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while len(ranks := children.read_text().split()) < 3:
        assert process.poll() is None
        time.sleep(0.005)
    os.kill(process.pid if victim == "launcher" else int(ranks[1]), signal.SIGTERM)
    assert finish(process).returncode != 0
    assert not list(tmp_path.iterdir())


def test_torchrun_can_start_the_ranks():
    command = [sys.executable, ROOT / "tools/loopback_torchrun.py", "2", DEMO, "--json"]
    assert subprocess.check_output(command, text=True, timeout=120) == output("--json")


def test_rank_0_serves_the_store_where_the_launcher_does_not(reserved_port):
    environment = {
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_USE_AGENT_STORE": "False",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(reserved_port),
        "WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    ranks = [start("--json", RANK=str(rank), **environment) for rank in range(2)]
    assert [finish(rank).stdout for rank in ranks] == [output("--json"), ""]


def test_half_a_launcher_is_an_error_and_never_a_group_of_one():
    result = finish(start(TORCHELASTIC_RUN_ID="none", RANK="0", WORLD_SIZE=""))
    assert result.returncode == 1
    assert "no WORLD_SIZE" in result.stderr
