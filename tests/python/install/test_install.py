"""The package installs, into a new virtual environment outside the checkout.

That environment sees this one's PyTorch.
"""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from pages import NATIVE_FLAGS, ROOT, blocks, copy_sources, run, torchrun


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """A folder with what a clone would hold, which is also what pip takes from a git URL."""
    folder = tmp_path_factory.mktemp("outside")
    copy_sources(folder / "clone")

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        patch.setenv("TMPDIR", str(folder))
        patch.setenv("CCACHE_BASEDIR", str(folder))
        patch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        patch.chdir(folder)
        yield folder


def new_environment(folder, base=sys.executable):
    """Its Python. It sees the packages of `base`."""
    venv = folder / "with a space"
    run(base, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    return venv / "bin/python"


def assert_the_readme_s_example_runs(python):
    [example] = blocks(ROOT / "README.md")
    Path("example.py").write_text(example)
    printed = torchrun(2, "example.py", python=python).stdout
    assert example.rpartition("# ")[2] in printed


def test_a_wheel_made_from_the_sdist_runs_the_readme_s_example(outside):
    # Asked for neither, it makes an sdist of the clone and then a wheel of the sdist.
    build = [sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check"]
    flags = [f"-Ccmake.define.{name}={value}" for name, value in NATIVE_FLAGS.items()]
    run(*build, *flags, "--outdir", "made", "clone")
    [wheel] = outside.glob("made/*-cp312-abi3-*.whl")

    python = new_environment(outside)
    run(python, "-m", "pip", "install", "--no-index", "--no-cache-dir", wheel)

    [package] = python.parents[1].glob("lib/*/site-packages/rankwise")
    assert {"py.typed", "_core.pyi", "trainer"} <= {file.name for file in package.iterdir()}
    assert "torch" not in run("ldd", *package.glob("_core.*.so")).stdout
    assert_the_readme_s_example_runs(python)


def test_the_build_requirements_bring_eigen(outside, monkeypatch):
    """It downloads that requirement."""
    monkeypatch.delenv("RES_OPTIONS", raising=False)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    [eigen] = [name for name in project["build-system"]["requires"] if "eigen" in name]
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "packages", eigen)
    hook = project["tool"]["scikit-build"]["cmake"]["define"]["CMAKE_PROJECT_rankwise_INCLUDE"]
    defines = f"-DCMAKE_PREFIX_PATH={outside}/packages", f"-DCMAKE_PROJECT_rankwise_INCLUDE={hook}"
    run("cmake", "-S", "clone", "-B", "configured", *defines)
    assert (
        f"Eigen3_DIR:PATH={outside}/packages" in (outside / "configured/CMakeCache.txt").read_text()
    )
