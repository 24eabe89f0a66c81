"""Averages, several labels and average precision, against scikit-learn and exact fractions."""

import pickle

import numpy as np
import pytest
from sklearn import metrics as sklearn

import labels as exact
import rankwise as rw
from raising import raises

pytestmark = [
    pytest.mark.filterwarnings("error::rankwise.GuessWarning"),
    pytest.mark.filterwarnings("ignore:No positive class"),
]

# More elements than a block has, in rows that do not divide it.
N, C = 211, 5
RANDOM = np.random.default_rng(0)
TAGS = RANDOM.random((N, C)) < [0.05, 0.2, 0.5, 0.7, 0.9]
RATED = (0.3 * TAGS + 0.7 * RANDOM.random((N, C))).round(2)  # With ties.
CLASSES = RANDOM.choice(C, N, p=[0.4, 0.3, 0.15, 0.1, 0.05])
CHANCES = 0.4 * np.eye(C)[CLASSES] + RANDOM.random((N, C))
CHANCES /= CHANCES.sum(1, keepdims=True)
WEIGHTS = RANDOM.lognormal(0, 2, N)
KEYS = RANDOM.integers(0, 3, N)

SKLEARN = {
    "precision": sklearn.precision_score,
    "recall": sklearn.recall_score,
    "f1": sklearn.f1_score,
    "iou": sklearn.jaccard_score,
}
AVERAGES = "micro", "macro", "weighted"
each_weighting = pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["plain", "weighted"])


def close(expected):
    return pytest.approx(expected, rel=1e-12)


def report_of(verb, *arrays, **options):
    metrics = rw.Metrics(rw.Group.solo())
    getattr(metrics, verb)("x", *arrays, **options)
    return metrics.sync()


def with_empty_column(table):
    return np.pad(table, [(0, 0), (0, 1)])


@each_weighting
@pytest.mark.parametrize(
    ("predictions", "labels", "classes", "averages"),
    [
        (RATED[:, 1] > 0.5, TAGS[:, 1], 2, ["binary"]),
        (CHANCES.argmax(1), CLASSES, C, AVERAGES),
        (with_empty_column(RATED > 0.5), with_empty_column(TAGS), C + 1, AVERAGES),
    ],
    ids=["binary", "multi-class", "multi-label"],
)
def test_scores_are_those_of_scikit_learn(predictions, labels, classes, averages, weight):
    options = {"classes": classes, "multilabel": labels.ndim == 2, "weight": weight}
    plain = report_of("classify", predictions, labels, **options)
    confusion = pickle.loads(pickle.dumps(plain.confusion("x")))
    for score, function in SKLEARN.items():
        for average in (None, *averages):
            expected = function(
                labels, predictions, average=average, sample_weight=weight, zero_division=0
            )
            if average is None:
                assert getattr(confusion, score)() == close(expected)
                continue
            report = report_of("classify", predictions, labels, average=average, **options)
            assert report[f"x/{score}"] == getattr(confusion, score)(average) == close(expected)
            if labels.ndim == 2:
                assert plain[f"x/{score}_{average}"] == report[f"x/{score}"]


@each_weighting
@pytest.mark.parametrize("average", AVERAGES)
def test_areas_are_those_of_scikit_learn(average, weight):
    def ours(verb, scores, labels):
        return report_of(verb, scores, labels, average=average, weight=weight)["x"]

    options = {"average": average, "sample_weight": weight}
    assert ours("auroc", RATED, TAGS) == close(sklearn.roc_auc_score(TAGS, RATED, **options))
    pairs = [(with_empty_column(RATED), with_empty_column(TAGS))]
    if average != "micro":
        pairs.append((CHANCES, CLASSES))
        expected = sklearn.roc_auc_score(CLASSES, CHANCES, multi_class="ovr", **options)
        assert ours("auroc", CHANCES, CLASSES) == close(expected)
    for scores, labels in pairs:
        expected = sklearn.average_precision_score(labels, scores, **options)
        assert ours("average_precision", scores, labels) == close(expected)


def test_average_precision_rounds_as_specified():
    for seed in range(100):
        random = np.random.default_rng(seed)
        scores = random.choice([-np.inf, -1, -0.0, 0.0, 0.1, 0.2, 3, np.inf], 12).tolist()
        labels = [1, *random.integers(0, 2, 11).tolist()]
        weights = (random.random(12) * 10.0 ** random.integers(-seed - 1, seed + 1, 12)).tolist()
        for weight in (None, weights):
            ours = report_of("average_precision", scores, labels, weight=weight)["x"]
            assert ours == exact.precision_area(scores, labels, weight)


def test_average_precision_over_several_sorted_runs():
    random = np.random.default_rng(1)
    labels = random.random((10_000, 2)) < 0.2
    scores = (labels + random.normal(size=labels.shape)).astype(np.float32)
    ours = report_of("average_precision", scores, labels, average="macro")["x"]
    assert ours == close(sklearn.average_precision_score(labels, scores))


