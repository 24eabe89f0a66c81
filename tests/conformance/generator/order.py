from language import (
    array,
    batch,
    call,
    case,
    error,
    exact_mean,
    finish,
    new,
    ragged,
    result,
    rows,
    texts,
)
from samplers import evaluate, plan

EXTREMES = {
    "bool": [False, True],
    **{f"int{bits}": [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1] for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": [0, 2**bits - 1] for bits in (8, 16, 32, 64)},
    "float16": [-0.0, 2.0**-24],
    "bfloat16": ["-inf", 2.0**-133],
    "float32": ["nan", 2.0**-149],
    "float64": [-0.0, 5e-324],
}


def gather(values_by_rank, **outcome):
    return [
        call("group.gather", r, values=values, **outcome) for r, values in enumerate(values_by_rank)
    ]


def gathered(name, rules, values_by_rank, all_rows, counts):
    return case(
        name,
        rules,
        len(counts),
        gather(values_by_rank, expect={"rows": all_rows, "counts": counts}),
    )


def in_dataset_order(name, description, repeats):
    ids = list(range(description["size"]))
    expect = result(ids, {"x": exact_mean(ids)}, {"x": ragged(ids)}, repeats=repeats)
    for by_plan in (False, True):
        yield case(
            f"{name}, by {'the plan' if by_plan else 'ids'}",
            f"ORDER-4 {'DEDUP-4' if by_plan else 'DEDUP-1'}",
            description["world_size"],
            evaluate(description, by_plan, {"expect": expect}),
        )


def cases():
    yield gathered(
        "gather is in rank order",
        "ORDER-1",
        [[3], [1, 2], [0], [9]],
        ragged([3, 1, 2, 0, 9]),
        [1, 2, 1, 1],
    )
    yield gathered(
        "a scalar is one row", "ORDER-1", [0.5, 1.5], ragged([0.5, 1.5], "float64"), [1, 1]
    )
    yield gathered("nobody has rows", "ORDER-1", [ragged([])] * 2, ragged([]), [0, 0])
    yield gathered(
        "rows keep their lengths",
        "ORDER-2",
        [[[5, 6]], [[7, 8, 9]]],
        ragged([[5, 6], [7, 8, 9]]),
        [1, 1],
    )
    tall, wide = [[1, 2], [3, 4], [5, 6]], [[1, 2, 3], [4, 5, 6]]
    yield gathered(
        "equal sizes in other shapes stay apart",
        "ORDER-2",
        [[tall], [wide]],
        ragged([tall, wide]),
        [1, 1],
    )
    yield gathered(
        "text stays text",
        "ORDER-2",
        [texts("007", ""), texts("a\0b", "数🙂\r\n")],
        texts("007", "", "a\0b", "数🙂\r\n"),
        [2, 2],
    )
    yield gathered(
        "bytes need not be text",
        "ORDER-2",
        [{"bytes": ["ff00"]}, {"bytes": ["", "80"]}],
        {"bytes": ["ff00", "", "80"]},
        [1, 2],
    )
    yield case(
        "every dtype keeps its bits",
        "ORDER-2",
        2,
        (
            gather(
                [array(dtype, [value]) for value in pair],
                expect={"rows": ragged(pair, dtype), "counts": [1, 1]},
            )
            for dtype, pair in EXTREMES.items()
        ),
    )
    memory = [1, 2, 3, 4, 5, 6]
    yield gathered(
        "a column, a stride of 0 and a reversed array",
        "ORDER-2",
        [
            array("int64", memory, shape=[2], strides=[3], offset=1),
            array("int64", memory, shape=[3], strides=[0]),
            array("int64", memory, shape=[2], strides=[-1], offset=5),
        ],
        ragged([2, 5, 1, 1, 1, 6, 5]),
        [2, 3, 2],
    )
    yield gathered(
        "a transposed matrix",
        "ORDER-2",
        [array("int64", memory, shape=[3, 2], strides=[1, 3])],
        ragged([[1, 4], [2, 5], [3, 6]]),
        [3],
    )
    yield gathered(
        "an empty rank knows no dtype, or the wrong one",
        "ORDER-3",
        [[1, 2], ragged([]), array("float32", [])],
        ragged([1, 2]),
        [2, 0, 0],
    )
    for name, other in [
        ("int32", array("int32", [3])),
        ("float64", [3.0]),
        ("one more dimension", array("float32", [[3.0]])),
    ]:
        yield case(
            f"float32 against {name}",
            "ORDER-3 AGREE-1",
            3,
            gather(
                [array("float32", [3.0]), ragged([]), other], error=error("type_conflict", 0, 2)
            ),
        )
    yield case(
        "text against bytes",
        "ORDER-3",
        2,
        gather([texts("a"), {"bytes": ["61"]}], error=error("type_conflict", 0, 1)),
    )
    yield case(
        "broadcast gives the root's rows",
        "ORDER-1",
        3,
        call("group.broadcast", [0, 1], values=[1], root=2, expect=texts("run 7")),
        call("group.broadcast", 2, values=texts("run 7"), root=2, expect=texts("run 7")),
    )
    for name, flags in [("none", [False] * 3), ("one", [False, True, False]), ("all", [True] * 3)]:
        yield case(
            f"any and all where {name} agree",
            "ORDER-6",
            3,
            (
                call(f"group.{vote.__name__}", rank, value=flag, expect=vote(flags))
                for vote in (any, all)
                for rank, flag in enumerate(flags)
            ),
        )

    yield case(
        "an evaluation sorts by id",
        "ORDER-4",
        2,
        new(size=3),
        batch(0, [2, 0]),
        rows("collect", texts("c", "a"), 0),
        batch(1, [1]),
        rows("collect", texts("b"), 1),
        finish(expect=result(range(3), fields={"x": texts("a", "b", "c")})),
    )
    yield from in_dataset_order("109 samples, not 111", plan("distributed_sampler", 109, 12, 3), 2)
    yield from in_dataset_order("109 samples, not 144 or 1", plan("batch_shard", 109, 12, 3), 35)
    yield from in_dataset_order(
        "109 samples in unequal steps", plan("batch_shard", 109, 12, 3, even_batches=False), 0
    )
    yield from in_dataset_order("nothing left over", plan("batch_shard", 4, 2, 2), 0)
    yield from in_dataset_order("9 samples have mean 4", plan("distributed_sampler", 9, 5, 2), 1)
    yield from in_dataset_order(
        "2 samples on 4 ranks, padded", plan("distributed_sampler", 2, 1, 4), 2
    )
    yield from in_dataset_order("2 samples on 4 ranks, unpadded", plan("strided", 2, 1, 4), 0)
    yield from in_dataset_order("1 sample on 2 ranks", plan("batch_shard", 1, 2, 2), 3)
    yield from in_dataset_order("strided", plan("strided", 4, 2, 2), 0)
    yield from in_dataset_order(
        "shuffled", plan("distributed_sampler", 4, 2, 2, order=[2, 0, 3, 1]), 0
    )
    yield from in_dataset_order(
        "grouped by length", plan("contiguous", 4, 2, 2, order=[3, 1, 2, 0]), 0
    )

    masks, classes, files = (
        [[[[True], [False]]], [[[True, True]], [[False, True]]]],
        [[7], [8, 9]],
        ["a.png", "ß.png"],
    )
    yield case(
        "a record of masks, classes and a string",
        "ORDER-2 ORDER-4",
        2,
        new(size=2),
        (
            [
                batch(1 - i, [i]),
                rows("collect", ragged([masks[i]], "bool"), 1 - i, "masks"),
                rows("collect", [classes[i]], 1 - i, "classes"),
                rows("collect", texts(files[i]), 1 - i, "file"),
            ]
            for i in range(2)
        ),
        finish(
            expect=result(
                [0, 1],
                fields={
                    "masks": ragged(masks, "bool"),
                    "classes": ragged(classes),
                    "file": texts(*files),
                },
            )
        ),
    )
    yield case(
        "a rank that collects nothing gets the rows",
        "ORDER-3 DEDUP-8",
        2,
        new(size=2),
        batch(0, [0, 1]),
        rows("collect", [1, 2], 0),
        finish(expect=result([0, 1], fields={"x": ragged([1, 2])})),
    )
    yield case(
        "one field with two dtypes on two ranks",
        "ORDER-3",
        2,
        new(),
        (
            [batch(rank, [rank]), rows("collect", array(dtype, [3]), rank)]
            for rank, dtype in enumerate(["float32", "int32"])
        ),
        finish(error=error("type_conflict", 0, 1)),
    )
    yield case(
        "one field with two dtypes in two batches",
        "ORDER-3 AGREE-3",
        1,
        new(size=2),
        batch(0, [0]),
        rows("collect", [1]),
        batch(0, [1]),
        rows("collect", [2.0], error=error("type_conflict")),
        rows("collect", [2]),
        finish(expect=result([0, 1], fields={"x": ragged([1, 2])})),
    )
    yield case(
        "a field that one rank forgot",
        "ORDER-5 AGREE-3",
        2,
        new(size=2),
        batch(0, [0]),
        rows("collect", [5], 0),
        [batch(1, [1]), call("rows.skip", 1)],
        finish(error=error("incomplete_field", 1)),
        rows("collect", [6], 1),
        finish(expect=result([0, 1], fields={"x": ragged([5, 6])})),
    )
    yield case(
        "a field that one batch forgot",
        "ORDER-5",
        1,
        new(),
        batch(0, [0]),
        rows("collect", [5]),
        [batch(0, [1]), call("rows.skip")],
        finish(error=error("incomplete_field", 0)),
    )
