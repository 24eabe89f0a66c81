"""`./dev wheel --check` runs this on dist/. It is too slow for CI, so its name is not test_*.py.

RANKWISE_PREFIXES lists conda environments, each with one version of Python and one of PyTorch.
"""

import os
import shutil
from pathlib import Path

import pytest
from test_install import assert_the_readme_s_example_runs, new_environment

from pages import ROOT, run

PREFIXES = [Path(prefix) for prefix in os.environ["RANKWISE_PREFIXES"].split(":")]

# Each library throws and catches a C++ exception, and formats a number, in its own C++ runtime.
SIDE_BY_SIDE = """
import sys, {first}
assert "{second}" not in sys.modules
import rankwise, torch

try:
    torch.ones(2) + torch.ones(3)
except RuntimeError as error:
    print(error)
try:
    rankwise.Group.solo().broadcast(0, root=7)
except rankwise.Error as error:
    print(error)
"""


def versions_in(prefix):
    found = (next(prefix.glob(f"conda-meta/{name}-[0-9]*")) for name in ("python", "pytorch"))
    return ",".join(record.name.rpartition("-")[0] for record in found)


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


def install_wheel(python):
    """pip chooses among the wheels, as it would on an index."""
    choice = "--no-index", "--only-binary=rankwise", f"--find-links={ROOT / 'dist'}"
    run(python, "-m", "pip", "install", "--no-cache-dir", *choice, "rankwise")


@pytest.mark.parametrize("prefix", PREFIXES, ids=versions_in)
def test_a_wheel_runs_without_a_compiler(prefix, tmp_path, monkeypatch):
    python = new_environment(tmp_path, prefix / "bin/python")
    monkeypatch.setenv("PATH", str(python.parent))
    assert not any(map(shutil.which, ["cc", "c++", "g++", "clang++", "cmake"]))
    install_wheel(python)
    assert_the_readme_s_example_runs(python)
    for first, second in [("rankwise", "torch"), ("torch", "rankwise")]:
        printed = run(python, "-c", SIDE_BY_SIDE.format(first=first, second=second)).stdout
        from_torch, from_rankwise = printed.splitlines()
        assert "(3)" in from_torch
        assert "7" in from_rankwise


@pytest.mark.parametrize("wheel", sorted(ROOT.glob("dist/*.whl")), ids=lambda wheel: wheel.name)
def test_a_module_shares_no_symbol_and_names_no_folder(wheel, tmp_path):
    shutil.unpack_archive(wheel, format="zip")
    [module] = tmp_path.rglob("*.so*")
    assert run("nm", "-D", "--defined-only", "-j", module).stdout.split() == ["PyInit__core"]
    dynamic = run("readelf", "--dynamic", module).stdout
    assert not [word for word in ("libstdc++", "RPATH", "RUNPATH") if word in dynamic]


@pytest.mark.parametrize("suite", ["api", "conformance", "gloo"])
def test_the_stable_wheel_passes_the_package_s_tests(suite, tmp_path):
    python = new_environment(tmp_path)
    install_wheel(python)
    run(python, "-m", "pytest", ROOT / "tests/python" / suite)


def test_pip_builds_the_last_commit_from_a_git_url(tmp_path):
    """pip downloads the build's requirements. The build is not optimised, to save minutes."""
    python = new_environment(tmp_path)
    unoptimised = "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    run(python, "-m", "pip", "install", "--no-cache-dir", unoptimised, f"git+{ROOT.as_uri()}")
    assert_the_readme_s_example_runs(python)
