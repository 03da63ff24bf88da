"""A temperature and an offset for each class, fitted by likelihood, and thresholds for findings.

Class weights and label smoothing train a network to give skewed, flat probabilities. The offsets
undo the first and the temperature the second.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from retigrade.grading import calibrated
from retigrade.models import UNKNOWN, Calibration, Task, Thresholds

Losses = Callable[[Calibration], np.ndarray]
Parts = Sequence[Sequence[int]]  # of the outputs; those of one part move together


def log_losses(probabilities: np.ndarray, truth: np.ndarray, task: Task) -> np.ndarray:
    """The negative log-likelihood of each known label."""
    if task.multilabel:
        given = np.where(truth == 1, probabilities, 1 - probabilities)[truth != UNKNOWN]
    else:
        given = probabilities[np.arange(len(truth)), truth]
    return -np.log(given.clip(1e-15))


def fit_calibration(logits: np.ndarray, truth: np.ndarray, task: Task) -> Calibration:
    """Fit to held-out (N, classes) logits. Priors keep a small split from moving them far."""
    as_they_are = Calibration(temperature=1, offsets=(0,) * logits.shape[1])
    return refit(as_they_are, lambda own: log_losses(calibrated(logits, task, own), truth, task))


def refit(start: Calibration, losses: Losses) -> Calibration:
    """With a new temperature and new offsets."""

    def calibration(values: np.ndarray) -> Calibration:
        warming = np.exp(values[0])
        offsets = np.array(start.offsets) / warming + values[1:]
        return Calibration(
            temperature=start.temperature * warming,
            offsets=offsets.tolist(),
            reweightings=start.reweightings,
        )

    return _likeliest(calibration, losses, np.array([0.5, *[1] * len(start.offsets)]))


def refit_findings(start: Calibration, losses: Losses, parts: Parts) -> Calibration:
    """With new offsets for some findings. The others keep their probabilities."""

    def calibration(values: np.ndarray) -> Calibration:
        shifts = _by_output(parts, values)
        offsets = [offset + shifts.get(i, 0) for i, offset in enumerate(start.offsets)]
        return Calibration(temperature=start.temperature, offsets=offsets)

    return _likeliest(calibration, losses, np.ones(len(parts))) if parts else start


def reweight(start: Calibration, losses: Losses, parts: Parts) -> Calibration:
    """Some classes share their probability anew. The others keep theirs, which no offset allows."""

    def calibration(values: np.ndarray) -> Calibration:
        weights = tuple(map(_by_output(parts, values).get, range(len(start.offsets))))
        return start.model_copy(update={"reweightings": (*start.reweightings, weights)})

    return _likeliest(calibration, losses, np.ones(len(parts))) if parts else start


def _by_output(parts: Parts, values: np.ndarray) -> dict[int, float]:
    return {i: float(value) for part, value in zip(parts, values, strict=True) for i in part}


def _likeliest(
    calibration: Callable[[np.ndarray], Calibration], losses: Losses, deviations: np.ndarray
) -> Calibration:
    """The one with the least `losses`, under normal priors around values of 0."""
    start = np.zeros(len(deviations))
    count = max(1, len(losses(calibration(start))))

    def cost(values: np.ndarray) -> float:
        prior = ((values / deviations) ** 2).sum() / 2
        return float((prior + losses(calibration(values)).sum()) / count)

    bounds = [(-10 * deviation, 10 * deviation) for deviation in deviations]
    return calibration(minimize(cost, start, method="L-BFGS-B", bounds=bounds).x)


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray, task: Task) -> Thresholds:
    """For each finding, half the best F1 score that any threshold reaches.

    On calibrated probabilities that is the threshold with the best F1, and a few cases move it far
    less than they move the best threshold itself.
    """
    findings = {}
    for key, i in task.columns.items() if task.multilabel else ():
        known = truth[:, i] != UNKNOWN
        hits = truth[known, i][np.argsort(-probabilities[known, i])].cumsum()
        if len(hits) and hits[-1]:
            best = (2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])).max()
            findings[key] = round(max(float(best) / 2, 0.1), 3)
    return Thresholds(findings=findings)


def threshold_for(scores: np.ndarray, sensitivity: float) -> float:
    """From positive cases' scores, the threshold that new ones reach at that rate on average.

    A new case falls below the k-th lowest of n scores with a chance of k / (n + 1). The usual
    quantile puts k at 1 + (n - 1)(1 - sensitivity), and so misses too many where n is small.
    """
    count = len(scores)
    # Never so high that these cases themselves fall short.
    place = min((count + 1) * (1 - sensitivity), int(count * (1 - sensitivity) + 1e-9) + 1)
    threshold = np.interp(place, np.arange(1, count + 1), np.sort(scores))
    return float(threshold) * (1 - 1e-9)  # a score that ties with it must pass, however it rounds
