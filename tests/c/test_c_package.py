"""The installed C library: what it exports, and the example built in both ways by a C compiler."""

import os
import re
import shlex
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from pages import ROOT, run

MPIEXEC = shlex.split(os.environ["RANKWISE_MPIEXEC"])
HEADER = re.sub(r"//.*", "", (ROOT / "c/rankwise.h").read_text())
EXAMPLE = ROOT / "examples/c"
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("c")
    run("cmake", "--install", os.environ["RANKWISE_BUILD"], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def functions(source):
    return set(re.findall(r"\b(rankwise_\w+)\(", source))


def test_the_library_exports_the_pinned_functions_and_nothing_else(prefix):
    library = next(prefix.glob("lib*/librankwise.so"))
    exported = set(run("nm", "-D", "--defined-only", "-j", library).stdout.split())
    assert exported == functions((HERE / "abi.c").read_text()) == functions(HEADER)
    assert "soname: [librankwise.so.1]" in run("readelf", "-d", library).stdout


def test_every_constant_is_pinned():
    pinned = re.findall(r"CONSTANT\((\w+),", (HERE / "abi.c").read_text())
    assert set(re.findall(r"(RANKWISE_\w+) =", HEADER)) <= set(pinned)


def test_every_function_is_called_by_a_test():
    tests = "".join(file.read_text() for file in HERE.glob("*.c") if file.name != "abi.c")
    assert functions(tests) == functions(HEADER)


def test_every_error_code_and_verb_of_the_core_is_in_the_header():
    core = ROOT / "core/rankwise"
    codes = re.findall(r"^  (\w+) = (\d+),", (core / "base/error.hpp").read_text(), re.MULTILINE)
    verbs = re.findall(r"void (\w+)\(std::string_view", (core / "metrics/recorder.hpp").read_text())
    assert codes
    assert [
        name for name, code in codes if f"RANKWISE_{name.upper()} = {code}," not in HEADER
    ] == []
    assert "mean" in verbs
    assert {f"rankwise_{verb}" for verb in verbs} <= functions(HEADER)


def token_losses(ids):
    return [np.float32((i * 7 + t * 3) % 11) / 10 for i in ids for t in range(i % 8 + 1)]


def mean_loss(ids):
    losses = [Fraction(float(loss)) for loss in token_losses(ids)]
    return f"{float(sum(losses) / len(losses)):.17g}"


def expected_output(earlier_runs):
    earlier = earlier_runs * len(token_losses(range(40)))
    lines = [
        f"step {step}: loss {mean_loss(range(end - 20, end))}, "
        f"tokens {earlier + len(token_losses(range(end)))}"
        for step, end in enumerate([20, 40])
    ]
    digits = "".join(str(i * i % 10) for i in range(50))
    return [*lines, f"evaluation: loss {mean_loss(range(50))}, predictions {digits}"]


def configure(source, build, prefix):
    command = ["cmake", "-GNinja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_example_builds_in_a_c_project_and_resumes_on_other_ranks(prefix, tmp_path):
    configured = configure(EXAMPLE, tmp_path, prefix)
    assert configured.returncode == 0, configured.stderr
    assert "Eigen" not in (tmp_path / "CMakeCache.txt").read_text()
    run("cmake", "--build", tmp_path)
    for earlier_runs, ranks in enumerate([3, 2]):
        output = run(*MPIEXEC, "-n", ranks, tmp_path / "trainer", tmp_path / "checkpoint").stdout
        assert output.splitlines() == expected_output(earlier_runs)


def test_the_example_builds_with_pkg_config(prefix, tmp_path):
    folder = next(prefix.glob("lib*/pkgconfig"))
    environment = os.environ | {"PKG_CONFIG_PATH": str(folder)}
    flags = run("pkg-config", "--cflags", "--libs", "rankwise", env=environment).stdout.split()
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    program = tmp_path / "trainer"
    run("cc", *strict, EXAMPLE / "trainer.c", *flags, "-lmpi", "-o", program)
    environment["LD_LIBRARY_PATH"] = str(folder.parent)
    output = run(*MPIEXEC, "-n", 1, program, tmp_path / "checkpoint", env=environment).stdout
    assert output.splitlines() == expected_output(0)


@pytest.mark.parametrize(
    ("components", "problem"),
    [("", ""), ("COMPONENTS mpi nccl", ""), ("COMPONENTS torch", "torch component is for C++")],
)
def test_a_c_project_gets_the_c_library_or_is_told_why_not(components, problem, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(asking LANGUAGES C)\n"
        f"find_package(rankwise REQUIRED {components})\n"
        "get_target_property(type rankwise::c TYPE)\n"
    )
    configured = configure(tmp_path, tmp_path / "build", prefix)
    assert (configured.returncode != 0) == bool(problem), configured.stderr
    assert problem in " ".join(configured.stderr.split())
