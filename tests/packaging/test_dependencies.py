"""What the build and the installed package make of the libraries that they find."""

import subprocess

import pytest

from pages import ROOT


def write(prefix, files):
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    return prefix


def torch_in(prefix, version):
    folder = "share/cmake/Torch"
    files = {f"{folder}/TorchConfig.cmake": ""}
    files[f"{folder}/TorchConfigVersion.cmake"] = f"set(PACKAGE_VERSION {version})"
    return write(prefix, files)


def nccl_in(prefix, version, library="libnccl.so"):
    numbers = zip(["MAJOR", "MINOR", "PATCH"], version.split("."), strict=True)
    header = "".join(f"#define NCCL_{name} {number}\n" for name, number in numbers)
    empty = dict.fromkeys(["include/cuda_runtime_api.h", "lib/libcudart.so", f"lib/{library}"], "")
    return write(prefix, {"include/nccl.h": header} | empty)


def look_for(component, folder, *prefixes, library="NCCL", options=()):
    """The problem, which may be empty, and the path of that library."""
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(looking NONE)\n"
        f"include({ROOT}/cmake/Dependencies.cmake)\n"
        f"_rankwise_find_dependencies({component} problem)\n"
        f'file(WRITE found "${{problem}}\\n${{RANKWISE_{library}_LIBRARY}}")\n'
    )
    path = f"-DCMAKE_PREFIX_PATH={';'.join(map(str, prefixes))}"
    command = ["cmake", "-GNinja", "-S", folder, "-B", folder / "build", path, *options]
    subprocess.run(command, check=True)
    return (folder / "found").read_text().split("\n")


@pytest.mark.parametrize(
    ("component", "install", "too_old", "oldest"),
    [("torch", torch_in, "2.9.1", "2.10"), ("nccl", nccl_in, "2.17.1", "2.18")],
)
def test_a_library_that_is_too_old_is_named(component, install, too_old, oldest, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    problem, _ = look_for(component, old, install(old / "prefix", too_old))
    assert f"{oldest} or later" in problem
    assert f"{old}/prefix" in problem
    assert f"has version {too_old}. Put the prefix of a later one first" in problem
    problem, _ = look_for(component, new, install(new / "prefix", f"{oldest}.0"), old / "prefix")
    assert not problem


def test_the_library_of_a_wheel_goes_with_its_header(tmp_path):
    wheel = nccl_in(tmp_path / "wheel", "2.28.9", "libnccl.so.2")
    found = look_for("nccl", tmp_path, wheel, nccl_in(tmp_path / "system", "2.18.1"))
    assert found == ["", f"{wheel}/lib/libnccl.so.2"]


@pytest.mark.parametrize(
    ("processor", "headers", "libraries"),
    [
        ("x86_64", "targets/x86_64-linux/include", "targets/x86_64-linux/lib"),
        ("aarch64", "targets/sbsa-linux/include", "targets/sbsa-linux/lib"),
        ("aarch64", "targets/aarch64-linux/include", "targets/aarch64-linux/lib"),
        ("aarch64", "include", "lib/aarch64-linux-gnu"),
    ],
)
def test_cuda_is_found_in_the_folders_of_the_processor(processor, headers, libraries, tmp_path):
    files = [f"{headers}/cuda_runtime_api.h", f"{libraries}/libcudart.so"]
    cuda = write(tmp_path / "cuda", dict.fromkeys(files, ""))
    nccl = nccl_in(tmp_path / "nccl", "2.28.9")
    options = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    found = look_for("nccl", tmp_path, cuda, nccl, library="CUDART", options=options)
    assert found == ["", str(cuda / files[1])]
