"""Takes each run of saved_runs.py to its end, at another world size."""

import json

import every_field
import every_verb
import numpy as np
import pytest
import saved_runs
import torch
from every_field import FIELDS, SIZE
from likeness import assert_alike
from refusals import refused
from saved_runs import DONE, FIRST_WINDOW, FOLDER, LEFT, ORDER, PARTS, PLANS, SECOND_WINDOW, SOME

import rankwise as rw

ALL = list(range(SIZE))


def snapshot(name):
    return (FOLDER / f"{name}.bin").read_bytes()


def state(file, name):
    return json.loads((FOLDER / f"{file}_states.json").read_bytes())[name]


def share(ids, group):
    return ids[group.rank :: group.size]


def go_on(evaluation, ids, names=SOME):
    saved_runs.record(evaluation.batch(ids), ids, names)


def check_whole(result, names):
    assert result.ids.tolist() == ALL
    assert result.metrics == {"ids": sum(ALL)}
    assert result.coverage.complete is True
    every_field.check(result.rows, names)


@pytest.mark.parametrize("loading", [[0, 1, 2], [1]])
def test_metrics_go_on_with_their_window_and_totals(loading):
    more = list(range(48, 57))

    def program(group):
        metrics = rw.Metrics(group)
        if group.rank in loading:
            metrics.load(snapshot("metrics"))
        every_verb.record(metrics, share(more, group))
        again = metrics.save()
        return metrics.sync(), metrics.sync(), again

    first, second, again = rw.simulate(3, program)[2]
    every_verb.check(first, SECOND_WINDOW + more, range(57))
    every_verb.check(second, [], range(57))

    metrics = rw.Metrics(rw.Group.solo())
    metrics.load(again)
    every_verb.record(metrics, [57, 58])
    every_verb.check(metrics.sync(), range(24, 59), range(59))


def test_metrics_keep_the_edges_of_their_types():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.load(snapshot("metrics_edges"))
    every_verb.record_edges(metrics, [2])
    every_verb.check_edges(metrics.sync())


def test_state_dicts_of_metrics():
    def program(group):
        totals, replicas, new = rw.Metrics(group), rw.Metrics(group, shard=0), rw.Metrics(group)
        totals.load_state_dict(state("metrics", "totals"))
        every_verb.record(totals, share(SECOND_WINDOW, group))
        replicas.load_state_dict(state("metrics", "replicas"))
        replicas.total("once", 5)
        replicas.total("twice", 5, shard=group.rank)
        new.total("dropped", 1)
        new.load_state_dict(state("metrics", "new"))
        return totals.sync(), replicas.sync(), new.sync()

    totals, replicas, new = rw.simulate(3, program)[1]
    every_verb.check(totals, SECOND_WINDOW, FIRST_WINDOW + SECOND_WINDOW)
    assert replicas == {"once": 10, "twice": 25}
    assert new == {}


def test_an_evaluation_goes_on_with_every_verb():
    def program(group):
        evaluation = rw.Evaluation(group, size=48, name="größe")
        evaluation.load(snapshot("evaluation_verbs"))
        assert evaluation.resumed().tolist() == SECOND_WINDOW
        assert evaluation.remaining().tolist() == FIRST_WINDOW
        ids = share(FIRST_WINDOW, group)
        every_verb.record(evaluation.batch(ids), ids)
        return evaluation.finish()

    every_verb.check(rw.simulate(3, program)[0].metrics, range(48))


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_goes_on(name):
    def program(group):
        evaluation = rw.Evaluation(group, size=SIZE)
        evaluation.load_state_dict(state("field", name))
        # Rank 2 has no rows of its own to tell it what kind they are.
        if group.rank < 2:
            go_on(evaluation, LEFT[group.rank :: 2], [name])
        return evaluation.finish()

    for result in rw.simulate(3, program):
        check_whole(result, [name])
        assert result.coverage.repeats == 1


def test_fields_come_back_without_further_rows():
    evaluation = rw.Evaluation(rw.Group.solo(), size=SIZE, allow_missing=True)
    evaluation.load(snapshot("evaluation_fields"))
    result = evaluation.finish()
    assert result.coverage.missing.tolist() == LEFT
    every_field.check(result.rows, FIELDS, DONE)


@pytest.mark.parametrize("between", [0, 5])
def test_fields_are_saved_again_and_resumed_from_that(between):
    first = rw.Evaluation(rw.Group.solo(), size=SIZE)
    first.load(snapshot("evaluation_fields"))
    if between:
        go_on(first, LEFT[:between], FIELDS)
    again = first.save()

    def program(group):
        evaluation = rw.Evaluation(group, size=SIZE)
        if group.rank == 0:
            evaluation.load(again)
            assert evaluation.remaining().tolist() == LEFT[between:]
        else:
            go_on(evaluation, LEFT[between:], FIELDS)
        return evaluation.finish()

    check_whole(rw.simulate(2, program)[1], FIELDS)


@pytest.mark.parametrize("dropped", ["a", "x", "top(5)", "nested", "rows that nest"])
def test_a_loaded_field_is_discarded_whole_and_alone(dropped):
    evaluation = rw.Evaluation(rw.Group.solo(), size=SIZE)
    evaluation.load(snapshot("evaluation_fields"))
    evaluation.discard(dropped)
    kept = [name for name in FIELDS if name != dropped]
    go_on(evaluation, LEFT, kept)
    check_whole(evaluation.finish(), kept)


