import json
import subprocess
import sys
from pathlib import Path

BENCHMARK = Path(__file__).parents[3] / "bench/python_rows.py"


def test_arrays_inside_rows_are_never_held_three_times():
    # In a process of its own, since the peak is that of a process's whole life.
    *_, peak = json.loads(subprocess.check_output([sys.executable, BENCHMARK, "dicts"]))
    assert 100 * 2**20 < peak < 250 * 2**20
