"""Runs the benchmarks and prints their ratios: run.py BUILD [--plot FILE] [NAME...]"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import report

HERE = Path(__file__).parent
TORCHRUN = [sys.executable, str(HERE.parent / "tools/loopback_torchrun.py")]
MPIEXEC = ["mpiexec", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
MPIEXEC += ["--mca", "btl", "self,sm", "--mca", "mpi_yield_when_idle", "0"]

# The work, the contender, and one measurement.
Figures = Iterator[tuple[str, str, float]]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def printed_by(*command: str | Path) -> Figures:
    for line in output_of(*command).splitlines():
        work, contender, figure = json.loads(line)
        yield work, contender, figure


def google_benchmark(program: Path) -> Figures:
    flags = "format=json", "repetitions=9", "min_time=0.05s", "enable_random_interleaving"
    results = json.loads(output_of(program, *(f"--benchmark_{flag}" for flag in flags)))
    for run in results["benchmarks"]:
        if run["run_type"] == "iteration":
            work, contender = run["run_name"].removesuffix("/manual_time").split("|")
            yield work, contender, run["real_time"] / 1e9
            for counter in run.keys() & {"bytes sent", "bytes received", "exchanges", "hops"}:
                yield f"{counter} for a {work}", contender, run[counter]


def finishes(program: Path) -> Figures:
    for _ in range(5):
        for mode in ("in order", "shuffled", "by a plan"):
            for samples in (10**6, 10**7):
                yield from printed_by(program, str(samples), mode)


def streams(program: Path) -> Figures:
    for batch_size in ("8", "32"):
        yield from printed_by(*TORCHRUN, "4", program, "stream", batch_size)


def collections() -> Figures:
    for form in ("tensor", "list", "columns", "dicts"):
        yield from printed_by(sys.executable, HERE / "python_rows.py", form)


def order_statistics() -> Figures:
    yield from printed_by(sys.executable, HERE / "python_order.py")
    for work in ("median", "three quantiles", "auroc"):
        yield from printed_by(sys.executable, HERE / "python_order.py", work)


def exchanges(mode: str, *sizes: int) -> Figures:
    for size in sizes:
        yield from printed_by(sys.executable, HERE / "python_exchanges.py", mode, str(size))


def benchmarks(programs: Path) -> dict[str, Callable[[], Figures]]:
    return {
        "gloo": lambda: printed_by(*TORCHRUN, "2", programs / "bench_gloo", "log"),
        "mpi": lambda: printed_by(*MPIEXEC, "-n", "2", programs / "bench_mpi"),
        "steps": lambda: printed_by(*TORCHRUN, "2", sys.executable, HERE / "python_steps.py"),
        "scale": lambda: exchanges("steps", 32, 64),
        "large": lambda: exchanges("bytes", 2),
        "background": lambda: printed_by(
            *TORCHRUN, "2", sys.executable, HERE / "python_background.py"
        ),
        "checks": lambda: printed_by(*TORCHRUN, "2", sys.executable, HERE / "python_checks.py"),
        "record": lambda: printed_by(sys.executable, HERE / "python_recording.py"),
        "verbs": lambda: printed_by(sys.executable, HERE / "python_verbs.py"),
        "order": order_statistics,
        "sums": lambda: google_benchmark(programs / "bench_sums"),
        "merge": lambda: google_benchmark(programs / "bench_merge"),
        "finish": lambda: finishes(programs / "bench_finish"),
        "rows": collections,
        "stream": lambda: streams(programs / "bench_gloo"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--plot", type=Path, help="also draw the main ratios into this SVG file")
    parser.add_argument("names", nargs="*", metavar="NAME", help=" ".join(benchmarks(HERE)))
    arguments = parser.parse_intermixed_args()
    known = benchmarks(arguments.build / "bench")
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(known)}")

    samples: report.Samples = defaultdict(lambda: defaultdict(list))
    for name in arguments.names or known:
        print(f"dev: running {name}", file=sys.stderr)
        for work, contender, figure in known[name]():
            samples[work][contender].append(figure)
    print(report.table(samples))
    if arguments.plot:
        report.plot(samples, arguments.plot)


if __name__ == "__main__":
    main()
