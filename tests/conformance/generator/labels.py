"""Averages, multi-label classification and average precision."""

import math
from fractions import Fraction

import formulas
from encoding import count, fixed, listed, metric, term
from language import (
    average,
    call,
    case,
    error,
    exact_weights,
    real,
    record,
    result,
    rounded,
    rows,
    still_works,
    sync,
    whole,
)
from samplers import evaluate, plan
from saving import of_metrics
from statistic import paired

SCORES = "precision", "recall", "f1", "iou"
AVERAGES = "micro", "macro", "weighted"


def columns(table):
    return list(zip(*table, strict=True))


def one_hot(numbers, classes):
    return [[int(number == one) for one in range(classes)] for number in numbers]


def set_scores(predictions, labels, weights):
    """Of one class, from whether each sample is predicted and labelled as it."""
    samples = list(zip(predictions, labels, weights, strict=True))
    both = sum(w for p, y, w in samples if p and y)
    either = sum(w for p, y, w in samples if p or y)
    predicted, labelled = sum(w for p, _, w in samples if p), sum(w for _, y, w in samples if y)
    divisors = predicted, labelled, Fraction(predicted + labelled) / 2, either
    return [rounded(both / divisor) if divisor else 0.0 for divisor in divisors]


def averaged_scores(predictions, labels, how, weights=None, multilabel=True):
    """By name. The tables have a row of 0 and 1 for each sample."""
    weights = exact_weights(labels, weights)
    pairs = list(zip(columns(predictions), columns(labels), strict=True))
    if how == "binary":
        found = set_scores(*pairs[1], weights)
    elif how == "micro":
        pooled = ([x for column in side for x in column] for side in columns(pairs))
        found = set_scores(*pooled, weights * len(pairs))
    else:
        shares = [
            average(y, weights) if how == "weighted" else multilabel or any(p + y) for p, y in pairs
        ]
        by_class = [set_scores(p, y, weights) for p, y in pairs]
        found = [rounded(average(x, shares)) if any(shares) else 0.0 for x in columns(by_class)]
    return dict(zip(SCORES, found, strict=True))


def precision_area(scores, positive, weights=None):
    """Each positive against all that score as high. None without a positive."""
    samples = list(zip(scores, positive, exact_weights(scores, weights), strict=True))

    def precision(threshold):
        _, flags, shares = columns(sample for sample in samples if sample[0] >= threshold)
        return rounded(average(flags, shares))

    found = [(precision(score), weight) for score, flag, weight in samples if flag]
    return rounded(average(*columns(found))) if found else None


def mean_of_columns(measure, scores, labels, how="macro", weights=None, undefined=None):
    found = []
    for column, flags in zip(columns(scores), columns(labels), strict=True):
        value = measure(column, flags, weights)
        if value is not None or undefined is not None:
            share = average(flags, weights) if how == "weighted" else 1
            found.append((undefined if value is None else value, share))
    return rounded(average(*columns(found)))


def named(scores, elements, suffix=""):
    return {f"x/{name}{suffix}": real(value, elements) for name, value in scores.items()}


def split(name, rules, verb, values, labels, expect, **options):
    """Two ranks have samples, and one has an empty list."""
    pairs = [(values[:2], labels[:2]), ([], []), (values[2:], labels[2:])]
    return paired(name, rules, verb, "labels", pairs, {"expect": expect}, **options)


def refused(name, rules, code, *calls):
    return case(name, rules, 1, (one | {"error": error(code)} for one in calls), sync(expect={}))


