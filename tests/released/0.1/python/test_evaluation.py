"""Evaluations, with ids, plans and loaders."""

import every_field
import every_verb
import numpy as np
import pytest
import torch
from accelerate.data_loader import prepare_data_loader
from every_field import FIELDS, SIZE
from likeness import assert_alike
from refusals import refused
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

import rankwise as rw


def test_every_field_comes_back_once_and_in_order():
    def program(group):
        evaluation = rw.Evaluation(group=group, size=SIZE)
        for ids in [[range(21, 14, -1), range(7)], [], [[*range(7, 15), 0]]][group.rank]:
            every_field.collect(evaluation.batch(ids), FIELDS, ids)
        return evaluation.finish(label="eval", step=1)

    for result in rw.simulate(3, program):
        every_field.check(result.rows, FIELDS)


def test_every_verb_leaves_out_filler():
    def program(group):
        evaluation = rw.Evaluation(group, size=49)
        ids = [i % 49 for i in range(group.rank, 51, 3)]
        every_verb.record(evaluation.batch(np.array(ids)), ids)
        return evaluation.finish()

    every_verb.check(rw.simulate(3, program)[0].metrics, range(49))


def test_a_result():
    def program(group):
        with rw.Evaluation(group, size=4, allow_missing=True, name="dev") as evaluation:
            assert isinstance(evaluation, rw.Evaluation)
            assert evaluation.plan is None
            rows = evaluation.batch(ids=torch.tensor([[2, 2], [0, 2]][group.rank]), part=[1, 0])
            assert isinstance(rows, rw.Batch)
            assert isinstance(rows, rw.Recorder)
            assert len(rows) == 2
            rows.collect(name="x", entries=torch.ones(2, requires_grad=True) * group.rank)
            rows.sum("one", [1, 1])
            rows.sum("dropped", [1, 1])
            rows.collect("dropped", {"a": ["a", "b"], "b": torch.ones(2)})
            evaluation.discard(name="dropped")
            return evaluation.local(), evaluation.finish(), evaluation.finish()

    local, result, empty = rw.simulate(2, program)[1]
    assert isinstance(result, rw.EvaluationResult)
    assert isinstance(result.metrics, rw.Report)
    assert isinstance(result.coverage, rw.Coverage)
    assert_alike([result.ids, result.parts], [np.array([0, 2, 2]), np.array([1, 0, 1])])
    assert_alike(result.rows, {"x": torch.tensor([1.0, 0.0, 0.0])})
    assert result.metrics == {"one": 3}
    coverage = result.coverage
    assert_alike([coverage.samples, coverage.repeats, coverage.complete], [2, 1, False])
    assert_alike(coverage.missing, np.array([1, 3]))
    assert (local.ids.tolist(), local.metrics) == ([0, 2], {"one": 2})
    assert (empty.ids.tolist(), empty.metrics, empty.rows) == ([], {}, {})
    with refused("unknown_name"):
        result.rows["dropped"]
    with pytest.raises(KeyError):
        result.rows["dropped"]


def test_a_finish_that_fails_can_be_repeated():
    evaluation = rw.Evaluation(rw.Group.solo(), size=3)
    for ids in ([0], [0], [1]):
        evaluation.batch(ids, part=0).sum("one", [1])
    with refused("repeated_id", rw.AgreedError, [0]):
        evaluation.finish()
    with refused("missing_ids", rw.AgreedError):
        evaluation.finish(allow_repeats=True)
    saved = evaluation.save(label="checkpoint", step=2, allow_repeats=True)
    assert isinstance(saved, bytes)
    state = evaluation.state_dict()
    assert evaluation.finish(allow_missing=True, allow_repeats=True).metrics == {"one": 2}

    evaluation.load(snapshot=saved)
    assert_alike([evaluation.resumed(), evaluation.remaining()], [np.array([0, 1]), np.array([2])])
    evaluation.discard()
    assert evaluation.remaining().tolist() == [0, 1, 2]
    evaluation.load_state_dict(state=state)
    evaluation.batch([2]).sum("one", [1])
    assert evaluation.finish().metrics == {"one": 3}


def test_errors():
    evaluation = rw.Evaluation(rw.Group.solo(), size=2)
    rows = evaluation.batch([0])
    rows.collect("x", np.zeros(1))
    with refused("invalid_name"):
        rows.collect("x", np.zeros(1))
    with refused("invalid_shape"):
        rows.collect("y", [1, 2])
    with refused("invalid_shape"):
        rows.mean("y", 1.0)
    with refused("invalid_dtype"):
        evaluation.batch([0.5])
    with refused("invalid_argument"):
        evaluation.flush()
    evaluation.batch([1]).sum("one", [1])
    with refused("incomplete_field", rw.AgreedError, [0]):
        evaluation.finish()
    evaluation.batch([2]).sum("one", [1])
    with refused("invalid_id", rw.AgreedError, [0]):
        evaluation.finish()


def test_a_sink_on_the_root():
    def program(group):
        chunks = []
        evaluation = rw.Evaluation(group, root=1, sink=chunks.append)
        for ids in [[[1, 0], [3]], [[2, 0]]][group.rank]:
            evaluation.batch(ids, part=4).collect("x", {"id": torch.tensor(ids), "no": ids})
            evaluation.flush(allow_repeats=True)
        return evaluation.finish(allow_repeats=True), chunks

    (result, none), (_, chunks) = rw.simulate(2, program)
    assert (result.ids.tolist(), result.rows, none) == ([0, 1, 2, 3], {}, [])
    for chunk, ids in zip(chunks, [[0, 1, 2], [3]], strict=True):
        assert isinstance(chunk, rw.Chunk)
        assert_alike([chunk.ids, chunk.parts], [np.array(ids), np.full(len(ids), 4)])
        assert_alike(chunk.rows, {"x": {"id": torch.tensor(ids), "no": ids}})


