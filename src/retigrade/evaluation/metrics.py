"""Figures for graded photographs, with intervals from a bootstrap over patients."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.stats import rankdata

from retigrade.models import Estimate, Figures, Task

_RESAMPLES = 1000


@dataclass(frozen=True)
class Predictions:
    """One entry for each photograph."""

    truth: np.ndarray
    labels: np.ndarray
    p_refer: np.ndarray
    refer: np.ndarray
    groups: np.ndarray  # photographs of one group are resampled together

    def take(self, index: np.ndarray) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[index] for field in fields(self)))


def _confusion(predictions: Predictions, classes: int) -> np.ndarray:
    cells = predictions.truth * classes + predictions.labels
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def metrics(predictions: Predictions, task: Task) -> dict[str, float]:
    """By name, with `recall_<grade>` last. An undefined metric is NaN."""
    confusion = _confusion(predictions, len(task.classes))
    true, called = confusion.sum(axis=1), confusion.sum(axis=0)
    steps = np.arange(len(confusion))
    penalty = (steps[:, None] - steps) ** 2
    referable = predictions.truth >= task.refer_from
    ill, well = referable.sum(), (~referable).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance = (penalty * np.outer(true, called)).sum() / true.sum()
        # With one true grade kappa is 0 whatever the model does, which says nothing.
        qwk = 1 - (penalty * confusion).sum() / by_chance if (true > 0).sum() > 1 else np.nan
        wins = rankdata(predictions.p_refer)[referable].sum() - ill * (ill + 1) / 2
        values = {
            "qwk": qwk,
            "accuracy": confusion.trace() / true.sum(),
            "referable_auc": wins / (ill * well),
            "sensitivity": predictions.refer[referable].sum() / ill,
            "specificity": (~predictions.refer[~referable]).sum() / well,
            **{f"recall_{grade}": confusion[grade, grade] / true[grade] for grade in steps},
        }
    return {name: float(value) for name, value in values.items()}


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
    recall = tuple(estimates.pop(f"recall_{grade}") for grade in range(len(task.classes)))
    return Figures(
        source=source,
        split=split,
        photographs=len(group_of),
        metrics=estimates,
        recall=recall,
        confusion=_confusion(predictions, len(task.classes)).tolist(),
    )


def _estimate(value: float, samples: list[float]) -> Estimate:
    if np.isnan(value):
        return Estimate(value=None)
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return Estimate(value=value, low=low, high=high)
