"""Each test meets an error whose advice changes a result, follows it, and checks that result."""

import numpy as np
import pytest

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")
SOLO = rw.Group.solo()


def test_an_entry_for_each_row_in_place_of_a_batch_mean():
    def program(group):
        evaluation = rw.Evaluation(group, size=3)
        ids = [[0, 2], [1, 0]][group.rank]
        rows = evaluation.batch(ids)
        with raises("invalid_shape", "Give an entry for each row"):
            rows.mean("x", np.mean(ids))
        rows.mean("x", ids)
        return evaluation.finish().metrics["x"]

    assert rw.simulate(2, program) == [1, 1]


def test_parts_for_several_rows_a_sample():
    evaluation = rw.Evaluation(SOLO, size=2)
    rows = evaluation.batch([0, 0, 1, 1])
    rows.mean("x", [1, 2, 3, 6])
    with raises("repeated_id", "number them with part="):
        evaluation.finish()
    rows.discard()
    evaluation.batch([0, 0, 1, 1], part=[0, 1, 0, 1]).mean("x", [1, 2, 3, 6])
    assert evaluation.finish().metrics["x"] == 3


def test_one_batch_in_place_of_one_for_each_metric():
    evaluation = rw.Evaluation(SOLO, size=2)
    first, second = evaluation.batch([0, 1]), evaluation.batch([0, 1])
    first.sum("a", [1, 2])
    second.sum("b", [3, 4])
    with raises("repeated_id", r"Call batch\(\) once"):
        evaluation.finish()
    second.discard()
    first.sum("b", [3, 4])
    assert evaluation.finish().metrics == {"a": 3, "b": 7}


@pytest.mark.parametrize("by_plan", [False, True])
def test_replicas_in_place_of_a_shard_on_a_metric(by_plan):
    def program(group):
        plan = rw.Plan.strided(4, world_size=2)
        with raises("invalid_argument", "give the data-parallel rank as shard"):
            rw.Evaluation(group, plan=plan)
        shard = group.rank // 2
        options = {"plan": plan, "shard": shard} if by_plan else {"size": 4, "allow_repeats": True}
        evaluation = rw.Evaluation(group, **options)
        for ids in plan.batches(shard):
            rows = evaluation.batch(ids)
            with raises("invalid_argument", "allow_repeats, or a plan and a shard"):
                rows.sum("x", ids, shard=shard)
            rows.sum("x", ids)
        return evaluation.finish().metrics["x"]

    assert rw.simulate(4, program) == [6] * 4


def test_the_order_of_a_loader_that_shuffles():
    def finish(order):
        evaluation = rw.Evaluation(SOLO, plan=rw.Plan.strided(3, batch_size=3, order=order))
        evaluation.batch([2, 0, 1]).collect("x", ["c", "a", "b"])
        return evaluation.finish().rows["x"]

    with raises("invalid_id", "give the plan its order="):
        finish(None)
    assert finish([2, 0, 1]) == ["a", "b", "c"]


def test_a_result_over_the_rest_says_that_it_is_one():
    evaluation = rw.Evaluation(SOLO, size=3)
    evaluation.batch([0, 2]).mean("x", [1, 2])
    with raises("missing_ids", "over the rest alone, finish with allow_missing"):
        evaluation.finish()
    result = evaluation.finish(allow_missing=True)
    assert (result.metrics["x"], result.coverage.complete) == (1.5, False)


def test_dropping_the_batch_with_a_bad_id():
    evaluation = rw.Evaluation(SOLO, size=2)
    evaluation.batch([0]).sum("x", [1])
    bad = evaluation.batch([7])
    bad.sum("x", [100])
    with raises("invalid_id", r"discard\(\) on that batch"):
        evaluation.finish()
    bad.discard()
    evaluation.batch([1]).sum("x", [2])
    assert evaluation.finish().metrics["x"] == 3


def test_floats_for_a_sum_that_overflows():
    metrics = rw.Metrics(SOLO)
    metrics.sum("x", [2**62] * 4)
    with raises("integer_overflow", "Record it as float64; discard"):
        metrics.sync()
    metrics.discard("x")
    metrics.sum("x", np.full(4, 2**62, np.float64))
    assert metrics.sync()["x"] == 2**64


def test_masks_for_what_is_ragged_masked_or_none():
    metrics = rw.Metrics(SOLO)
    with raises("invalid_shape", "the values and the mask that rankwise.pad makes"):
        metrics.mean("ragged", [[1], [2, 6]])
    padded = rw.pad([[1], [2, 6]])
    metrics.mean("ragged", padded.values, mask=padded.mask)

    masked = np.ma.array([1, 100, 5], mask=[False, True, False])
    with raises("invalid_argument", "~its .mask as mask="):
        metrics.mean("masked", masked)
    metrics.mean("masked", masked.data, mask=~masked.mask)

    with raises("invalid_dtype", "a mask in place of None"):
        metrics.mean("none", [1, None, 5])
    metrics.mean("none", [1, 0, 5], mask=[True, False, True])
    assert metrics.sync() == {"masked": 3, "none": 3, "ragged": 3}
