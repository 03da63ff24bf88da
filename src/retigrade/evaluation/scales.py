"""A model's answers on the scale of the labels, which may be coarser or refer elsewhere."""

import numpy as np

from retigrade.models import Task


def only_referral(labels: Task, model: Task) -> bool:
    """Whether the labels say just whether to refer, and the model says more."""
    return not labels.multilabel and (model.multilabel or len(model.classes) > len(labels.classes))


def on_scale(
    probabilities: np.ndarray, p_refer: np.ndarray, labels: Task, model: Task
) -> np.ndarray:
    """From (N, the model's outputs) to (N, the labels' outputs)."""
    if only_referral(labels, model):
        return np.stack([1 - p_refer, p_refer], axis=1)
    return probabilities[:, [model.keys.index(key) for key in labels.keys]]


def referral_rule(task: Task) -> str:
    """What a task refers, in words."""
    if task.overall:
        return f"an eye that is {task.classes[task.keys.index(task.overall)]}"
    if task.multilabel:
        return f"any of {', '.join(task.keys)}"
    if task.kind == "ordinal":
        return f"grade {task.refer_from} or worse"
    return " or ".join((task.names or task.classes)[task.refer_from :])
