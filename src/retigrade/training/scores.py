"""What a run reports, computed with the decisions that `grade` makes."""

from collections.abc import Sequence

import numpy as np

from retigrade.evaluation import Predictions, fit_calibration, measure, metrics
from retigrade.grading import Runtime, calibrated, decide
from retigrade.models import Calibration, Figures, Task, Thresholds
from retigrade.training.reporter import Reporter
from retigrade.training.samples import Sample


def _predictions(probabilities: np.ndarray, samples: Sequence[Sample], task: Task) -> Predictions:
    decisions = decide(probabilities, task, Thresholds())
    truth, groups = np.array([(sample.example.grade, sample.group) for sample in samples]).T
    return Predictions(truth, decisions.labels, decisions.p_refer, decisions.refer, groups)


def validation_scores(
    logits: np.ndarray, samples: Sequence[Sample], task: Task
) -> tuple[Calibration, dict[str, float]]:
    """Calibrate one epoch's logits, and score them as that epoch would be shipped."""
    grades = np.array([sample.example.grade for sample in samples])
    calibration = fit_calibration(logits, grades)
    probabilities = calibrated(logits, calibration)
    scores = metrics(_predictions(probabilities, samples, task), task)
    loss = -np.log(probabilities[np.arange(len(grades)), grades].clip(1e-12)).mean()
    shown = ("qwk", "accuracy", "referable_auc")
    return calibration, {"loss": float(loss)} | {name: scores[name] for name in shown}


def score_export(
    runtime: Runtime,
    calibration: Calibration,
    samples: Sequence[Sample],
    task: Task,
    reporter: Reporter,
) -> list[Figures]:
    """The exported model's figures on `val` and `test`: in all, and for each of several sources."""
    held_out = [sample for sample in samples if sample.split != "train"]
    logits = []
    for done, sample in enumerate(held_out, start=1):
        logits.append(runtime.run([sample.crop.read()]).logits)
        reporter.progress("Scoring", done, len(held_out))
    predictions = _predictions(calibrated(np.concatenate(logits), calibration), held_out, task)
    splits, sources = np.array([(sample.split, sample.example.source) for sample in held_out]).T
    figures = []
    for split in ("val", "test"):
        chosen = splits == split
        if chosen.any():
            figures.append(measure(predictions.take(chosen), task, None, split))
        if len(names := dict.fromkeys(sources[chosen])) > 1:
            figures += [
                measure(predictions.take(chosen & (sources == name)), task, name, split)
                for name in names
            ]
    return figures


def warn_of_collapse(figures: Sequence[Figures], reporter: Reporter) -> None:
    """Say so if the grades that the model gives on all held-out photographs leave some out."""
    confusion = np.sum([part.confusion for part in figures if part.source is None], axis=0)
    given, present = confusion.sum(axis=0) > 0, confusion.sum(axis=1) > 0
    if given.sum() == 1 and present.sum() > 1:
        reporter.warn(
            f"The model has collapsed to one class: it gives every held-out photograph grade "
            f"{given.argmax()}. Train for longer, on more photographs or from pretrained weights."
        )
    elif missed := np.flatnonzero(present & ~given).tolist():
        reporter.warn(
            f"The model never predicts grade {', '.join(map(str, missed))} on the held-out "
            "photographs. It needs more examples of them, or more epochs."
        )
