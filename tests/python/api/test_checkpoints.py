import collections
import gc
import json
import weakref
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

import rankwise as rw


def record(evaluation, loader):
    for ids, rows in evaluation.over(loader):
        rows.mean("x", ids / 8)
        rows.collect("pair", ({"id": ids}, [[(i, None)] for i in ids.tolist()]))
        rows.collect("record", [{"s": str(i), "t": [torch.ones(i)]} for i in ids.tolist()])


def first_half(group):
    evaluation = rw.Evaluation(group, size=6)
    record(evaluation, DataLoader(range(6), 2, sampler=[[0, 2], [1]][group.rank]))
    evaluation.save()
    evaluation.batch([5])
    return evaluation.state_dict()


def check_resume(state):
    def second_half(group):
        evaluation = rw.Evaluation(group, size=6)
        evaluation.load_state_dict(state)
        assert evaluation.resumed().tolist() == [0, 1, 2]
        mine = evaluation.remaining()[group.rank :: group.size]
        record(evaluation, DataLoader(range(6), 2, sampler=mine))
        return evaluation.finish()

    for result in rw.simulate(4, second_half):
        by_key, plain = result.rows["pair"]
        assert by_key["id"].tolist() == list(range(6))
        assert plain == [[(i, None)] for i in range(6)]
        assert [(row["s"], row["t"][0].numel()) for row in result.rows["record"]] == [
            (str(i), i) for i in range(6)
        ]
        assert result.metrics == {"x": 2.5 / 8}


def test_an_evaluation_resumes_at_another_world_size():
    check_resume(rw.simulate(2, first_half)[1])


def test_states_of_the_first_release_still_load():
    """Never write this file again: users hold states like it."""
    states = json.loads(Path(__file__).with_name("states_0.1.json").read_text())
    check_resume(states["evaluation"])
    metrics = rw.Metrics(rw.Group.solo())
    metrics.load_state_dict(states["metrics"])
    assert metrics.sync() == {"loss": 1.5, "tokens": 8}


def test_the_state_of_a_pass_that_is_over_is_empty():
    evaluation = rw.Evaluation(rw.Group.solo(), size=1)
    evaluation.batch([0])
    evaluation.save()
    evaluation.finish()
    state = evaluation.state_dict()
    evaluation.batch([0])
    evaluation.load_state_dict(state)
    assert evaluation.local().coverage.missing.tolist() == [0]


def test_a_sink_that_raises_is_offered_its_chunk_again_and_makes_no_leak():
    class Writer:
        def __init__(self):
            self.evaluation = rw.Evaluation(rw.Group.solo(), sink=self.write)
            self.chunks, self.full = [], True

        def write(self, chunk):
            if self.full:
                raise OSError("the disk is full")
            self.chunks.append((chunk.ids.tolist(), chunk.parts.tolist(), chunk.rows))

    writer = Writer()
    writer.evaluation.batch([1, 0], part=2).collect("text", ["b", "a"])
    with pytest.raises(OSError, match="full"):
        writer.evaluation.flush()
    writer.full = False
    assert writer.evaluation.finish().coverage.samples == 2
    assert writer.chunks == [([0, 1], [2, 2], {"text": ["a", "b"]})]

    watcher = weakref.ref(writer)
    del writer
    gc.collect()
    assert watcher() is None


def test_every_rank_can_discard_a_field_that_only_the_root_has_loaded():
    def program(group):
        first, second = (rw.Evaluation(group, size=2, root=1, name="dev") for _ in range(2))
        rows = first.batch([group.rank])
        rows.collect("x", {"a": torch.ones(1)})
        rows.collect("y", [group.rank])
        second.load(first.save())
        second.discard("x")
        return second.finish().rows

    assert rw.simulate(2, program) == [{}, {"y": [0, 1]}]


def test_results_in_a_checkpoint_do_not_stop_torch_from_loading_it(tmp_path):
    evaluation = rw.Evaluation(rw.Group.solo())
    rows = evaluation.batch([0, 1])
    rows.mean("x", [1, 2])
    rows.collect("text", ["a", "b"])
    result = evaluation.finish()
    torch.save([result.metrics, result.rows], tmp_path / "checkpoint")
    assert torch.load(tmp_path / "checkpoint") == [{"x": 1.5}, {"text": ["a", "b"]}]


def test_saved_rows_refer_to_nothing_of_rankwises(tmp_path):
    pair = collections.namedtuple("Pair", "a b")
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.batch([0]).collect("x", pair([1], [{"k": pair(2, 3)}]))
    torch.save(evaluation.finish().rows, tmp_path / "rows")
    assert b"rankwise" not in (tmp_path / "rows").read_bytes()
    assert torch.load(tmp_path / "rows") == {"x": ([1], [{"k": (2, 3)}])}
