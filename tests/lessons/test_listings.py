"""The page's Python listings run on real processes, and give what their figures show."""

import json
import os
import subprocess
from statistics import mean

import pytest

from launching import launch, preload

PASS = {"scores": "index", "shuffle": False, "drop-last": False, "fault": "none", "ranks": 2}


GRIDS = [(2, 1, 1), (1, 2, 1), (1, 1, 2)]  # Data, context, tensor.


def run_rank():
    # Only the ranks need the slow imports.
    from real_listings import run_and_trace

    return run_and_trace(GRIDS)


@pytest.fixture(scope="module")
def ranks():
    preload(
        "accelerate",
        "lightning.pytorch",
        "rankwise.lightning",
        "rankwise.trainer",
        "transformers.trainer",
    )
    return launch(2, run_rank)


@pytest.fixture(scope="module")
def real(ranks):
    """Rank 0's results."""
    return ranks[0][0]


def lesson(name, settings):
    request = json.dumps({"lesson": name} | settings)
    output = subprocess.check_output(os.environ["RANKWISE_LESSONS"], input=request, text=True)
    return json.loads(output)["result"]


def shown(result, side="usual"):
    headline = result.get("comparison", result)[side]["answer"]["headline"]
    return pytest.approx(float(headline), abs=6e-4)


def evaluation(recipe, sampler, batch):
    settings = {"recipe": recipe, "sampler": sampler, "batch": batch, "samples": 7}
    return lesson("evaluation", PASS | settings)


def test_every_listing_runs(ranks):
    assert ranks[0][1] == set()


@pytest.mark.parametrize("sampler", ["torch", "accelerate"])
def test_the_last_batch(real, sampler):
    figure = evaluation("gather-each-step", sampler, 3)
    assert real[f"last-batch-{sampler}"] == shown(figure)
    assert real["our last-batch"] == shown(figure, "rankwise")


@pytest.mark.parametrize(
    ("recipe", "batch"),
    [("gather-at-end", 2), ("gather-and-cut", 2), ("for-metrics", 3), ("for-metrics-once", 3)],
)
def test_order(real, recipe, batch):
    figure = evaluation(recipe, "torch", batch)
    for name, side in ((recipe, "usual"), ("our order", "rankwise")):
        assert real[name] == [cell["id"] for cell in figure[side]["result"]["cells"]]


@pytest.mark.parametrize("recipe", ["rank-0", "mean-of-means"])
def test_means(real, recipe):
    tokens = {"tokens-0": 10, "tokens-1": 1000, "loss-0": 4, "loss-1": 1}
    figure = lesson("means", {"recipe": recipe} | tokens)
    assert real[recipe] == shown(figure)
    assert real["our means"] == shown(figure, "rankwise")


def test_padding_is_not_counted(real):
    assert [real[name] for name in ("pad-maximum", "pad-longest", "our shapes")] == [7, 7, 7]
    # Unequal shapes would abort, so this one had the first two columns.
    assert real["pad-none"] == 6


def test_agreement(ranks, real):
    stop = lesson("agreement", {"story": "early-stop", "ranks": 2, "patience": 2})
    assert [results["early-stop"] for results, _ in ranks] == [int(stop["truth"]["headline"]), 6]
    assert [results["our early-stop"] for results, _ in ranks] == [shown(stop, "rankwise")] * 2
    names = lesson("agreement", {"story": "name-order", "ranks": 2})
    assert [real["names"], real["our names"]] == [shown(names), shown(names, "rankwise")]


@pytest.mark.parametrize("name", ["uneven", "training"])
def test_streams(real, name):
    def figure(first, second):
        batches = {"batches-0": first, "batches-1": second}
        return lesson("uneven", batches | {"training": name == "training"})

    assert real[name] == shown(figure(2, 2))
    assert real[f"our {name}"] == shown(figure(5, 3), "rankwise")


def test_rewards(real):
    assert real["malformed"] == shown(lesson("malformed", {"flaw": "none"}))
    assert real["our malformed"] == shown(lesson("malformed", {"flaw": "stride"}), "rankwise")


def test_float32_loses_what_float64_keeps(real):
    assert real["float32"] == pytest.approx(2**24 / 3, abs=0.25)
    assert real["float64"] == real["our rounding"] == mean([2**24, 1, 1])


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("recipe", ["all-ranks", "data-ranks", "one-copy"])
def test_replicas(real, recipe, grid):
    sizes = dict(zip(("data", "context", "tensor"), grid, strict=True))
    figure = lesson("replicas", sizes | {"recipe": recipe})
    assert real[recipe, grid] == shown(figure)
    assert real["our replicas", grid] == shown(figure, "rankwise")


def test_each_trainers_fix_counts_every_sample_once(real):
    for name in ("pytorch", "accelerate", "trainer", "lightning"):
        assert real[f"our {name}"] == 3
    assert real["our pytorch rows"] == real["our accelerate rows"] == list(range(7))


def test_sync_dist_is_lightnings(real):
    assert real["sync-dist"] == 2.625 == shown(evaluation("sync-dist", "torch", 2))
    column = {"text": "1\n" * 9, "decimal": "detect", "sampler": "unpadded", "batch": 5}
    trial = lesson("column", PASS | column)["trials"]["sync-dist"]
    assert real["sync-dist of ones"] == 1.125 == float(trial["answer"]["headline"])
