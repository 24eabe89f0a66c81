"""Recording and a log step on a device: python_device.py cuda|cpu. Run under torchrun."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable

import torch
import torch.distributed as dist
import torchmetrics

import rankwise as rw
import report
from rankwise._data import device_sums
from turns import measure

Contenders = dict[str, Callable[[], list[float]]]

STEPS = 20


def recording(step: Callable[[], torch.Tensor], device: torch.device) -> Contenders:
    """Each runs some steps and then reads their mean, so that the device's work is timed too."""
    ours = rw.Metrics(rw.Group.solo())
    theirs = torchmetrics.MeanMetric(sync_on_compute=False).to(device)

    def with_item() -> list[float]:
        return [sum(step().sum().item() for _ in range(STEPS)) / (8 * STEPS)]

    def with_rankwise() -> list[float]:
        for _ in range(STEPS):
            ours.mean("loss", step())
        return [ours.sync()["loss"]]

    def with_torchmetrics() -> list[float]:
        theirs.reset()
        for _ in range(STEPS):
            theirs.update(step())
        return [theirs.compute().item()]

    return {"sum().item()": with_item, "rankwise": with_rankwise, "TorchMetrics": with_torchmetrics}


def summing(size: int, device: torch.device) -> Contenders:
    """Both of rankwise's ways at every size, to show where the one should give way to the other."""
    values = torch.rand(size, device=device)
    metrics = rw.Metrics(rw.Group.solo())
    usual = device_sums.FEWEST

    def with_rankwise(fewest: int) -> list[float]:
        device_sums.FEWEST = fewest
        metrics.sum("x", values)
        device_sums.FEWEST = usual
        return [metrics.sync()["x"]]

    return {
        "sum().item()": lambda: [values.sum().item()],
        "rankwise": lambda: with_rankwise(usual),
        "copied whole": lambda: with_rankwise(size + 1),
        "summed on the device": lambda: with_rankwise(size),
    }


def log_step(device: torch.device) -> Contenders:
    values = {f"metric_{number:02}": torch.rand(8, device=device) for number in range(32)}
    theirs = {name: torchmetrics.MeanMetric().to(device) for name in values}

    def with_item() -> list[float]:
        sums = [tensor.sum() for tensor in values.values()]
        for each in sums:
            dist.all_reduce(each)
        return [each.item() / (8 * dist.get_world_size()) for each in sums]

    def by_hand() -> list[float]:
        sums = torch.stack([tensor.sum() for tensor in values.values()])
        dist.all_reduce(sums)
        return (sums / (8 * dist.get_world_size())).tolist()

    def over(group: rw.Group) -> Callable[[], list[float]]:
        metrics = rw.Metrics(group)

        def with_rankwise() -> list[float]:
            for name, tensor in values.items():
                metrics.mean(name, tensor)
            return list(metrics.sync().values())

        return with_rankwise

    def with_torchmetrics() -> list[float]:
        for name, tensor in values.items():
            theirs[name].reset()
            theirs[name].update(tensor)
        return [metric.compute().item() for metric in theirs.values()]

    return {
        "sum().item()": with_item,
        "hand-fused all-reduce": by_hand,
        "rankwise": over(rw.Group.from_torch()),
        "rankwise, borrowed": over(rw.Group.borrow_torch()),
        "TorchMetrics": with_torchmetrics,
    }


def main(kind: str) -> None:
    on_gpu = kind == "cuda"
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if on_gpu else "gloo")
    device = torch.device(kind)
    prints = dist.get_rank() == 0
    if prints:
        name = torch.cuda.get_device_name() if on_gpu else "a CPU stand-in, which is no GPU"
        print(f"Device: {name}. Ranks: {dist.get_world_size()}. PyTorch {torch.__version__}.")

    losses = torch.rand(8, device=device)
    side = 1024 if on_gpu else 16
    weights = torch.rand(side, side, device=device)

    def with_kernels() -> torch.Tensor:
        for _ in range(10):
            torch.mm(weights, weights)
        return losses

    works = {
        f"record {STEPS} times and read": recording(lambda: losses, device),
        "the same, with 10 matrix products a time": recording(with_kernels, device),
        "log step of 32 metrics": log_step(device),
    }
    for power in (3, 12, 16, 18, 19, 20, 22, 24) if on_gpu else (3,):
        works[f"record {2**power:,} values and read their sum"] = summing(2**power, device)
    for work, contenders in works.items():
        for call in contenders.values():
            torch.testing.assert_close(call(), contenders["rankwise"](), rtol=1e-4, atol=0)
        figures = defaultdict(list)
        for name, seconds in measure(contenders, 10):
            figures[name].append(seconds)
        if prints:
            print(f"\n{report.table({work: figures})}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
