import math
from fractions import Fraction

import formulas
from encoding import count, integer, snapshot, term, text
from language import array, call, case, error, record, rounded, spread, still_works, texts


def check(on, *fields, **outcome):
    return call(
        "training.check", on, batch_size=2, fields=[{"name": "x"} | f for f in fields], **outcome
    )


def step_checks():
    sound = [
        {"length": 2},
        {"array": [2, 7]},
        {"scores": [2]},
        {"scores": [2, 1]},
        {"score": []},
        {"score": [1]},
    ]
    yield case("a sound step", "TRAIN-1", 2, check(None, *sound, exchanges=1))
    faults = {
        "a short list": {"length": 1},
        "an array of another batch": {"array": [3, 2]},
        "a scalar for an array": {"array": []},
        "scores in two columns": {"scores": [2, 2]},
        "a score shaped [1, 1]": {"score": [1, 1]},
        "two numbers for a score": {"score": [2]},
    }
    for name, field in faults.items():
        refused = error("invalid_step", 1)
        yield case(
            f"{name} on one rank",
            "TRAIN-1",
            3,
            check([0, 2], *sound, error=refused),
            check(1, field, error=refused),
            still_works(),
        )


def in_step():
    def vote(rank, has_batch, goes_on):
        return call(
            "training.lockstep",
            rank,
            value=has_batch,
            expect={"goes_on": goes_on, "filler": goes_on and not has_batch},
        )

    yield case(
        "two batches, one and none",
        "TRAIN-2",
        3,
        (vote(rank, step < 2 - rank, step < 2) for step in range(3) for rank in range(3)),
    )


def turns():
    def turn(wishes, **outcome):
        for rank, wish in enumerate(wishes.split()):
            yield call("training.turn", rank, wish=wish, steps=2, **outcome)

    stop = {"flush": False, "step": False, "lender": None}
    outcomes = {
        "batch filler filler": stop | {"step": True},
        "loan batch batch": stop | {"step": True, "lender": 1},
        "filler loan filler": stop,
        "batch flush loan": stop | {"flush": True},
        "close close flush": stop | {"flush": True},
        "close close close": stop,
    }
    for wishes, outcome in outcomes.items():
        yield case(f"the wishes {wishes}", "TRAIN-8", 3, turn(wishes, expect=outcome, exchanges=1))
    yield case(
        "only some ranks come to save",
        "TRAIN-8",
        3,
        turn("batch close filler", error=error("call_mismatch", 1)),
        still_works(),
    )


def early_stopping():
    def stopping(name, reports, **options):
        """Each report is what two ranks record, whether it is the best yet, and whether to stop."""
        return case(
            name,
            "TRAIN-3",
            2,
            call("training.new_stopping", name="x", **options),
            (
                [
                    spread("mean", *values),
                    call("training.sync_and_update", expect={"improved": improved, "stop": stop}),
                ]
                for values, improved, stop in reports
            ),
        )

    yield stopping(
        "the ranks' own values disagree on stopping",
        [((0.9, 0.6), True, False), ((0.5, 0.9), False, False), ((1.0, 0.5), False, True)],
        goal="maximize",
        patience=2,
    )
    yield stopping(
        "an improvement beats the minimum change",
        [((4, 4), True, False), ((3, 3), False, False), ((2, 3), True, False)],
        min_change=1,
        patience=2,
    )
    yield stopping("NaN is no improvement", [((math.nan, 1), False, False), ((1, 1), True, False)])
    yield stopping("NaN stops on request", [((math.nan, 1), False, True)], stop_on_nan=True)
    yield stopping(
        "an absent metric is passed over", [(([], []), False, False)], allow_absent=True, patience=1
    )
    yield case(
        "an absent metric is an error",
        "TRAIN-3",
        2,
        call("training.new_stopping", name="x"),
        record("mean", 1, name="y"),
        call("training.sync_and_update", error=error("unknown_name")),
    )


def resumed_stopping():
    def update(value, improved, stop=False):
        outcome = {"improved": improved, "stop": stop}
        return call("training.update_stopping", name="x", value=value, expect=outcome)

    def saved(best, since, stop=0, name="x", goal=0):
        return snapshot(3, text(name) + count(goal) + best + count(since) + count(stop)).hex()

    def load(state, **outcome):
        return call("training.load_stopping", bytes=state, **outcome)

    fresh = call("training.new_stopping", name="x", patience=2)
    halfway = saved(count(2) + term(0.594), 1)
    yield case(
        "early stopping follows a derived value",
        "TRAIN-3",
        1,
        [fresh, update(5.0, True), update(6.0, False), update(4.0, True)],
        call("training.update_stopping", name="y", value=1.0, error=error("unknown_name")),
    )
    yield case(
        "a resumed run knows its best value and its patience",
        "TRAIN-7",
        1,
        [fresh, call("training.save_stopping", expect=saved(count(0), 0))],
        [update(0.594, True), update(0.6, False), call("training.save_stopping", expect=halfway)],
        [fresh, load(halfway), update(0.657, False, stop=True)],
        call("training.save_stopping", expect=saved(count(2) + term(0.594), 2, stop=1)),
    )
    yield case(
        "a resumed run has its own patience",
        "TRAIN-7",
        1,
        [call("training.new_stopping", name="x", patience=3), load(halfway)],
        [update(0.657, False), update(0.657, False, stop=True)],
    )
    exact = saved(count(1) + integer(2**53 + 1), 0, stop=1)
    yield case(
        "a best integer is saved exactly, and a stop stays",
        "TRAIN-7",
        1,
        [fresh, load(exact), call("training.save_stopping", expect=exact)],
        update(2.0**53, True, stop=True),
    )
    yield case(
        "the state of something else changes nothing",
        "TRAIN-7",
        1,
        [fresh, load(halfway)],
        load(saved(count(0), 0, name="y"), error=error("invalid_argument")),
        load(saved(count(0), 0, goal=1), error=error("invalid_argument")),
        load(saved(count(2) + count(4), 0), error=error("invalid_snapshot")),
        load(snapshot(1, count(0)).hex(), error=error("invalid_snapshot")),
        call("training.save_stopping", expect=halfway),
    )


