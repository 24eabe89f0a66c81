"""The private group against Gloo's own collectives: python_exchanges.py steps|bytes PROCESSES

The ranks fork from this process, which has imported PyTorch, so that many fit on a small machine.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
import torch.distributed as dist

import rankwise as rw
from turns import Contenders

MIB = 1 << 20


def report(work: str, contender: str, figure: float) -> None:
    if dist.get_rank() == 0:
        print(json.dumps([work, contender, figure]), flush=True)


def open_sockets() -> int:
    count = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # That of the listing itself.
            count += descriptor.readlink().name.startswith("socket:")
    return count


def compare(work: str, contenders: Contenders, calls: int, turns: int) -> None:
    """Reports a call's time on the slowest rank, and its CPU time on all ranks together."""
    for turn in range(-1, turns):
        for name, call in contenders.items():
            dist.barrier()
            start, cpu_start = time.perf_counter(), time.process_time()
            for _ in range(calls):
                call()
            wall = torch.tensor(time.perf_counter() - start)
            cpu = torch.tensor(time.process_time() - cpu_start)
            dist.all_reduce(wall, dist.ReduceOp.MAX)
            dist.all_reduce(cpu)
            if turn >= 0:
                report(work, name, wall.item() / calls)
                report(f"{work}, CPU time", name, cpu.item() / calls)


def all_gather_of(mine: torch.Tensor) -> Callable[[], object]:
    everyone = mine.repeat(dist.get_world_size())
    return lambda: dist.all_gather_single(everyone, mine)


def log_steps(group: rw.Group) -> None:
    values = {f"metric_{number}": torch.full((8,), float(group.rank)) for number in range(32)}
    metrics = rw.Metrics(group)

    def log() -> dict[str, float]:
        for name, tensor in values.items():
            metrics.mean(name, tensor)
        return dict(metrics.sync().items())

    assert log() == dict.fromkeys(values, (group.size - 1) / 2)
    contenders = {
        "all-gather": all_gather_of(torch.zeros(4096, dtype=torch.uint8)),
        "rankwise": log,
    }
    compare(f"log step on {group.size} processes", contenders, calls=4, turns=5)


def large_calls(group: rw.Group) -> None:
    mine = torch.full((32 * MIB,), group.rank, dtype=torch.uint8)
    rows, target = mine.view(32, MIB), mine.clone()
    assert [row[-1] for row in group.gather(rows).rows[::32]] == list(range(group.size))
    assert not group.broadcast(mine).any()
    gathers = {"all-gather": all_gather_of(mine), "rankwise": lambda: group.gather(rows)}
    compare("gather of 32 MiB a rank", gathers, calls=2, turns=7)
    broadcasts = {
        "broadcast": lambda: dist.broadcast(target, 0),
        "rankwise": lambda: group.broadcast(mine),
    }
    compare("broadcast of 32 MiB", broadcasts, calls=2, turns=7)


def run_rank(mode: str, rank: int, size: int, folder: str) -> None:
    at_start = open_sockets()
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    with_gloo = open_sockets()
    group = rw.Group.from_torch(timeout=120)
    if mode == "steps":
        log_steps(group)
        work = f"sockets of a rank among {size}"
        report(work, "Gloo's full mesh", with_gloo - at_start)
        report(work, "rankwise", open_sockets() - with_gloo)
    else:
        large_calls(group)
    dist.barrier()


def main(mode: str, size: int) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            fork.Process(target=run_rank, args=(mode, rank, size, folder), daemon=True)
            for rank in range(size)
        ]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
            if process.exitcode != 0:
                sys.exit("A rank failed.")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
