"""A temperature and an offset for each class, fitted by likelihood, and thresholds for findings.

Class weights and label smoothing train a network to give skewed, flat probabilities. The offsets
undo the first and the temperature the second.
"""

import numpy as np
from scipy.optimize import minimize

from retigrade.grading import calibrated
from retigrade.models import UNKNOWN, Calibration, Task, Thresholds


def log_losses(probabilities: np.ndarray, truth: np.ndarray, task: Task) -> np.ndarray:
    """The negative log-likelihood of each known label."""
    if task.multilabel:
        given = np.where(truth == 1, probabilities, 1 - probabilities)[truth != UNKNOWN]
    else:
        given = probabilities[np.arange(len(truth)), truth]
    return -np.log(given.clip(1e-15))


def fit_calibration(logits: np.ndarray, truth: np.ndarray, task: Task) -> Calibration:
    """Fit to held-out (N, classes) logits. Priors keep a small split from moving them far."""

    def calibration(values: np.ndarray) -> Calibration:
        return Calibration(temperature=np.exp(values[0]), offsets=values[1:].tolist())

    def cost(values: np.ndarray) -> float:
        losses = log_losses(calibrated(logits, task, calibration(values)), truth, task)
        # Normal priors, with standard deviations of 0.5 and 1.
        return float((2 * values[0] ** 2 + values[1:] @ values[1:] / 2 + losses.sum()) / len(truth))

    start = np.zeros(1 + logits.shape[1])
    bounds = [(-5, 5)] + [(None, None)] * logits.shape[1]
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
