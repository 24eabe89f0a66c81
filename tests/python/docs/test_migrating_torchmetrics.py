"""Each line of the TorchMetrics tables in docs/migrating.md, against TorchMetrics itself.

The lines under a heading of INPUTS are run as the page spells them, so a new one needs nothing
here. Any other line needs a test that is marked with its first cell.
"""

import math

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torchmetrics as tm
from migrating_page import Checklist, code_in, tables
from torchmetrics import classification as tmc
from torchmetrics.segmentation import MeanIoU

import launching
import rankwise as rw
from raising import raises

launching.preload("pytest", "torchmetrics")
pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("error::rankwise.GuessWarning"),
]

N, C = 60, 4
RANDOM = torch.Generator().manual_seed(0)


def draw(*shape):
    return torch.rand(shape, generator=RANDOM)


def noisy(target):
    return 0.3 * target + 0.7 * draw(*target.shape)


FLAGS = (draw(N, 3) < 0.3).long()
CLASSES = (C * draw(N, 3) ** 2).long()
LOGITS = 8 * noisy(torch.nn.functional.one_hot(CLASSES).movedim(-1, 1)) - 4 + 5 * draw(N, 1, 3)
TAGS = (draw(N, C) < torch.tensor([0.1, 0.3, 0.5, 0.8])).long()
RATED = noisy(TAGS) * torch.tensor([0.7, 0.8, 0.9, 1.0])

# The arguments of `update`, in order.
INPUTS = {
    "Binary": {"preds": noisy(FLAGS), "target": FLAGS},
    "Multi-class": {"preds": LOGITS, "target": CLASSES},
    "Multi-label": {"preds": RATED, "target": TAGS},
    "Regression": {"preds": draw(N), "target": draw(N) - 0.3},
    "Aggregation": {"value": torch.where(draw(N, 2) < 0.1, math.nan, draw(N, 2))},
}
NAMES = vars(tm) | vars(tmc) | {"C": C, "math": math, "torch": torch}
line = Checklist("Other classes and calls", "Where the defaults differ")


def close(theirs):
    return pytest.approx(np.asarray(theirs), rel=1e-5)


def report_of(verb, *arrays, **options):
    metrics = rw.Metrics(rw.Group.solo())
    getattr(metrics, verb)("m", *arrays, **options)
    return metrics.sync()


def evaluated(record, size=N):
    """On seven ranks, with filler."""

    def program(group):
        plan = rw.Plan.distributed_sampler(size, batch_size=4, world_size=group.size)
        evaluation = rw.Evaluation(group, plan=plan)
        for ids in plan.batches(group.rank):
            record(evaluation.batch(), ids)
        return evaluation.finish()

    return rw.simulate(7, program)[0]


def spelled_out_lines():
    for heading in INPUTS:
        call = None
        for classes, record, results in tables()[heading]:
            call = call if record == "The same" else record.strip("`")
            yield pytest.param(heading, code_in(classes), call, code_in(results), id=classes)


def test_every_line_has_a_test():
    assert set(tables()) == {"Accelerate", *INPUTS, *line.headings}
    assert sorted(line.tests) == line.lines_on_page()


@pytest.mark.parametrize(("heading", "classes", "call", "results"), list(spelled_out_lines()))
def test_a_line_as_it_is_spelled(heading, classes, call, results):
    inputs = INPUTS[heading]

    def record(rows, ids):
        eval(f"rows.{call}", NAMES | {"rows": rows} | {name: x[ids] for name, x in inputs.items()})

    report = evaluated(record).metrics
    assert classes
    results = results * len(classes) if len(results) == 1 else results
    for theirs, ours in zip(classes, results, strict=True):
        expected = eval(theirs, NAMES)(*inputs.values())
        assert eval(ours, NAMES | {"report": report}) == close(expected), theirs


def test_the_notes_on_logits_and_more_dimensions():
    target = (draw(N, C, 2) < 0.3).long()
    logits = 6 * noisy(target) - 3
    report = report_of("classify", logits > 0, target, 2, average="binary")
    assert report["m/f1"] == close(tmc.BinaryF1Score()(logits, target))
    moved = (logits > 0).movedim(1, -1), target.movedim(1, -1)
    report = report_of("classify", *moved, C, multilabel=True)
    assert report["m/f1_macro"] == close(tmc.MultilabelF1Score(C)(logits, target))


@line("`CatMetric`")
def test_cat():
    result = evaluated(lambda rows, ids: rows.collect("m", RATED[ids]))
    assert torch.equal(rw.stack(result.rows["m"]), tm.CatMetric()(RATED))


