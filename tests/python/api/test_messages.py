"""Errors name the argument at fault, and their advice gives the right answer."""

import numpy as np
import pytest
import torch

import rankwise as rw
from raising import raises

GROUP = rw.Group.solo()
METRICS = rw.Metrics(GROUP)
WRONG_ARGUMENTS = [
    ("size is 10.0. Give an int or None", lambda: rw.Evaluation(GROUP, size=10.0)),
    ("size is 9223372036854775808", lambda: rw.Evaluation(GROUP, size=2**63)),
    ("root is 1099511627776", lambda: rw.Evaluation(GROUP, size=2**40, root=2**40)),
    ("values is None", lambda: METRICS.sum("x", None, mask=None)),
    ("cause is 3", lambda: GROUP.fail(3)),
    ("sink is 3", lambda: rw.Evaluation(GROUP, sink=3)),
    ("loader is 5", lambda: rw.Evaluation(GROUP).over(5)),
    ("ids is 0", lambda: rw.Evaluation(GROUP).over([[0]], ids=0)),
    ("plan is", lambda: rw.Evaluation(GROUP, plan=[0])),
    ("group is None. Give a Group", lambda: rw.Metrics(None)),
    ("group is 0", lambda: rw.Lockstep(0)),
    ("name is 3", lambda: METRICS.mean(3, 1.0)),
    ("name is .* UTF-8", lambda: METRICS.mean("\ud800", 1.0)),
    ("shard is 'dp'", lambda: METRICS.sum("x", 1, shard="dp")),
    ("nan is None", lambda: METRICS.sum("x", 1, nan=None)),
    ("q is 'half'", lambda: METRICS.quantile("x", 1, "half")),
    ("classes is 2.0", lambda: METRICS.classify("x", [0], [0], 2.0)),
    ("unexpected keyword argument 'weight'", lambda: METRICS.sum("x", 1, weight=2)),
    ("missing a required argument: 'values'", lambda: METRICS.sum("x")),
    ("step is 1.5", lambda: METRICS.sync(step=1.5)),
    ("reset is 1. Give True or False", lambda: METRICS.sync(step=np.int64(1), reset=1)),
    ("snapshot is 'text'. Give bytes", lambda: METRICS.load("text")),
    ("name is 0", lambda: METRICS.local().count(0)),
    ("label is None", lambda: GROUP.any(True, label=None)),
    ("root is 'first'", lambda: GROUP.broadcast(1, root="first")),
    ("batch_size is 2.5", lambda: rw.Plan.strided(10, batch_size=2.5)),
    ("rank is None", lambda: rw.Plan.strided(10).steps(None)),
    ("dimensions is -1", lambda: rw.pad([[1]], dimensions=-1)),
    ("epsilon is None", lambda: rw.whiten(GROUP, [1.0], epsilon=None)),
    ("patience is 1.5", lambda: rw.EarlyStopping("x", patience=1.5)),
    ("'x' is a str", lambda: rw.EarlyStopping("x").update({"x": "1"})),
    ("world_size is 2.0", lambda: rw.simulate(2.0, print)),
    ("mesh is 'dp'", lambda: rw.shard_of("dp")),
]


@pytest.mark.parametrize(("words", "call"), WRONG_ARGUMENTS)
def test_a_wrong_argument_is_named_in_an_error_that_is_a_type_error_too(words, call):
    with pytest.raises(rw.InputError, match=words) as caught:
        call()
    assert isinstance(caught.value, TypeError)


def test_a_type_error_of_the_users_own_stays_as_it_is():
    with pytest.raises(TypeError, match="has no len") as caught:
        rw.simulate(1, lambda group: len(group.rank))
    assert type(caught.value) is TypeError
    with pytest.raises(TypeError, match="has no len") as caught:
        next(rw.Evaluation(GROUP).over([0], ids=len))
    assert type(caught.value) is TypeError


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("In values:", lambda bad: METRICS.sum("x", bad)),
        ("In mask:", lambda bad: METRICS.sum("x", [1], mask=bad)),
        ("In weight:", lambda bad: METRICS.mean("x", [1], weight=bad)),
        ("In by:", lambda bad: METRICS.mean("x", [1], by=bad)),
        ("In labels:", lambda bad: METRICS.auroc("x", [1], bad)),
        ("In denominators:", lambda bad: METRICS.ratio("x", [1], bad)),
        ("In ids:", lambda bad: rw.Evaluation(GROUP).batch(bad)),
        ("In part:", lambda bad: rw.Evaluation(GROUP).batch([0], part=bad)),
        ("In keys:", lambda bad: rw.moments_by_key(GROUP, [1], bad)),
        ("In masks:", lambda bad: rw.count_tokens(GROUP, bad)),
        ("In order:", lambda bad: rw.Plan.strided(1, order=bad)),
    ],
)
def test_values_that_are_no_numbers_are_named(words, call):
    with raises("invalid_dtype", words):
        call([None])
    for first in (0, torch.tensor(0)):
        endless = [first]
        endless.append(endless)
        with raises("limit_exceeded", f"{words} .* contains itself"):
            call(endless)


def test_keys_that_do_not_fit_name_by():
    with raises("invalid_dtype", "by"):
        METRICS.sum("x", [1], by=[0.5])
    with raises("invalid_shape", "by"):
        METRICS.sum("x", [1], by=[0, 1])


def test_ids_that_no_machine_could_hold_are_refused_at_once():
    evaluation = rw.Evaluation(GROUP, size=10**14, allow_missing=True)
    with raises("limit_exceeded", "memory"):
        evaluation.remaining()
    evaluation.batch([7])
    coverage = evaluation.finish().coverage
    assert (coverage.samples, coverage.complete) == (1, False)
    with raises("limit_exceeded", "memory"):
        _ = coverage.missing
    with raises("limit_exceeded", "memory"):
        rw.Plan.strided(10**14).batches(0)


def mean_of(values, **options):
    metrics = rw.Metrics(GROUP)
    metrics.mean("x", values, **options)
    return metrics.sync()["x"]


def padded_mean(rows):
    padded = rw.pad(rows)
    return mean_of(padded.values, mask=padded.mask)


@pytest.mark.parametrize(
    ("values", "advice", "follow"),
    [
        ([torch.tensor([1, 2]), torch.tensor([6])], "rankwise.pad", padded_mean),
        (torch.tensor([0, 6]).to_sparse(), "to_dense", lambda it: mean_of(it.to_dense())),
        (
            [2, None, 4],
            'NaN with nan="skip"',
            lambda it: mean_of([np.nan if x is None else x for x in it], nan="skip"),
        ),
        (
            torch.nested.nested_tensor([torch.ones(2), torch.tensor([7.0])], layout=torch.jagged),
            "rankwise.pad makes of its unbind",
            lambda it: padded_mean(it.unbind()),
        ),
    ],
)
def test_following_the_advice_gives_the_mean_of_three(values, advice, follow):
    with pytest.raises(rw.InputError, match=advice):
        mean_of(values)
    assert follow(values) == 3
