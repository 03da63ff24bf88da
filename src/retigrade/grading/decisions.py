"""From logits to probabilities, labels and referrals."""

from dataclasses import dataclass

import numpy as np

from retigrade.models import Calibration, Task, Thresholds


@dataclass(frozen=True)
class Decisions:
    """One entry for each photograph."""

    labels: np.ndarray  # a class each; for a multilabel task a row of booleans
    p_refer: np.ndarray
    refer: np.ndarray
    urgent: np.ndarray


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    """Without SciPy, whose import would slow every start."""
    return np.exp(-np.logaddexp(0, -logits))


def calibrated(logits: np.ndarray, task: Task, calibration: Calibration) -> np.ndarray:
    """(N, classes) logits to probabilities."""
    scores = logits.astype(np.float64) / calibration.temperature + calibration.offsets
    if task.multilabel:
        return sigmoid(scores)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    for weights in calibration.reweightings:
        probabilities = _reweighted(probabilities, np.array(weights, float))
    return probabilities


def _reweighted(probabilities: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """A class whose weight is NaN keeps its probability, and the others share the rest anew."""
    kept = np.isnan(log_weights)
    rest = np.where(kept, 0, probabilities)
    weighted = rest * np.exp(np.nan_to_num(log_weights))
    shares = weighted / weighted.sum(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    return np.where(kept, probabilities, shares * rest.sum(axis=1, keepdims=True))


def decide(probabilities: np.ndarray, task: Task, thresholds: Thresholds) -> Decisions:
    """The label is the likeliest class, or on an ordered scale the median, which errs least there.

    At any threshold, the label is kept on the decision's side: a referred eye never has a healthy
    label, nor a cleared one a label that refers. What is urgent is referred, however high the
    threshold for a referral.
    """
    if task.multilabel:
        return _decide_findings(probabilities, task, thresholds)
    at_least = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1].clip(0, 1)
    p_refer = at_least[:, task.refer_from]
    refer = p_refer >= thresholds.refer
    urgent = np.zeros_like(refer)
    assert task.refer_from is not None
    if task.kind == "multiclass":
        refer |= task.refer_from == 0  # no class is healthy
        refers = np.arange(len(task.classes)) >= task.refer_from
        labels = np.where(refers == refer[:, None], probabilities, -1).argmax(axis=1)
        return Decisions(labels, p_refer, refer, urgent)
    labels = (at_least[:, 1:] >= 0.5).sum(axis=1)
    if task.urgent_from is not None:
        urgent_from = max(task.urgent_from, task.refer_from)
        urgent = at_least[:, urgent_from] >= thresholds.urgent
        if urgent_from == task.refer_from:  # then one probability decides both
            urgent = refer
        refer = refer | urgent
        labels = _on_side(labels, urgent, urgent_from)
    return Decisions(_on_side(labels, refer, task.refer_from), p_refer, refer, urgent)


def _on_side(labels: np.ndarray, reached: np.ndarray, grade: int) -> np.ndarray:
    return np.where(reached, np.maximum(labels, grade), np.minimum(labels, grade - 1))


def _decide_findings(probabilities: np.ndarray, task: Task, thresholds: Thresholds) -> Decisions:
    """An eye is at least as likely abnormal as to have any one finding, and a finding refers."""
    cuts = [thresholds.findings.get(key, thresholds.refer) for key in task.keys]
    found = probabilities >= cuts
    p_refer = probabilities.max(axis=1)
    refer = (p_refer >= thresholds.refer) | found.any(axis=1)
    return Decisions(found, p_refer, refer, np.zeros_like(refer))


def format_label(label: np.ndarray, task: Task) -> int | str:
    """One of `Decisions.labels`, as the `label` column shows it."""
    if task.multilabel:
        return ";".join(key for key, i in task.columns.items() if label[i]) or "none"
    return task.names[int(label)] if task.names else int(label)