@line("`Perplexity`")
def test_perplexity():
    target = torch.where(FLAGS == 1, -100, CLASSES)
    token_loss = torch.nn.functional.cross_entropy(LOGITS, target, reduction="none")
    ours = math.exp(report_of("mean", token_loss, mask=target != -100)["m"])
    assert ours == close(tm.text.Perplexity(ignore_index=-100)(LOGITS.mT, target))


HEARD = ["the tide is out now", "gulls cry", "a ferry waits by a pier"]
SAID = ["the tide is out", "the gulls fly", "a ferry waits by the pier"]


@line("`WordErrorRate` and other ratios of sums")
def test_word_error_rate():
    report = report_of("ratio", [1, 2, 1], [len(text.split()) for text in SAID])
    assert report["m"] == close(tm.text.WordErrorRate()(HEARD, SAID))


@line("BLEU, ROUGE, mAP and the rest")
def test_a_class_in_an_evaluation():
    references = [[text] for text in SAID]
    evaluation = rw.Evaluation(rw.Group.solo(), torchmetrics={"m": tm.text.BLEUScore()})
    evaluation.batch(range(3)).update("m", HEARD, references)
    assert evaluation.finish().torchmetrics["m"] == tm.text.BLEUScore()(HEARD, references) > 0


@line("`MetricCollection`")
def test_collection():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.mean("mean", RATED)
    metrics.max("max", RATED)
    theirs = tm.MetricCollection({"mean": tm.MeanMetric(), "max": tm.MaxMetric()})(RATED)
    assert metrics.sync() == {name: close(value) for name, value in theirs.items()}


@line("One metric for each task")
def test_tasks():
    tasks = CLASSES[:, 0]
    report = report_of("auroc", RATED[:, 2], TAGS[:, 2], by=tasks)
    for task in range(C):
        own = tasks == task
        assert report[f"m/{task}"] == close(tmc.BinaryAUROC()(RATED[own, 2], TAGS[own, 2]))


@line("`ignore_index=-100`")
def test_ignore_index():
    target, tags = torch.where(FLAGS == 1, -100, CLASSES), torch.where(draw(N, C) < 0.2, -100, TAGS)
    for options in ({"ignore": -100}, {"mask": target != -100}):
        ours = report_of("classify", LOGITS.argmax(1), target, C, **options)["m/f1_macro"]
        assert ours == close(tmc.MulticlassF1Score(C, ignore_index=-100)(LOGITS, target))
    for options in ({"ignore": -100}, {"mask": tags != -100}):
        ours = report_of("auroc", RATED, tags, average="macro", **options)["m"]
        assert ours == close(tmc.MultilabelAUROC(C, ignore_index=-100)(RATED, tags))


@line("`compute()`, `reset()`")
@line("A `SumMetric` that is never reset")
def test_compute_and_reset():
    metrics, window, total = rw.Metrics(rw.Group.solo()), tm.SumMetric(), tm.SumMetric()
    for value, reset in [(1, False), (2, True), (4, False)]:
        metrics.sum("window", value)
        metrics.total("total", value)
        window.update(value)
        total.update(value)
        assert metrics.sync(reset=reset) == {"window": window.compute(), "total": total.compute()}
        if reset:
            window.reset()
    metrics.discard()
    window.reset()
    metrics.sum("window", 8)
    window.update(8)
    assert metrics.sync()["window"] == window.compute()


def sums_on_ranks():
    rank = dist.get_rank()
    pair = dist.new_group([0, 1])
    own, everyone = tm.SumMetric(sync_on_compute=False), tm.SumMetric()
    own.update(2**rank)
    everyone.update(2**rank)
    metrics = rw.Metrics(rw.Group.from_torch())
    metrics.sum("m", 2**rank)
    metrics.sum("replicated", 2 ** (rank % 2), shard=rank % 2)
    found = {"local": (metrics.local()["m"], own.compute().item())}
    report = metrics.sync()
    found["all"] = report["m"], everyone.compute().item()
    if rank < 2:
        theirs, metrics = tm.SumMetric(process_group=pair), rw.Metrics(rw.Group.from_torch(pair))
        theirs.update(2**rank)
        metrics.sum("m", 2**rank)
        found["pair"] = metrics.sync()["m"], theirs.compute().item(), report["replicated"]
    return found


@line("`sync_on_compute=False`")
@line("`process_group=`")
def test_which_ranks_count():
    assert launching.launch(3, sums_on_ranks) == [
        {"local": (1, 1), "all": (7, 7), "pair": (3, 3, 3)},
        {"local": (2, 2), "all": (7, 7), "pair": (3, 3, 3)},
        {"local": (4, 4), "all": (7, 7)},
    ]


