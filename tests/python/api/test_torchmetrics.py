"""TorchMetrics objects under plans, roots and snapshots, and those that are refused."""

import pickle

import pytest
import torch
from torch import nn
from torchmetrics import CatMetric, MeanMetric, Metric, MetricCollection, R2Score, RunningMean
from torchmetrics.classification import (
    BinaryAccuracy,
    BinaryAUROC,
    BinaryAveragePrecision,
    BinaryStatScores,
)
from torchmetrics.image import PeakSignalNoiseRatio, StructuralSimilarityIndexMeasure
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance
from torchmetrics.regression import PearsonCorrCoef, WeightedMeanAbsolutePercentageError
from torchmetrics.text import Perplexity

import rankwise as rw
from raising import raises
from rankwise._torchmetrics import adapted

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")

SOLO = rw.Group.solo()
N = 7
SEEDED = torch.Generator().manual_seed(0)
X, Y = torch.randn(2, N, generator=SEEDED)
IMAGES = torch.rand(2, N, 3, 32, 32, generator=SEEDED)


def both():
    """The rows of the first keep their inputs, and those of the second their states."""
    return {"pearson": PearsonCorrCoef(), "psnr": PeakSignalNoiseRatio(1.0)}


def record(rows, ids):
    rows.update("pearson", X[ids], target=Y[ids])
    rows.update("psnr", *IMAGES[:, ids])


def alone(metric, *inputs):
    metric.update(*inputs)
    return metric.compute()


def adapted_value(metric, *inputs, batches=([0, 1, 2], [3, 4, 5], [6])):
    evaluation = rw.Evaluation(SOLO, torchmetrics={"m": metric})
    for ids in batches:
        evaluation.batch(ids).update("m", *(column[ids] for column in inputs))
    return evaluation.finish().torchmetrics["m"]


@pytest.fixture(scope="module")
def expected():
    psnr = adapted_value(PeakSignalNoiseRatio(1.0), *IMAGES)
    assert psnr == pytest.approx(alone(PeakSignalNoiseRatio(1.0), *IMAGES), rel=1e-6)
    return {"pearson": alone(PearsonCorrCoef(), X, Y), "psnr": psnr}


def follow_plan(evaluation, rank, steps=None):
    for ids in evaluation.plan.batches(rank)[:steps]:
        record(evaluation.batch(), ids)


@pytest.mark.parametrize("world", [1, 2, 3, 8])
@pytest.mark.parametrize("kind", ["distributed_sampler", "batch_shard", "strided", "contiguous"])
def test_the_bits_are_the_same_at_any_world_size(kind, world, expected):
    plan = getattr(rw.Plan, kind)(N, batch_size=2, world_size=world)

    def program(group):
        evaluation = rw.Evaluation(group, plan=plan, torchmetrics=both())
        follow_plan(evaluation, group.rank)
        return evaluation.finish().torchmetrics

    assert rw.simulate(world, program) == [expected] * world


@pytest.mark.parametrize("root", [None, 0, 2])
def test_an_empty_rank_gets_the_value_and_own_records_stay_apart(root, expected):
    def program(group):
        evaluation = rw.Evaluation(group, size=N, root=root, torchmetrics=both())
        for ids in [[], [[6, 5], [4], [0, 1]], [[2, 3]]][group.rank]:
            rows = evaluation.batch([f"sample {i}" for i in ids])
            record(rows, ids)
            rows.collect("psnr", ids)
            rows.sum("pearson", ids)
        result = evaluation.finish()
        assert result.rows == ({"psnr": list(range(N))} if root in (None, group.rank) else {})
        assert result.metrics == {"pearson": 21}
        assert pickle.loads(pickle.dumps(result)).torchmetrics == expected
        return result.torchmetrics

    assert rw.simulate(3, program) == [expected] * 3


def test_the_batches_that_keep_ranks_in_step_count_for_nothing(expected):
    def program(group):
        evaluation = rw.Evaluation(group, size=N, torchmetrics=both())
        loader = [[[0, 1], [2, 3], [4, 5]], [[6]], []][group.rank]
        for ids, rows in evaluation.over(loader, ids=list):
            record(rows, ids)
        return evaluation.finish().torchmetrics

    assert rw.simulate(3, program) == [expected] * 3


