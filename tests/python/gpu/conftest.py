from datetime import timedelta

import pytest
import torch.distributed as dist

from devices import DEVICE


def pytest_report_header():
    return f"device: {DEVICE.name}"


@pytest.fixture
def device():
    with DEVICE.in_use():
        yield DEVICE


@pytest.fixture(scope="session")
def rank():
    """For tests that run as each of two ranks, under torchrun. On GPUs their group has no Gloo."""
    dist.init_process_group(DEVICE.backend, timeout=timedelta(minutes=1))
    assert dist.get_world_size() == 2
    yield dist.get_rank()
    dist.destroy_process_group()