@line("`MetricTracker.best_metric()`")
def test_tracker():
    tracker = tm.MetricTracker(tmc.BinaryAUROC())
    best, worst = rw.EarlyStopping("m", goal="maximize"), rw.EarlyStopping("m")
    for epoch in range(C):
        tracker.increment()
        tracker.update(RATED[:, epoch], TAGS[:, epoch])
        for stopping in (best, worst):
            stopping.update(report_of("auroc", RATED[:, epoch], TAGS[:, epoch]))
    assert best.best == close(tracker.best_metric())
    assert worst.best == close(tracker.compute_all().min())


@line("`state_dict()`")
def test_state_dict():
    def first_half(group):
        metrics = rw.Metrics(group)
        metrics.mean("m", RATED[group.rank : 30 : group.size])
        metrics.save()
        return metrics.state_dict()

    before, after = tm.MeanMetric(), tm.MeanMetric()
    for metric in (before, after):
        metric.persistent(True)
    before.update(RATED[:30])
    after.load_state_dict(before.state_dict())
    after.update(RATED[30:])
    metrics = rw.Metrics(rw.Group.solo())
    metrics.load_state_dict(rw.simulate(3, first_half)[1])
    metrics.mean("m", RATED[30:])
    assert metrics.sync()["m"] == close(after.compute())


@line("Scores as predictions")
def test_thresholds():
    target = torch.tensor([0, 1])
    for preds, threshold in [(torch.tensor([0.3, 0.9]), 0.5), (torch.tensor([0.3, 1.1]), 0)]:
        ours = report_of("classify", preds > threshold, target, 2)["m/accuracy"]
        assert ours == tmc.BinaryAccuracy()(preds, target) == (1 if threshold else 0.5)
        with raises("invalid_label", "whether each is above a threshold"):
            report_of("classify", preds, target, 2)


@line("Logits in AUROC and average precision")
def test_logits():
    logits, target = LOGITS[..., 0], CLASSES[:, 0]
    for verb, multiclass, binary in [
        ("auroc", tmc.MulticlassAUROC(C), tmc.BinaryAUROC()),
        ("average_precision", tmc.MulticlassAveragePrecision(C), tmc.BinaryAveragePrecision()),
    ]:
        theirs = close(multiclass(logits, target))
        assert report_of(verb, logits, target)["m"] != theirs
        assert report_of(verb, logits.softmax(1), target)["m"] == theirs
        # Only the second batch gets a sigmoid, which takes its 0.5 above the first one's 0.6.
        binary.update(torch.tensor([0.6]), torch.tensor([1]))
        binary.update(torch.tensor([0.5, -1]), torch.tensor([0, 0]))
        assert binary.compute() == 0.5
        assert report_of(verb, [0.6, 0.5, -1], [1, 0, 0])["m"] == 1


@line('`Accuracy(task="multiclass")`, and likewise `Precision`, `Recall` and `F1Score`')
def test_multiclass_tasks():
    ours = report_of("classify", LOGITS.argmax(1), CLASSES, C)["m/accuracy"]
    for kind in (tm.Accuracy, tm.Precision, tm.Recall, tm.F1Score):
        assert ours == close(kind(task="multiclass", num_classes=C)(LOGITS, CLASSES))
    assert ours != close(tmc.MulticlassAccuracy(C)(LOGITS, CLASSES))


@line("`MulticlassAccuracy(C, top_k=2)`")
def test_top_k_by_class():
    logits, target = LOGITS[..., 0] + 6 * FLAGS[:, [0, 1, 2, 0]], CLASSES[:, 0]
    theirs = close(tmc.MulticlassAccuracy(C, top_k=2)(logits, target))
    report = report_of("top_k", logits, target, 2, by=target)
    assert np.mean([report[f"m/{key}"] for key in report.keys_of("m")]) == theirs != report["m"]


@line('`F1Score(task="multilabel")`, and likewise `Precision` and `Recall`')
def test_multilabel_tasks():
    report = report_of("classify", RATED > 0.5, TAGS, C, multilabel=True)
    for score, kind in {"f1": tm.F1Score, "precision": tm.Precision, "recall": tm.Recall}.items():
        theirs = kind(task="multilabel", num_labels=C)(RATED, TAGS)
        assert report[f"m/{score}_micro"] == close(theirs) != report[f"m/{score}_macro"]


@line("Multi-label input with no option")
def test_multilabel_needs_its_option():
    pooled = report_of("auroc", RATED, TAGS)["m"]
    assert pooled == close(tmc.BinaryAUROC()(RATED, TAGS))
    assert pooled != close(tmc.MultilabelAUROC(C)(RATED, TAGS))
    of_two = report_of("classify", RATED > 0.5, TAGS, 2)["m/f1_macro"]
    assert of_two == close(tmc.MulticlassF1Score(2)((RATED > 0.5).long(), TAGS))
    assert of_two != close(tmc.MultilabelF1Score(C)(RATED, TAGS))


