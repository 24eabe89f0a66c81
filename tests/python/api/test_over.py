"""What a loop can do inside Evaluation.over: flush, save, borrow a batch, and number parts."""

from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")

SHARES = [range(5), range(5, 7), []]


def stream(group):
    return [{"index": [i], "x": torch.tensor([i])} for i in SHARES[group.rank]]


def test_rows_show_their_ids_and_whether_they_are_filler():
    def program(group):
        loader = DataLoader(range(5), 2, sampler=[[4, 0, 1], [3, 2]][group.rank])
        return [(rows.ids, rows.filler) for _, rows in rw.Evaluation(group).over(loader)]

    assert rw.simulate(2, program) == [
        [([4, 0], False), ([1], False)],
        [([3, 2], False), ([3, 2], True)],
    ]


@pytest.mark.parametrize("flushes", [(1, 1, 1), (1, 0, 0), (0, 2, 0), (0, 0, 1), (3, 1, 2)])
@pytest.mark.parametrize("saves", [False, True])
def test_ranks_flush_as_often_as_they_like(flushes, saves):
    def program(group):
        sunk = []
        evaluation = rw.Evaluation(group, size=7, sink=lambda c: sunk.extend(c.rows["x"].tolist()))
        for batch, rows in evaluation.over(stream(group), ids="index"):
            rows.collect("x", batch["x"])
            rows.sum("x", batch["x"])
            for _ in range(flushes[group.rank]):
                evaluation.flush()
                assert rows.filler or rows.ids[0] in sunk
            if saves:
                evaluation.save()
        return evaluation.finish().metrics["x"], sorted(sunk)

    assert rw.simulate(3, program) == [(21, list(range(7)))] * 3


def test_finish_serves_a_flush_of_the_step_in_which_all_ranks_break():
    def program(group):
        evaluation = rw.Evaluation(group, sink=print)
        totals = []
        for flusher in range(group.size):
            for batch, rows in evaluation.over(stream(group), ids="index"):
                rows.sum("x", batch["x"])
                if group.rank == flusher:
                    evaluation.flush()
                break
            totals.append(evaluation.finish().metrics["x"])
        return totals

    assert rw.simulate(3, program) == [[0 + 5] * 3] * 3


def test_a_save_on_one_rank_alone_is_refused_on_all():
    def program(group):
        evaluation = rw.Evaluation(group, sink=print)
        with raises("call_mismatch", "Only rank 1 came to save", ranks=[1]):
            for _ in evaluation.over(stream(group), ids="index"):
                if group.rank == 1:
                    evaluation.save()

    rw.simulate(3, program)


def test_an_empty_rank_borrows_a_batch_for_the_collectives_of_the_model():
    def batch_of(i):
        return {"name": [f"file {i}"], "x": torch.full((1, 2), i), "pair": ([1], [torch.ones(1)])}

    def program(group):
        evaluation, taking_part = rw.Evaluation(group, size=7), []
        for batch, rows in evaluation.over(map(batch_of, SHARES[group.rank]), ids="name"):
            if group.rank == 2:
                assert (repr(batch), rows.filler) == (repr(batch_of(0)), True)
            taking_part.append(len(group.gather(1, label="forward").rows))
            rows.sum("x", batch.pop("x"))
        result = evaluation.finish()
        return taking_part, result.metrics["x"], result.ids.tolist()

    assert rw.simulate(3, program) == [([3] * 5, 42, [f"file {i}" for i in range(7)])] * 3


def test_a_tokenizer_s_batch_is_lent_with_its_methods():
    from transformers import BatchEncoding

    def program(group):
        batch = BatchEncoding({"index": torch.tensor([0]), "a": torch.ones(1, 2).bfloat16()})
        loop = rw.Evaluation(group).over([batch] * group.rank, ids="index")
        return [(list(each), each.to("cpu").a.dtype, rows.ids) for each, rows in loop]

    assert rw.simulate(2, program) == [[(["index", "a"], torch.bfloat16, [0])]] * 2


def test_a_batch_that_cannot_be_lent_is_told_of_at_once():
    def program(group, strict=False, **over):
        evaluation = rw.Evaluation(group, size=7, strict=strict)
        batches = [SimpleNamespace(x=[i]) for i in SHARES[group.rank]]
        for batch, rows in evaluation.over(batches, ids=lambda batch: batch.x, **over):
            rows.sum("x", batch.x)
        return evaluation.finish().metrics["x"]

    def refused(group):
        with raises("unchecked_guess", "cannot be lent"):
            program(group, strict=True)

    with pytest.warns(rw.GuessWarning, match="cannot be lent.*lockstep=False"):
        assert rw.simulate(3, program) == [21] * 3
    rw.simulate(3, refused)
    assert rw.simulate(3, lambda group: program(group, strict=True, lockstep=False)) == [21] * 3


@pytest.mark.parametrize("ids", [None, "index", "name"])
def test_parts_are_numbered_as_generate_gives_them(ids):
    dataset = [{"index": i, "name": f"task/{i}"} for i in range(5)]

    def program(group):
        evaluation = rw.Evaluation(group, size=5, parts=3)
        loader = DataLoader(dataset, 2, sampler=range(group.rank, 5, 2))
        for batch, rows in evaluation.over(loader, ids=ids):
            rows.collect("x", [10 * i + part for i in batch["index"].tolist() for part in range(3)])
        result = evaluation.finish()
        return result.rows["x"], result.parts.tolist(), result.ids.tolist()[::3]

    expected = [0, 1, 2, 10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42]
    names = [sample[ids or "index"] for sample in dataset]
    assert rw.simulate(2, program) == [(expected, [0, 1, 2] * 5, names)] * 2


@pytest.mark.parametrize("leaves", [False, True])
def test_a_batch_that_the_loop_passes_over_is_unrecorded(leaves):
    def program(group):
        evaluation = rw.Evaluation(group, size=23)
        loader = DataLoader(range(23), 3, sampler=range(group.rank, 23, group.size))
        for step, (batch, rows) in enumerate(evaluation.over(loader)):
            if step < 3 or group.rank == 1:
                rows.mean("x", batch)
            if step == 3 and leaves:
                break
        result = evaluation.finish()
        return result.metrics["x"], result.coverage.unrecorded.tolist(), result.coverage.complete

    with pytest.warns(rw.GuessWarning, match="Nothing was recorded for 3 samples"):
        results = rw.simulate(2, program)
    assert results == [((sum(range(23)) - 18 - 20 - 22) / 20, [18, 20, 22], False)] * 2


def test_a_key_that_the_batch_lacks():
    evaluation = rw.Evaluation(rw.Group.solo())
    with raises("invalid_argument", r"ids is 'id', but the batch, a dict, has only \['index'\]"):
        next(evaluation.over([{"index": [0]}], ids="id"))
    with raises("invalid_argument", "a list, has no keys.*function of the batch"):
        next(evaluation.over([[[4], [0.5]]], ids="id"))
    assert next(evaluation.over([[[4], [0.5]]], ids=lambda batch: batch[0]))[1].ids == [4]
