import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

from retigrade.evaluation import Predictions, fit_calibration, measure, metrics
from retigrade.models import RETINOPATHY


def predictions(seed, count=300):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1, 2, 4], count)
    score = truth + rng.normal(0, 1, count)
    labels = score.round().clip(0, 4).astype(int)
    return Predictions(truth, labels, score.round(1), score > 1.2, np.arange(count))


@pytest.mark.parametrize("seed", range(3))
def test_metrics_equal_scikit_learn_s(seed):
    p = predictions(seed)
    ill, grades = p.truth >= 2, range(5)
    recall = reference.recall_score(
        p.truth, p.labels, labels=grades, average=None, zero_division=np.nan
    )
    expected = {
        "qwk": reference.cohen_kappa_score(p.truth, p.labels, labels=grades, weights="quadratic"),
        "accuracy": reference.accuracy_score(p.truth, p.labels),
        "referable_auc": reference.roc_auc_score(ill, p.p_refer),
        "sensitivity": reference.recall_score(ill, p.refer),
        "specificity": reference.recall_score(~ill, ~p.refer),
        **{f"recall_{grade}": recall[grade] for grade in grades},
    }
    assert metrics(p, RETINOPATHY) == pytest.approx(expected, nan_ok=True)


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
    fitted = fit_calibration((true_logits - offsets) * 0.6, grades)
    assert fitted.temperature == pytest.approx(0.6, abs=0.03)
    assert fitted.offsets == pytest.approx(offsets, abs=0.08)
