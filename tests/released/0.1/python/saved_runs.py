"""The runs that the snapshots were taken in. Release 0.1 wrote them with: saved_runs.py FOLDER"""

import json
import sys
from pathlib import Path

import every_field
import every_verb
import numpy as np
import torch
from every_field import FIELDS, SIZE

import rankwise as rw

FOLDER = Path(__file__).parents[1] / "snapshots/python"
WORLD = 2

DONE, LEFT = list(range(0, SIZE, 2)), list(range(1, SIZE, 2))
# Out of order, and rank 1 ends on filler.
BATCHES = [[[20, 2, 8], [0, 14, 10]], [[4, 18, 6], [12, 16, 20]]]
SOME = ["dict", "rows of dicts", "top(5)", "text", "int64 array ragged"]

FIRST_WINDOW, SECOND_WINDOW = list(range(24)), list(range(24, 48))

ORDER = [i * 5 % SIZE for i in range(SIZE)]
# The ids in the first two batches of both ranks, by the rules of sharding.
PLANS = {
    "distributed_sampler": ORDER[:12],
    "batch_shard": ORDER[:12],
    "strided": ORDER[:12],
    "contiguous": ORDER[:6] + ORDER[11:17],
}

PARTS = [0, 2, 5]


def plan(sampler, world_size):
    return getattr(rw.Plan, sampler)(SIZE, batch_size=3, world_size=world_size, order=ORDER)


def record(rows, ids, names=SOME):
    rows.sum("ids", ids)
    every_field.collect(rows, names, ids)


def record_parts(evaluation, sample):
    rows = evaluation.batch([sample] * len(PARTS), part=PARTS)
    rows.sum("parts", PARTS)
    rows.collect("answer", [{"text": f"{sample}.{p}", "ids": torch.arange(p)} for p in PARTS])


def metrics_states(group):
    metrics = rw.Metrics(group)
    every_verb.record(metrics, FIRST_WINDOW[group.rank :: WORLD])
    metrics.sync()
    totals = metrics.state_dict()
    every_verb.record(metrics, SECOND_WINDOW[group.rank :: WORLD])

    edges, replicas = rw.Metrics(group), rw.Metrics(group, shard=0)
    every_verb.record_edges(edges, [group.rank])
    replicas.total("once", 5)
    replicas.total("twice", 5, shard=group.rank)
    replicas.save()
    states = {"totals": totals, "replicas": replicas.state_dict()}
    return {
        "metrics.bin": metrics.save(),
        "metrics_edges.bin": edges.save(),
        "metrics_states.json": states | {"new": rw.Metrics(group).state_dict()},
    }


def half_done(group, names, **options):
    evaluation = rw.Evaluation(group, size=SIZE, **options)
    for ids in BATCHES[group.rank]:
        record(evaluation.batch(ids), ids, names)
    return evaluation


def state_of(evaluation):
    evaluation.save()
    return evaluation.state_dict()


def with_verbs(group):
    evaluation = rw.Evaluation(group, size=len(FIRST_WINDOW + SECOND_WINDOW), name="größe")
    ids = SECOND_WINDOW[group.rank :: WORLD]
    every_verb.record(evaluation.batch(ids), ids)
    return evaluation


def with_plan(group, sampler):
    evaluation = rw.Evaluation(group, plan=plan(sampler, WORLD))
    for ids in evaluation.plan.batches(group.rank)[:2]:
        record(evaluation.batch(), ids, ["rows of dicts"])
    return evaluation


def with_parts(group):
    evaluation = rw.Evaluation(group)
    record_parts(evaluation, [3, 2**40][group.rank])
    return evaluation


def with_empty_batch(group):
    evaluation = rw.Evaluation(group, size=2)
    rows = evaluation.batch([])
    rows.collect("array", np.zeros((0, 3), np.int8))
    rows.collect("tensor", torch.zeros(0))
    rows.collect("dict", {"tensor": torch.zeros(0), "list": []})
    rows.collect("list", [])
    return evaluation


def with_shared_kinds(group):
    """Only what C++ has a type for, so that it can finish this pass."""
    evaluation = rw.Evaluation(group, size=3)
    rows = evaluation.batch([2 * group.rank])
    rows.mean("loss", [1.0 + 3 * group.rank])
    rows.collect("text", [["größe", ""][group.rank]])
    rows.collect("bytes", [b"\xff" * (1 + group.rank)])
    rows.collect("tokens", [np.arange(2 + group.rank, dtype=np.int32)])
    return evaluation


def evaluation_states(group):
    states = {
        "new": rw.Evaluation(group, size=SIZE).state_dict(),
        "parts": state_of(with_parts(group)),
        "empty batch": state_of(with_empty_batch(group)),
        **{sampler: state_of(with_plan(group, sampler)) for sampler in PLANS},
    }
    return {
        "evaluation_states.json": states,
        "evaluation_verbs.bin": with_verbs(group).save(),
        "evaluation_fields.bin": half_done(group, FIELDS).save(),
        "evaluation_sink.bin": half_done(group, SOME, sink=lambda chunk: None).save(),
        f"evaluation_root_1_on_{group.rank}.bin": half_done(group, SOME, root=1).save(),
        "evaluation_shared.bin": with_shared_kinds(group).save(),
        "field_states.json": {name: state_of(half_done(group, [name])) for name in FIELDS},
    }


def write(folder):
    for files in rw.simulate(WORLD, lambda group: metrics_states(group) | evaluation_states(group)):
        for name, content in files.items():
            if name.endswith(".json"):
                content = (json.dumps(content, indent=2) + "\n").encode()
            (folder / name).write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
