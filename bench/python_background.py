"""What logging in every step adds to a loop of 10 ms steps. Run under torchrun."""

import time

import torch
import torch.distributed as dist

import rankwise as rw
from turns import take_turns


def main() -> None:
    dist.init_process_group("gloo")
    group = rw.Group.from_torch()
    values = {f"metric_{number}": torch.rand(8) for number in range(32)}
    metrics = rw.Metrics(group)
    pending = metrics.start_sync()

    def step() -> None:
        time.sleep(0.01)  # As a host waits for its device.

    def record() -> None:
        step()
        for name, tensor in values.items():
            metrics.mean(name, tensor)

    def with_start_sync() -> rw.Report:
        nonlocal pending
        record()
        report, pending = pending.result(), metrics.start_sync()
        return report

    def with_sync() -> rw.Report:
        record()
        return metrics.sync()

    with_start_sync()
    assert with_start_sync() == with_sync()
    contenders = {"no logging": step, "start_sync": with_start_sync, "sync": with_sync}
    take_turns("10 ms step from Python", contenders, 20, prints=group.rank == 0)
    pending.result()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
