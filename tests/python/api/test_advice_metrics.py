"""Following the advice of a sync or of a report gives the right number."""

import numpy as np
import pytest

import rankwise as rw
from raising import raises

pytestmark = pytest.mark.filterwarnings("error::rankwise.GuessWarning")


@pytest.fixture
def metrics():
    return rw.Metrics(rw.Group.solo())


def test_a_name_for_each_verb(metrics):
    metrics.mean("x", [1, 5])
    with raises("kind_conflict", "Give each a name of its own"):
        metrics.max("x", [1, 5])
    metrics.max("largest x", [1, 5])
    assert metrics.sync() == {"x": 3, "largest x": 5}


def test_one_verb_on_every_rank():
    def program(group):
        metrics, value = rw.Metrics(group), [1, 5][group.rank]
        metrics.sum("other", value)
        [metrics.mean, metrics.sum][group.rank]("x", value)
        with raises("kind_conflict", r"one verb on every rank; discard.* on every rank"):
            metrics.sync()
        metrics.discard("x")
        metrics.mean("x", value)
        return metrics.sync()

    assert rw.simulate(2, program) == [{"other": 6, "x": 3}] * 2


def test_another_name_for_a_metric_that_clashes_with_a_key(metrics):
    metrics.sum("x", [1, 2], by=["a", "b"])
    metrics.sum("x/a", 10)
    with raises("kind_conflict", r'Rename "x/a"; discard.* on every rank'):
        metrics.sync()
    metrics.discard("x/a")
    metrics.sum("y", 10)
    assert metrics.sync() == {"x": 3, "x/a": 1, "x/b": 2, "y": 10}


@pytest.mark.parametrize("wrong", [-1, np.inf, np.nan])
def test_weights_that_are_finite_and_not_negative(metrics, wrong):
    metrics.mean("x", [1, 9], weight=[3, wrong])
    with raises("invalid_weight", r"finite and not negative; discard.* on every rank"):
        metrics.sync()
    metrics.discard("x")
    metrics.mean("x", [1, 9], weight=[3, 1])
    assert metrics.sync() == {"x": 3}


def test_ignore_for_the_label_of_padding(metrics):
    predictions, labels = [0, 1, 1], [0, 0, -100]
    metrics.classify("x", predictions, labels, 2)
    with raises("invalid_label", r"marks padding, pass it as ignore=; discard.* on every rank"):
        metrics.sync()
    metrics.discard("x")
    metrics.classify("x", predictions, labels, 2, ignore=-100)
    assert metrics.sync()["x/accuracy"] == 1 / 2


def test_classes_that_count_from_zero(metrics):
    scores, signs = [1, 4, 3, 8], np.array([-1, -1, 1, 1])
    metrics.auroc("x", scores, signs)
    with raises("invalid_label", "Number the classes from 0"):
        metrics.sync()
    metrics.discard("x")
    metrics.auroc("x", scores, (signs + 1) // 2)
    assert metrics.sync() == {"x": 3 / 4}


def test_floats_for_a_sum_that_overflows(metrics):
    metrics.sum("x", [2**62] * 4)
    with raises("integer_overflow", "Record it as float64; discard"):
        metrics.sync()
    metrics.discard("x")
    metrics.sum("x", np.full(4, 2**62, np.float64))
    assert metrics.sync() == {"x": 2**64}


def test_floats_for_a_total_that_overflows_keep_what_was_synced(metrics):
    metrics.total("x", 2**62)
    metrics.sync()
    metrics.total("x", 2**62)
    with raises("integer_overflow", "Record it as float64; discard"):
        metrics.sync()
    metrics.discard("x")
    metrics.total("x", 2.0**62)
    assert metrics.sync() == {"x": 2**63}


def test_the_results_of_a_classification_are_under_longer_names(metrics):
    metrics.classify("x", [0, 1], [0, 0], 2)
    report = metrics.sync()
    with raises("unknown_name", 'names such as its own plus "/accuracy"'):
        report["x"]
    assert report["x/accuracy"] == 1 / 2


def test_classify_for_a_confusion_matrix(metrics):
    metrics.mean("x", [True, False])
    report = metrics.sync()
    with raises("unknown_name", r"Record one with classify\(\), and ask count\(\)"):
        report.confusion("x")
    metrics.classify("x", [0, 1], [0, 0], 2)
    report = metrics.sync()
    assert (report.confusion("x").matrix().tolist(), report.count("x")) == ([[1, 1], [0, 0]], 2)


def test_scores_by_class_in_place_of_a_huge_matrix(metrics):
    metrics.classify("x", [0, 1, 1], [0, 0, 1], 50_000)
    confusion = metrics.sync().confusion("x")
    with raises("limit_exceeded", "Read the scores by class instead"):
        confusion.matrix()
    assert confusion.recall()[:3].tolist() == [1 / 2, 1, 0]


def test_keys_that_are_no_integers_are_read_as_text(metrics):
    metrics.sum("x", [1, 2], by=[7, "other"])
    report = metrics.sync()
    with raises("invalid_dtype", "Read its keys as text"):
        report.integer_keys("x")
    assert report.keys_of("x") == ["7", "other"]


def test_a_dict_of_a_report_can_be_changed(metrics):
    metrics.sum("x", 1)
    report = metrics.sync()
    with pytest.raises(TypeError, match=r"Change dict\(report\) instead"):
        report["epoch"] = 2
    changed = dict(report)
    changed["epoch"] = 2
    assert (changed, report) == ({"x": 1, "epoch": 2}, {"x": 1})


def test_the_sum_of_the_numerators_over_a_single_denominator():
    metrics = rw.Metrics(rw.Group.solo())
    with raises("invalid_shape", "single denominator, the numerators' sum"):
        metrics.ratio("x", [1, 2, 3], 6)
    metrics.ratio("x", 1 + 2 + 3, 6)
    assert metrics.sync()["x"] == 1


def test_the_sign_of_a_single_logit():
    metrics, logits = rw.Metrics(rw.Group.solo()), np.array([[2.0], [0.5], [-1.0]])
    with raises("invalid_shape", "single logit, whether it is above 0"):
        metrics.classify("x", logits, [1, 1, 0], 2)
    metrics.classify("x", logits[:, 0] > 0, [1, 1, 0], 2)
    assert metrics.sync()["x/accuracy"] == 1


def test_the_metric_to_discard_is_named_and_not_its_key():
    metrics = rw.Metrics(rw.Group.solo())
    metrics.sum("x", [2**62, 2**62, -(2**62)], by=["a", "a", "b"])
    metrics.sum("y", 1)
    with raises("integer_overflow", r'"x/a" comes to.*discard\("x"\)'):
        metrics.sync()
    metrics.discard("x")
    assert metrics.sync() == {"y": 1}
