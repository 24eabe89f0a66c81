"""A log step and a gather on Gloo, beside the peers as their docs use them. Run under torchrun."""

from collections.abc import Callable

import torch
import torch.distributed as dist
import torcheval.metrics
import torchmetrics
from accelerate import Accelerator
from torcheval.metrics.toolkit import sync_and_compute_collection

import rankwise as rw
from turns import take_turns

Logged = dict[str, float]

# Some of Gloo's calls wait for a whole time slice, and it takes many to average that out.
TURNS = 41


def all_gather_of(size: int) -> Callable[[], object]:
    mine = torch.zeros(size, dtype=torch.uint8)
    everyone = torch.zeros(size * dist.get_world_size(), dtype=torch.uint8)
    return lambda: dist.all_gather_single(everyone, mine)


def log_step(accelerator: Accelerator, group: rw.Group) -> None:
    values = {f"metric_{number}": torch.rand(8) for number in range(32)}
    metrics = rw.Metrics(group)
    full = {name: torchmetrics.MeanMetric() for name in values}
    lean = {name: torcheval.metrics.Mean() for name in values}

    def with_rankwise() -> Logged:
        for name, tensor in values.items():
            metrics.mean(name, tensor)
        return dict(metrics.sync().items())

    def by_hand() -> Logged:
        sums = torch.stack([tensor.sum() for tensor in values.values()])
        counts = torch.tensor([float(tensor.numel()) for tensor in values.values()])
        fused = torch.stack([sums, counts])
        dist.all_reduce(fused)
        return dict(zip(values, (fused[0] / fused[1]).tolist(), strict=True))

    def with_accelerate() -> Logged:
        return {
            name: accelerator.gather_for_metrics(tensor).mean().item()
            for name, tensor in values.items()
        }

    def with_torchmetrics() -> Logged:
        for name, tensor in values.items():
            full[name].reset()
            full[name].update(tensor)
        return {name: metric.compute().item() for name, metric in full.items()}

    def with_torcheval() -> Logged:
        for name, tensor in values.items():
            lean[name].reset().update(tensor)
        return {name: mean.item() for name, mean in sync_and_compute_collection(lean).items()}

    contenders = {
        "rankwise": with_rankwise,
        "hand-fused all-reduce": by_hand,
        "accelerate": with_accelerate,
        "TorchMetrics": with_torchmetrics,
        "torcheval": with_torcheval,
    }
    for log in contenders.values():
        torch.testing.assert_close(log(), with_rankwise(), rtol=1e-5, atol=0)
    take_turns(
        "log step from Python",
        {"all-gather": all_gather_of(4096), **contenders},
        60,
        turns=TURNS,
        prints=group.rank == 0,
    )


def gather(accelerator: Accelerator, group: rw.Group) -> None:
    lengths = torch.empty(256).log_normal_(5.3, 1).long() + 1
    rows = [torch.randint(50_000, (length,)) for length in lengths.tolist()]

    def with_rankwise() -> list[torch.Tensor]:
        return list(group.gather(rows).rows)

    def with_accelerate() -> list[torch.Tensor]:
        """It leaves the rows padded."""
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        padded = accelerator.pad_across_processes(padded, dim=1, pad_index=-1)
        return list(accelerator.gather_for_metrics(padded))

    torch.testing.assert_close(with_rankwise(), [row[row >= 0] for row in with_accelerate()])
    tokens = max(group.gather(int(lengths.sum())).rows)
    contenders = {
        "all-gather": all_gather_of(8 * int(tokens)),
        "rankwise": with_rankwise,
        "accelerate": with_accelerate,
    }
    take_turns("gather from Python", contenders, 40, turns=TURNS, prints=group.rank == 0)


def main() -> None:
    accelerator = Accelerator(cpu=True)
    group = rw.Group.from_torch()
    torch.manual_seed(group.rank)
    log_step(accelerator, group)
    gather(accelerator, group)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