def moments(on, values, keys, *groups, correction=1, **options):
    """`groups` has the values of each row's key, over all ranks."""
    if "error" not in options:
        options["expect"] = {
            "mean": [rounded(formulas.average(g)) if g else math.nan for g in groups],
            "std": [
                formulas.root(formulas.variance(g, None, correction))
                if len(g) > correction
                else math.nan
                for g in groups
            ],
            "count": list(map(len, groups)),
        }
    return call(
        "training.moments_by_key", on, values=values, keys=keys, correction=correction, **options
    )


def by_key():
    prompt = [1, 2, 3, 6]
    yield case(
        "one prompt's rewards lie on two ranks",
        "TRAIN-4",
        2,
        moments(0, [1, 2], "p", prompt, prompt, rows_per_key=4),
        moments(1, [3, 6], "p", prompt, prompt, rows_per_key=4),
    )
    a, b = [0.1, 0.7], [5.0]
    yield case(
        "moments come back in the order of each rank's rows",
        "TRAIN-4",
        3,
        moments(0, [5.0, 0.1], texts("b", "a"), b, a),
        moments(1, [], []),
        moments(2, [0.7], texts("a"), a),
    )
    yield case(
        "masked and skipped rewards are rows of their key",
        "TRAIN-4",
        1,
        moments(
            0,
            [1, math.nan, 9, 9],
            [0, 0, 1, 1],
            [1],
            [1],
            [],
            [],
            correction=0,
            nan="skip",
            mask=[1, 1, 0, 0],
            rows_per_key=2,
        ),
    )
    yield case(
        "replicas hold the same rewards",
        "TRAIN-4 REPLICA-1",
        2,
        moments(None, [1, 3], 7, [1, 3], [1, 3], shard=0, rows_per_key=2),
    )
    pairs = [[key, key + 0.5] for key in range(16)]
    values, keys = [x for pair in pairs for x in pair], sorted([*range(16)] * 2)
    yield case(
        "moments are one exchange from the second step on",
        "TRAIN-4 AGREE-5",
        1,
        (moments(0, values, keys, *(pairs[key] for key in keys), exchanges=n) for n in (2, 1)),
    )
    refused = {"rows_per_key": 2, "error": error("incomplete_key", 1)}
    yield case(
        "a prompt lacks a reward",
        "TRAIN-4",
        2,
        moments(0, [1], [0], **refused),
        moments(1, [1, 1], [0, 1], **refused),
        still_works(),
    )
    yield case(
        "a reward for each row", "TRAIN-4", 1, moments(0, [[1]], [0], error=error("invalid_shape"))
    )


def whitening():
    def whitened(values, of, epsilon):
        scale = formulas.root(Fraction(rounded(formulas.variance(of))) + Fraction(epsilon))
        centre = Fraction(rounded(formulas.average(of)))
        return [rounded((Fraction(value) - centre) / Fraction(scale)) for value in values]

    def whiten(on, values, expected, **options):
        return call(
            "training.whiten", on, values=values, expect=array("float64", expected), **options
        )

    used = [0.1, 2.5, -7.0]
    yield case(
        "whitening by the statistics of all ranks",
        "TRAIN-5",
        2,
        whiten(0, [[0.1, 2.5]], [whitened([0.1, 2.5], used, 1e-8)]),
        whiten(1, [math.nan, -7.0], [0.0, *whitened([-7.0], used, 1e-8)], mask=[0, 1]),
    )
    yield case("equal values whiten to zero", "TRAIN-5", 2, whiten(None, [0.3], [0.0], epsilon=0))
    yield case("a lone value whitens to zero", "TRAIN-5", 1, whiten(0, [4], [0.0]))
    yield case(
        "one NaN spoils all",
        "TRAIN-5",
        2,
        whiten(0, [1.0], [math.nan]),
        whiten(1, [math.nan], [math.nan]),
    )


def token_counts():
    yield case(
        "the tokens of all micro-batches and ranks",
        "TRAIN-6",
        3,
        (
            call("training.count_tokens", rank, masks=masks, expect=8, exchanges=1)
            for rank, masks in enumerate([[[[1, 1, 0]], [[True]]], [[[1, 1, 1, 1, 1]]], []])
        ),
    )
    yield case(
        "replicas have the same tokens",
        "TRAIN-6 REPLICA-1",
        2,
        call("training.count_tokens", masks=[[1] * 5], shard=0, expect=5),
    )


def cases():
    for area in (
        step_checks,
        in_step,
        turns,
        early_stopping,
        resumed_stopping,
        by_key,
        whitening,
        token_counts,
    ):
        yield from area()
