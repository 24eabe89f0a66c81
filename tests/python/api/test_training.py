import statistics

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_normalising_over_ranks(kind):
    def program(group):
        rewards = kind([[1.0, 2.0, 9.0], [3.0, 6.0]][group.rank])
        prompts = [["a", "a", "b"], ["a", "a"]][group.rank]
        with raises("incomplete_key", '"b"'):
            rw.moments_by_key(group, rewards, prompts, rows_per_key=4)
        return rw.moments_by_key(group, rewards, prompts, correction=0), rw.whiten(group, rewards)

    (moments, whitened), _ = rw.simulate(2, program)
    assert (
        type(moments.mean) is type(whitened) is type(kind([0]) if kind is not list else np.ones(1))
    )
    assert moments.mean.tolist() == [3, 3, 9]
    assert moments.std.tolist() == pytest.approx([statistics.pstdev([1, 2, 3, 6])] * 2 + [0])
    assert moments.count.tolist() == [4, 4, 1]
    deviation = statistics.stdev([1, 2, 9, 3, 6])
    assert whitened.tolist() == pytest.approx([(x - 4.2) / deviation for x in (1, 2, 9)])


def test_tokens_of_micro_batches_count_once_for_each_shard():
    masks = torch.ones(1, 3), [[1, 0, 1, 1, 1]]
    assert rw.simulate(4, lambda g: rw.count_tokens(g, *masks, shard=g.rank // 2)) == [14] * 4


def test_early_stopping():
    metrics = rw.Metrics(rw.Group.solo())
    stopping = rw.EarlyStopping("score", goal="maximize", patience=2, min_change=1)
    outcomes = []
    for score in (1, 3, 4, 2):
        metrics.max("score", score)
        outcomes.append((stopping.update(metrics.sync()), stopping.should_stop))
    assert outcomes == [(True, False), (True, False), (False, False), (False, True)]
    assert stopping.best == 3
    with pytest.raises(TypeError, match="Report"):
        stopping.update(9)


def test_lockstep():
    def program(group):
        lockstep, filler = rw.Lockstep(group), []
        while lockstep.next(lockstep.steps < [3, 1][group.rank]):
            filler.append(lockstep.filler)
        return filler

    assert rw.simulate(2, program) == [[False] * 3, [False, True, True]]


def test_a_step_check_returns_tidy_inputs():
    check = rw.StepCheck(rw.Group.solo(), 2, device="meta")
    check.field("queries", [torch.ones(3), torch.ones(1)]).field("text", ("a", "b"))
    check.scores("listed", [torch.ones(1), 0.5]).scores("column", np.ones((2, 1)))
    inputs = check.run()
    assert [(query.device.type, len(query)) for query in inputs["queries"]] == [
        ("meta", 3),
        ("meta", 1),
    ]
    assert (inputs["listed"][0].shape, inputs["listed"][1]) == ((), 0.5)
    assert (inputs["column"].shape, inputs["text"]) == ((2,), ["a", "b"])


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([1.0], "expected length 2, got 1"),
        ([1.0, torch.ones(1, 1)], r"\[1, 1\]"),
        ([1.0, None], "NoneType"),
        (torch.ones(2, 2), r"\[2, 2\]"),
        (torch.ones(2, device="meta"), "meta"),
        (np.ones((1,) * 17), "16 dimensions"),
        (0.5, "float"),
    ],
)
def test_one_rank_s_bad_step_is_an_error_on_all(scores, words):
    def program(group):
        check = rw.StepCheck(group, 2).scores("reward", scores if group.rank == 1 else [0, 1])
        with raises("invalid_step", f"reward.*{words}", rw.AgreedError, [1]):
            check.run()
        return True

    assert rw.simulate(2, program) == [True, True]
