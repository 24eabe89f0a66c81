"""TorchMetrics' classes, on three ranks with a padding sampler, against the same class alone."""

import random
from functools import cache, partial

import pytest
import torch
import torchmetrics as tm
from torch.utils.data import DataLoader, DistributedSampler
from torchmetrics import audio, clustering, detection, image, segmentation, text, wrappers
from torchmetrics import classification as c
from torchmetrics import regression as r
from torchmetrics import retrieval as ir

import rankwise as rw

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")

N = 13  # Three ranks get two samples of filler.
SEEDED = torch.Generator().manual_seed(1)
rand, randn = partial(torch.rand, generator=SEEDED), partial(torch.randn, generator=SEEDED)
WORDS = random.Random(1)


def labels(classes, *shape):
    return torch.randint(classes, shape, generator=SEEDED)


def sentence():
    return " ".join(WORDS.choices(["the", "tide", "is", "out"], k=WORDS.randint(4, 8)))


def detections(sample):
    count = sample % 4
    corners = 20 * rand(count, 2)
    boxes = torch.cat([corners, corners + 30 + 20 * rand(count, 2)], dim=1)
    truth = {"boxes": boxes, "labels": labels(2, count)}
    return truth | {"boxes": boxes + 8 * rand(count, 4), "scores": rand(count)}, truth


def instances(sample):
    masks = rand(1 + sample % 2, 128, 128) < 0.5
    truth = {"masks": masks, "labels": labels(2, len(masks))}
    flips = rand(masks.shape) < sample / 40
    return truth | {"masks": masks ^ flips, "scores": rand(len(masks))}, truth


def noisy(*shape):
    clean = rand(shape)
    return (clean + 0.1 * randn(shape)).clamp(0, 1), clean


def columns(make):
    return tuple(map(list, zip(*map(make, range(N)), strict=True)))


said, meant = [sentence() for _ in range(N)], [sentence() for _ in range(N)]
# Some of these logits lie between 0 and 1, where TorchMetrics would take one for a probability.
BINARY = randn(N), labels(2, N)
MULTICLASS = randn(N, 4), torch.arange(N) % 4
MULTILABEL = randn(N, 3), labels(2, N, 3)
NUMBERS = 0.1 + rand(N), 0.1 + rand(N)
VECTORS = rand(N, 3).softmax(1), rand(N, 3).softmax(1)
SENTENCES = said, meant
REFERENCES = said, [[each, sentence()] for each in meant]
QUERIES = rand(N), labels(2, N), labels(3, N)
THUMBNAILS = noisy(N, 3, 16, 16)
BOXES = columns(detections)
ANSWERS = columns(
    lambda i: (
        {"prediction_text": said[i], "id": str(i)},
        {"answers": {"answer_start": [0], "text": [meant[i]]}, "id": str(i)},
    )
)
IMAGES = noisy(N, 3, 32, 32)
PIXELS = randn(N, 3, 40, 40), labels(3, N, 40, 40)
MASKS = labels(3, N, 40, 40), labels(3, N, 40, 40)


def each(inputs, *classes, **options):
    return [(partial(kind, **options), inputs) for kind in classes]


def stats(classes=4):
    kinds = (
        c.MulticlassPrecision,
        c.MulticlassRecall,
        c.MulticlassAUROC,
        c.MulticlassAveragePrecision,
    )
    return tm.MetricCollection([kind(classes) for kind in kinds], prefix="val/")


def composed():
    return r.MeanSquaredError() / r.MeanAbsoluteError()


