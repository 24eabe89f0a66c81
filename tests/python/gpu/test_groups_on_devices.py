"""A private and a borrowed group beside the trainer's collectives. It runs as each of two ranks."""

import pytest
import torch
import torch.distributed as dist

import rankwise as rw
from raising import raises


@pytest.fixture(params=["from_torch", "borrow_torch"])
def group(request, rank):
    return getattr(rw.Group, request.param)(timeout=30)


def test_it_takes_turns_with_the_trainers_collectives(group, device):
    metrics, gradient = rw.Metrics(group), device.tensor([1.0])
    for step in range(1, 4):
        dist.all_reduce(gradient)
        with device.never_waited_for():
            metrics.mean("gradient", gradient + group.rank)
        assert metrics.sync(step=step) == {"gradient": 2**step + 0.5}
    # With no value to wait for, only the exchange itself keeps the order.
    dist.all_reduce(gradient)
    assert group.any(group.rank == 1)
    assert gradient.item() == 16


def test_unequal_rows_of_several_slices_arrive_whole(group, device):
    rows = [torch.arange(3), torch.arange(2_500_000)]
    with torch.inference_mode():
        gathered = group.gather([device.tensor(rows[group.rank])])
    torch.testing.assert_close(list(gathered.rows), rows)
    assert group.all(True)


def test_an_evaluation_drops_the_filler(group, device):
    plan = rw.Plan.distributed_sampler(7, batch_size=2, world_size=2)
    evaluation = rw.Evaluation(group, plan=plan)
    for ids in plan.batches(group.rank):
        values = device.tensor(ids)
        with device.never_waited_for():
            rows = evaluation.batch()
            rows.mean("id", values)
            rows.collect("id again", values)
    result = evaluation.finish()
    assert result.metrics == {"id": 3}
    assert result.rows["id again"].tolist() == list(range(7))


def test_whitened_values_come_back_to_their_device(group, device):
    whitened = rw.whiten(group, device.tensor([2.0 * group.rank]), correction=0, epsilon=0)
    assert (whitened.device.type, whitened.tolist()) == (device.kind, [2 * group.rank - 1])


def test_one_ranks_error_reaches_the_other_and_spares_the_trainers_group(group, device):
    if group.rank == 1:
        group.fail("out of memory")
    else:
        with raises("rank_failed", "out of memory", kind=rw.AgreedError):
            rw.Metrics(group).sync()
    ones = device.tensor([1])
    dist.all_reduce(ones)
    assert ones.item() == 2


def test_a_rank_that_stalls_the_others_device_is_named(rank, device):
    referee, metrics = rw.Group.from_torch(timeout=30), rw.Metrics(rw.Group.from_torch(timeout=3))
    gradient = device.tensor([1.0])
    dist.all_reduce(gradient)
    metrics.sum("gradient", gradient)
    metrics.sync()
    if rank == 0:
        with device.stalled_in(dist.all_reduce(gradient, async_op=True)):
            metrics.sum("gradient", gradient)
            with raises("rank_absent", "rank 1", kind=rw.TransportError):
                metrics.sync()
            referee.all(True)
    else:
        referee.all(True)
        dist.all_reduce(gradient)
    assert gradient.item() == 4
