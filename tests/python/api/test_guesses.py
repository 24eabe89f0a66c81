"""A guess that cannot be checked draws a warning, whose advice gives the right answer."""

from pathlib import Path
from uuid import UUID

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")


def warned(world_size, program, words):
    with pytest.warns(rw.GuessWarning, match=words) as caught:
        results = rw.simulate(world_size, program)
    assert len(caught) == world_size
    assert {warning.filename for warning in caught} == {__file__}
    return results[0]


@pytest.mark.parametrize(("batch_size", "allow_repeats"), [(7, False), (7, True), (3, True)])
def test_each_rank_numbers_a_part_of_its_own(batch_size, allow_repeats):
    def program(group, size=7, first_id=0):
        mine = np.arange(21.0)[group.rank :: 3]
        evaluation = rw.Evaluation(group, size=size, allow_repeats=allow_repeats)
        for start in range(0, 7, batch_size):
            values = mine[start : start + batch_size]
            evaluation.batch(first_id + start + np.arange(len(values))).mean("x", values)
        return evaluation.finish()

    assert warned(3, program, "give ids of the whole dataset").metrics["x"] == 9
    followed = rw.simulate(3, lambda group: program(group, 21, 7 * group.rank))[0]
    assert (followed.metrics["x"], followed.coverage.samples) == (10, 21)


def test_the_error_of_a_repeat_advises_whole_ids_first():
    def program(group):
        evaluation = rw.Evaluation(group, size=2)
        for sample in range(2):
            evaluation.batch([sample]).mean("x", [group.rank])
        with raises("repeated_id", "whole dataset.*Only if these are the same sample"):
            evaluation.finish()

    rw.simulate(2, program)


@pytest.mark.parametrize(
    "make", [lambda k: [f"text {k}"], lambda k: torch.full((1, 3), k + 0.5), lambda k: {"a": [[k]]}]
)
def test_collected_rows_tell_replicas_from_other_samples(make):
    def program(group, differ):
        evaluation = rw.Evaluation(group, size=1, allow_repeats=True)
        evaluation.batch([0]).collect("x", make(group.rank if differ else 0))
        return evaluation.finish().coverage.repeats

    assert rw.simulate(2, lambda group: program(group, differ=False)) == [1, 1]
    warned(2, lambda group: program(group, differ=True), "id 0 has other values on rank 1")


def with_a_failing_batch(group, *, tries, **options):
    """23 samples, whose mean is 11. The first try of one batch fails after it has recorded."""
    evaluation = rw.Evaluation(group, size=23, **options)
    for ids in rw.Plan.distributed_sampler(23, batch_size=3, world_size=2).batches(group.rank):
        rows = evaluation.batch(ids)
        for attempt in range(tries):
            try:
                with rows:
                    rows.mean("x", ids)
                    if 2 in ids and attempt == 0:
                        raise torch.OutOfMemoryError
                    rows.collect("id", ids)
                break
            except torch.OutOfMemoryError:
                continue
    return evaluation


def test_a_batch_that_is_tried_again_counts_once():
    result = rw.simulate(2, lambda group: with_a_failing_batch(group, tries=2).finish())[0]
    assert (result.metrics["x"], result.metrics.count("x")) == (11, 23)
    assert result.rows["id"] == list(range(23))
    assert result.coverage.complete


def test_a_batch_that_is_given_up_is_unrecorded():
    result = warned(2, lambda g: with_a_failing_batch(g, tries=1).finish(), r"ids 2, 4\)")
    # The sampler's filler makes up for sample 0.
    assert result.coverage.unrecorded.tolist() == [2, 4]
    assert (result.coverage.complete, result.coverage.missing.size) == (False, 0)
    assert result.metrics["x"] == (253 - 6) / 21


def test_a_strict_pass_goes_on_from_its_error():
    def program(group):
        evaluation = with_a_failing_batch(group, tries=1, strict=True)
        with raises("unchecked_guess", "Nothing was recorded", rw.AgreedError):
            evaluation.finish()
        resumed = rw.Evaluation(group, size=23, strict=True)
        resumed.load(evaluation.save())
        ids = resumed.remaining()[group.rank :: 2].tolist()
        rows = resumed.batch(ids)
        rows.mean("x", ids)
        rows.collect("id", ids)
        return resumed.finish().metrics["x"]

    assert rw.simulate(2, program) == [11, 11]


