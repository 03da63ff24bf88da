"""From logits to probabilities, grades and referrals."""

from dataclasses import dataclass

import numpy as np

from retigrade.models import Calibration, Task, Thresholds


@dataclass(frozen=True)
class Decisions:
    """One entry for each photograph."""

    labels: np.ndarray
    p_refer: np.ndarray
    refer: np.ndarray
    urgent: np.ndarray


def calibrated(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
    """(N, classes) logits to probabilities."""
    scores = logits.astype(np.float64) / calibration.temperature + calibration.offsets
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def decide(probabilities: np.ndarray, task: Task, thresholds: Thresholds) -> Decisions:
    """The label is the median grade.

    On an ordered scale the median makes the smallest errors, and it never contradicts a referral
    at 0.5, as the likeliest grade does for (0.4, 0, 0.3, 0.2, 0.1).
    """
    at_least = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1].clip(0, 1)
    p_refer = at_least[:, task.refer_from]
    refer = p_refer >= thresholds.refer
    urgent = np.zeros_like(refer)
    if task.urgent_from is not None:
        urgent = refer & (at_least[:, task.urgent_from] >= thresholds.urgent)
    return Decisions((at_least[:, 1:] >= 0.5).sum(axis=1), p_refer, refer, urgent)