def test_replicas_count_once():
    def program(group):
        plan = rw.Plan.strided(5, batch_size=2, world_size=2)
        planned = rw.Evaluation(group, plan=plan, shard=group.rank // 2)
        by_ids = rw.Evaluation(group, size=5, allow_repeats=True)
        for ids in plan.batches(group.rank // 2):
            planned.batch().sum("ids", ids)
            by_ids.batch(ids).sum("ids", ids)
        return planned.finish().metrics, by_ids.finish().metrics

    assert rw.simulate(4, program) == [({"ids": 10}, {"ids": 10})] * 4


@pytest.mark.parametrize(
    ("sampler", "options", "batches"),
    [
        ("distributed_sampler", {}, "03 6|14 0|25 1"),
        ("distributed_sampler", {"sampler_drop_last": True}, "03|14|25"),
        ("distributed_sampler", {"loader_drop_last": True}, "03|14|25"),
        ("distributed_sampler", {"order": torch.arange(7).flip(0)}, "63 0|52 6|41 5"),
        ("batch_shard", {}, "01 60|23 12|45 34"),
        ("batch_shard", {"drop_last": True}, "01|23|45"),
        ("batch_shard", {"even_batches": False}, "01 6|23|45"),
        ("batch_shard", {"split_batches": True, "batch_size": 3}, "0 3 6|1 4 0|2 5 1"),
        ("strided", {}, "03 6|14|25"),
        ("strided", {"drop_last": True}, "03|14|25"),
        ("contiguous", {}, "01 2|34|56"),
        ("contiguous", {"drop_last": True}, "01|34|56"),
        ("contiguous", {"balanced": False}, "01 2|34 5|6"),
    ],
)
def test_plans(sampler, options, batches):
    plan = getattr(rw.Plan, sampler)(size=7, **({"batch_size": 2, "world_size": 3} | options))
    expected = [[list(map(int, ids)) for ids in rank.split()] for rank in batches.split("|")]
    assert [plan.batches(rank=rank) for rank in range(3)] == expected


def test_questions_about_a_plan():
    plan = rw.Plan.batch_shard(7, batch_size=2, world_size=3)
    assert (plan.size, plan.world_size, plan.steps(rank=1)) == (7, 3, 2)
    assert (plan.batch_size(rank=0, step=1), plan.batch(rank=0, step=1)) == (2, [6, 0])
    assert [plan.slot(rank=0, step=1, index=index) for index in (0, 1)] == [(6, False), (0, True)]
    assert rw.Plan.contiguous(2).batches(0) == [[0], [1]]


DATASET = [{"x": torch.tensor(i / 2), "id": i, "pair": [i, -i], "text": f"s{i}"} for i in range(7)]


class Stream(IterableDataset):
    def __init__(self, group):
        self.samples = DATASET[group.rank :: group.size]

    def __iter__(self):
        return iter(self.samples)


def sampled(group):
    return DataLoader(DATASET, 2, sampler=DistributedSampler(DATASET, group.size, group.rank))


def batch_sampled(group):
    plan = rw.Plan.contiguous(7, batch_size=2, world_size=group.size)
    return DataLoader(DATASET, batch_sampler=plan.batches(group.rank))


def prepared(group):
    return prepare_data_loader(
        DataLoader(DATASET, 2), num_processes=group.size, process_index=group.rank
    )


def streamed(group):
    return DataLoader(Stream(group), 2)


@pytest.mark.parametrize(
    ("make_loader", "options", "steps"),
    [
        (sampled, {}, [2, 2, 2]),
        (batch_sampled, {}, [2, 2, 2]),
        (batch_sampled, {"lockstep": False}, [2, 1, 1]),
        (prepared, {}, [2, 2, 2]),
        (streamed, {"ids": "id"}, [2, 2, 2]),
        (lambda group: list(streamed(group)), {"ids": lambda batch: batch["id"]}, [2, 2, 2]),
    ],
)
def test_loaders(make_loader, options, steps):
    def program(group):
        evaluation = rw.Evaluation(group, size=7)
        loader, taken = make_loader(group), 0
        for batch, rows in evaluation.over(loader=loader, **options):
            rows.mean("x", batch["x"])
            is_listed = isinstance(loader, list)
            rows.collect("sample", batch | {"pair": tuple(batch["pair"])} if is_listed else batch)
            taken += 1
        return evaluation.finish(), taken

    results, taken = zip(*rw.simulate(3, program), strict=True)
    assert list(taken) == steps
    assert results[2].metrics == {"x": 1.5}
    ids, texts = torch.arange(7), [f"s{i}" for i in range(7)]
    expected = {"x": ids / 2, "id": ids, "pair": (ids, -ids), "text": texts}
    assert_alike(results[2].rows["sample"], expected)


def test_a_loader_resumes_over_the_remaining_ids():
    dataset = [(torch.tensor([i, i]), f"s{i}") for i in range(5)]
    first, second = (rw.Evaluation(rw.Group.solo(), size=5) for _ in range(2))
    for batch, rows in first.over(DataLoader(dataset, 2, shuffle=True)):
        rows.collect("sample", batch)
        break
    second.load(first.save())
    for batch, rows in second.over(DataLoader(dataset, 2, sampler=second.remaining())):
        rows.collect("sample", batch)
    assert_alike(second.finish().rows["sample"], tuple(map(list, zip(*dataset, strict=True))))
