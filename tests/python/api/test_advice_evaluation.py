"""Following the advice about an evaluation's options, ids and batches gives the right result."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")
SOLO = rw.Group.solo()


def total(ids=(0, 1), part=None, values=(1, 2), **options):
    evaluation = rw.Evaluation(SOLO, **options)
    evaluation.batch(ids, part=part).sum("x", values)
    return evaluation.finish().metrics["x"]


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ({"size": -1}, "Give one from 0 to", {"size": 2}),
        ({"size": 2.0}, "Give an int or None", {"size": 2}),
        ({"size": 2.0}, "Give an int or None", {"size": None}),
        ({"parts": 0}, "Give the number of rows of each sample, from 1", {"parts": 1}),
        ({"root": 1}, "Give a rank from 0 to 0", {"root": 0}),
        ({"ids": None}, r"batch\(\) needs the ids", {"ids": [0, 1]}),
        ({"ids": [[0], [1]]}, "Give them in one dimension", {"ids": [0, 1]}),
        ({"ids": [1, 2], "size": 2}, "index in the dataset", {"ids": [0, 1], "size": 2}),
        ({"part": [0]}, "Give one part for all rows", {"part": 0}),
        ({"part": [0]}, "or one for each", {"part": [0, 0]}),
    ],
)
def test_another_argument(wrong, advice, right):
    with pytest.raises(rw.Error, match=advice):
        total(**wrong)
    assert total(**right) == 3


def test_the_size_or_the_ids_where_there_are_too_many():
    with raises("invalid_id", "number of samples as the size, and each sample the same id"):
        total(["a", "b", "./a"], values=[1, 2, 1], size=2)
    assert total(["a", "b", "c"], values=[1, 2, 1], size=3) == 4
    assert total(["a", "b", "a"], values=[1, 2, 1], size=2) == 3


def test_no_size_where_ids_are_no_indices():
    def finish(**options):
        evaluation = rw.Evaluation(SOLO, allow_missing=True, **options)
        evaluation.batch([7, 10**13]).sum("x", [1, 2])
        result = evaluation.finish()
        return result.metrics["x"], result.coverage.missing.tolist()

    with raises("limit_exceeded", "leave it out if ids are not indices of a dataset"):
        finish(size=10**14)
    assert finish() == (3, [])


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


def test_rows_in_the_first_dimension_or_parts_for_flat_values():
    flat = [1, 2, 4, 8]
    with raises("invalid_shape", "in the first dimension. Several rows for a sample need part="):
        total(values=flat)
    assert total(values=np.reshape(flat, (2, 2))) == 15
    assert total([0, 0, 1, 1], part=[0, 1, 0, 1], values=flat) == 15


def test_parts_for_several_rows_a_sample():
    with raises("repeated_id", "If a sample has several rows, number them with part="):
        total([0, 0, 1, 1], values=[1, 2, 4, 8])
    assert total([0, 0, 1, 1], part=[0, 1, 0, 1], values=[1, 2, 4, 8]) == 15


def sum_of_shares(group, values, ids, **options):
    evaluation = rw.Evaluation(group, **options)
    for sample, value in zip(ids, values, strict=True):
        evaluation.batch([sample]).sum("x", [value])
    return evaluation.finish().metrics["x"]


def test_ids_of_the_whole_dataset_in_place_of_each_ranks_own():
    def program(group):
        values = [[1, 2], [4, 8]][group.rank]
        with raises("repeated_id", "numbers a part of the dataset by itself, give ids of the who"):
            sum_of_shares(group, values, [0, 1])
        return sum_of_shares(group, values, [2 * group.rank, 2 * group.rank + 1])

    assert rw.simulate(2, program) == [15, 15]


def test_allow_repeats_for_replicas():
    def program(group):
        with raises("repeated_id", "as on replicas, pass allow_repeats"):
            sum_of_shares(group, [1, 2], [0, 1])
        with raises("invalid_argument", "With your own ids, replicas need only allow_repeats"):
            sum_of_shares(group, [1, 2], [0, 1], shard=0)
        return sum_of_shares(group, [1, 2], [0, 1], allow_repeats=True)

    assert rw.simulate(2, program) == [3, 3]


def test_allow_repeats_for_a_copy_that_a_flush_took_for_padding():
    sunk = []
    evaluation = rw.Evaluation(SOLO, size=3, sink=lambda chunk: sunk.extend(chunk.ids))
    evaluation.batch([0, 1, 0]).sum("x", [1, 2, 1])
    evaluation.flush()
    evaluation.batch([2]).sum("x", [4])
    with raises("repeated_id", "has gone on since.* pass allow_repeats"):
        evaluation.finish()
    assert (evaluation.finish(allow_repeats=True).metrics["x"], sunk) == (7, [0, 1, 2])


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


def test_a_part_for_each_time_that_a_batch_is_started():
    def finish(parts):
        evaluation = rw.Evaluation(SOLO, size=2)
        for part, values in zip(parts, [[1, 2], [4, 8]], strict=True):
            evaluation.batch([0, 1], part=part).sum("x", values)
        return evaluation.finish().metrics["x"]

    with raises("repeated_id", "started twice.* number them with part="):
        finish([None, None])
    assert finish([0, 1]) == 15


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


def test_drop_last_off_or_a_result_that_says_what_it_lacks():
    def program(group, drop_last, **options):
        sampler = DistributedSampler(range(5), group.size, group.rank, shuffle=False)
        loader = DataLoader(range(5), 2, sampler=sampler, drop_last=drop_last)
        evaluation = rw.Evaluation(group, size=5)
        for batch, rows in evaluation.over(loader):
            rows.mean("x", batch)
        result = evaluation.finish(**options)
        return result.metrics["x"], result.coverage.complete

    with raises(
        "missing_ids", "drop_last off; or, .* rows that there are, finish with allow_missing"
    ):
        rw.simulate(2, lambda group: program(group, drop_last=True))
    assert rw.simulate(2, lambda group: program(group, drop_last=False)) == [(2, True)] * 2
    assert rw.simulate(2, lambda g: program(g, True, allow_missing=True)) == [(1.5, False)] * 2


@pytest.mark.parametrize(
    ("advice", "follow", "expected"),
    [
        ("Record on that same batch", lambda it, rows: rows.sum("x", [2]), 3),
        ("Record on that same batch", lambda it, rows: it.batch([1]).sum("x", [2]), 3),
        (r"call skip\(\) on it", lambda it, rows: rows.skip(), 1),
    ],
)
def test_a_batch_that_got_nothing_is_tried_again_or_skipped(advice, follow, expected):
    evaluation = rw.Evaluation(SOLO, size=2, strict=True)
    evaluation.batch([0]).sum("x", [1])
    rows = evaluation.batch([1])
    with raises("unchecked_guess", advice):
        evaluation.finish()
    follow(evaluation, rows)
    result = evaluation.finish()
    assert (result.metrics["x"], result.coverage.complete) == (expected, True)


def test_a_sink_for_flush():
    with raises("invalid_argument", "hands rows to a sink. Give the evaluation one"):
        rw.Evaluation(SOLO).flush()
    chunks = []
    with raises("invalid_argument", "Give a function that takes a Chunk"):
        rw.Evaluation(SOLO, sink=chunks)
    evaluation = rw.Evaluation(SOLO, sink=chunks.append)
    evaluation.batch([1, 0]).collect("x", ["b", "a"])
    evaluation.flush()
    assert [chunk.rows for chunk in chunks] == [{"x": ["a", "b"]}]


def test_all_of_a_batch_is_recorded_before_the_flush():
    def finish(flush_after):
        evaluation = rw.Evaluation(SOLO, size=2, sink=lambda chunk: None)
        rows = evaluation.batch([0, 1])
        for name in "ab":
            rows.sum(name, [1, 2])
            if name == flush_after:
                evaluation.flush()
        return evaluation.finish().metrics

    with raises("invalid_argument", r"Record all of a batch before flush\(\)"):
        finish(flush_after="a")
    assert finish(flush_after="b") == {"a": 3, "b": 3}


def test_a_sink_leaves_its_evaluation_alone():
    def finish(sink_records):
        def sink(chunk):
            if sink_records:
                rows.sum("length", list(map(len, chunk.rows["text"])))

        evaluation = rw.Evaluation(SOLO, size=2, sink=sink)
        rows = evaluation.batch([0, 1])
        rows.collect("text", ["a", "bc"])
        if not sink_records:
            rows.sum("length", [1, 2])
        return evaluation.finish().metrics["length"]

    with raises("invalid_argument", "do not use an evaluation during one of its own"):
        finish(sink_records=True)
    assert finish(sink_records=False) == 3


def test_a_loader_and_a_way_to_its_ids():
    def make_loader():
        return [{"index": [1, 0], "x": ["b", "a"]}]

    def finish(loader, ids):
        evaluation = rw.Evaluation(SOLO, size=2)
        for batch, rows in evaluation.over(loader, ids=ids):
            rows.collect("x", batch["x"])
        return evaluation.finish().rows["x"]

    with raises("invalid_argument", "Give a DataLoader or another iterable"):
        finish(make_loader, "index")
    with raises("invalid_argument", "Give their key in a batch, or a function of the batch"):
        finish(make_loader(), [1, 0])
    assert finish(make_loader(), "index") == ["a", "b"]
    assert finish(make_loader(), lambda batch: batch["index"]) == ["a", "b"]


def test_a_plain_dict_for_a_batch_that_cannot_be_lent():
    def program(group, kind):
        evaluation = rw.Evaluation(group, size=2, strict=True)
        batches = [kind(x=torch.tensor([1, 2]))] if group.rank == 0 else []
        for batch, rows in evaluation.over(batches, ids=lambda batch: [0, 1]):
            group.all(True, label="the model's own")
            rows.sum("x", batch["x"])
        return evaluation.finish().metrics["x"]

    with raises("unchecked_guess", "Make batches of plain dicts"):
        rw.simulate(2, lambda group: program(group, SimpleNamespace))
    assert rw.simulate(2, lambda group: program(group, dict)) == [3, 3]


def test_a_metric_is_discarded_on_every_rank_or_recorded_anew():
    def program(group, anew):
        evaluation = rw.Evaluation(group, size=2, strict=True)
        rows = evaluation.batch([group.rank])
        rows.mean("x", [1 + 4 * group.rank], weight=[1 - 2 * group.rank])
        with raises("invalid_weight"):
            evaluation.finish()
        if group.rank == 1:
            evaluation.discard("x")
        with raises("unchecked_guess", "Discard it on every rank.*or record it again"):
            evaluation.finish()
        evaluation.discard("x")
        if anew:
            rows.mean("x", [1 + 4 * group.rank])
        return evaluation.finish().metrics

    assert rw.simulate(2, lambda group: program(group, anew=False)) == [{}] * 2
    assert rw.simulate(2, lambda group: program(group, anew=True)) == [{"x": 3}] * 2


def test_parts_for_ranks_with_pieces_of_a_sample():
    def program(group):
        evaluation = rw.Evaluation(group, size=2)
        rows = evaluation.batch([0, 1], part=group.rank)
        with raises("invalid_argument", "different pieces of a sample need different part="):
            rows.sum("tokens", [4, 4], shard=group.rank)
        rows.sum("tokens", [4, 4])
        return evaluation.finish().metrics["tokens"]

    assert rw.simulate(2, program) == [16, 16]
