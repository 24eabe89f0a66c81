"""Following the advice about saving and loading gives the result of a run that never stopped."""

import pytest

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")
SOLO = rw.Group.solo()


def ignore(chunk):
    pass


def saved(first_id=0, **options):
    """A pass over the values 1 and 2 that has done the first."""
    evaluation = rw.Evaluation(SOLO, **options)
    evaluation.batch([first_id]).sum("x", [1])
    return evaluation.save()


def resumed(snapshot, group=SOLO, **options):
    evaluation = rw.Evaluation(group, **options)
    evaluation.load(snapshot)
    return evaluation


def finished(evaluation, second_id=1):
    evaluation.batch([second_id]).sum("x", [2])
    return evaluation.finish().metrics["x"]


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ({"size": 3}, "Resume on the same dataset", {"size": 2}),
        ({}, "gone to a sink. Give this evaluation one too", {"sink": ignore}),
        ({"sink": ignore}, "without a sink. Resume it without one", {}),
    ],
)
def test_the_options_that_it_was_saved_with(wrong, advice, right):
    snapshot = saved(**right)
    with raises("invalid_argument", advice):
        resumed(snapshot, **wrong)
    assert finished(resumed(snapshot, **right)) == 3


def test_an_evaluations_own_snapshot():
    with raises("invalid_argument", "Load its own"):
        resumed(saved(name="validation"), name="test")
    assert finished(resumed(saved(name="test"), name="test")) == 3


def test_the_whole_snapshot():
    snapshot = saved()
    with raises("invalid_snapshot", r"Load the bytes of an intact save\(\), whole"):
        resumed(snapshot[:-1])
    assert finished(resumed(snapshot)) == 3


def test_the_state_dict_itself_and_not_the_checkpoint_around_it():
    checkpoint = {"evaluation": resumed(saved()).state_dict()}
    evaluation = rw.Evaluation(SOLO)
    with raises("invalid_snapshot", r"Pass what state_dict\(\) returned"):
        evaluation.load_state_dict(checkpoint)
    evaluation.load_state_dict(checkpoint["evaluation"])
    assert finished(evaluation) == 3


def test_the_whole_plan_in_place_of_what_remains_of_it():
    whole = rw.Plan.strided(2)
    snapshot = saved(plan=whole)
    with raises("invalid_argument", r"Give the whole one, and load\(\) the snapshot"):
        rw.Evaluation(SOLO, plan=resumed(snapshot, plan=whole).plan)
    assert finished(resumed(snapshot, plan=whole)) == 3


def test_no_plan_for_a_snapshot_with_text_ids():
    snapshot = saved("a", size=2)
    with raises("invalid_argument", "Resume it without a plan"):
        resumed(snapshot, plan=rw.Plan.strided(2))
    assert finished(resumed(snapshot, size=2), "b") == 3


@pytest.mark.parametrize(("ids", "size"), [([0, 1], None), (["a", "b"], 2)])
def test_resumed_where_remaining_is_unknown(ids, size):
    evaluation = resumed(saved(ids[0], size=size), size=size)
    with raises("invalid_argument", r"resumed\(\) lists those that are done"):
        evaluation.remaining()
    [left] = set(ids) - set(evaluation.resumed())
    assert finished(evaluation, left) == 3


def test_one_snapshot_for_the_evaluations_of_all_ranks():
    snapshots = saved(0), saved(5)

    def program(group):
        evaluation = resumed(snapshots[group.rank], group)
        with raises("call_mismatch", "Load the same one wherever you load one"):
            evaluation.finish()
        evaluation.load(snapshots[0])
        evaluation.batch([1 + group.rank]).sum("x", [2])
        return evaluation.finish().metrics["x"]

    assert rw.simulate(2, program) == [1 + 2 + 2] * 2


def test_one_snapshot_for_the_metrics_of_all_ranks():
    def program(group):
        metrics = rw.Metrics(group)
        metrics.total("tokens", 1)
        older = metrics.save()
        metrics.total("tokens", 10)
        metrics.sync()
        if group.rank == 0:
            metrics.load(older)
        with raises("call_mismatch", "Load the same snapshot on every rank"):
            metrics.sync()
        metrics.load(older)
        return metrics.sync()["tokens"]

    assert rw.simulate(2, program) == [2, 2]


def test_a_part_that_failed_is_recorded_before_the_save():
    evaluation = rw.Evaluation(SOLO, size=2)
    evaluation.batch([0], part=0).sum("x", [1])
    failed = evaluation.batch([0], part=1)
    with pytest.warns(rw.GuessWarning, match="Record a batch that failed again before you save"):
        finished(resumed(evaluation.save(), size=2))
    failed.sum("x", [4])
    assert finished(resumed(evaluation.save(), size=2)) == 1 + 4 + 2


def test_every_rank_saves_in_the_loop_or_after_it():
    def program(group, saves_in):
        evaluation = rw.Evaluation(group, size=3, sink=ignore)
        for ids, rows in evaluation.over([[[0], [2]], [[1]]][group.rank], ids=list):
            rows.sum("x", ids)
            if saves_in == "every step" or (saves_in == "real steps" and not rows.filler):
                snapshot = evaluation.save()
        if saves_in == "no step":
            snapshot = evaluation.save()
        return resumed(snapshot, size=3, sink=ignore).finish().metrics["x"]

    with raises("call_mismatch", "on every rank, in filler steps too, or after the loop"):
        rw.simulate(2, lambda group: program(group, "real steps"))
    assert rw.simulate(2, lambda group: program(group, "every step")) == [3, 3]
    assert rw.simulate(2, lambda group: program(group, "no step")) == [3, 3]


def test_only_flushes_differ_between_ranks():
    def program(group):
        evaluation = rw.Evaluation(group, size=2, sink=ignore)
        evaluation.batch([group.rank]).sum("x", [1 + group.rank])
        with raises("call_mismatch", "Only flushes may differ in number between ranks"):
            [evaluation.save, evaluation.finish][group.rank]()
        if group.rank == 0:
            evaluation.flush()
        evaluation.save()
        return evaluation.finish().metrics["x"]

    assert rw.simulate(2, program) == [3, 3]
