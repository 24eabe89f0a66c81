"""Projects outside the tree build and run against rankwise."""

import os
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from pages import NATIVE_FLAGS, ROOT, copy_sources

BUILD = Path(os.environ["RANKWISE_BUILD"])
MPIEXEC = shlex.split(os.environ["RANKWISE_MPIEXEC"])


def run(*command, succeeds=True, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    return result.stdout


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """An installation, from the archive that CPack makes."""
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "-B", folder, cwd=BUILD)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(folder / "unpacked", filter="data")
    (prefix,) = (folder / "unpacked").iterdir()
    return prefix


@pytest.fixture
def consumers(tmp_path, monkeypatch):
    """A copy of the projects beside this file. ccache sees the same paths in every run."""
    monkeypatch.setenv("CCACHE_BASEDIR", str(tmp_path))
    monkeypatch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
    return shutil.copytree(Path(__file__).parent, tmp_path / "consumers")


def configure(source, *definitions, prefix="", folder=None, **options):
    prefixes = f"-DCMAKE_PREFIX_PATH={prefix};{os.environ['CONDA_PREFIX']}"
    folder = folder or source / "build"
    return run("cmake", "-GNinja", "-S", source, "-B", folder, prefixes, *definitions, **options)


def uses_the_checkout(folder):
    """The environment may lie in the checkout, or beside it under a name that starts the same."""
    rules = (folder / "build.ninja").read_text().replace(os.environ["CONDA_PREFIX"], "")
    return f"{ROOT}/" in rules


def build(source, *definitions, folder=None, **options):
    folder = folder or source / "build"
    configure(source, *definitions, folder=folder, **options)
    run("cmake", "--build", folder)
    assert not uses_the_checkout(folder)
    return folder


def check_backends(program):
    no_gpu = {"CUDA_VISIBLE_DEVICES": "-1", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    output = run(*MPIEXEC, "-n", "3", program, env=os.environ | no_gpu)
    assert "ranks=6\nMaking the group failed: NCCL needs a GPU" in output


def install_beside(consumers, unpacked):
    return shutil.copytree(unpacked, consumers.parent / "prefix")


def test_an_archive_serves_every_backend(consumers, unpacked):
    prefix = install_beside(consumers, unpacked)
    check_backends(build(consumers / "installed", prefix=prefix) / "trainer")


def test_a_subdirectory_serves_every_backend_and_installs_nothing(consumers, tmp_path):
    copy = copy_sources(consumers / "subdirectory/third_party/rankwise")
    # With the flags and the relative paths of the native preset, ccache has the library's objects.
    flags = [f"-D{name}={value}" for name, value in NATIVE_FLAGS.items()]
    folder = build(consumers / "subdirectory", *flags, folder=copy / "build/native")
    check_backends(folder / "trainer")
    assert run(folder / "on_simulator") == "ranks=6\n"
    run("cmake", "--install", folder, "--prefix", tmp_path / "nothing")
    assert not (tmp_path / "nothing").exists()


def test_a_git_url_serves_the_core_without_any_backends_library(consumers, tmp_path):
    origin = copy_sources(tmp_path / "origin")
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=All")
    configure(consumers / "fetched", f"-DRANKWISE_URL={origin.as_uri()}")
    # FetchContent adds a subdirectory, and the test above builds and runs this program with one.
    folder = consumers / "fetched/build"
    link = run("ninja", "-C", folder, "-t", "commands", "-s", "trainer")
    assert "librankwise_sim.a" in link
    assert "librankwise_core.a" in link
    assert not uses_the_checkout(folder)
    cache = (folder / "CMakeCache.txt").read_text()
    assert not [name for name in ("Torch_DIR", "MPIEXEC", "NCCL_LIBRARY") if name in cache]


def test_a_backend_of_ones_own_passes_the_installed_kit(consumers, unpacked):
    source = shutil.copytree(ROOT / "examples/own_backend", consumers / "own_backend")
    table = run(build(source, prefix=install_beside(consumers, unpacked)) / "conformance_test")
    assert "threads" in table
    assert "REDUCE" in table


def compile_and_run(source, prefix, folder, *flags):
    library = next(prefix.glob("lib*/librankwise_core.a"))
    compiler = "ccache", "g++", "-std=c++20", f"-I{prefix}/include", *flags
    run(*compiler, "-c", Path(__file__).with_name(source), "-o", "program.o", cwd=folder)
    run("g++", "program.o", library, "-o", "program", cwd=folder)
    return run(folder / "program")


# The first has the effect of -mavx2 on any processor.
@pytest.mark.parametrize("flag", ["-DEIGEN_MAX_ALIGN_BYTES=64", "-march=native"])
def test_a_caller_may_have_other_flags_than_the_library(flag, unpacked, tmp_path):
    eigen = f"-I{os.environ['CONDA_PREFIX']}/include/eigen3"
    assert (
        compile_and_run("other_flags.cpp", unpacked, tmp_path, eigen, flag) == "1 0 0.8 0.5 1 4\n"
    )


def test_the_library_has_no_code_of_eigens_for_the_linker_to_mix_up(unpacked):
    symbols = run("nm", "--demangle", next(unpacked.glob("lib*/librankwise_core.a")))
    assert "rankwise::Confusion::" in symbols
    assert "Eigen::" not in symbols


def test_the_light_header_needs_no_eigen_and_has_the_version(unpacked, tmp_path):
    version = unpacked.name.split("-")[1]
    assert compile_and_run("without_eigen.cpp", unpacked, tmp_path) == f"{version} x=1.5\n"


def test_private_headers_are_not_installed(unpacked):
    installed = {file.name for file in (unpacked / "include").rglob("*.hpp")}
    assert "evaluation.hpp" in installed
    assert not installed & {"wire.hpp", "channel.hpp", "round.hpp", "network.hpp", "link.hpp"}


def ask_for(request, folder, *definitions, **options):
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(asking LANGUAGES CXX)\n"
        f"find_package(rankwise REQUIRED {request})\n"
        'message(STATUS "found: ${rankwise_core_FOUND} ${rankwise_nccl_FOUND}")\n'
    )
    return " ".join(configure(folder, *definitions, **options).split())


def test_a_component_that_was_not_built_says_how_to_get_it(consumers, unpacked):
    prefix = install_beside(consumers, unpacked)
    next(prefix.glob("lib*/cmake/rankwise/rankwise_nccl.cmake")).unlink()
    output = ask_for("COMPONENTS nccl", consumers, prefix=prefix, succeeds=False)
    assert "Install NCCL 2.18 or later" in output
    assert "-DRANKWISE_NCCL=ON" in output
    assert "found: TRUE FALSE" in ask_for("OPTIONAL_COMPONENTS nccl", consumers, prefix=prefix)


@pytest.mark.parametrize(
    ("component", "words"),
    [
        ("mpi", "mpi component needs an MPI 3 library, such as Open MPI. Install that"),
        ("torch", "torch component needs LibTorch or PyTorch"),
        ("gloo", "no component gloo. It has: core, sim, torch, mpi, nccl"),
    ],
)
def test_a_component_that_cannot_be_had_says_why(component, words, unpacked, tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("MPI", "Torch")]
    request = f"COMPONENTS {component}"
    assert words in ask_for(request, tmp_path, *hidden, prefix=unpacked, succeeds=False)
