"""What cases are written in: calls, and expected results worked out with exact fractions."""

import math
import struct
from fractions import Fraction


def case(name, rules, world, *calls):
    return {"name": name, "rules": rules.split(), "world": world, "calls": list(flatten(calls))}


def then(first, survivors, *calls):
    """The case `first`, after which its first ranks make more calls in a new group."""
    return first | {"survivors": survivors, "then": list(flatten(calls))}


def flatten(items):
    for item in items:
        if isinstance(item, dict):
            yield item
        else:
            yield from flatten(item)


def call(what, on=None, **arguments):
    ranks = {} if on is None else {"on": [on] if isinstance(on, int) else list(on)}
    return ranks | {"call": what} | {k: v for k, v in arguments.items() if v is not None}


def record(verb, values, on=None, name="x", **options):
    return call(f"metrics.{verb}", on, name=name, values=values, **options)


def spread(verb, *values_by_rank, **options):
    return [record(verb, values, rank, **options) for rank, values in enumerate(values_by_rank)]


def sync(on=None, **options):
    return call("metrics.sync", on, **options)


def merged(name, rules, verb, values_by_rank, expected, **options):
    expect = {"x": expected} if expected else {}
    return case(
        name,
        rules,
        len(values_by_rank),
        spread(verb, *values_by_rank, **options),
        sync(expect=expect),
    )


def new(on=None, **options):
    return call("evaluation.new", on, **options)


def batch(on=None, ids=None, **options):
    return call("evaluation.batch", on, ids=ids, **options)


def rows(verb, values, on=None, name="x", **options):
    return call(f"rows.{verb}", on, name=name, values=values, **options)


def finish(on=None, **options):
    return call("evaluation.finish", on, **options)


def still_works():
    return call("group.all", value=True, expect=True)


def error(code, *ranks):
    return {"code": code, "ranks": list(ranks)}


def array(dtype, data, **window):
    return {"dtype": dtype, "data": data} | window


def ragged(items, dtype="int64"):
    return {"dtype": dtype, "rows": list(items)} if len(items) else {"rows": []}


def texts(*items):
    return {"text": list(items)}


def float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def rounded(exact):
    """Python divides integers with one rounding, to nearest and ties to even."""
    try:
        return exact.numerator / exact.denominator
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def real(value, count, **more):
    return {"float64": float(value), "count": count} | more


def whole(value, count, **more):
    return {"int64": value, "count": count} | more


def exact_sum(values):
    return real(rounded(sum(map(Fraction, values))), len(values))


def exact_weights(values, weights):
    return [Fraction(weight) for weight in weights or [1] * len(values)]


def average(values, weights=None):
    weights = exact_weights(values, weights)
    return sum(Fraction(x) * w for x, w in zip(values, weights, strict=True)) / sum(weights)


def exact_mean(values, weights=None):
    return real(rounded(average(values, weights)), len(values))


def result(ids, metrics=None, fields=None, parts=None, repeats=0, missing=(), sized=True):
    ids = list(ids)
    return {
        "metrics": metrics or {},
        "ids": ids,
        "parts": parts or [0] * len(ids),
        "rows": fields or {},
        "samples": len(set(ids)),
        "repeats": repeats,
        "missing": list(missing),
        "complete": not missing if sized else None,
    }