def test_a_plan_rolls_back_only_its_latest_batch():
    evaluation = rw.Evaluation(rw.Group.solo(), plan=rw.Plan.strided(2))
    first = evaluation.batch()
    first.sum("x", [1])
    evaluation.batch().sum("x", [2])
    with pytest.raises(ZeroDivisionError) as caught, first:
        first.sum("x", [1 / 0])
    assert "not rolled back" in caught.value.__notes__[0]
    assert evaluation.finish().metrics["x"] == 3


def test_lost_generations_are_missing():
    evaluation = rw.Evaluation(rw.Group.solo(), size=3, parts=4)
    pairs = [(prompt, part) for prompt in range(3) for part in range(4)]
    ids, parts = zip(*pairs[:5], *pairs[7:], strict=True)
    evaluation.batch(ids, part=parts).mean("x", [1] * 10)
    with raises("missing_ids", "all 4 of their parts: id 1"):
        evaluation.finish()
    evaluation.batch([1, 1], part=[1, 2]).mean("x", [7, 7])
    assert evaluation.finish().metrics["x"] == 2


def test_a_snapshot_between_the_parts_of_a_sample_keeps_its_warning():
    evaluation = rw.Evaluation(rw.Group.solo(), size=1)
    evaluation.batch([0], part=0).mean("x", [1])
    evaluation.batch([0], part=1)
    evaluation.load(evaluation.save())
    with pytest.warns(rw.GuessWarning, match="only some of their parts"):
        evaluation.finish()


@pytest.mark.parametrize("kind", [list, tuple, np.array, lambda ids: np.array(ids, object)])
def test_text_ids(kind):
    names = ["HumanEval/0", "HumanEval/10", "HumanEval/2", "cat.png", "\udcff.png"]

    def program(group):
        evaluation = rw.Evaluation(group, size=5)
        mine = [names[i % 5] for i in range(group.rank, 6, 2)][::-1]
        evaluation.batch(kind(mine[1:])).collect("name", mine[1:])
        evaluation.batch(kind(mine[:1])).collect("name", mine[:1])
        return evaluation.finish()

    for result in rw.simulate(2, program):
        assert result.ids.tolist() == result.rows["name"] == names
        assert result.coverage.complete
        assert result.coverage.missing.dtype == result.coverage.unrecorded.dtype == object


def test_paths_and_uuids_are_text_ids():
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.batch([Path("val/cat.png"), UUID(int=1)]).collect("x", [1, 2])
    result = evaluation.finish()
    assert result.ids.tolist() == ["00000000-0000-0000-0000-000000000001", "val/cat.png"]
    assert result.rows["x"] == [2, 1]


def test_ids_that_mix_text_and_numbers_are_refused():
    with raises("invalid_dtype", "all as strings"):
        rw.Evaluation(rw.Group.solo()).batch(["a", 1])


WITHOUT_A_VALUE_FOR_ONE_ROW = {
    "var": lambda rows, x: rows.var("x", x[:, 0]),
    "sem": lambda rows, x: rows.sem("x", x[:, 0], by=[0, 1]),
    "correlation": lambda rows, x: rows.correlation("x", x[:, 0], x[:, 1]),
    "covariance of rows": lambda rows, x: rows.covariance("x", x),
    "covariance of sums": lambda rows, x: rows.covariance("x", x[..., None]),
    "histogram": lambda rows, x: rows.histogram("x", x[:, 0], [0, 1], weight=x[:, 1]),
    "auroc": lambda rows, x: rows.auroc("x", x / x.sum(-1, keepdims=True), [0, 2]),
    "average_precision": lambda rows, x: rows.average_precision("x", x[:, 0], [0, 1]),
}


@pytest.mark.parametrize("verb", WITHOUT_A_VALUE_FOR_ONE_ROW)
def test_copies_may_differ_in_their_last_bits_under_any_verb(verb):
    first, other = np.random.default_rng(0).random((2, 2, 3), np.float32)

    def program(group, second):
        evaluation = rw.Evaluation(group, allow_repeats=True)
        WITHOUT_A_VALUE_FOR_ONE_ROW[verb](evaluation.batch([0, 1]), (first, second)[group.rank])
        return evaluation.finish().coverage.repeats

    assert rw.simulate(2, lambda group: program(group, np.nextafter(first, 2))) == [2, 2]
    warned(2, lambda group: program(group, other), "has other values")