# The third of these classes has no positives, and is never predicted.
SCORES = torch.tensor([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.6, 0.3, 0.1]])
TARGET = torch.tensor([0, 1, 0])
ONE_HOT = torch.nn.functional.one_hot(TARGET, 3)


@line("A class that never occurs, in macro F1")
def test_an_absent_class_in_f1():
    ours = report_of("classify", SCORES.argmax(1), TARGET, 3)["m/f1_macro"]
    assert ours == tmc.MulticlassF1Score(3)(SCORES, TARGET) == 1
    ours = report_of("classify", SCORES > 0.5, ONE_HOT, 3, multilabel=True)["m/f1_macro"]
    assert ours == 2 / 3 == close(tmc.MultilabelF1Score(3)(SCORES, ONE_HOT))


@line("A class or label with no positives, in macro AUROC")
def test_an_absent_class_in_auroc():
    for theirs, target in [(tmc.MulticlassAUROC(3), TARGET), (tmc.MultilabelAUROC(3), ONE_HOT)]:
        assert close(theirs(SCORES, target)) == 2 / 3
        assert report_of("auroc", SCORES, target, average="macro")["m"] == 1


@line("A class or label with no positives, in macro average precision")
def test_an_absent_class_in_average_precision():
    ours = report_of("average_precision", SCORES, TARGET)["m"]
    assert ours == tmc.MulticlassAveragePrecision(3)(SCORES, TARGET) == 1
    ours = report_of("average_precision", SCORES, ONE_HOT, average="macro")["m"]
    assert ours == 2 / 3 == close(tmc.MultilabelAveragePrecision(3)(SCORES, ONE_HOT))


@line("No positives at all, in AUROC and average precision")
def test_no_positives():
    arrays = SCORES[:, 2], ONE_HOT[:, 2]
    assert tmc.BinaryAUROC()(*arrays) == tmc.BinaryAveragePrecision()(*arrays) == 0
    assert report_of("auroc", *arrays) == report_of("average_precision", *arrays) == {}


@line("`thresholds=`")
def test_bins():
    ours = report_of("auroc", RATED, TAGS)["m"]
    assert ours == close(tmc.BinaryAUROC(thresholds=None)(RATED, TAGS))
    assert ours != close(tmc.BinaryAUROC(thresholds=5)(RATED, TAGS))


@line("`ignore_index=0` in `MulticlassJaccardIndex`")
def test_an_ignored_class_in_iou():
    theirs = tmc.MulticlassJaccardIndex(C, ignore_index=0)(LOGITS, CLASSES)
    report = report_of("classify", LOGITS.argmax(1), CLASSES, C, average="macro", ignore=0)
    assert report["m/iou"] == close(theirs * (C - 1) / C)
    assert report.confusion("m").iou()[1:].mean() == close(theirs)


@line("`segmentation.MeanIoU`")
def test_mean_iou():
    preds, target = (
        torch.tensor([[[0, 0, 1, 1]], [[0, 1, 1, 1]]]),
        torch.tensor([[[0, 0, 0, 1]]] * 2),
    )

    def ours(images):
        return report_of("classify", preds[images], target[images], 2, average="macro")["m/iou"]

    theirs = close(MeanIoU(2, input_format="index")(preds, target))
    assert (ours(0) + ours(1)) / 2 == theirs != ours([0, 1])
    assert ours([0, 1]) == close(tmc.MulticlassJaccardIndex(2)(preds, target))


@line("Weights `[3]` on values `[3, 3]`")
def test_weights():
    value, weight = torch.arange(9.0).reshape(3, 3), torch.tensor([1.0, 0, 0])
    assert report_of("mean", value, weight=weight)["m"] == value[0].mean() == 1
    ours = report_of("mean", value, weight=weight.expand_as(value))["m"]
    assert ours == tm.MeanMetric()(value, weight) == value[:, 0].mean() == 3


@line("NaN in `MeanMetric` and the like")
def test_nan():
    value = torch.tensor([1, math.nan, 3])
    with pytest.warns(UserWarning, match="nan"):
        assert tm.MeanMetric()(value) == 2
    assert math.isnan(report_of("mean", value)["m"])
    report = report_of("mean", value, nan="skip")
    assert (report["m"], report.skipped("m")) == (2, 1)


@line("A mean or extreme of nothing")
def test_nothing():
    assert tm.MeanMetric().compute().isnan()
    assert tm.MaxMetric().compute() == -math.inf
    assert report_of("mean", []) == report_of("max", []) == {}


@line("Rounding")
def test_rounding():
    value = torch.tensor([2.0**24, 1])
    assert tm.SumMetric()(value).item() == 2**24
    assert report_of("sum", value)["m"] == 2**24 + 1