@pytest.mark.parametrize("root", [None, 1])
@pytest.mark.parametrize("steps", [1, None], ids=["midway", "with nothing left"])
def test_a_pass_resumes_at_another_world_size(steps, root, expected):
    def start(group):
        plan = rw.Plan.distributed_sampler(N, batch_size=2, world_size=group.size)
        return rw.Evaluation(group, plan=plan, root=root, torchmetrics=both())

    def save(group):
        follow_plan(evaluation := start(group), group.rank, steps)
        return evaluation.save()

    def resume(group):
        (evaluation := start(group)).load(snapshot)
        follow_plan(evaluation, group.rank)
        return evaluation.finish().torchmetrics

    snapshot = rw.simulate(2, save)[1]
    assert rw.simulate(3, resume) == [expected] * 3


def test_a_batch_is_tried_again_and_an_evaluation_used_again(expected):
    evaluation = rw.Evaluation(SOLO, torchmetrics=both())
    for _ in range(2):
        rows = evaluation.batch(range(N))
        rows.update("pearson", Y, Y)
        with raises("invalid_name", "collected for this batch already"):
            rows.update("pearson", Y, Y)
        rows.discard()
        record(rows, list(range(N)))
        record(evaluation.batch([]), [])
        assert evaluation.local().torchmetrics == expected
        assert evaluation.finish().torchmetrics == expected
    assert evaluation.finish().torchmetrics == {}


def test_a_collection_in_use_is_neither_counted_nor_changed():
    def collection():
        return MetricCollection([BinaryAUROC(), BinaryAveragePrecision()])

    used = collection()
    used.update(Y, X > 0)
    used(Y.clone().requires_grad_(), X > 0)
    assert len(used.compute_groups) == 1
    before = used.compute()
    many = torch.randn(2, N, 4000, generator=SEEDED)
    for scores, labels in [(X, Y > 0), (many[0], many[1] > 0)]:
        assert adapted_value(used, scores, labels) == alone(collection(), scores, labels)
    assert used.BinaryAUROC.update_count == 2
    assert len(used.BinaryAUROC.preds) == 2
    assert used.compute() == before


def test_large_rows_do_not_keep_their_inputs():
    logits = torch.randn(N, 16, 2000, generator=SEEDED)
    evaluation = rw.Evaluation(SOLO, torchmetrics={"perplexity": Perplexity()})
    evaluation.batch(range(N)).update("perplexity", logits, logits.argmax(2))
    assert len(evaluation.save()) < 200 * N


