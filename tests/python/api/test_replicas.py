import warnings

import pytest

import rankwise as rw


def record_slices(group, shard, steps):
    metrics = rw.Metrics(group, shard=shard)
    for _ in range(steps):
        metrics.sum("tokens", [[1, 2], [4]][group.rank])
        metrics.save()
        report = metrics.sync()
    return report["tokens"]


def test_unequal_replicas_warn_once_on_each_rank_and_at_the_users_line():
    with pytest.warns(rw.GuessWarning, match="2 elements on rank 0 and 1 on rank 1") as caught:
        rw.simulate(2, lambda group: record_slices(group, 0, steps=3))
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert str(caught[0].message) == str(caught[1].message)


def test_the_advice_of_different_shards_gives_the_whole_sum():
    with warnings.catch_warnings(action="error"):
        assert rw.simulate(2, lambda group: record_slices(group, group.rank, steps=1)) == [7, 7]


def test_moments_of_keys_that_only_a_later_stage_has():
    def program(group):
        values = [[1.0, 3.0], [10.0, 20.0]][group.rank]
        return rw.moments_by_key(group, values, [group.rank] * 2, shard=0).mean.tolist()

    assert rw.simulate(2, program) == [[2, 2], [15, 15]]


def test_pipeline_stages_of_an_evaluation_keep_their_layers_as_parts():
    def program(group):
        evaluation = rw.Evaluation(group, size=2, strict=True)
        rows = evaluation.batch([0, 1], part=group.rank)
        for layer in [(2, 3), (4, 5)][group.rank]:
            rows.mean("norm", [layer, layer], by=layer)
        return dict(evaluation.finish().metrics)

    layers = {f"norm/{layer}": layer for layer in (2, 3, 4, 5)}
    assert rw.simulate(2, program) == [{"norm": 3.5} | layers] * 2
