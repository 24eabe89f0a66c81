"""A plain DDP loop that can be stopped, and resumed on another number of processes.

    torchrun --standalone --nproc-per-node 3 examples/python/ddp_resume.py out/ --steps 10
    torchrun --standalone --nproc-per-node 2 examples/python/ddp_resume.py out/ --steps 20

It fits a line to random points. All ranks must see the same folder.
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import rankwise as rw

GLOBAL_BATCH = 16
LOG_EVERY = 4
SAVE_EVERY = 10


def points(count: int, seed: int) -> TensorDataset:
    generator = torch.Generator().manual_seed(seed)
    x, noise = torch.randn(2, count, 1, generator=generator, dtype=torch.float64)
    return TensorDataset(x, 3 * x + 1 + noise / 10)


def train(group: rw.Group, model: torch.nn.Module, path: Path, steps: int) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    metrics = rw.Metrics(group)
    done = 0
    if path.exists():
        checkpoint = torch.load(path, weights_only=True)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        metrics.load_state_dict(checkpoint["metrics"])
        done = checkpoint["step"]

    ddp = DistributedDataParallel(model)
    for step in range(done + 1, steps + 1):
        # A step has the same samples at any world size, so the ranks' shares may be unequal.
        x, y = points(GLOBAL_BATCH, seed=step)[group.rank :: group.size]
        losses = (ddp(x) - y) ** 2
        optimizer.zero_grad()
        # DDP divides the summed gradients by the world size.
        (losses.sum() * group.size / GLOBAL_BATCH).backward()
        optimizer.step()

        metrics.mean("loss", losses)
        metrics.total("samples_seen", len(x))
        if step % LOG_EVERY == 0:
            report = metrics.sync(step=step)
            if group.rank == 0:
                print(f"step {step}: {dict(report)}")

        if step % SAVE_EVERY == 0:
            metrics.save(step=step)  # On every rank. It merges the steps since the last sync.
            if group.rank == 0:
                checkpoint = {
                    "step": step,
                    "model": model.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "metrics": metrics.state_dict(),
                }
                # A job that is killed while it writes still has its previous checkpoint.
                torch.save(checkpoint, path.with_suffix(".new"))
                path.with_suffix(".new").replace(path)


@torch.no_grad()
def evaluate(group: rw.Group, model: torch.nn.Module) -> rw.EvaluationResult:
    dataset = points(37, seed=0)  # A prime number of samples, which the sampler has to pad.
    loader = DataLoader(dataset, batch_size=8, sampler=DistributedSampler(dataset))
    evaluation = rw.Evaluation(group, size=len(dataset))
    for (x, y), rows in evaluation.over(loader):
        rows.mean("loss", (model(x) - y) ** 2)
    return evaluation.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description="DDP that resumes at any world size.")
    parser.add_argument("folder", type=Path, help="for the checkpoint; one in it is resumed")
    parser.add_argument("--steps", type=int, default=20, help="the step after which to stop")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    dist.init_process_group("gloo")
    group = rw.Group.from_torch()
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1, dtype=torch.float64)
    with group.guard():
        train(group, model, options.folder / "checkpoint.pt", options.steps)
        result = evaluate(group, model)
    if group.rank == 0:
        print(f"{result.coverage.samples} held out: {dict(result.metrics)}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
