"""The few of `score`'s metrics that a training run reports, and that `model.json` keeps."""

from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.scoring.definitions import Key
from retigrade.evaluation.scoring.scores import score
from retigrade.models import SplitMetrics, Task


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
    values = score(predictions, task, intervals=False).values
    keys = _reported(task) | {f"recall_{i}": ("recall", i) for i in range(len(task.classes))}
    return {name: values[key] for name, key in keys.items()}


def measure(predictions: Predictions, task: Task, source: str | None, split: str) -> SplitMetrics:
    """The same with their 95% intervals."""
    scores = score(predictions, task)
    return SplitMetrics(
        source=source,
        split=split,
        photographs=scores.cases,
        metrics={name: scores.estimate(key) for name, key in _reported(task).items()},
        recall=tuple(scores.estimate(("recall", i)) for i in range(len(task.classes))),
        confusion=scores.confusion,
    )
