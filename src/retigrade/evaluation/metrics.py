"""Figures for graded photographs, with intervals from a bootstrap over patients."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.stats import rankdata

from retigrade.models import UNKNOWN, Estimate, Figures, Task

_RESAMPLES = 1000


@dataclass(frozen=True)
class Predictions:
    """One entry for each photograph. For a multilabel task, `truth` and `labels` have rows."""

    truth: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray
    p_refer: np.ndarray
    refer: np.ndarray
    groups: np.ndarray  # photographs of one group are resampled together

    def take(self, index: np.ndarray) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[index] for field in fields(self)))


def _confusion(predictions: Predictions, task: Task) -> np.ndarray:
    classes = len(task.classes)
    if task.multilabel:
        cells = 2 * predictions.truth + predictions.labels
        return np.stack([(cells == cell).sum(axis=0) for cell in range(4)], axis=1)
    cells = predictions.truth * classes + predictions.labels
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _referable(truth: np.ndarray, task: Task) -> np.ndarray:
    """1, 0 or UNKNOWN for each photograph."""
    if not task.multilabel:
        return (truth >= task.refer_from).astype(int)
    if task.overall:
        return truth[:, task.keys.index(task.overall)]
    return np.where((truth == 1).any(axis=1), 1, truth.min(axis=1))


def _auc(truth: np.ndarray, scores: np.ndarray) -> float:
    known = truth != UNKNOWN
    ill = truth[known] == 1
    count = ill.sum()
    wins = rankdata(scores[known])[ill].sum() - count * (count + 1) / 2
    return wins / (count * (~ill).sum())


def _mean_of_defined(values: list[float]) -> float:
    return np.nansum(values) / np.isfinite(values).sum()


def metrics(predictions: Predictions, task: Task) -> dict[str, float]:
    """By name, with `recall_<output>` last. An undefined metric is NaN."""
    confusion, referable = _confusion(predictions, task), _referable(predictions.truth, task)
    with np.errstate(divide="ignore", invalid="ignore"):
        if task.multilabel:
            values = _finding_metrics(predictions, confusion, task)
            recall = confusion[:, 3] / confusion[:, 2:].sum(axis=1)
        else:
            values = _class_metrics(predictions, confusion, task)
            recall = confusion.diagonal() / confusion.sum(axis=1)
        values |= {
            "referable_auc": _auc(referable, predictions.p_refer),
            "sensitivity": predictions.refer[referable == 1].sum() / (referable == 1).sum(),
            "specificity": (~predictions.refer[referable == 0]).sum() / (referable == 0).sum(),
            **{f"recall_{i}": value for i, value in enumerate(recall)},
        }
    return {name: float(value) for name, value in values.items()}


def _class_metrics(predictions: Predictions, confusion: np.ndarray, task: Task) -> dict[str, float]:
    true, called, steps = confusion.sum(axis=1), confusion.sum(axis=0), np.arange(len(confusion))
    accuracy = confusion.trace() / true.sum()
    if task.kind != "ordinal":
        each = [_auc(predictions.truth == i, predictions.probabilities[:, i]) for i in steps]
        return {"auc": _mean_of_defined(each), "accuracy": accuracy}
    penalty = (steps[:, None] - steps) ** 2
    by_chance = (penalty * np.outer(true, called)).sum() / true.sum()
    # With one true grade kappa is 0 whatever the model does, which says nothing.
    qwk = 1 - (penalty * confusion).sum() / by_chance if (true > 0).sum() > 1 else np.nan
    return {"qwk": qwk, "accuracy": accuracy}


def _finding_metrics(
    predictions: Predictions, confusion: np.ndarray, task: Task
) -> dict[str, float]:
    each = {
        f"auc_{key}": _auc(predictions.truth[:, i], predictions.probabilities[:, i])
        for key, i in task.columns.items()
    }
    specificity = confusion[:, 0] / confusion[:, :2].sum(axis=1)
    return {
        "auc": _mean_of_defined(list(each.values())),
        **each,
        **{f"specificity_{key}": specificity[i] for key, i in task.columns.items()},
    }


def measure(predictions: Predictions, task: Task, source: str | None, split: str) -> Figures:
    """Every metric with its 95% percentile interval."""
    _, group_of = np.unique(predictions.groups, return_inverse=True)
    count = group_of.max() + 1
    rng = np.random.default_rng(0)
    resampled = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        index = np.repeat(np.arange(len(group_of)), times_drawn[group_of])
        resampled.append(metrics(predictions.take(index), task))
    estimates = {
        name: _estimate(value, [sample[name] for sample in resampled])
        for name, value in metrics(predictions, task).items()
    }
    recall = tuple(estimates.pop(f"recall_{i}") for i in range(len(task.classes)))
    return Figures(
        source=source,
        split=split,
        photographs=len(group_of),
        metrics=estimates,
        recall=recall,
        confusion=_confusion(predictions, task).tolist(),
    )


def _estimate(value: float, samples: list[float]) -> Estimate:
    if np.isnan(value):
        return Estimate(value=None)
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return Estimate(value=value, low=low, high=high)
