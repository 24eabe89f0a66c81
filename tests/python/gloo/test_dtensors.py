"""DTensors and async collectives, on four real processes."""

import math
import warnings

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

import launching
import rankwise as rw

launching.preload("pytest", "torch._dynamo", "torch.distributed.tensor")


def refusal(call):
    with pytest.raises(rw.InputError) as caught:
        call()
    return str(caught.value)


def on_each_rank():
    warnings.simplefilter("error", rw.GuessWarning)
    rank, group = dist.get_rank(), rw.Group.from_torch()
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("outer", "tp"))
    metrics, found = rw.Metrics(group), {}
    found["shards"] = [
        rw.shard_of(mesh, *names) for names in ((), ["outer"], [1], ["outer", "tp"], ["tp", 0])
    ]
    found["unknown"] = refusal(lambda: rw.shard_of(mesh, "dp"))
    first_two = DeviceMesh("cpu", [0, 1])
    if rank >= 2:
        found["outside"] = refusal(lambda: rw.shard_of(first_two, 0))

    # With the outer dimension context-parallel: a loss of 3 + 4 + 5 + 6 over 6 tokens.
    loss = DTensor.from_local(torch.tensor(3.0 + rank), mesh, [Partial(), Partial()])
    # With it data-parallel: the vectors [3, 4] and [6, 8], each cut in two.
    piece = torch.tensor([[3.0], [4.0], [6.0], [8.0]][rank], requires_grad=True)
    vector = DTensor.from_local(piece, mesh["tp"], [Shard(0)])
    norm = torch.linalg.vector_norm(vector)
    found["advice"] = [refusal(lambda x=x: metrics.sum("x", x)) for x in (loss, vector, [norm])]
    metrics.ratio("advised/loss", loss.full_tensor(), 6, shard=rw.shard_of(mesh))
    metrics.sum("advised/sum", loss.full_tensor(), shard=rw.shard_of(mesh))
    metrics.sum("advised/vector", vector.full_tensor(), shard=rw.shard_of(mesh, "outer"))
    metrics.sum("advised/norm", norm.full_tensor(), shard=rw.shard_of(mesh, "outer"))

    whole = loss.redistribute(placements=[Replicate(), Replicate()], async_op=True)
    vectors = vector.redistribute(placements=[Replicate()])
    metrics.sum("replicated/sum", whole)
    metrics.sum("replicated/list", [whole, whole])
    metrics.mean("replicated/mean", whole)
    metrics.mean("replicated/mean", 18.0)
    metrics.sum("replicated/siblings", vectors)
    metrics.var("replicated/var", vectors)
    metrics.sum("replicated/own shard", whole, shard=rank)
    found["tokens"] = rw.count_tokens(group, vectors > 3)
    found["moments"] = rw.moments_by_key(group, vectors, "key").count.tolist()
    found["whitened"] = rw.whiten(group, vectors, epsilon=0).tolist()

    column = init_device_mesh("cpu", (4, 1))
    metrics.sum("cut in one", DTensor.from_local(torch.ones(3), column, [Replicate(), Shard(0)]))
    pending = functional.all_reduce(torch.tensor([1.0 + rank]), "sum", dist.group.WORLD)
    assert type(pending) is functional.AsyncCollectiveTensor
    metrics.mean("async", pending)

    evaluation = rw.Evaluation(group, size=4, allow_repeats=True)
    rows = evaluation.batch([2 * (rank // 2), 2 * (rank // 2) + 1])
    rows.sum("x", vectors)
    rows.collect("x", vectors)
    result = evaluation.finish()
    found["evaluated"] = result.metrics["x"], result.rows["x"].tolist()
    return found | {"report": metrics.sync()}


@pytest.fixture(scope="module")
def ranks():
    return launching.launch(4, on_each_rank)


def test_shards_are_places_in_the_mesh(ranks):
    assert [found["shards"] for found in ranks] == [
        [0, 0, 0, 0, 0],
        [0, 0, 1, 1, 2],
        [0, 1, 0, 2, 1],
        [0, 1, 1, 3, 3],
    ]
    assert "no dimension 'dp'" in ranks[0]["unknown"]
    assert "not in the mesh" in ranks[3]["outside"]


def test_the_advice_for_partial_and_sharded_ones_gives_the_right_value(ranks):
    for found in ranks:
        assert all("full_tensor()" in text and "shard_of" in text for text in found["advice"])
        values = [found["report"][f"advised/{name}"] for name in ("loss", "sum", "vector", "norm")]
        assert values == [3, 18, 3 + 4 + 6 + 8, 5 + 10]


def test_replicated_ones_count_once(ranks):
    variance = 59 / 12  # Of 3, 4, 6 and 8, whose mean is 5.25.
    expected = {"sum": 18, "list": 36, "mean": 18, "siblings": 21, "var": variance, "own shard": 72}
    for rank, found in enumerate(ranks):
        assert {name: found["report"][f"replicated/{name}"] for name in expected} == expected
        assert (found["report"]["cut in one"], found["tokens"], found["moments"]) == (3, 3, [4, 4])
        whitened = [(x - 5.25) / math.sqrt(variance) for x in [(3, 4), (6, 8)][rank // 2]]
        assert found["whitened"] == pytest.approx(whitened)
        assert found["evaluated"] == (21, [3, 4, 6, 8])


def test_an_async_result_is_waited_for(ranks):
    assert [found["report"]["async"] for found in ranks] == [1 + 2 + 3 + 4] * 4
