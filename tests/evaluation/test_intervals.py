import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score, roc_curve

from retigrade.evaluation import Predictions, score
from retigrade.evaluation.calibration.likelihood import threshold_for
from retigrade.evaluation.reporting.plots import roc_points
from retigrade.evaluation.scoring.intervals import resamples
from retigrade.models import Task

BINARY = Task(kind="binary", classes=("well", "ill"), refer_from=1)


def binormal(rng, patients, copies=1, jitter=0.0):
    """Scores two standard deviations apart, with the true probabilities, referred at the middle."""
    groups = np.arange(patients).repeat(copies)
    truth = rng.integers(2, size=patients)[groups]
    seen = 2 * truth - 1 + rng.normal(size=patients)[groups] + rng.normal(0, jitter, len(groups))
    p = 1 / (1 + np.exp(-2 * seen))
    return Predictions(truth, (p > 0.5).astype(int), np.stack([1 - p, p], 1), p, p > 0.5, groups)


def test_intervals_hold_the_truth_95_times_in_100_and_are_no_wider_than_that_needs():
    rng, right, studies = np.random.default_rng(0), norm.cdf(1), 100
    area, error = norm.cdf(2**0.5), np.sqrt(right * (1 - right) / 150)
    beaten = norm.cdf(2 + norm.ppf(np.linspace(0, 1, 10_001)[1:-1]))  # by each positive case
    truth = {  # with the standard error for 150 patients, which for the AUC is DeLong's
        "sensitivity": (right, 2**0.5 * error),
        "accuracy": (right, error),
        "kappa": (2 * right - 1, 2 * error),
        "referable_auc": (area, np.sqrt(2 * beaten.var() / 75)),
    }
    runs = [score(binormal(rng, 150, copies=2), BINARY) for _ in range(studies)]
    for name, (true, standard_error) in truth.items():
        found = [run.estimate((name, None)) for run in runs]
        low, high = np.array([(each.low, each.high) for each in found]).T
        held = int(((low <= true) & (true <= high)).sum())
        assert binomtest(held, studies, 0.95).pvalue > 0.02, name  # which 100 of 100 would fail
        assert (high - low).mean() == pytest.approx(2 * 1.96 * standard_error, rel=0.05), name
    held = sum(run.estimate(("referable_ece", None)).low == 0 for run in runs)
    assert binomtest(held, studies, 0.95).pvalue > 0.02


def test_the_interval_of_an_ece_leaves_out_0_where_the_probabilities_are_wrong():
    sample = binormal(np.random.default_rng(0), 1000)
    sample.p_refer = sample.p_refer / 2  # too low by 0.25 on average
    found = score(sample, BINARY).metrics["referable_ece"]
    assert 0.2 < found.low < 0.25 < found.high < 0.3


def test_four_near_copies_for_each_patient_double_the_width():
    rng = np.random.default_rng(0)
    alike, apart = (
        score(sample, BINARY).metrics
        for sample in (binormal(rng, 500, copies=4, jitter=0.02), binormal(rng, 2000))
    )
    for name in ("accuracy", "qwk", "referable_auc", "sensitivity"):
        ratio = (alike[name].high - alike[name].low) / (apart[name].high - apart[name].low)
        assert ratio == pytest.approx(2, rel=0.1)


def test_a_resample_is_scored_as_its_repeated_cases_would_be():
    sample = binormal(np.random.default_rng(0), 40, copies=3)
    times = next(resamples(sample.groups))[:, 7].astype(int)
    assert times.sum() == 120
    assert (times.reshape(40, 3) == times[::3, None]).all()
    expected = roc_auc_score(sample.truth.repeat(times), sample.p_refer.repeat(times))
    assert score(sample, BINARY).samples["referable_auc", None][7] == pytest.approx(expected)


def test_a_perfect_proportion_has_the_exact_interval_of_its_patients():
    sample = binormal(np.random.default_rng(0), 40, copies=3)
    found = sample.take(sample.refer)
    patients = int(found.truth.sum()) // 3
    low = score(found, BINARY).metrics["sensitivity"].low
    assert low == pytest.approx(binomtest(patients, patients).proportion_ci().low)


@pytest.mark.parametrize(
    ("called", "expected"),
    [
        (lambda truth: truth, {"referable_auc": 1, "auc": 1, "qwk": 1, "kappa": 1, "f1": 1}),
        (np.zeros_like, {"referable_auc": 0.5, "qwk": 0, "recall": 0.5}),
    ],
    ids=["always right", "always well"],
)
def test_a_metric_that_no_resample_can_move_claims_no_certainty(called, expected):
    truth = np.array([1] * 3 + [0] * 9)
    labels = called(truth)
    p = 0.2 + 0.6 * labels
    sample = Predictions(truth, labels, np.stack([1 - p, p], 1), p, p > 0.5, np.arange(12))
    metrics = score(sample, BINARY).metrics
    for name, value in expected.items():
        assert metrics[name].value == pytest.approx(value)
        assert (metrics[name].low, metrics[name].high) == (None, None)
    assert metrics["accuracy"].low < metrics["accuracy"].value


def test_a_proportion_has_wilson_s_interval_for_its_patients_and_not_their_copies():
    sample = binormal(np.random.default_rng(0), 60, copies=3)
    hits = sample.refer[sample.truth == 1][::3]
    expected = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    found = score(sample, BINARY).metrics["sensitivity"]
    assert (found.low, found.high) == pytest.approx(expected, abs=0.01)


def test_the_roc_curve_is_scikit_learn_s():
    sample = binormal(np.random.default_rng(0), 100)
    scores = sample.p_refer.round(1)
    expected = roc_curve(sample.truth, scores, drop_intermediate=False)[:2]
    assert np.allclose(roc_points(sample.truth, scores), expected)


@pytest.mark.parametrize(("count", "asked"), [(20, 0.9), (53, 0.9), (53, 0.95), (100, 0.8)])
def test_a_threshold_gives_new_cases_the_sensitivity_asked_on_average(count, asked):
    samples = np.random.default_rng(0).random((3000, count))
    cuts = np.array([threshold_for(scores, asked) for scores in samples])
    assert 1 - cuts.mean() == pytest.approx(asked, abs=0.004)  # the scores are uniform
    assert ((samples >= cuts[:, None]).mean(axis=1) >= asked).all()


def test_scores_that_tie_with_the_threshold_are_referred():
    assert 0.29 < threshold_for(np.array([0.1] + [0.3] * 10 + [0.9] * 20), 0.9) <= 0.3
