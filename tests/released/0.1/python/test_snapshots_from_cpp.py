"""Python finishes what a C++ program saved."""

from pathlib import Path

import numpy as np
from likeness import assert_alike

import rankwise as rw

FOLDER = Path(__file__).parents[1] / "snapshots/cpp"


def test_totals_go_on():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.load((FOLDER / "metrics_totals.bin").read_bytes())
    metrics.total("tokens", 1)
    assert_alike(metrics.sync(), {"replicated": 7, "tokens": 201})


def test_a_pass_goes_on():
    evaluation = rw.Evaluation(rw.Group.solo(), size=3)
    evaluation.load((FOLDER / "evaluation_shared.bin").read_bytes())
    rows = evaluation.batch([1])
    rows.mean("loss", [1.0])
    rows.collect("text", ["new"])
    rows.collect("bytes", [b""])
    rows.collect("tokens", [np.array([7], np.int32)])
    result = evaluation.finish()

    assert result.metrics == {"loss": 2}
    tokens = [np.array(row, np.int32) for row in ([0, 1], [7], [0, 1, 2])]
    expected = {"text": ["größe", "new", ""], "bytes": [b"\xff", b"", b"\xff\xff"]}
    assert_alike(result.rows, expected | {"tokens": tokens})
