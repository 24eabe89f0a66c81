"""What needs a GPU fails plainly where there is none."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def error_of(*command, **environment):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"} | environment
    run = subprocess.run(command, capture_output=True, text=True, timeout=100, env=environment)
    assert (run.returncode, run.stdout) == (1, "")
    return run.stderr


def test_the_nccl_example(tmp_path):
    assert "CUDA finds no GPU" in error_of(os.environ["RANKWISE_NCCL_EXAMPLE"], tmp_path / "id")


def test_the_gpu_tests():
    assert "no GPU" in error_of(ROOT / "dev", "test-gpu")


def test_a_wrong_part_is_named():
    assert "no part or option 'ncl'" in error_of(ROOT / "dev", "test-gpu", "nccl", "ncl")


def test_a_wrong_path_to_headers_is_named(tmp_path):
    absent = tmp_path / "absent"
    assert f"there is no {absent}" in error_of(ROOT / "dev", "test-gpu", "--headers", absent)
