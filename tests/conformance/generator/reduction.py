import math
import random
import sys

from language import (
    array,
    case,
    error,
    exact_mean,
    exact_sum,
    float32,
    merged,
    real,
    record,
    result,
    rows,
    spread,
    sync,
    whole,
)
from samplers import evaluate, plan

LARGEST = sys.float_info.max
TINIEST = 5e-324
LARGEST_INTEGER = 2**63 - 1


def summed(name, *values_by_rank):
    values = [value for of_rank in values_by_rank for value in of_rank]
    return case(
        name,
        "REDUCE-1 REDUCE-2",
        len(values_by_rank),
        spread("sum", *values_by_rank, name="sum"),
        spread("mean", *values_by_rank, name="mean"),
        sync(expect={"sum": exact_sum(values), "mean": exact_mean(values)}),
    )


def weighted(name, values, weights):
    return case(
        name,
        "REDUCE-2",
        len(values),
        (record("mean", value, rank, weight=weights[rank]) for rank, value in enumerate(values)),
        sync(expect={"x": exact_mean(values, weights)}),
    )


def scattered(chance, count, exponents):
    return [
        math.ldexp(chance.random() * 2 - 1, int(exponents * (chance.random() * 2 - 1)))
        for _ in range(count)
    ]


def same_digits_at_every_world_size():
    chance = random.Random(7)
    losses = [[float32(5 * chance.random()) for _ in range(3)] for _ in range(23)]
    masks = [[True, i % 2 == 0, i % 3 == 0] for i in range(23)]
    used = [losses[i][t] for i in range(23) for t in range(3) if masks[i][t]]

    def each_batch(rank, ids):
        return rows(
            "mean", array("float32", [losses[i] for i in ids]), rank, mask=[masks[i] for i in ids]
        )

    for world in range(1, 5):
        expect = result(range(23), {"x": exact_mean(used)}, repeats=-23 % world)
        yield case(
            f"a token loss has the same digits on {world} ranks",
            "REDUCE-2 REDUCE-6 DEDUP-1",
            world,
            evaluate(
                plan("distributed_sampler", 23, 4, world), False, {"expect": expect}, each_batch
            ),
        )


def sums_and_means():
    yield summed("large terms cancel across ranks", [1e16, 1.0], [-1e16, 1.0])
    yield summed("ten tenths", [0.1] * 3, [0.1] * 3, [0.1] * 4)
    yield summed("a tie goes down to even", [1.0], [2.0**-53])
    yield summed("a tie goes up to even", [1 + 2.0**-52], [2.0**-53])
    yield summed("the least subnormal breaks a tie", [1.0], [2.0**-53], [TINIEST])
    yield summed("a negative sum of all ones carries", [-(2 - 2.0**-52)], [-(2.0**-53)])
    yield summed("only the result can overflow", [LARGEST, LARGEST], [-LARGEST])
    yield summed("subnormals add exactly", [3 * TINIEST], [2.0**-1022, -TINIEST])
    chance = random.Random(1)
    for world, exponents in [(2, 3), (3, 60), (4, 1020)]:
        yield summed(
            f"values scattered over {2 * exponents} binades",
            *(scattered(chance, 5, exponents) for _ in range(world)),
        )
        yield weighted(
            f"weights scattered over {2 * exponents} binades",
            scattered(chance, world, exponents),
            [abs(weight) for weight in scattered(chance, world, exponents)],
        )
    yield merged(
        "bfloat16 256, 1 and 1 make 258",
        "REDUCE-1",
        "sum",
        [array("bfloat16", [256, 1]), array("bfloat16", [1])],
        real(258, 3),
    )
    yield merged(
        "bfloat16 256 and 1 make 257",
        "REDUCE-1",
        "sum",
        [array("bfloat16", [256, 1])],
        real(257, 2),
    )
    yield merged(
        "each rank may use another dtype",
        "REDUCE-1 REDUCE-4",
        "sum",
        [array("float16", 0.5), array("float32", float32(0.1)), array("uint8", 200), True],
        exact_sum([0.5, float32(0.1), 200, 1]),
    )
    yield merged(
        "a token mean is not a mean of means",
        "REDUCE-2",
        "mean",
        [[4.0], [0.0, 0.0, 0.0]],
        real(1, 4),
    )
    yield merged(
        "10 tokens at 4 and 1000 at 1",
        "REDUCE-2",
        "mean",
        [
            array("float32", [value], shape=[count], strides=[0])
            for value, count in [(4, 10), (1, 1000)]
        ],
        exact_mean([4] * 10 + [1] * 1000),
    )
    yield merged(
        "accuracy 1 and 0 is a half on both",
        "REDUCE-2 AGREE-1",
        "mean",
        [True, False],
        real(0.5, 2),
    )
    yield merged(
        "shards at 0.9 and 0.6 stop nobody", "REDUCE-2 AGREE-1", "mean", [0.9, 0.6], real(0.75, 2)
    )
    yield weighted("weights of 100 and 200", [0.8, 0.6], [100, 200])
    yield weighted("micro-batches of 2 and 6 tokens", [3, 1], [2, 6])
    yield weighted(
        "products beyond float64 at both ends",
        [LARGEST, TINIEST, -LARGEST],
        [LARGEST, TINIEST, LARGEST / 2],
    )
    yield weighted(
        "64-bit values and weights", [LARGEST_INTEGER, -LARGEST_INTEGER + 1], [LARGEST_INTEGER] * 2
    )
    yield from same_digits_at_every_world_size()


