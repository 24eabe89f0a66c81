"""Runs clang-tidy, except on code that passed before: tidy.py PROGRAM BUILD CACHE FILE...

Reading the libraries' headers is most of the work, so a target's files are joined and read as one.
Only if that fails is each read alone, which gives the verdict and the right line numbers. The
headers that nearly all files need are precompiled.

Code passes again for the same flags, configuration and content, its project headers included. The
cache belongs to one environment, which fixes all other headers.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]

Flags = tuple[str, ...]

COMMON_HEADERS = (
    *("algorithm", "chrono", "coroutine", "filesystem", "functional", "iostream", "map", "memory"),
    *("optional", "ranges", "set", "span", "string", "thread", "variant", "vector"),
)
# A precompiled header is refused unless these are the same wherever it is used.
COMMON_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-pthread")


@dataclass(frozen=True)
class Tidy:
    program: Path
    build: Path
    cache: Path
    precompiled: Path

    def precompile(self, compiler: Path) -> None:
        header = self.precompiled.with_suffix(".hpp")
        header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS))
        clang = next(self.program.parent.glob("clang++-*"))
        # Its folder leads to the standard library that the build uses.
        options = ["-ccc-install-dir", str(compiler.parent), "-fpch-instantiate-templates"]
        subprocess.check_call([clang, *options, *COMMON_FLAGS, header, "-o", self.precompiled])

    def fingerprint(self, flags: Flags, file: Path) -> str:
        rule = subprocess.check_output([*flags, "-MM", file], cwd=self.build, text=True)
        inputs = [self.build / name for name in shlex.split(rule.replace("\\\n", ""))[1:]]
        digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
        for path in [ROOT / ".clang-tidy", Path(__file__), *inputs]:
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def findings(self, flags: Flags, file: Path) -> str:
        mark = self.cache / self.fingerprint(flags, file)
        if mark.exists():
            return ""
        # GCC finds the environment's headers by itself, and clang has to be told.
        headers = f"-isystem{os.environ['CONDA_PREFIX']}/include"
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        # Only a database tells it where the compiler is, and so which standard library to read.
        arguments: list[str | Path] = [*flags, headers, "-c", file]
        # A precompiled header is also tied to its instruction set.
        if not any(flag.startswith("-m") for flag in flags):
            arguments += [*COMMON_FLAGS, "-include-pch", self.precompiled]
        entry = {"directory": self.build, "file": file, "arguments": arguments}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "compile_commands.json").write_text(json.dumps([entry], default=str))
            command = [str(self.program), *options, str(file), f"-p={folder}"]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            return result.stdout or result.stderr or f"clang-tidy crashed on {file}"
        mark.touch()
        return ""

    def passes(self, flags: Flags, files: list[Path]) -> bool:
        together = ""
        if len(files) > 1:
            # Their text is joined, not included, since some checks look only at the main file.
            folders = sorted({f"-iquote{file.parent}" for file in files})
            with tempfile.TemporaryDirectory() as folder:
                joined = Path(folder, "joined.cpp")
                joined.write_bytes(b"\n".join(file.read_bytes() for file in files))
                together = self.findings((*flags, *folders), joined)
            if not together:
                return True
        alone = "".join(self.findings(flags, file) for file in files)
        if alone:
            print(alone, flush=True)
        elif together:
            reason = together.partition("error: ")[2].partition("\n")[0]
            print(f"Slow: {files[0].parent} had to be read file by file: {reason}", flush=True)
        return not alone


def bundles(build: Path, files: set[Path]) -> list[tuple[Flags, list[Path]]]:
    """The files that share a target and flags."""
    targets: dict[tuple[str, Flags], list[Path]] = defaultdict(list)
    database = json.loads((build / "compile_commands.json").read_bytes())
    for file, entry in {Path(entry["file"]): entry for entry in database}.items():
        if file in files:
            words = shlex.split(entry["command"])
            target = entry["output"].partition(".dir/")[0]
            targets[target, tuple(words[: words.index("-o")])].append(file)
    return [(flags, members) for (_, flags), members in targets.items()]


def main(program: Path, build: Path, cache: Path, *files: Path) -> bool:
    work = bundles(build, set(files))
    strays = set(files).difference(*(members for _, members in work))
    for file in sorted(strays):
        print(f"{file} is in no target. Add it to one, so that it is built and linted.")
    cache.mkdir(parents=True, exist_ok=True)
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        tidy = Tidy(program, build, cache, Path(folder, "common.pch"))
        tidy.precompile(compiler=Path(work[0][0][0]))
        verdicts = list(pool.map(lambda bundle: tidy.passes(*bundle), work))
    return all(verdicts) and not strays


if __name__ == "__main__":
    sys.exit(0 if main(*(Path(argument).resolve() for argument in sys.argv[1:])) else 1)
