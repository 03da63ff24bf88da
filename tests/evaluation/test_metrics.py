import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as reference

from retigrade.evaluation import (
    Predictions,
    fit_calibration,
    fit_thresholds,
    measure,
    metrics,
    score,
)
from retigrade.models import RETINOPATHY, UNKNOWN, Task, Thresholds

THREE_CLASSES = Task(kind="multiclass", classes=tuple("abc"), refer_from=1)
FINDINGS = Task(kind="multilabel", classes=tuple("abc"), names=tuple("abc"))


def predictions(seed, count=300):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1, 2, 4], count)
    seen = truth + rng.normal(0, 1, count)
    labels = seen.round().clip(0, 4).astype(int)
    return Predictions(
        truth, labels, np.eye(5)[labels], seen.round(1), seen > 1.2, np.arange(count)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")  # scikit-learn's, on classes that are absent
@pytest.mark.parametrize("seed", range(20))
def test_any_table_of_grades_scores_as_in_scikit_learn(seed):
    """From 8 cases on, with ties, retakes, and grades that are never true or never given."""
    rng, grades = np.random.default_rng(seed), range(5)
    count = rng.integers(8, 80)
    everyone, called = (rng.choice(5, count, p=rng.dirichlet([0.6] * 5)) for _ in range(2))
    everyone[:2], graded = (0, 3), (np.arange(count) < 2) | (rng.random(count) < 0.8)
    chances = np.where(graded[:, None], rng.multinomial(7, [0.2] * 5, count) / 7, np.nan)
    refer, urgent = (called >= 2) | ~graded, (called >= 3) & graded
    table = Predictions(
        everyone, called, chances, chances[:, 2:].sum(1), refer, np.arange(count), urgent=urgent
    )
    truth, labels, p = everyone[graded], called[graded], chances[graded]
    macro = reference.precision_recall_fscore_support(
        truth, labels, average="macro", zero_division=0
    )
    expected = dict(zip(("precision", "recall", "f1"), macro, strict=False)) | {
        "sensitivity": reference.recall_score(everyone >= 2, refer),
        "specificity": reference.recall_score(everyone < 2, ~refer),
        "ppv": reference.precision_score(everyone >= 2, refer, zero_division=np.nan),
        "urgent_sensitivity": reference.recall_score(everyone >= 3, urgent),
        "urgent_specificity": reference.recall_score(everyone < 3, ~urgent),
        "referable_auc": reference.roc_auc_score(truth >= 2, p[:, 2:].sum(1)),
        "auc": np.mean([reference.roc_auc_score(truth == g, p[:, g]) for g in set(truth)]),
        "qwk": reference.cohen_kappa_score(truth, labels, labels=grades, weights="quadratic"),
        "kappa": reference.cohen_kappa_score(truth, labels),
        "accuracy": reference.accuracy_score(truth, labels),
        "f1_weighted": reference.f1_score(truth, labels, average="weighted"),
        "mae": reference.mean_absolute_error(truth, labels),
        "brier": reference.brier_score_loss(truth, p, labels=grades),
    }
    scores = score(table, RETINOPATHY, intervals=False)
    found = {name: scores.values[name, None] for name in expected}
    assert found == pytest.approx(expected, nan_ok=True)
    assert scores.confusion == reference.confusion_matrix(truth, labels, labels=grades).tolist()
    recalls = reference.recall_score(
        truth, labels, labels=grades, average=None, zero_division=np.nan
    )
    reported = metrics(table, RETINOPATHY)
    assert [reported[f"recall_{g}"] for g in grades] == pytest.approx(recalls, nan_ok=True)


@pytest.mark.parametrize("seed", range(10))
def test_any_table_of_findings_scores_as_in_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(8, 80)
    truth = rng.binomial(1, rng.random(3) / 2, (count, 3))
    truth[:2], p = [[0], [1]], rng.random((count, 3)).round(1)
    cuts = Thresholds(findings=dict.fromkeys("abc", 0.75), refer=0.75)
    table = Predictions.from_probabilities(p, truth, np.arange(count), FINDINGS, cuts)
    macro = reference.precision_recall_fscore_support(
        truth, p > 0.75, average="macro", zero_division=0
    )
    expected = dict(zip(("precision", "recall", "f1"), macro, strict=False)) | {
        "accuracy": reference.accuracy_score(truth, p > 0.75),
        "auc": reference.roc_auc_score(truth, p),
        "sensitivity": reference.recall_score(truth.any(1), (p > 0.75).any(1)),
        "referable_auc": reference.roc_auc_score(truth.any(1), p.max(1)),
        "brier": reference.brier_score_loss(truth.ravel(), p.ravel()),
    }
    values = score(table, FINDINGS, intervals=False).values
    assert {name: values[name, None] for name in expected} == pytest.approx(expected)


def test_with_one_class_left_metrics_are_undefined_and_not_zero():
    p = predictions(0)
    figures = measure(p.take(p.truth == 0), RETINOPATHY, None, "test")
    undefined = {name for name, estimate in figures.metrics.items() if estimate.value is None}
    assert undefined == {"qwk", "referable_auc", "sensitivity"}


def test_intervals_are_binomial_and_copies_of_a_patient_do_not_narrow_them():
    p = predictions(0)
    for sample in (p, p.take(np.repeat(np.arange(300), 4))):
        accuracy = measure(sample, RETINOPATHY, None, "test").metrics["accuracy"]
        half_width = 1.96 * np.sqrt(accuracy.value * (1 - accuracy.value) / 300)
        assert accuracy.high - accuracy.low == pytest.approx(2 * half_width, rel=0.1)


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    true_logits, offsets = rng.normal(0, 2, (8000, 3)), np.array([0.8, -0.2, -0.6])
    grades = rng.multinomial(1, softmax(true_logits, axis=1)).argmax(axis=1)
    fitted = fit_calibration((true_logits - offsets) * 0.6, grades, THREE_CLASSES)
    assert fitted.temperature == pytest.approx(0.6, abs=0.03)
    assert fitted.offsets == pytest.approx(offsets, abs=0.08)


def test_multiclass_auc_is_scikit_learn_s_one_against_the_rest():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=200)
    p = softmax(np.eye(3)[truth] + rng.normal(size=(200, 3)), axis=1)
    found = metrics(
        Predictions(truth, p.argmax(1), p, 1 - p[:, 0], p[:, 0] < 0.5, truth), THREE_CLASSES
    )
    assert found["auc"] == pytest.approx(reference.roc_auc_score(truth, p, multi_class="ovr"))


