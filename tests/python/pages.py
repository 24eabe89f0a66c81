"""The Python code in the docs, and running scripts as a user does."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Those of the native preset. A build that has them finds the library's objects in ccache.
NATIVE_FLAGS = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_COMPILE_WARNING_AS_ERROR": "ON",
    "CMAKE_CXX_COMPILER": "g++",
    "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
    "CMAKE_CXX_FLAGS_RELEASE": "-O2",
}


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def copy_sources(target):
    """What a clone would hold, with the changes that are not yet committed."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, names.stdout.split("\0")):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target


def torchrun(processes, *script, python=sys.executable, **options):
    launcher = ROOT / "tools/loopback_torchrun.py"
    return run(sys.executable, launcher, processes, python, *script, **options)
