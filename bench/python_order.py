"""The statistics that hold every value, in one process: python_order.py [WORK].

Without an argument it times them against a sort. With one of PEAKS, it gives that peak of memory.
"""

import json
import sys
from collections.abc import Callable
from functools import partial

import torch

import rankwise as rw
from python_rows import memory
from turns import take_turns

Record = Callable[[rw.Metrics, torch.Tensor, torch.Tensor], None]


def three_quantiles(metrics: rw.Metrics, values: torch.Tensor, _: torch.Tensor) -> None:
    for percent in (50, 90, 99):
        metrics.quantile(f"p{percent}", values, percent / 100)


PEAKS: dict[str, Record] = {
    "median": lambda metrics, values, _: metrics.median("x", values),
    "three quantiles": three_quantiles,
    "auroc": lambda metrics, values, labels: metrics.auroc("x", values, labels),
}
TIMED: dict[str, Record] = {
    "quantile": lambda metrics, values, _: metrics.quantile("x", values, 0.9),
    "average precision": lambda metrics, values, labels: metrics.average_precision(
        "x", values, labels
    ),
    **PEAKS,
}


def log(record: Record, metrics: rw.Metrics, values: torch.Tensor, labels: torch.Tensor) -> None:
    record(metrics, values, labels)
    metrics.sync()


def times() -> None:
    values, labels = torch.randn(65_536), torch.randint(2, (65_536,))
    contenders: dict[str, Callable[[], object]] = {"sort": values.sort}
    for name, record in TIMED.items():
        contenders[name] = partial(log, record, rw.Metrics(rw.Group.solo()), values, labels)
    take_turns("order statistics of 65,536 float32 from Python", contenders, calls=3)


def peak(name: str) -> None:
    # No two values are equal, since ties would save memory. They are made in place, and shuffled by
    # a factor that is prime to their number, so that making them leaves no higher peak.
    size = 10**7
    bits = torch.arange(size).mul_(6_180_339).remainder_(size).mul_(7).add_(0x3B00_0000)
    values = bits.int().view(torch.float32)
    labels = bits.random_(2)
    metrics = rw.Metrics(rw.Group.solo())
    log(PEAKS[name], metrics, values[:8], labels[:8])  # What the first use loads does not count.
    idle = memory("VmRSS")
    log(PEAKS[name], metrics, values, labels)
    work = "bytes a value at the peak of 10 million float32"
    print(json.dumps([work, name, (memory("VmHWM") - idle) / size]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    peak(sys.argv[1]) if sys.argv[1:] else times()
