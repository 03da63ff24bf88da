"""The few figures that a training run reports, and that `model.json` keeps."""

import numpy as np

from retigrade.evaluation.bootstrap import Bootstrap
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.scorer import Key, Scorer
from retigrade.models import Figures, Task


def _reported(task: Task) -> dict[str, Key]:
    keys: dict[str, Key]
    if task.multilabel:
        keys = {"auc": ("auc", None)}
        for name in ("auc", "specificity"):
            keys |= {f"{name}_{key}": (name, i) for key, i in task.columns.items()}
    else:
        first = "qwk" if task.kind == "ordinal" else "auc"
        keys = {name: (name, None) for name in (first, "accuracy")}
    return keys | {name: (name, None) for name in ("referable_auc", "sensitivity", "specificity")}


def metrics(predictions: Predictions, task: Task) -> dict[str, float]:
    """By name, with `recall_<output>` last. An undefined metric is NaN."""
    values = Scorer(predictions, task)(np.ones((len(predictions.truth), 1)))
    keys = _reported(task) | {f"recall_{i}": ("recall", i) for i in range(len(task.classes))}
    return {name: float(values[key][0]) for name, key in keys.items()}


def measure(predictions: Predictions, task: Task, source: str | None, split: str) -> Figures:
    """The same with their 95% intervals."""
    bootstrap = Bootstrap(predictions, task)
    return Figures(
        source=source,
        split=split,
        photographs=len(predictions.truth),
        metrics={name: bootstrap.estimate(key) for name, key in _reported(task).items()},
        recall=tuple(bootstrap.estimate(("recall", i)) for i in range(len(task.classes))),
        confusion=predictions.confusion(task).tolist(),
    )
