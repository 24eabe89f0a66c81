import subprocess
import sys
from pathlib import Path

import rankwise as rw


def test_the_stub_matches_the_binding(tmp_path):
    """If not, build the target rankwise_python_stub."""
    made = tmp_path / "_core.pyi"
    script = Path(__file__).parents[3] / "tools" / "write_stub.py"
    subprocess.run([sys.executable, script, made], check=True)
    assert made.read_text() == Path(rw.__file__).with_name("_core.pyi").read_text()


def test_numpy_alone_is_enough():
    program = """
import sys, rankwise as rw
assert rw.simulate(2, lambda group: group.gather({"x": [group.rank]}).rows["x"]) == [[0, 1]] * 2
assert [len(rows) for _, rows in rw.Evaluation(rw.Group.solo()).over([[0]], ids=list)] == [1]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
