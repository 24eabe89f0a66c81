"""Timing for the Python benchmarks. Each figure is a line of JSON."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping

Contenders = Mapping[str, Callable[[], object]]

# These take so long that fewer calls measure them as well.
SLOW = "accelerate", "TorchMetrics", "torcheval"


def measure(contenders: Contenders, calls: int, turns: int = 15) -> Iterator[tuple[str, float]]:
    """Times the contenders in turn, so that a change in the machine's load reaches them alike."""
    for turn in range(-1, turns):
        for name, call in contenders.items():
            count = max(calls // 20, 1) if name in SLOW else calls
            start = time.perf_counter()
            for _ in range(count):
                call()
            if turn >= 0:
                yield name, (time.perf_counter() - start) / count


def take_turns(
    work: str, contenders: Contenders, calls: int, *, turns: int = 15, prints: bool = True
) -> None:
    for name, seconds in measure(contenders, calls, turns):
        if prints:
            sys.stdout.write(json.dumps([work, name, seconds]) + "\n")