def findings(count):
    """Calibrated probabilities, and labels drawn from them. A third are unknown, and all of c."""
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 2, (count, 3))
    truth = rng.binomial(1, expit(logits))
    truth[rng.random(truth.shape) < (0.3, 0.3, 1)] = UNKNOWN
    return logits, truth


def test_each_finding_is_scored_where_it_is_known():
    logits, truth = findings(400)
    p = expit(logits)
    found = metrics(
        Predictions(truth, p > 0.3, p, p.max(1), p.max(1) > 0.5, np.arange(400)), FINDINGS
    )
    for i, name in enumerate("ab"):
        ill, scores = truth[truth[:, i] >= 0, i] == 1, p[truth[:, i] >= 0, i]
        assert found[f"auc_{name}"] == pytest.approx(reference.roc_auc_score(ill, scores))
        assert found[f"recall_{i}"] == pytest.approx(reference.recall_score(ill, scores > 0.3))
        specificity = reference.recall_score(~ill, scores <= 0.3)
        assert found[f"specificity_{name}"] == pytest.approx(specificity)
    assert found["auc"] == pytest.approx((found["auc_a"] + found["auc_b"]) / 2)
    # With c unknown, no eye is known to be healthy.
    assert np.isnan([found["auc_c"], found["recall_2"], found["specificity"]]).all()


def test_findings_are_calibrated_and_cut_where_f1_is_best():
    logits, truth = findings(20_000)
    fitted = fit_calibration((logits - [1, -0.5, 0]) * 0.6, truth, FINDINGS)
    assert fitted.temperature == pytest.approx(0.6, abs=0.03)
    assert fitted.offsets == pytest.approx([1, -0.5, 0], abs=0.1)
    cuts = fit_thresholds(expit(logits), truth, FINDINGS).findings
    assert cuts.keys() == {"a", "b"}
    ill, scores = truth[truth[:, 0] >= 0, 0], expit(logits[truth[:, 0] >= 0, 0])
    best = max(reference.f1_score(ill, scores >= cut) for cut in np.arange(0.05, 1, 0.05))
    assert reference.f1_score(ill, scores >= cuts["a"]) > best - 0.005