def test_keys_masks_and_nan_keep_each_label_in_its_column():
    hidden = np.random.default_rng(2).random((N, C)) < 0.2
    predictions = RATED > 0.5
    for arrays, options in [
        ((predictions, TAGS), {"mask": ~hidden}),
        ((predictions, np.where(hidden, -100, TAGS)), {"ignore": -100}),
        ((np.where(hidden, np.nan, predictions), TAGS), {"nan": "skip"}),
    ]:
        report = report_of("classify", *arrays, C, multilabel=True, by=KEYS, **options)
        for key in range(3):
            kept = ~hidden & (key == KEYS)[:, None]
            expected = sklearn.f1_score(TAGS & kept, predictions & kept, average=None)
            assert report.confusion(f"x/{key}").f1() == close(expected)
            assert report.count(f"x/{key}") == kept.sum()


def record(to, ids):
    options = {"weight": WEIGHTS[ids], "by": KEYS[ids]}
    to.classify("binary", RATED[ids, 1] > 0.5, TAGS[ids, 1], 2, average="binary", **options)
    to.classify("tags", RATED[ids] > 0.5, TAGS[ids], C, multilabel=True, **options)
    to.auroc("auroc", RATED[ids], TAGS[ids], average="weighted", **options)
    to.average_precision("of tags", RATED[ids], TAGS[ids], average="macro", **options)
    to.average_precision("of classes", CHANCES[ids], CLASSES[ids], **options)


def in_one_process(size):
    metrics = rw.Metrics(rw.Group.solo())
    record(metrics, list(range(size)))
    return metrics.sync()


@pytest.mark.parametrize("kind", ["distributed_sampler", "batch_shard", "strided", "contiguous"])
def test_the_same_bits_at_any_world_size(kind):
    size = 37

    def program(group):
        plan = getattr(rw.Plan, kind)(size, batch_size=3, world_size=group.size)
        by_plan, by_ids = rw.Evaluation(group, plan=plan), rw.Evaluation(group, size=size)
        for ids in plan.batches(group.rank):
            record(by_plan.batch(), ids)
            record(by_ids.batch(ids), ids)
        return by_plan.finish().metrics, by_ids.finish().metrics

    expected = in_one_process(size)
    for world in range(1, 9):
        assert rw.simulate(world, program) == [(expected, expected)] * world


def test_the_same_bits_through_a_snapshot_with_replicas_and_in_the_background():
    def first_half(group):
        metrics = rw.Metrics(group, shard=group.rank // 2)
        record(metrics, list(range(group.rank // 2, 100, 2)))
        return metrics.save()

    def second_half(group):
        metrics = rw.Metrics(group)
        metrics.load(snapshot)
        record(metrics, list(range(100 + group.rank, N, 3)))
        return metrics.start_sync().result()

    snapshot = rw.simulate(4, first_half)[0]
    assert rw.simulate(3, second_half) == [in_one_process(N)] * 3


def test_a_batch_of_one_sample_keeps_its_labels():
    evaluation = rw.Evaluation(rw.Group.solo(), size=9)
    for index in range(9):
        record(evaluation.batch([index]), [index])
    assert evaluation.finish().metrics == in_one_process(9)


def test_a_window_forgets_its_labels():
    metrics = rw.Metrics(rw.Group.solo())
    for mask in (True, False):
        metrics.classify("x", TAGS, TAGS, C, multilabel=True, mask=mask)
        assert len(metrics.sync()) == 12 * mask


def test_average_precision_tells_other_samples_from_copies():
    def program(group):
        evaluation = rw.Evaluation(group, allow_repeats=True, strict=True)
        evaluation.batch([0, 1]).average_precision("x", RATED[group.rank, :2], [1, 1])
        with raises("unchecked_guess"):
            evaluation.finish()

    rw.simulate(2, program)


def test_a_conflict_names_both_averages():
    def program(group):
        metrics = rw.Metrics(group)
        metrics.classify("x", [1], [1], 2, average=["binary", "macro"][group.rank])
        with raises("kind_conflict", "average binary.*average macro", ranks=[0, 1]):
            metrics.sync()

    rw.simulate(2, program)


def test_what_a_classification_does_not_have():
    report = report_of("classify", TAGS[:, :2], TAGS[:, :2], 2, multilabel=True)
    confusion = pickle.loads(pickle.dumps(report.confusion("x")))
    with raises("unknown_name", "multi-label classification"):
        report["x"]
    with raises("invalid_argument", "no one accuracy"):
        confusion.accuracy()
    with raises("invalid_argument", "no matrix"):
        confusion.matrix()
    for wrong in (confusion, report_of("classify", CLASSES, CLASSES, C).confusion("x")):
        with raises("invalid_argument", "two classes and one label"):
            wrong.f1("binary")
    with raises("invalid_argument", 'Give "micro" or "macro"'):
        report_of("auroc", RATED, TAGS, average="samples")