# Nobody has the last tag, and nobody is predicted to.
TAGS = [[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
PREDICTED = [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0], [1, 1, 1, 0], [0, 1, 0, 0]]
RATED = [[3, 1, 0, 2], [2, 2, 1, 2], [2, 0, 5, 7], [1, 4, 3, 0], [0, 2, 2, 1]]
CLASSES = [0, 1, 0, 0, 2]


def averages():
    for how, classes, predictions, labels in [
        ("binary", 2, [1, 0, 1, 1, 0], [1, 1, 0, 0, 0]),
        *((how, 5, [0, 1, 3, 0, 1], CLASSES) for how in AVERAGES),
    ]:
        plain = formulas.classification(predictions, labels, classes)
        tables = one_hot(predictions, classes), one_hot(labels, classes)
        scores = named(averaged_scores(*tables, how, multilabel=False), 5)
        expect = {name: plain[name] for name in ("x", "x/accuracy")} | scores
        options = {"classes": classes, "average": how}
        yield split(
            f"the {how} average", "LABEL-1", "classify", predictions, labels, expect, **options
        )
    yield refused(
        "the binary average needs two classes",
        "LABEL-1",
        "invalid_argument",
        record("classify", [1], labels=[1], classes=3, average="binary"),
        record("classify", [[1, 0]], labels=[[1, 0]], classes=2, average="binary", multilabel=True),
    )


def multilabel():
    def all_averages(predictions, labels, weights=None):
        found = {}
        for how in AVERAGES:
            scores = averaged_scores(predictions, labels, how, weights)
            found |= named(scores, 4 * len(labels), f"_{how}")
        return found

    def classify(name, pairs, outcome, **more):
        options = {"classes": 4, "multilabel": True} | more
        return paired(name, "LABEL-2", "classify", "labels", pairs, outcome, **options)

    expect = all_averages(PREDICTED, TAGS)
    options = {"classes": 4, "multilabel": True}
    yield split(
        "several labels a sample", "LABEL-2", "classify", PREDICTED, TAGS, expect, **options
    )
    weights = [0.1, 2.0, 0.7, 1.0, 3.0]
    yield classify(
        "weighted samples with several labels, and one average",
        [(PREDICTED, TAGS)],
        {"expect": named(averaged_scores(PREDICTED, TAGS, "macro", weights), 20)},
        weight=weights,
        average="macro",
    )
    none = [[0] * 4]
    yield classify("only true negatives", [(none, none)], {"expect": all_averages(none, none)})
    yield classify("no samples with several labels", [([], [])], {"expect": {}})
    yield classify(
        "probabilities are no predicted labels",
        [(none, none), ([[0.9, 0.0, 0.0, 0.0]], none)],
        {"error": error("invalid_label", 1)},
    )
    yield refused(
        "several labels need a row for each sample",
        "LABEL-2",
        "invalid_shape",
        record("classify", TAGS[0], labels=TAGS[0], **options),
        record("classify", [[1, 0]], labels=[[1, 0]], **options),
    )
    for by_plan in (False, True):
        yield case(
            f"filler has no labels, {'under a plan' if by_plan else 'by ids'}",
            "LABEL-2",
            2,
            evaluate(
                plan("distributed_sampler", 5, 2, 2),
                by_plan,
                {"expect": result(range(5), expect, repeats=1)},
                lambda rank, ids: rows(
                    "classify",
                    [PREDICTED[i] for i in ids],
                    rank,
                    labels=[TAGS[i] for i in ids],
                    **options,
                ),
            ),
        )


def means_over_columns():
    for verb, rule, measure, undefined in [
        ("auroc", "LABEL-3", formulas.area, None),
        ("average_precision", "LABEL-3 LABEL-4", precision_area, 0),
    ]:
        for how in ("macro", "weighted"):
            expect = {"x": real(mean_of_columns(measure, RATED, TAGS, how, None, undefined), 20)}
            yield split(f"the {how} {verb} of labels", rule, verb, RATED, TAGS, expect, average=how)
            expect = {"x": real(mean_of_columns(measure, RATED, one_hot(CLASSES, 4), how), 20)}
            yield split(
                f"the {how} {verb} of classes", rule, verb, RATED, CLASSES, expect, average=how
            )
        pooled = ([x for row in table for x in row] for table in (RATED, TAGS))
        expect = {"x": real(measure(*pooled), 20)}
        yield split(f"a pooled {verb}", rule, verb, RATED, TAGS, expect, average="micro")
        yield refused(
            f"one dimension has no labels for {verb} to average",
            rule,
            "invalid_shape",
            record(verb, RATED[0], labels=TAGS[0], average="macro"),
        )
        yield refused(
            f"{verb} does not pool classes",
            rule,
            "invalid_argument",
            record(verb, RATED, labels=CLASSES, average="micro"),
        )


def average_precisions():
    def one(name, pairs_by_rank, expected, **options):
        outcome = {"expect": {"x": expected} if expected else {}}
        verb = "average_precision"
        return paired(name, "LABEL-4", verb, "labels", pairs_by_rank, outcome, **options)

    yield one(
        "each shard ranks perfectly, and the whole does not",
        [([0.1, 0.2], [0, 1]), ([0.8, 0.9], [0, 1])],
        real((1 + 2 / 3) / 2, 4),
    )
    yield one(
        "a tie is one threshold, and -0 ties with 0",
        [([0.0, 1.0], [True, True]), ([-0.0, -0.0], [False, False])],
        real(0.75, 4),
    )
    scores, labels, weights = [3, 1, 3, 2, 1], [1, 0, 0, 1, 1], [0.1, 0.2, 3.0, 0.7, 1.0]
    yield one(
        "a weighted average precision",
        [(scores, labels)],
        real(precision_area(scores, labels, weights), 5),
        weight=weights,
    )
    yield one("no positive, no average precision", [([0.1], [0]), ([0.3], [0])], None)
    yield one("no negative, a precision of 1", [([0.1], [1]), ([0.3], [1])], real(1, 2))
    yield one("a NaN score has no precision", [([0.1, math.nan], [1, 0])], real(math.nan, 2))
    yield refused(
        "scores that may be multi-label need an average",
        "LABEL-4",
        "invalid_argument",
        record("average_precision", RATED, labels=TAGS),
    )


def conflicts():
    for name, verb, options in [
        ("averages", "classify", [{"classes": 4, "average": how} for how in ("micro", "macro")]),
        ("tasks", "classify", [{"classes": 4}, {"classes": 4, "multilabel": True}]),
        ("pooling", "auroc", [{}, {"average": "macro"}]),
    ]:
        yield case(
            f"ranks differ in their {name}",
            "LABEL-5",
            2,
            (record(verb, PREDICTED, rank, labels=TAGS, **own) for rank, own in enumerate(options)),
            sync(error=error("kind_conflict", 0, 1)),
            still_works(),
        )


def encodings():
    def state(name, verb, used, statistic, *parameters):
        return metric(name, verb, False, used, statistic, 0, b"".join(map(term, parameters)))

    def cells(*entries):
        return listed(*(count(i) + count(j) + fixed(weight) for i, j, weight in entries))

    scores = b"".join(count(tag) + term(x) + term(1) + count(1) for tag, x in [(1, 3), (2, -1)])
    table = [
        state("a", 21, 2, scores, 2, 2, 2),
        state("b", 19, 2, cells((0, 1, 2)), 2, 4),
        state("m", 20, 4, cells((0, 2, 1), (0, 3, 1), (1, 1, 1)), 2, 0),
        state("p", 22, 2, scores, 2, 1, 3),
    ]
    yield case(
        "the states of statistics with an average",
        "LABEL-5 WIRE-4",
        1,
        record("auroc", [[3, -1]], name="a", labels=[[1, 0]], average="macro"),
        record("classify", [1, 1], name="b", labels=[0, 0], classes=2, average="binary"),
        record(
            "classify", [[1, 1], [0, 0]], name="m", labels=[[1, 0]] * 2, classes=2, multilabel=True
        ),
        record("average_precision", [[3, -1]], name="p", labels=[0], average="weighted"),
        call("metrics.save", expect=of_metrics(*table)),
    )
    damaged = [
        state("m", 20, 1, cells((2, 1, 1)), 2, 0),
        state("m", 20, 1, cells((0, 0, 1)), 2, 0),
        state("m", 20, 1, cells((0, 4, 1)), 2, 0),
        state("m", 20, 1, cells((0, 1, -1)), 2, 0),
        state("m", 20, 0, cells((0, 1, 1)), 2, 0),
        state("m", 20, 1, cells((0, 1, 1)), 2, 4),
        state("b", 19, 1, cells((0, 1, 1)), 2, 5),
        state("p", 22, 2, scores, 1, 1, 2),
    ]
    yield case(
        "labels, outcomes and averages that cannot be",
        "LABEL-5 SAVE-5",
        1,
        record("sum", 4),
        (
            call("metrics.load", bytes=of_metrics(one), error=error("invalid_snapshot"))
            for one in damaged
        ),
        sync(expect={"x": whole(4, 1)}),
    )


def cases():
    for area in (
        averages,
        multilabel,
        means_over_columns,
        average_precisions,
        conflicts,
        encodings,
    ):
        yield from area()
