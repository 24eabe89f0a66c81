"""Following the advice of the helpers for training gives the right numbers and decisions."""

import numpy as np
import pytest

import rankwise as rw
from raising import raises

SOLO = rw.Group.solo()


def decisions(**options):
    """Whether to stop, after each of four losses."""
    stopping, made = rw.EarlyStopping("loss", **options), []
    for loss in 3, 2, 1.9, 2:
        stopping.update({"loss": loss})
        made.append(stopping.should_stop)
    return made


def test_a_patience_from_one_or_none():
    with raises("invalid_argument", "Give 1 or more, or leave it out never to stop"):
        decisions(patience=0)
    assert decisions(patience=1) == [False, False, False, True]
    assert decisions() == [False] * 4


def test_a_change_without_a_sign():
    with raises("invalid_argument", "Give a finite number from 0; the goal sets the direction"):
        decisions(patience=1, min_change=-0.5)
    assert decisions(patience=1, min_change=0.5, goal="minimize") == [False, False, True, True]


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        (0.5, r"Give a Report, or a dict such as \{'loss': value\}"),
        ({"loss": [0.5]}, "Give one number"),
        ({"eval_loss": 0.5}, "Give it under that name"),
    ],
)
def test_one_number_under_the_name_that_is_followed(wrong, advice):
    stopping, metrics = rw.EarlyStopping("loss"), rw.Metrics(SOLO)
    with pytest.raises(rw.InputError, match=advice):
        stopping.update(wrong)
    assert (stopping.update({"loss": 0.5}), stopping.best) == (True, 0.5)
    metrics.mean("loss", 0.25)
    assert (stopping.update(metrics.sync()), stopping.best) == (True, 0.25)


def test_allow_absent_for_steps_without_the_metric():
    with raises("unknown_name", "or set allow_absent"):
        rw.EarlyStopping("loss", patience=1).update({})
    stopping = rw.EarlyStopping("loss", patience=1, allow_absent=True)
    assert [stopping.update(values) for values in ({"loss": 2}, {}, {"loss": 1})] == [1, 0, 1]
    assert not stopping.should_stop


def test_the_goal_of_the_snapshot_or_a_fresh_start():
    earlier = rw.EarlyStopping("score", goal="maximize")
    earlier.update({"score": 5})
    other, same = rw.EarlyStopping("score"), rw.EarlyStopping("score", goal="maximize")
    with raises("invalid_argument", "same metric and goal, or start without the snapshot"):
        other.load_state_dict(earlier.state_dict())
    same.load_state_dict(earlier.state_dict())
    assert (same.update({"score": 4}), same.best) == (False, 5)
    assert (other.update({"score": 6}), other.best) == (True, 6)


def means(values, keys, group=SOLO, **options):
    return rw.moments_by_key(group, values, keys, **options).mean.tolist()


def test_rewards_in_one_dimension():
    rewards = np.array([[1], [5], [7]])
    with raises("invalid_shape", "Give one number for each row, in one dimension"):
        means(rewards, [0, 0, 1])
    assert means(rewards.reshape(-1), [0, 0, 1]) == [3, 3, 7]


def test_rows_per_key_from_one_or_none():
    with raises("invalid_argument", "Give 1 or more, or leave it out"):
        means([1, 5], "a", rows_per_key=0)
    assert means([1, 5], "a", rows_per_key=2) == means([1, 5], "a") == [3, 3]


def test_all_rows_of_a_key_in_one_call():
    with raises("incomplete_key", "Pass all rows of a key in one call"):
        means([1], "a", rows_per_key=2)
    assert means([1, 5], "a", rows_per_key=2) == [3, 3]


def test_a_key_for_each_group_of_rows():
    def program(group):
        rewards = [[1, 5], [10, 50]][group.rank]
        with raises("incomplete_key", "give each group a key of its own"):
            means(rewards, "the same prompt", group, rows_per_key=2)
        return means(rewards, group.rank, group, rows_per_key=2)

    assert rw.simulate(2, program) == [[3, 3], [30, 30]]


def test_an_epsilon_from_zero():
    with raises("invalid_argument", "Give a finite number from 0"):
        rw.whiten(SOLO, [1, 3, 5], epsilon=-1)
    assert rw.whiten(SOLO, [1, 3, 5], epsilon=0).tolist() == [-1, 0, 1]


def test_an_entry_and_a_score_for_each_sample():
    def checked(prompts, rewards):
        return rw.StepCheck(SOLO, 2).field("prompts", prompts).scores("rewards", rewards).run()

    with raises("invalid_step", "Give each field one entry a sample"):
        checked(["a"], [1, 2])
    with raises("invalid_step", "and each score one number"):
        checked(["a", "b"], [1, np.ones(2)])
    assert checked(["a", "b"], [1, 2]) == {"prompts": ["a", "b"], "rewards": [1, 2]}
