"""A model's answers on the scale of the labels, which may be coarser or refer elsewhere."""

from collections.abc import Sequence

import numpy as np

from retigrade.evaluation.predictions import Predictions
from retigrade.grading import Result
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


def predictions_from(
    results: Sequence[Result], truth: np.ndarray, groups: np.ndarray, labels: Task, model: Task
) -> Predictions:
    refer = np.array([result.decision != "no_refer" for result in results])
    graded = np.array([result.status == "graded" for result in results])
    p_refer = np.where(graded, np.array([result.p_refer for result in results], float), np.nan)
    rows = [[result.probabilities.get(key) for key in model.keys] for result in results]
    probabilities = np.array(rows, float)
    if model.overall:
        probabilities[:, model.keys.index(model.overall)] = p_refer
    probabilities = on_scale(probabilities, p_refer, labels, model)
    if labels.multilabel:
        found = [str(result.label).split(";") for result in results]
        called = np.array([[key in own for key in labels.keys] for own in found], int)
        if labels.overall:
            called[:, labels.keys.index(labels.overall)] = refer
    elif only_referral(labels, model):
        called = refer.astype(int)
    else:
        places = {key: i for i, key in enumerate(model.keys)}
        called = np.array([0 if r.label is None else places[str(r.label)] for r in results])
        if labels.refer_from != model.refer_from:
            p_refer = probabilities[:, labels.refer_from :].sum(axis=1)
    return Predictions(truth, called, probabilities, p_refer, refer, groups)


def referral_rule(task: Task) -> str:
    """What a task refers, in words."""
    if task.overall:
        return f"an eye that is {task.classes[task.keys.index(task.overall)]}"
    if task.multilabel:
        return f"any of {', '.join(task.keys)}"
    if task.kind == "ordinal":
        return f"grade {task.refer_from} or worse"
    return " or ".join((task.names or task.classes)[task.refer_from :])