def test_rows_past_the_size_of_one_update_are_fed_in_order(monkeypatch):
    monkeypatch.setattr(adapted, "UPDATE_BYTES", 10)
    assert adapted_value(CatMetric(), X).equal(X)
    assert adapted_value(MeanOfBatches(), X) == pytest.approx(
        (X[:2].mean() + X[2:4].mean() + X[4:].mean()) / 3
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_sums_of_a_dataset_are_not_taken_in_16_bits(dtype):
    # Each batch's sum fits in float16, and that of all rows does not.
    target = (20 + torch.rand(N, 1000, generator=SEEDED)).to(dtype)
    predicted = target + 1
    error = (predicted.double() - target.double()).abs().sum() / target.double().sum()
    value = adapted_value(WeightedMeanAbsolutePercentageError(), predicted, target)
    assert value.item() == pytest.approx(error.item(), rel=1e-6)
    # Counts stay as TorchMetrics gives them, though the sigmoid of a tiny logit rounds to 0.5.
    logits = torch.tensor([-1.0] + [1e-4] * (N - 1), dtype=dtype)
    assert adapted_value(BinaryAccuracy(), logits, logits > 0) == pytest.approx(1 / N)


def test_a_large_row_that_raised_does_not_fail_its_retry():
    evaluation = rw.Evaluation(SOLO, torchmetrics={"m": BinaryAccuracy()})
    scores = torch.ones(1, 9000)
    for sample in range(2):
        rows = evaluation.batch([sample])
        with pytest.raises(RuntimeError, match="values in `target`"), rows:
            rows.update("m", scores, 255 * scores.long())
        rows.update("m", scores, sample * scores.long())
    assert evaluation.finish().torchmetrics == {"m": 0.5}


def test_small_and_large_rows_meet_in_one_pass():
    values = [torch.rand(1, length, generator=SEEDED) for length in (5, 5000, 6000, 3, 5)]
    evaluation = rw.Evaluation(SOLO, torchmetrics={"mean": MeanMetric(), "all": CatMetric()})
    for sample, row in enumerate(values):
        rows = evaluation.batch([sample])
        rows.update("mean", row)
        rows.update("all", [row[0, :1].item()])
    result = evaluation.finish().torchmetrics
    assert result["mean"] == pytest.approx(torch.cat(values, dim=1).mean(), rel=1e-6)
    assert result["all"].tolist() == [row[0, 0] for row in values]


def test_logits_in_rows_of_several_lengths_are_right_or_refused():
    # Alone in an update, sample 2 would pass for probabilities.
    wide, narrow = [[-2.0, 3.0], [0.25, 0.25]], [[-1.0], [0.25]]

    def value(metric, convert):
        evaluation = rw.Evaluation(SOLO, torchmetrics={"m": metric})
        for ids, logits in [([0, 2], wide), ([1, 3], narrow)]:
            scores = torch.tensor(logits)
            evaluation.batch(ids).update("m", convert(scores), scores > 0)
        return evaluation.finish().torchmetrics["m"]

    assert value(BinaryStatScores(), torch.clone).tolist() == [4, 0, 2, 0, 4]
    with raises("invalid_argument", "several shapes.* pass probabilities"):
        value(BinaryAUROC(), torch.clone)
    assert value(BinaryAUROC(), torch.sigmoid) == 1


def network():
    torch.manual_seed(0)
    made = nn.Sequential(nn.AvgPool2d(16), nn.Flatten(), nn.Linear(12, 3))
    made.num_features = 3
    return made


def fed_real_and_fake(metric, real, fake):
    evaluation = rw.Evaluation(SOLO, torchmetrics={"m": metric})
    for ids in [[0, 1, 2, 3], [4, 5, 6]]:
        rows = evaluation.batch(ids)
        rows.update("m", real[ids], real=True)
        rows.update("m", fake[ids], real=False)
    return evaluation.finish().torchmetrics["m"]


def test_a_metric_that_samples_has_a_generator_of_its_own():
    kid = KernelInceptionDistance(network(), subsets=3, subset_size=4)
    generator = torch.get_rng_state()
    value = fed_real_and_fake(kid, *IMAGES)
    assert torch.get_rng_state().equal(generator)
    kid.update(IMAGES[0], real=True)
    torch.manual_seed(0)
    torch.testing.assert_close(value, alone(kid, IMAGES[1], False))


def test_fid_is_refused_with_its_network_and_taken_without():
    fid = FrechetInceptionDistance(network())
    with raises("invalid_argument", "sets 'orig_dtype'.* run the network yourself"):
        fed_real_and_fake(fid, *IMAGES)
    features = nn.Identity()
    features.num_features = 3
    value = fed_real_and_fake(FrechetInceptionDistance(features), *map(fid.inception, IMAGES))
    fid.update(IMAGES[0], real=True)
    assert value == alone(fid, IMAGES[1], False)


def test_real_features_that_outlive_a_reset_are_refused():
    kid = KernelInceptionDistance(network(), reset_real_features=False)
    rw.Evaluation(SOLO, torchmetrics={"m": kid})
    kid.update(IMAGES[0], real=True)
    with raises("invalid_argument", "keeps 'real_features' through its reset"):
        rw.Evaluation(SOLO, torchmetrics={"m": kid})


def test_text_keeps_its_inputs_beside_a_network_and_a_tokenizer_is_not_copied():
    class Tokenizer:
        __module__ = "transformers.tokenization"

        def __deepcopy__(self, memo):
            raise AssertionError

    class LastWord(MeanMetric):
        def update(self, words):
            self.word = words[-1]  # BERTScore also sets what is no state.

        def compute(self):
            return self.word

    metric = LastWord()
    metric.model, metric.tokenizer = network(), Tokenizer()
    evaluation = rw.Evaluation(SOLO, torchmetrics={"m": metric})
    evaluation.batch([1, 0]).update("m", ["out", "tide"])
    assert evaluation.finish().torchmetrics == {"m": "out"}


class MeanOfBatches(Metric):
    def __init__(self):
        super().__init__()
        self.add_state("means", torch.tensor(0.0), "sum")
        self.add_state("batches", torch.tensor(0), "sum")

    def update(self, values):
        self.means += values.mean()
        self.batches += 1

    def compute(self):
        return self.means / self.batches


class LastOnly(MeanOfBatches):
    def update(self, values):
        self.means = values[-1].mean()


class WithPlainList(MeanOfBatches):
    def __init__(self):
        super().__init__()
        self.seen = []

    def update(self, values):
        self.seen.append(values.mean())


@pytest.mark.parametrize(
    ("metric", "inputs", "ids", "cause"),
    [
        (MeanOfBatches(), IMAGES[:1].flatten(2).repeat(1, 1, 2), [0, 1], "do not add up"),
        (LastOnly(), IMAGES[:1].flatten(2).repeat(1, 1, 2), [0], "do not add up"),
        (WithPlainList(), IMAGES[:1].flatten(2).repeat(1, 1, 2), [0, 1], "sets 'seen'"),
    ],
)
def test_large_rows_that_do_not_merge_are_refused_at_once(metric, inputs, ids, cause):
    evaluation = rw.Evaluation(SOLO, torchmetrics={"m": metric})
    with raises("invalid_argument", f"{cause}.* rows.collect", rw.InputError):
        evaluation.batch(ids).update("m", *inputs[:, ids])
    assert evaluation.local().torchmetrics == {}


def test_a_state_without_a_known_reduction_is_refused():
    metric = MeanOfBatches()
    metric.add_state("means", torch.tensor(0.0), "mean")
    with raises("invalid_argument", "its state 'means' is no list, sum"):
        adapted_value(metric, torch.ones(N, 5000))


def test_ssim_that_takes_its_range_from_the_batch_is_caught():
    def dimmed(brightness):
        images = IMAGES.clone()
        images[:, 1] *= brightness
        return images

    with raises("invalid_argument", "fix a setting such as data_range"):
        adapted_value(StructuralSimilarityIndexMeasure(), *dimmed(0.05))
    with raises("invalid_argument", "fix a setting such as data_range"):
        adapted_value(StructuralSimilarityIndexMeasure(), *dimmed(0.05), batches=[[0], [1]])
    with pytest.warns(rw.GuessWarning, match="may depend on how rows are batched") as caught:
        adapted_value(StructuralSimilarityIndexMeasure(), *dimmed(0.99))
    assert len(caught) == 1
    assert adapted_value(StructuralSimilarityIndexMeasure(data_range=1.0), *dimmed(0.05)) == (
        pytest.approx(alone(StructuralSimilarityIndexMeasure(data_range=1.0), *dimmed(0.05)), 1e-5)
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"torchmetrics": MeanMetric()}, "Give a dict"),
        ({"torchmetrics": {"m": MeanMetric}}, "Give a Metric"),
        ({"torchmetrics": {"m": RunningMean(3)}}, "history of calls"),
        ({"torchmetrics": {"m": MeanMetric()}, "sink": print}, "second Evaluation"),
    ],
)
def test_what_cannot_work_is_refused_before_the_pass(options, words):
    with raises("invalid_argument", words, rw.InputError):
        rw.Evaluation(SOLO, **options)


