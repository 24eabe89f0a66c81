"""The rules for samples, from their definitions and in exact fractions."""

import math
from fractions import Fraction
from itertools import accumulate, combinations

from encoding import checksum, count, text
from formulas import quantile
from language import average, exact_weights, rounded

POISSON = [Fraction(1, math.factorial(j)) for j in range(40)]
STEPS = [2**32 * below // sum(POISSON) for below in accumulate(POISSON[:12])]


def pass_at_k(correct, k):
    n, c = len(correct), int(sum(correct))
    return rounded(1 - Fraction(math.comb(n - c, k), math.comb(n, k)))


def best_of_k(scores, k):
    """By trying every choice."""
    return rounded(average([max(choice) for choice in combinations(scores, k)]))


def share_of_score(score):
    return Fraction(score), 1


def share_of_mean(values, weights=None):
    weight = sum(exact_weights(values, weights))
    return average(values, weights) * weight, weight


def splitmix64(state):
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def draws(id, seed, resamples):
    outputs = splitmix64(checksum(count(seed) + text(str(id))))
    uniforms = (next(outputs) >> 32 for _ in range(resamples))
    return [sum(uniform >= step for step in STEPS) for uniform in uniforms]


def results(shares, interval=None, seed=0, resamples=1000):
    """From each id's (sum, weight), the results by what follows the metric's name."""

    def mean(times):
        taken = [(d, share) for d, share in zip(times, shares.values(), strict=True) if d]
        return rounded(sum(d * s for d, (s, _) in taken) / sum(d * w for d, (_, w) in taken))

    found = {"": mean([1] * len(shares))}
    if interval and len(shares) > 1:
        by_resample = zip(*(draws(id, seed, resamples) for id in shares), strict=True)
        means = [mean(times) for times in by_resample if any(times)]
        found["/low"] = quantile(means, rounded((1 - Fraction(interval)) / 2))
        found["/high"] = quantile(means, rounded((1 + Fraction(interval)) / 2))
    return found
