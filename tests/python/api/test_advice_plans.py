"""Following the advice about plans gives the right result."""

import pytest
from torch.utils.data import DataLoader, DistributedSampler

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")
SOLO = rw.Group.solo()


def sum_of_ids(group, batches, **options):
    evaluation = rw.Evaluation(group, **options)
    for ids in batches:
        evaluation.batch(ids).sum("x", ids)
    return evaluation.finish().metrics["x"]


@pytest.mark.parametrize(
    ("wrong", "advice", "right", "batches"),
    [
        ({"batch_size": 0}, "Give one from 1 to", {"batch_size": 1}, [[0], [2]]),
        ({"order": [3, 1]}, "order of the whole dataset", {"order": [3, 2, 1, 0]}, [[3], [1]]),
        ({"order": [4, 3, 2, 1]}, "from 0 to 3 once", {"order": [3, 2, 1, 0]}, [[3], [1]]),
        (
            {"split_batches": True, "batch_size": 3},
            "Use a multiple of the world size",
            {"split_batches": True, "batch_size": 4},
            [[0, 1]],
        ),
    ],
)
def test_another_option_of_a_plan(wrong, advice, right, batches):
    with pytest.raises(rw.InputError, match=advice):
        rw.Plan.batch_shard(4, world_size=2, **wrong)
    assert rw.Plan.batch_shard(4, world_size=2, **right).batches(0) == batches


def test_a_plan_for_as_many_ranks_as_the_group_has():
    def program(group):
        batches = [[[0], [2]], [[1], [3]]][group.rank]
        with raises("invalid_argument", "with the group's size"):
            sum_of_ids(group, batches, plan=rw.Plan.strided(4))
        return sum_of_ids(group, batches, plan=rw.Plan.strided(4, world_size=group.size))

    assert rw.simulate(2, program) == [6, 6]


def test_the_data_parallel_rank_as_the_shard():
    def program(group):
        plan, data_rank = rw.Plan.strided(4, world_size=2), group.rank // 2
        batches = [[[0], [2]], [[1], [3]]][data_rank]
        with raises("invalid_argument", "or give the data-parallel rank as shard"):
            sum_of_ids(group, batches, plan=plan)
        with raises("invalid_argument", "Give this rank's data-parallel rank"):
            sum_of_ids(group, batches, plan=plan, shard=group.size)
        return sum_of_ids(group, batches, plan=plan, shard=data_rank)

    assert rw.simulate(4, program) == [6] * 4


@pytest.mark.parametrize("by_plan", [False, True])
def test_replicas_in_place_of_a_shard_on_a_metric(by_plan):
    def program(group):
        plan, shard = rw.Plan.strided(4, world_size=2), group.rank // 2
        options = {"plan": plan, "shard": shard} if by_plan else {"size": 4, "allow_repeats": True}
        evaluation = rw.Evaluation(group, **options)
        for ids in plan.batches(shard):
            rows = evaluation.batch(ids)
            with raises("invalid_argument", "allow_repeats, or a plan and a shard"):
                rows.sum("x", ids, shard=shard)
            rows.sum("x", ids)
        return evaluation.finish().metrics["x"]

    assert rw.simulate(4, program) == [6] * 4


def test_a_plan_for_the_whole_dataset_in_place_of_a_ranks_share():
    def program(group):
        batches = [[[0], [2]], [[1], [3]]][group.rank]
        with raises("invalid_argument", "Make the plan for the whole dataset, and give it alone"):
            sum_of_ids(group, batches, size=4, plan=rw.Plan.strided(2, world_size=2))
        return sum_of_ids(group, batches, plan=rw.Plan.strided(4, world_size=2))

    assert rw.simulate(2, program) == [6, 6]