@pytest.mark.parametrize(
    ("name", "arguments", "code", "words"),
    [
        ("other", [X], "unknown_name", r"only \['m'\]"),
        ("m", [], "invalid_argument", "has no rows"),
        ("m", [X[:2]], "invalid_shape", r"arguments\[0\] has length 2, but the batch has 7"),
        ("m", [X.mean()], "invalid_shape", "filler can be left out"),
        ("m", [X, 7], "invalid_shape", r"arguments\[1\] is one int"),
        ("m", [X, X.numpy()], "invalid_argument", "ndarray, and TorchMetrics takes tensors"),
    ],
)
def test_arguments_need_an_entry_for_each_row(name, arguments, code, words):
    rows = rw.Evaluation(SOLO, torchmetrics={"m": MeanMetric()}).batch(range(N))
    with raises(code, words, rw.InputError):
        rows.update(name, *arguments)


def test_the_metric_s_own_checks_run_on_the_spot():
    evaluation = rw.Evaluation(SOLO, torchmetrics={"m": BinaryAccuracy()})
    rows = evaluation.batch(range(N))
    with pytest.raises(RuntimeError, match="values in `target`"):
        rows.update("m", X, torch.arange(N))
    rows.update("m", X, Y > 0)
    assert evaluation.finish().torchmetrics == {"m": alone(BinaryAccuracy(), X, Y > 0)}


def test_a_metric_that_misses_a_batch_is_an_error():
    evaluation = rw.Evaluation(SOLO, torchmetrics=both())
    record(evaluation.batch([0, 1]), [0, 1])
    evaluation.batch([2]).update("pearson", X[2:3], Y[2:3])
    with raises("incomplete_field", "psnr"):
        evaluation.finish()


