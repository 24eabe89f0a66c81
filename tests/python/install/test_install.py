"""Each way to install the package, into a new virtual environment outside the checkout.

The environments see this one's PyTorch and build tools, and the builds use the flags of the native
preset, so that ccache has their objects.
"""

import os
import sys
import tomllib

import pytest

from pages import ROOT, blocks, copy_sources, run, torchrun

SETTINGS = [
    "-Ccmake.define.CMAKE_CXX_COMPILER=g++",
    "-Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache",
    "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O2",
    "-Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON",
]


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """A folder with a repository of the checkout's files as they are now."""
    folder = tmp_path_factory.mktemp("outside")
    copy_sources(folder / "clone")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *command, cwd=folder / "clone")

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        patch.setenv("TMPDIR", str(folder))
        patch.setenv("CCACHE_BASEDIR", str(folder))
        patch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        patch.chdir(folder)
        yield folder


def source_of(kind, outside):
    if kind == "git":
        return f"git+file://{outside}/clone"
    build = [sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check"]
    run(*build, f"--{kind}", *SETTINGS, "--outdir", kind, "clone")
    [made] = (outside / kind).iterdir()
    return made


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_install_runs_the_readme_s_example(kind, outside):
    venv = outside / f"with {kind}"
    python = venv / "bin/python"
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    install = [
        python,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-build-isolation",
        "--no-cache-dir",
    ]
    run(*install, *SETTINGS, source_of(kind, outside))

    [package] = venv.glob("lib/*/site-packages/rankwise")
    assert {"py.typed", "_core.pyi", "trainer"} <= {file.name for file in package.iterdir()}
    assert "torch" not in run("ldd", *package.glob("_core.*.so")).stdout

    [example] = blocks(ROOT / "README.md")
    (outside / "example.py").write_text(example)
    printed = torchrun(2, "example.py", python=python).stdout
    assert example.rpartition("# ")[2] in printed


def test_the_build_requirements_bring_eigen(outside):
    """It downloads that requirement."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    [eigen] = [name for name in project["build-system"]["requires"] if "eigen" in name]
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "packages", eigen)
    hook = project["tool"]["scikit-build"]["cmake"]["define"]["CMAKE_PROJECT_rankwise_INCLUDE"]
    defines = f"-DCMAKE_PREFIX_PATH={outside}/packages", f"-DCMAKE_PROJECT_rankwise_INCLUDE={hook}"
    run("cmake", "-S", "clone", "-B", "configured", *defines)
    assert (
        f"Eigen3_DIR:PATH={outside}/packages" in (outside / "configured/CMakeCache.txt").read_text()
    )
