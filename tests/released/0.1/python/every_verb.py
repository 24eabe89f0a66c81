"""Every verb under every option, and its result by the specification's formulas, in fractions."""

from decimal import Decimal, localcontext
from fractions import Fraction
from math import ceil, floor, inf, isnan, nan
from typing import NamedTuple

import numpy as np
from likeness import assert_alike

CLASSES = 3
IGNORED = -100


class Sample(NamedTuple):
    x: float
    length: int
    label: int
    prediction: int
    positive: int
    scores: list[float]
    weight: float
    mask: bool
    key: str


def sample(i, *, holes=False, weighted=False, masked=False):
    x = nan if holes and i % 5 == 2 else (i * 7 % 11 - 4) / 10
    scores = [(i * (c + 2) + c) % 7 / 8 for c in range(CLASSES)]
    label = IGNORED if i % 7 == 3 else i % CLASSES
    weight = i % 4 * 0.3 if weighted else 1
    mask = not masked or i % 6 != 1
    key = ["de", "日本"][i % 8 // 4]
    return Sample(x, i % 4 + 1, label, i * i % 5 % 3, i % 3 % 2, scores, weight, mask, key)


def weighted_sum(samples, term):
    return sum(Fraction(s.weight) * Fraction(term(s)) for s in samples)


def mean(samples):
    return weighted_sum(samples, lambda s: s.x) / weighted_sum(samples, lambda s: 1)


def variance(samples, correction):
    centre, weight = mean(samples), weighted_sum(samples, lambda s: 1)
    divisor = weight - correction * weighted_sum(samples, lambda s: s.weight) / weight
    return weighted_sum(samples, lambda s: (Fraction(s.x) - centre) ** 2) / divisor


def root(fraction):
    with localcontext(prec=80):
        return float((Decimal(fraction.numerator) / fraction.denominator).sqrt())


def quantile(samples, q):
    values = sorted(Fraction(s.x) for s in samples)
    h = Fraction((len(values) - 1) * q)
    return values[floor(h)] + (h - floor(h)) * (values[ceil(h)] - values[floor(h)])


def area(samples, score, is_positive):
    pairs = [(p, n) for p in samples for n in samples if is_positive(p) and not is_positive(n)]
    weights = [Fraction(p.weight) * Fraction(n.weight) for p, n in pairs]
    wins = [Fraction(1 + (score(p) > score(n)) - (score(p) < score(n)), 2) for p, n in pairs]
    return sum(w * win for w, win in zip(weights, wins, strict=True)) / sum(weights)


def mean_area(samples):
    classes = {s.label for s in samples}
    areas = [
        area(samples, lambda s, c=c: s.scores[c], lambda s, c=c: s.label == c) for c in classes
    ]
    return sum(Fraction(float(it)) for it in areas) / len(areas)


def class_scores(samples):
    by_class = {"precision": [], "recall": [], "f1": []}
    supports, hits = [], 0
    for c in {s.label for s in samples} | {s.prediction for s in samples}:
        hit = weighted_sum(samples, lambda s, c=c: s.label == s.prediction == c)
        support = weighted_sum(samples, lambda s, c=c: s.label == c)
        predicted = weighted_sum(samples, lambda s, c=c: s.prediction == c)
        divisors = {"precision": predicted, "recall": support, "f1": (support + predicted) / 2}
        for score, divisor in divisors.items():
            by_class[score].append(Fraction(float(hit / divisor)) if divisor else Fraction(0))
        supports.append(support)
        hits += hit
    results = {"/accuracy": hits / sum(supports)}
    for score, values in by_class.items():
        weighted = sum(value * support for value, support in zip(values, supports, strict=True))
        results[f"/{score}_macro"] = sum(values) / len(values)
        results[f"/{score}_weighted"] = weighted / sum(supports)
    return results


class Verb(NamedTuple):
    method: str
    columns: list[str]
    formula: object
    takes_weight: bool = False
    keywords: tuple = ()


IGNORING = (("ignore", IGNORED),)
VERBS = {
    "sum": Verb("sum", ["x"], lambda ss: weighted_sum(ss, lambda s: s.x)),
    "sum of ints": Verb("sum", ["length"], lambda ss: sum(s.length for s in ss)),
    "total": Verb("total", ["x"], lambda ss: weighted_sum(ss, lambda s: s.x)),
    "total of ints": Verb("total", ["length"], lambda ss: sum(s.length for s in ss)),
    "mean": Verb("mean", ["x"], mean, True),
    "min": Verb("min", ["x"], lambda ss: min(s.x for s in ss)),
    "max": Verb("max", ["x"], lambda ss: max(s.x for s in ss)),
    "max of ints": Verb("max", ["length"], lambda ss: max(s.length for s in ss)),
    "count": Verb("count", ["x"], len),
    "ratio": Verb(
        "ratio",
        ["x", "length"],
        lambda ss: weighted_sum(ss, lambda s: s.x) / sum(s.length for s in ss),
    ),
    "var": Verb("var", ["x"], lambda ss: variance(ss, 1), True),
    "std": Verb("std", ["x"], lambda ss: root(variance(ss, 0)), True, (("correction", 0),)),
    "quantile": Verb("quantile", ["x"], lambda ss: quantile(ss, 0.9), False, (("q", 0.9),)),
    "median": Verb("median", ["x"], lambda ss: quantile(ss, 0.5)),
    "auroc": Verb(
        "auroc", ["x", "positive"], lambda ss: area(ss, lambda s: s.x, lambda s: s.positive), True
    ),
    "auroc by class": Verb("auroc", ["scores", "label"], mean_area, True, IGNORING),
    "classify": Verb(
        "classify", ["prediction", "label"], class_scores, True, (("classes", CLASSES), *IGNORING)
    ),
}
OPTIONS = [(), ("weight",), ("mask",), ("by",), ("nan",), ("weight", "mask", "by", "nan")]


def metrics():
    for name, verb in VERBS.items():
        for options in OPTIONS:
            if verb.takes_weight or options != ("weight",):
                used = [option for option in options if verb.takes_weight or option != "weight"]
                yield " ".join([name, *used]), verb, used


def samples_for(ids, options):
    flags = {"holes": "nan", "weighted": "weight", "masked": "mask"}
    return [sample(i, **{flag: it in options for flag, it in flags.items()}) for i in ids]


# Each is one float for the first sample and another for the rest, with the result for several.
EDGES = {
    "nan": ("mean", nan, 1.0, nan),
    "inf": ("sum", inf, 1.0, inf),
    "-inf": ("min", -inf, 1.0, -inf),
    "both infs": ("sum", inf, -inf, nan),
    "-0": ("sum", -0.0, -0.0, -0.0),
    "far apart": ("sum", 1e300, 5e-324, 1e300),
    "tiny": ("max", 5e-324, 0.0, 5e-324),
    "wide": ("min", -(2**63), 2**63 - 1, -(2**63)),
}


def record_edges(recorder, ids):
    for name, (method, first, other, _) in EDGES.items():
        getattr(recorder, method)(name, np.array([other if i else first for i in ids]))
    recorder.mean("absent", np.ones(len(ids)), mask=False)


def check_edges(report):
    assert_alike(dict(report), {name: edge[-1] for name, edge in EDGES.items()})


def record(recorder, ids):
    for name, verb, options in metrics():
        columns = Sample(*map(list, zip(*samples_for(ids, options), strict=True)))
        given = {"weight": columns.weight, "mask": columns.mask, "by": columns.key, "nan": "skip"}
        keywords = dict(verb.keywords) | {option: given[option] for option in options}
        getattr(recorder, verb.method)(
            name, *(getattr(columns, c) for c in verb.columns), **keywords
        )


def check(report, ids, ids_of_totals=None):
    """With no `ids`, the report has totals alone."""
    expected = {}
    for name, verb, options in metrics():
        covered = (ids_of_totals or ids) if verb.method == "total" else ids
        if not covered:
            continue
        seen = [s for s in samples_for(covered, options) if s.mask and s.weight]
        seen = [s for s in seen if s.label != IGNORED or "label" not in verb.columns]
        keys = sorted({s.key for s in seen}) if "by" in options else []
        assert report.keys_of(name) == keys, name
        parts = {name: seen} | {f"{name}/{k}": [s for s in seen if s.key == k] for k in keys}
        for path, part in parts.items():
            used = [s for s in part if not isnan(s.x) or "x" not in verb.columns]
            result = verb.formula(used)
            for suffix, value in (result if isinstance(result, dict) else {"": result}).items():
                expected[path + suffix] = float(value) if isinstance(value, Fraction) else value
                elements = len(used) * (CLASSES if "scores" in verb.columns else 1)
                assert report.count(path + suffix) == elements, path
                assert report.skipped(path + suffix) == len(part) - len(used), path
    assert_alike(dict(report), expected)
