from language import (
    batch,
    call,
    case,
    error,
    finish,
    new,
    ragged,
    real,
    record,
    result,
    rows,
    sync,
    whole,
)
from samplers import batches, plan


def shards(*numbers):
    return [call("metrics.new", rank, shard=shard) for rank, shard in enumerate(numbers)]


def in_metrics():
    yield case(
        "two tensor-parallel replicas of 5 tokens",
        "REPLICA-1",
        2,
        shards(0, 0),
        record("total", 5),
        sync(expect={"x": whole(5, 1)}),
        record("total", 5),
        sync(expect={"x": whole(10, 2)}),
    )
    yield case(
        "a total keeps what each window's lowest replica had",
        "REPLICA-1 REDUCE-11",
        2,
        shards(0, 0),
        [record("total", 100, 1), sync(expect={"x": whole(100, 1)})],
        [record("total", 3), sync(expect={"x": whole(103, 2)})],
        [record("total", 7, 1), sync(expect={"x": whole(110, 3)})],
    )
    yield case(
        "context-parallel slices add up, and what they share counts once",
        "REPLICA-1",
        4,
        shards(0, 0, 1, 1),
        (record("sum", [1, 1], rank, "tokens", shard=rank) for rank in range(4)),
        record("sum", 1, name="samples"),
        sync(expect={"tokens": whole(8, 8), "samples": whole(2, 2)}),
    )
    yield case(
        "the lowest replica that has a metric counts",
        "REPLICA-1",
        4,
        shards(7, 7, 7, None),
        (record("mean", rank, rank) for rank in (1, 2, 3)),
        sync(expect={"x": real(2, 2)}),
    )
    yield case(
        "one metric, two shards on one rank",
        "REPLICA-1",
        1,
        record("sum", 1, shard=0),
        record("sum", 1, shard=1, error=error("kind_conflict")),
    )


def by_key():
    def layers(*numbers, total):
        keys = {"keys": [str(number) for number in numbers]}
        return {"x": whole(total, len(numbers), **keys)} | {f"x/{n}": whole(n, 1) for n in numbers}

    yield case(
        "pipeline stages of one shard have different keys",
        "REPLICA-1 REPLICA-4",
        4,
        shards(0, 0, 0, 0),
        record("sum", [2, 3], (0, 1), by=[2, 3]),
        record("sum", [4, 5], (2, 3), by=[4, 5]),
        sync(expect=layers(2, 3, 4, 5, total=14)),
    )
    yield case(
        "a key that two stages share counts once",
        "REPLICA-1",
        2,
        shards(0, 0),
        record("sum", [2, 3], 0, by=[2, 3]),
        record("sum", [99, 4], 1, by=[3, 4]),
        sync(expect=layers(2, 3, 4, total=9)),
    )


def unequal():
    warned = {"": {"warnings": 1}}
    slices = [record("sum", [1, 2], 0), record("sum", [4], 1)]
    yield case(
        "replicas whose counts differ draw one warning",
        "REPLICA-4",
        2,
        shards(0, 0),
        [slices, sync(expect={"x": whole(3, 2)} | warned)],
        [slices, sync(expect={"x": whole(3, 2)})],
        [record("sum", [1], 0, "y"), record("sum", [1, 1], 1, "y")],
        sync(expect={"y": whole(1, 1)} | warned),
    )
    yield case(
        "counts are compared for each key",
        "REPLICA-4",
        2,
        shards(0, 0),
        record("sum", [1, 1, 1], 0, by=[0, 0, 1]),
        record("sum", [1, 1, 1], 1, by=[0, 1, 1]),
        sync(
            expect={"x": whole(3, 3, keys=["0", "1"]), "x/0": whole(2, 2), "x/1": whole(1, 1)}
            | warned
        ),
    )
    yield case(
        "a replica without elements warns only if it is the one that counts",
        "REPLICA-4",
        2,
        shards(0, 0),
        [record("sum", 5, 0), record("sum", 5, 1, mask=False), sync(expect={"x": whole(5, 1)})],
        [record("sum", 5, 0, mask=False), record("sum", 5, 1)],
        sync(expect={"x": whole(0, 0)} | warned),
    )


def in_evaluations():
    loader = plan("distributed_sampler", 5, 2, 2)
    dealt = batches(loader)

    def run(by_plan, sliced, collect):
        for rank in range(4):
            shard, inner = divmod(rank, 2)
            yield (
                new(rank, plan=loader, shard=shard)
                if by_plan
                else new(rank, size=5, allow_repeats=not sliced)
            )
            for ids in dealt[shard]:
                values = [10 * i + inner for i in ids]
                yield batch(rank, None if by_plan else ids, part=inner if sliced else None)
                yield [rows(verb, values, rank) for verb in ("sum", "collect")[: 1 + collect]]
        kept = [10 * i + part for i in range(5) for part in range(1 + sliced)]
        yield finish(
            expect=result(
                [value // 10 for value in kept],
                {"x": whole(sum(kept), len(kept))},
                {"x": ragged(kept)} if collect else None,
                [value % 10 for value in kept],
                repeats=12 - len(kept),
            )
        )

    yield case("replicas are allowed repeats", "REPLICA-2", 4, run(False, False, True))
    yield case("slices differ in part", "REPLICA-2", 4, run(False, True, True))
    yield case("replicas under a plan", "REPLICA-3", 4, run(True, False, False))
    yield case("replicas under a plan, with rows", "REPLICA-3", 4, run(True, False, True))
    yield case("slices under a plan", "REPLICA-3", 4, run(True, True, True))

    alone = plan("strided", 2, 1, 1)
    yield case(
        "replicas that took different batches",
        "REPLICA-3",
        2,
        new(plan=alone, shard=0),
        batch(),
        batch(1),
        finish(error=error("repeated_id", 0, 1)),
    )
    yield case(
        "a rank of a shard that records nothing",
        "REPLICA-3",
        2,
        new(plan=alone, shard=0),
        [[batch(1), rows("sum", [3], 1)]] * 2,
        finish(expect=result(range(2), {"x": whole(6, 2)})),
    )
    yield case(
        "a shard needs a place in a plan",
        "REPLICA-2 REPLICA-3",
        2,
        new(plan=alone, error=error("invalid_argument")),
        new(plan=alone, shard=1, error=error("invalid_argument")),
        new(size=2, shard=0, error=error("invalid_argument")),
        new(size=2),
        batch(ids=[0]),
        rows("sum", [1], shard=0, error=error("invalid_argument")),
    )


def cases():
    yield from in_metrics()
    yield from by_key()
    yield from unequal()
    yield from in_evaluations()