def test_a_compute_that_raises_fails_every_rank_and_loses_nothing():
    def program(group):
        metrics = {"r2": R2Score(), "mean": MeanMetric()}
        with rw.Evaluation(group, torchmetrics=metrics) as evaluation:
            if group.rank == 1:
                rows = evaluation.batch([0])
                rows.update("r2", X[:1], Y[:1])
                rows.update("mean", X[:1])
            with pytest.raises(rw.AgreedError if group.rank else ValueError, match="two samples"):
                evaluation.finish()
            evaluation.discard("r2")
            return evaluation.finish().torchmetrics

    assert rw.simulate(2, program) == [{"mean": X[0]}] * 2


def test_settings_that_differ_between_ranks_are_named():
    def program(group):
        metrics = {"psnr": PeakSignalNoiseRatio(1.0 + group.rank)}
        with raises("call_mismatch", r"data_range=1.0\), but rank 1 .*=2.0", rw.AgreedError):
            rw.Evaluation(group, torchmetrics=metrics).finish()

    rw.simulate(2, program)


def test_an_empty_rank_without_the_metrics_is_an_agreed_error():
    def program(group):
        metrics = None if group.rank else {"mean": MeanMetric()}
        with raises("call_mismatch", "with torchmetrics", rw.AgreedError):
            rw.Evaluation(group, torchmetrics=metrics).finish()

    rw.simulate(2, program)


def test_saved_states_do_not_pass_for_those_of_other_settings():
    saved = rw.Evaluation(SOLO, torchmetrics={"psnr": PeakSignalNoiseRatio((0.0, 0.5))})
    saved.batch(range(N)).update("psnr", *IMAGES)
    resumed = rw.Evaluation(SOLO, torchmetrics={"psnr": PeakSignalNoiseRatio(1.0)})
    resumed.load(saved.save())
    with raises("invalid_argument", "settings that the snapshot was made with"):
        resumed.finish()


def test_a_driver_computes_from_its_workers_states():
    driver = rw.Evaluation(SOLO, size=N, torchmetrics=both())
    for ids in ([5, 6], [0, 1, 2], [2, 3, 4]):
        worker = rw.Evaluation(SOLO, torchmetrics=both())
        record(worker.batch(ids), ids)
        driver.absorb(worker.take())
    whole = rw.Evaluation(SOLO, torchmetrics=both())
    record(whole.batch(range(N)), list(range(N)))
    values = driver.finish().torchmetrics
    assert values == whole.finish().torchmetrics
    assert values["pearson"] == alone(PearsonCorrCoef(), X, Y)


@pytest.mark.parametrize(("give", "take"), [("take", "absorb"), ("save", "load")])
@pytest.mark.parametrize(
    ("theirs", "ours", "words"),
    [
        (["m"], ["n"], r"\['m'\].*\['n'\]"),
        (["m"], ["m", "n"], r"\['m'\].*\['m', 'n'\]"),
        (["m", "x" * 2000 + "a"], ["m", "x" * 2000 + "b"], "checksum.*checksum"),
    ],
)
def test_rows_for_other_metrics_are_refused(theirs, ours, words, give, take):
    worker, driver = (
        rw.Evaluation(SOLO, torchmetrics=dict.fromkeys(names, MeanMetric()))
        for names in (theirs, ours)
    )
    worker.batch(range(N)).update("m", X)
    with raises("invalid_argument", words, rw.InputError):
        getattr(driver, take)(getattr(worker, give)())


@pytest.mark.parametrize("root", [None, 1])
@pytest.mark.parametrize(("give", "take"), [("take", "absorb"), ("save", "load")])
def test_discard_finds_the_flagged_updates_of_another_process(give, take, root):
    class Flagged(MeanMetric):
        def update(self, values, real):
            super().update(values)

    def start(group, root):
        return rw.Evaluation(group, root=root, torchmetrics={"m": Flagged(), "all": CatMetric()})

    rows = (worker := start(SOLO, None)).batch(range(N))
    rows.update("m", X, real=True)
    rows.update("all", X)
    state = getattr(worker, give)()

    def program(group):
        evaluation = start(group, root)
        if take == "load" or group.rank == 0:
            getattr(evaluation, take)(state)
        evaluation.discard("m")
        return list(evaluation.finish().torchmetrics)

    assert rw.simulate(2, program) == [["all"]] * 2