# Their rows keep their inputs, or states that are only counted or listed.
TO_THE_BIT = [
    *each(BINARY, c.BinaryAccuracy, c.BinaryF1Score, c.BinaryAUROC, c.BinaryAveragePrecision),
    *each(BINARY, c.BinaryCalibrationError, c.BinaryMatthewsCorrCoef, c.BinaryHingeLoss),
    *each(BINARY, c.BinaryROC, c.BinarySpecificity),
    *each(BINARY, c.BinaryPrecisionRecallCurve, thresholds=5),
    *each(MULTICLASS, c.MulticlassAccuracy, num_classes=4, top_k=2),
    *each(MULTICLASS, c.MulticlassF1Score, num_classes=4, average=None),
    *each(MULTICLASS, c.MulticlassConfusionMatrix, c.MulticlassCohenKappa, num_classes=4),
    *each(MULTILABEL, c.MultilabelAUROC, c.MultilabelF1Score, c.MultilabelExactMatch, num_labels=3),
    *each(MULTILABEL, c.MultilabelRankingLoss, c.MultilabelHammingDistance, num_labels=3),
    *each(NUMBERS, r.MeanSquaredError, r.MeanAbsoluteError, r.R2Score, r.ExplainedVariance),
    *each(NUMBERS, r.PearsonCorrCoef, r.SpearmanCorrCoef, r.KendallRankCorrCoef),
    *each(NUMBERS, r.ConcordanceCorrCoef, r.NormalizedRootMeanSquaredError, r.LogCoshError),
    *each(NUMBERS, tm.MeanMetric, composed),
    *each(NUMBERS[:1], tm.MaxMetric, tm.CatMetric),
    *each(VECTORS, r.CosineSimilarity, r.KLDivergence, reduction="none"),
    *each(SENTENCES, text.WordErrorRate, text.CharErrorRate, text.EditDistance, text.WordInfoLost),
    *each(REFERENCES, text.BLEUScore, text.SacreBLEUScore, text.TranslationEditRate),
    *each(REFERENCES, text.CHRFScore, n_char_order=1, return_sentence_level_score=True),
    *each(REFERENCES, text.ROUGEScore, rouge_keys=("rouge1", "rougeL")),
    *each(ANSWERS, text.SQuAD),
    *each(QUERIES, ir.RetrievalMAP, ir.RetrievalMRR, ir.RetrievalNormalizedDCG),
    *each(QUERIES, ir.RetrievalPrecision, ir.RetrievalRecall, ir.RetrievalHitRate, top_k=2),
    *each(THUMBNAILS, image.StructuralSimilarityIndexMeasure, image.UniversalImageQualityIndex),
    *each(THUMBNAILS, image.RootMeanSquaredErrorUsingSlidingWindow),
    *each(THUMBNAILS, image.PeakSignalNoiseRatio, data_range=1.0),
    *each(
        BOXES, detection.MeanAveragePrecision, detection.IntersectionOverUnion, class_metrics=True
    ),
    *each(BOXES, detection.GeneralizedIntersectionOverUnion),
    *each(columns(instances), detection.MeanAveragePrecision, iou_type="segm"),
    *each((labels(3, N), labels(3, N)), clustering.AdjustedRandScore),
    *each(
        MULTICLASS, stats, lambda: wrappers.ClasswiseWrapper(c.MulticlassRecall(4, average=None))
    ),
    *each(VECTORS, lambda: wrappers.MultioutputWrapper(r.R2Score(), 3)),
    *each(NUMBERS, lambda: wrappers.BootStrapper(r.MeanSquaredError(), 3)),
    *each(
        tuple({"a": one, "b": other} for one, other in zip(BINARY, NUMBERS, strict=True)),
        lambda: wrappers.MultitaskWrapper({"a": c.BinaryRecall(), "b": r.R2Score()}),
    ),
    *each(PIXELS, c.MulticlassJaccardIndex, num_classes=3),
    *each(PIXELS, partial(stats, 3)),
    *each(IMAGES, image.ErrorRelativeGlobalDimensionlessSynthesis),
    *each(MASKS, segmentation.DiceScore, num_classes=3, input_format="index", average="macro"),
]
# Their rows keep states that are sums of floats.
TO_ROUNDING = [
    *each((randn(N, 8, 600), labels(600, N, 8)), text.Perplexity),
    *each(
        IMAGES, image.PeakSignalNoiseRatio, image.StructuralSimilarityIndexMeasure, data_range=1.0
    ),
    *each(IMAGES, r.MeanSquaredError),
    *each((rand(N, 3, 40, 40),), image.TotalVariation, tm.MinMetric),
    *each(MASKS, segmentation.MeanIoU, num_classes=3, input_format="index"),
    *each(noisy(N, 3000), audio.SignalNoiseRatio),
]
CASES = TO_THE_BIT + TO_ROUNDING


def picked(column, ids):
    if isinstance(column, dict):
        return {key: picked(each, ids) for key, each in column.items()}
    return column[ids] if isinstance(column, torch.Tensor) else [column[i] for i in ids]


def evaluate(group):
    metrics = {str(number): make() for number, (make, _) in enumerate(CASES)}
    evaluation = rw.Evaluation(group, size=N, torchmetrics=metrics)
    sampler = DistributedSampler(range(N), group.size, group.rank, shuffle=True)
    for ids, rows in evaluation.over(DataLoader(range(N), batch_size=4, sampler=sampler)):
        for number, (_, inputs) in enumerate(CASES):
            rows.update(str(number), *(picked(column, ids) for column in inputs))
    result = evaluation.finish()
    assert (result.coverage.repeats, result.rows, result.metrics) == (2, {}, {})
    return result.torchmetrics


@cache
def values_by_rank():
    return rw.simulate(3, evaluate)


@pytest.mark.parametrize("number", range(len(CASES)), ids=lambda n: type(CASES[n][0]()).__name__)
def test_a_class_gives_the_value_of_one_process(number):
    make, inputs = CASES[number]
    alone = make()
    torch.manual_seed(0)
    alone.update(*inputs)
    expected = alone.compute()
    tolerance = 0 if number < len(TO_THE_BIT) else 1e-6
    for values in values_by_rank():
        torch.testing.assert_close(
            values[str(number)], expected, rtol=tolerance, atol=0, equal_nan=True
        )