def test_a_plan_or_allow_repeats_but_not_both():
    def program(group):
        plan = rw.Plan.distributed_sampler(3, world_size=2, order=[2, 1, 0])
        batches = [[[2], [0]], [[1], [2]]][group.rank]
        with raises("invalid_argument", "Leave allow_repeats off, or give a size instead"):
            sum_of_ids(group, batches, plan=plan, allow_repeats=True)
        return [
            sum_of_ids(group, batches, plan=plan),
            sum_of_ids(group, batches, size=3, allow_repeats=True),
        ]

    assert rw.simulate(2, program) == [[3, 3]] * 2


@pytest.mark.parametrize(
    ("wrong", "finding"),
    [({"batch_size": 2, "drop_last": True}, "no batch 1"), ({"batch_size": 3}, "has 3 rows")],
)
def test_a_plan_that_matches_the_loader(wrong, finding):
    loader = DataLoader(range(3), batch_size=2)
    with pytest.raises(rw.InputError, match=f"{finding}.* Check that the loader matches it"):
        sum_of_ids(SOLO, loader, plan=rw.Plan.strided(3, **wrong))
    assert sum_of_ids(SOLO, loader, plan=rw.Plan.strided(3, batch_size=2)) == 3


def test_the_order_of_a_loader_that_shuffles():
    letters = "abcde"

    def program(group, order):
        plan = rw.Plan.distributed_sampler(5, batch_size=2, world_size=2, order=order)
        sampler = DistributedSampler(letters, group.size, group.rank)
        evaluation = rw.Evaluation(group, plan=plan)
        for batch, rows in evaluation.over(DataLoader(letters, 2, sampler=sampler)):
            rows.collect("x", batch)
        return "".join(evaluation.finish().rows["x"])

    with raises("invalid_id", "If it shuffles, give the plan its order="):
        rw.simulate(2, lambda group: program(group, None))
    order = list(DistributedSampler(letters, num_replicas=1, rank=0))
    assert rw.simulate(2, lambda group: program(group, order)) == [letters] * 2


def sum_of_parts(part, values):
    evaluation = rw.Evaluation(SOLO, plan=rw.Plan.strided(2, batch_size=2))
    evaluation.batch(part=part).sum("x", values)
    result = evaluation.finish()
    return result.metrics["x"], result.ids.tolist()


def test_as_many_parts_for_every_sample():
    with raises("invalid_shape", "one part for all rows, or one for each, with as many rows for"):
        sum_of_parts([0, 1, 0], [1, 2, 4])
    assert sum_of_parts(0, [1, 4]) == (5, [0, 1])
    assert sum_of_parts([0, 1, 0, 1], [1, 2, 4, 8]) == (15, [0, 0, 1, 1])


def test_the_parts_of_a_sample_lie_side_by_side():
    with raises("repeated_id", "side by side, each with a part of its own"):
        sum_of_parts([0, 0, 1, 1], [1, 4, 2, 8])
    assert sum_of_parts([0, 1, 0, 1], [1, 2, 4, 8]) == (15, [0, 0, 1, 1])


def test_replicas_record_the_same_batches():
    def program(group, steps):
        batches = [[0], [1], [2]][: steps[group.rank]]
        return sum_of_ids(group, batches, plan=rw.Plan.strided(3), shard=0)

    with raises("repeated_id", "replicas record the same batches"):
        rw.simulate(2, lambda group: program(group, steps=[3, 2]))
    assert rw.simulate(2, lambda group: program(group, steps=[3, 3])) == [3, 3]


def test_a_batch_is_discarded_in_time_or_has_ids():
    def finish(in_time, **options):
        evaluation = rw.Evaluation(SOLO, **options)
        first = evaluation.batch([0])
        first.sum("x", [100])
        if in_time:
            first.discard()
        evaluation.batch([1]).sum("x", [2])
        if not in_time:
            first.discard()
        first.sum("x", [1])
        return evaluation.finish().metrics["x"]

    with raises("invalid_argument", "Discard it before that, or give the evaluation a size and"):
        finish(in_time=False, plan=rw.Plan.strided(2))
    assert finish(in_time=True, plan=rw.Plan.strided(2)) == 3
    assert finish(in_time=False, size=2) == 3