def types_and_special_values():
    yield merged(
        "the maximum of a window is not a mean of maxima",
        "REDUCE-3",
        "max",
        [10, 1000],
        whole(1000, 2),
    )
    yield merged(
        "the minimum is exact beyond 2^53",
        "REDUCE-3",
        "min",
        [2**53 + 2, 2**53 + 1],
        whole(2**53 + 1, 2),
    )
    yield merged("the lesser zero", "REDUCE-3", "min", [0.0, -0.0], real(-0.0, 2))
    yield merged("the greater zero", "REDUCE-3", "max", [-0.0, 0.0], real(0.0, 2))
    yield merged(
        "inputs of 3 and 5 tokens", "REDUCE-3", "count", [[[1, 2, 3]], [[0.0] * 5]], whole(8, 8)
    )
    yield merged(
        "2000 increments on top of 2^24",
        "REDUCE-4",
        "sum",
        [2**24, array("int32", [1], shape=[2000], strides=[0])],
        whole(16_779_216, 2001),
    )
    yield merged(
        "an integer sum may overflow on the way",
        "REDUCE-4",
        "sum",
        [[LARGEST_INTEGER] * 2, -LARGEST_INTEGER],
        whole(LARGEST_INTEGER, 3),
    )
    yield merged("one float makes an extreme a float", "REDUCE-4", "max", [3, 0.5], real(3, 2))
    yield merged(
        "an empty float array leaves integers alone",
        "REDUCE-4",
        "sum",
        [3, array("float32", [])],
        whole(3, 1),
    )
    yield case(
        "an integer sum that does not fit",
        "REDUCE-4",
        3,
        spread("sum", LARGEST_INTEGER, 1),
        sync(error=error("integer_overflow", 0, 1)),
    )
    yield case(
        "a uint64 maximum that does not fit",
        "REDUCE-4",
        1,
        record("max", array("uint64", 2**63)),
        sync(error=error("integer_overflow", 0)),
    )
    for verb in ("sum", "mean", "min", "max"):
        yield merged(
            f"NaN on one rank reaches the {verb}",
            "REDUCE-5",
            verb,
            [1.0, array("float16", "nan"), 2.0],
            real(math.nan, 3),
        )
    yield merged("infinities of both signs", "REDUCE-5", "sum", ["inf", "-inf"], real(math.nan, 2))
    yield merged(
        "an infinity outweighs all else", "REDUCE-5", "mean", [LARGEST, "-inf"], real(-math.inf, 2)
    )
    yield merged(
        "rounding overflows at the half-way point",
        "REDUCE-5",
        "sum",
        [LARGEST, 2.0**970],
        real(math.inf, 2),
    )
    yield merged("only negative zeros", "REDUCE-5", "sum", [-0.0, [], -0.0], real(-0.0, 2))
    yield merged(
        "a cancelled sum is a positive zero", "REDUCE-5", "sum", [-1.5, -0.0, 1.5], real(0.0, 3)
    )
    yield merged(
        "a mean that underflows keeps its sign", "REDUCE-5", "mean", [-TINIEST, 0.0], real(-0.0, 2)
    )


def masks_and_weights():
    square = [[1, 2], [10, 20]]
    yield merged(
        "lengths 2 and 5 padded to 5 are 7 tokens",
        "REDUCE-6",
        "count",
        [[[0] * 5] * 2],
        whole(7, 7),
        mask=[[1, 1, 0, 0, 0], [1] * 5],
    )
    yield merged(
        "a mask matches the leading dimensions",
        "REDUCE-6",
        "sum",
        [square],
        whole(30, 2),
        mask=[False, True],
    )
    yield merged(
        "a weight matches the leading dimensions",
        "REDUCE-6",
        "mean",
        [square],
        real(39 / 8, 4),
        weight=[3, 1],
    )
    yield merged(
        "masked NaN and masked bad weights are ignored",
        "REDUCE-6 REDUCE-7",
        "mean",
        [["nan", 3.0]],
        real(3, 1),
        mask=[0, 1],
        weight=[-1, 1],
    )
    yield merged(
        "a weight of zero masks", "REDUCE-6", "mean", [["inf", 3.0]], real(3, 1), weight=[-0.0, 2.0]
    )
    yield case(
        "a mask for the trailing dimension",
        "REDUCE-6 AGREE-3",
        1,
        record("sum", [[1, 2, 3]], mask=[1, 1, 1], error=error("invalid_shape")),
        sync(expect={}),
    )
    for weight in (-1, "inf", "nan"):
        yield case(
            f"a weight of {weight}",
            "REDUCE-7",
            3,
            record("mean", 1),
            record("mean", 1, 2, weight=weight),
            sync(error=error("invalid_weight", 2)),
        )
    yield merged(
        "skip counts what it skips",
        "REDUCE-8",
        "mean",
        [[1.0, "nan"], ["nan", 3.0]],
        real(2, 2, skipped=2),
        nan="skip",
    )
    yield merged(
        "skip heeds weights, and a masked NaN is not skipped",
        "REDUCE-8",
        "mean",
        [["nan", "nan", 1.0, 4.0]],
        real(3, 2, skipped=1),
        nan="skip",
        mask=[0, 1, 1, 1],
        weight=[1, 1, 1, 2],
    )
    yield merged(
        "all skipped is absent",
        "REDUCE-8 REDUCE-9",
        "max",
        ["nan", "nan"],
        {"skipped": 2},
        nan="skip",
    )
    yield merged("an empty rank is not a zero", "REDUCE-9", "mean", [[2, 4], []], real(3, 2))
    yield merged("a mean of nothing is absent", "REDUCE-9", "mean", [[], []], None)
    yield merged(
        "a sum of nothing is zero",
        "REDUCE-4 REDUCE-9",
        "sum",
        [[], array("float32", [])],
        real(0, 0),
    )


def cases():
    yield from sums_and_means()
    yield from types_and_special_values()
    yield from masks_and_weights()