def test_the_snapshot_of_the_root_brings_the_rows():
    def program(group):
        evaluation = rw.Evaluation(group, size=SIZE, root=0)
        evaluation.load(snapshot(f"evaluation_root_1_on_{int(group.rank == 2)}"))
        go_on(evaluation, share(LEFT, group))
        return evaluation.finish()

    on_root, *others = rw.simulate(3, program)
    check_whole(on_root, SOME)
    for result in others:
        check_whole(result, [])


def test_the_snapshot_of_another_rank_finishes_once_its_fields_are_discarded():
    def program(group):
        evaluation = rw.Evaluation(group, size=SIZE, root=1)
        evaluation.load(snapshot("evaluation_root_1_on_0"))
        go_on(evaluation, share(LEFT, group))
        for name in SOME:
            with pytest.raises(rw.AgreedError) as raised:
                evaluation.finish()
            assert raised.value.code == "incomplete_field"
            evaluation.discard(name)
        return evaluation.finish()

    for result in rw.simulate(3, program):
        check_whole(result, [])


def test_a_sink_gets_only_the_rows_that_were_left():
    def program(group):
        chunks = []
        evaluation = rw.Evaluation(group, size=SIZE, sink=chunks.append)
        evaluation.load(snapshot("evaluation_sink"))
        go_on(evaluation, share(LEFT[:6], group))
        again = evaluation.save()

        evaluation = rw.Evaluation(group, size=SIZE, sink=chunks.append)
        evaluation.load(again)
        go_on(evaluation, share(LEFT[6:], group))
        return evaluation.finish(), chunks

    for result, chunks in rw.simulate(3, program):
        check_whole(result, [])
        for chunk, ids in zip(chunks, [LEFT[:6], LEFT[6:]], strict=True):
            assert chunk.ids.tolist() == ids
            every_field.check(chunk.rows, SOME, ids)


@pytest.mark.parametrize("sampler", PLANS)
def test_a_plan_goes_on_over_the_remaining_ids(sampler):
    def program(group):
        evaluation = rw.Evaluation(group, plan=saved_runs.plan(sampler, group.size))
        evaluation.load_state_dict(state("evaluation", sampler))
        assert evaluation.resumed().tolist() == sorted(PLANS[sampler])
        assert evaluation.remaining().tolist() == [i for i in ORDER if i not in PLANS[sampler]]
        for ids in evaluation.plan.batches(group.rank):
            saved_runs.record(evaluation.batch(), ids, ["rows of dicts"])
        return evaluation.finish()

    check_whole(rw.simulate(3, program)[1], ["rows of dicts"])


def test_parts_go_on_in_a_pass_of_unknown_size():
    evaluation = rw.Evaluation(rw.Group.solo())
    evaluation.load_state_dict(state("evaluation", "parts"))
    assert evaluation.resumed().tolist() == [3, 2**40]
    saved_runs.record_parts(evaluation, 4)
    result = evaluation.finish()

    rows = [(sample, part) for sample in [3, 4, 2**40] for part in PARTS]
    assert list(zip(result.ids, result.parts, strict=True)) == rows
    assert result.metrics == {"parts": 21}
    assert (result.coverage.samples, result.coverage.complete) == (3, None)
    answers = [{"text": f"{sample}.{part}", "ids": torch.arange(part)} for sample, part in rows]
    assert_alike(result.rows["answer"], answers)


def test_fields_of_an_empty_batch_take_their_first_rows():
    evaluation = rw.Evaluation(rw.Group.solo(), size=2)
    evaluation.load_state_dict(state("evaluation", "empty batch"))
    fields = {
        "array": [np.array([1, 2, 3], np.int8), np.array([4], np.int8)],
        "tensor": torch.tensor([0.5, 1.5]),
        "dict": {"tensor": torch.tensor([2.5, 3.5]), "list": ["a", None]},
        "list": [b"a", b"b"],
    }
    rows = evaluation.batch([0, 1])
    for name, entries in fields.items():
        rows.collect(name, entries)
    assert_alike(evaluation.finish().rows, fields)


def test_fields_of_an_empty_batch_keep_their_kind_without_rows():
    evaluation = rw.Evaluation(rw.Group.solo(), size=2)
    evaluation.load_state_dict(state("evaluation", "empty batch"))
    rows = evaluation.finish(allow_missing=True).rows
    assert_alike(rows["array"], [])
    assert_alike(rows["tensor"], torch.zeros(0))
    assert_alike(rows["dict"]["tensor"], torch.zeros(0))


def test_the_state_of_an_evaluation_that_never_saved_starts_anew():
    evaluation = rw.Evaluation(rw.Group.solo(), size=SIZE)
    go_on(evaluation, [1], ["bytes"])
    evaluation.load_state_dict(state("evaluation", "new"))
    go_on(evaluation, ALL)
    check_whole(evaluation.finish(), SOME)


@pytest.mark.parametrize(
    ("name", "options", "code"),
    [
        ("evaluation_verbs", {"size": 49, "name": "größe"}, "invalid_argument"),
        ("evaluation_verbs", {"size": 48}, "invalid_argument"),
        ("evaluation_sink", {"size": SIZE}, "invalid_argument"),
        ("metrics", {}, "invalid_snapshot"),
    ],
)
def test_the_snapshot_of_something_else_is_refused(name, options, code):
    with refused(code):
        rw.Evaluation(rw.Group.solo(), **options).load(snapshot(name))
