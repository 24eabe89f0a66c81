"""The statistics of the specification, from their definitions and in exact fractions."""

import math
from collections import Counter
from fractions import Fraction

from language import average, exact_weights, real, rounded


def variance(values, weights=None, correction=1):
    """In two passes, where rankwise makes one."""
    centre, weights = average(values, weights), exact_weights(values, weights)
    samples = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    squares = [(Fraction(value) - centre) ** 2 for value in values]
    return average(squares, weights) * samples / (samples - correction)


def root(exact):
    """Rounded once. Half a unit stands for any remainder, far below the last place of a float."""
    scale = 2**1200
    below = math.isqrt(math.floor(exact * scale**2))
    return rounded(Fraction(2 * below + (Fraction(below, scale) ** 2 != exact), 2 * scale))


def quantile(values, q):
    ordered, place = sorted(map(Fraction, values)), Fraction((len(values) - 1) * q)
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return rounded(low + (high - low) * (place % 1))


def area(scores, positive, weights=None):
    """Each positive against all the negatives. None if either side is empty."""
    sides = {True: Counter(), False: Counter()}
    for score, side, weight in zip(scores, positive, exact_weights(scores, weights), strict=True):
        sides[bool(side)][score] += weight
    if not sides[True] or not sides[False]:
        return None
    wins, beaten = 0, 0
    for score in sorted({*scores}):
        wins += sides[True][score] * (beaten + Fraction(sides[False][score]) / 2)
        beaten += sides[False][score]
    return rounded(wins / (sides[True].total() * sides[False].total()))


def mean_area(scores, labels, weights=None):
    areas = [
        area(column, [label == number for label in labels], weights)
        for number, column in enumerate(zip(*scores, strict=True))
    ]
    return rounded(average([one for one in areas if one is not None]))


def classification(predictions, labels, classes, weights=None, name="x"):
    """What a report has for it."""
    matrix = [[Fraction(0)] * classes for _ in range(classes)]
    for p, label, weight in zip(predictions, labels, exact_weights(labels, weights), strict=True):
        matrix[label][p] += weight
    correct = [matrix[i][i] for i in range(classes)]
    support, predicted = list(map(sum, matrix)), list(map(sum, zip(*matrix, strict=True)))
    either = [(a + b) / 2 for a, b in zip(support, predicted, strict=True)]

    confusion = {"matrix": [list(map(rounded, row)) for row in matrix]}
    results = {"accuracy": sum(correct) / sum(support)}
    for score, totals in {"precision": predicted, "recall": support, "f1": either}.items():
        scores = [rounded(a / b) if b else 0.0 for a, b in zip(correct, totals, strict=True)]
        confusion[score] = scores
        results[f"{score}_macro"] = average(scores, [total > 0 for total in either])
        results[f"{score}_weighted"] = average(scores, support)
    named = {f"{name}/{key}": real(rounded(x), len(labels)) for key, x in results.items()}
    return {name: {"confusion": confusion}} | named
