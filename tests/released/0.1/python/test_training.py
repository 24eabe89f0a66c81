"""Padding, and what a training step needs."""

from math import nan

import numpy as np
import pytest
import torch
from likeness import assert_alike
from refusals import refused

import rankwise as rw

each_library = pytest.mark.parametrize("library", [np, torch])


@each_library
def test_pad_and_unpad(library):
    rows = [library.asarray(row, dtype=library.int16) for row in ([5, 6], [7, 8, 9])]
    padded = rw.pad(rows=rows, side="left", fill=-1, multiple=4)
    assert isinstance(padded, rw.Padded)
    values, mask, lengths, side = padded
    assert_alike(values, library.asarray([[-1, -1, 5, 6], [-1, 7, 8, 9]], dtype=library.int16))
    assert_alike(mask, library.asarray([[False, False, True, True], [False, True, True, True]]))
    assert_alike([lengths, side], [library.asarray([2, 3]), "left"])
    assert_alike([padded.values, padded.mask, padded.lengths, padded.side], list(padded))
    assert_alike(rw.unpad(padded), rows)
    assert_alike(rw.unpad(values=values, lengths=lengths, side="left"), rows)
    assert_alike(rw.unpad(values, mask=mask), rows)
    assert rw.pad(rows, length=4).values.tolist() == [[5, 6, 0, 0], [7, 8, 9, 0]]
    with refused("invalid_shape"):
        rw.pad(rows, length=2)


@each_library
def test_more_dimensions(library):
    padded = rw.pad([library.ones((1, 2)), library.ones((2, 1))], dimensions=2)
    assert padded.values.tolist() == [[[1, 1], [0, 0]], [[1, 0], [1, 0]]]
    assert padded.lengths.tolist() == [[1, 2], [2, 1]]
    assert_alike(rw.stack(rows=[library.ones((1, 2))] * 3), library.ones((3, 1, 2)))


def test_lists_and_text_are_padded_as_arrays():
    assert_alike(rw.pad([[1], [], [2, 0.5]]).values, np.array([[1, 0], [0, 0], [2, 0.5]]))
    assert_alike(rw.pad(["é", "a"]).values, np.array([[0xC3, 0xA9], [97, 0]], np.uint8))
    assert_alike(rw.pad([b"", b"a"]).values, np.array([[0], [97]], np.uint8))


@each_library
def test_statistics_for_a_step(library):
    def program(group):
        # Rank 2 is a replica of rank 1.
        shard = min(group.rank, 1)
        values = library.asarray([[1.0, nan, 9.0], [3.0, 5.0, 9.0]][shard])
        options = {"mask": [1, 1, 0], "nan": "skip", "shard": shard, "label": "grpo", "step": 1}
        moments = rw.moments_by_key(
            group=group, values=values, keys=["p", "p", "q"], correction=1, **options
        )
        whitened = rw.whiten(group=group, values=values, correction=1, epsilon=12, **options)
        tokens = rw.count_tokens(group, values > 2, [[1, 0]], shard=shard, label="n", step=1)
        return moments, whitened, tokens

    def floats(values):
        return library.asarray(values, dtype=library.float64)

    moments, whitened, tokens = rw.simulate(3, program)[0]
    assert isinstance(moments, rw.Moments)
    expected = [floats([3, 3, nan]), floats([2, 2, nan]), library.asarray([3, 3, 0])]
    assert_alike([moments.mean, moments.std, moments.count], expected)
    assert_alike(list(moments), expected)
    assert_alike([whitened, tokens], [floats([-0.5, 0, 0]), 6])


def test_the_defaults_of_those_statistics():
    group = rw.Group.solo()
    assert rw.moments_by_key(group, [1, 3, 5], [7, 7, 7], rows_per_key=3).std.tolist() == [2] * 3
    assert rw.whiten(group, [1, 3, 5])[2] == pytest.approx(1 - 1e-8 / 8, rel=1e-14, abs=0)
    assert rw.count_tokens(group) == 0
    with refused("incomplete_key", rw.AgreedError, [0]):
        rw.moments_by_key(group, [1, 3], [7, 7], rows_per_key=3)


def test_a_step_check_tidies_its_inputs():
    check = rw.StepCheck(group=rw.Group.solo(), batch_size=2, device="cpu")
    check.field(name="prompts", values=["a", "b"]).field("tokens", torch.ones(2, 3))
    check.scores(name="rewards", values=[torch.ones(1), torch.tensor(0.0)])
    check.scores("column", np.ones((2, 1))).scores("plain", [1.0, 2])
    expected = {
        "prompts": ["a", "b"],
        "tokens": torch.ones(2, 3),
        "rewards": [torch.tensor(1.0), torch.tensor(0.0)],
        "column": np.ones(2),
        "plain": [1.0, 2],
    }
    assert_alike(check.run(label="step", step=1), expected)


@pytest.mark.parametrize(
    "fault",
    [
        lambda check: check.field("prompts", ["a"]),
        lambda check: check.scores("rewards", torch.ones(2, 2)),
        lambda check: check.refuse(what="prompts", expected="text", actual="numbers"),
    ],
)
def test_a_step_check_tells_every_rank(fault):
    def program(group):
        check = rw.StepCheck(group, 2)
        with refused("invalid_step", rw.AgreedError, [1]):
            (fault(check) if group.rank else check).run()
        return group.all(True)

    assert rw.simulate(2, program) == [True, True]


def test_lockstep():
    def program(group):
        loop, fillers = rw.Lockstep(group=group), []
        while loop.next(has_batch=len(fillers) < 1 + 2 * group.rank):
            fillers.append(loop.filler)
        return fillers, loop.steps

    assert rw.simulate(2, program) == [([False, True, True], 3), ([False] * 3, 3)]


def report_of(values):
    metrics = rw.Metrics(rw.Group.solo())
    metrics.mean("x", values)
    return metrics.sync()


@pytest.mark.parametrize(
    ("options", "values", "improved", "best", "stops"),
    [
        ({}, [3, 2, nan, 2], [True, True, False, False], 2, False),
        ({"goal": "maximize", "patience": 2}, [1, 2, 2, 1], [True, True, False, False], 2, True),
        ({"goal": "minimize", "min_change": 0.5}, [3, 2.5, 2], [True, False, True], 2, False),
        ({"stop_on_nan": True}, [nan], [False], None, True),
        ({"allow_absent": True, "patience": 1}, [1, []], [True, False], 1, False),
    ],
)
def test_early_stopping(options, values, improved, best, stops):
    stopping = rw.EarlyStopping(metric="x", **options)
    assert [stopping.update(report=report_of(value)) for value in values] == improved
    assert (stopping.best, stopping.should_stop) == (best, stops)
    with refused("unknown_name"):
        rw.EarlyStopping("y").update(report_of(1))
