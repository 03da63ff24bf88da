"""What a run reports, computed with the decisions that `grade` makes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from retigrade.evaluation import (
    Predictions,
    fit_calibration,
    fit_thresholds,
    log_losses,
    measure,
    metrics,
    write_predictions,
)
from retigrade.evaluation.predictions import given_and_present
from retigrade.grading import Grader, calibrated
from retigrade.models import Calibration, SplitMetrics, Task, Thresholds
from retigrade.reporter import Reporter
from retigrade.retina import read_crop
from retigrade.training.samples import Sample, true_labels


def _predictions(
    probabilities: np.ndarray, samples: Sequence[Sample], task: Task, thresholds: Thresholds
) -> Predictions:
    truth, groups = true_labels(samples), np.array([sample.group for sample in samples])
    return Predictions.from_probabilities(probabilities, truth, groups, task, thresholds)


def predict_with(grader: Grader, samples: Sequence[Sample], reporter: Reporter) -> Predictions:
    described, size, logits = grader.folder.description, grader.runtime.size, []
    for done, sample in enumerate(samples, start=1):
        crop = sample.crop.read()
        if len(crop.inside) != size:  # a parent may see another size than its run
            crop = read_crop(sample.example.path, size)
        logits.append(grader.run(crop).logits)
        reporter.progress("Scoring", done, len(samples))
    probabilities = grader.probabilities(np.concatenate(logits))
    return _predictions(probabilities, samples, described.task, described.thresholds)


def write_held_out(
    file: Path, grader: Grader, samples: Sequence[Sample], task: Task, reporter: Reporter
) -> Predictions:
    predictions = predict_with(grader, samples, reporter)
    examples = [sample.example for sample in samples]
    write_predictions(file, predictions, task, examples, grader.folder.identity)
    return predictions


def validation_scores(
    logits: np.ndarray, samples: Sequence[Sample], task: Task
) -> tuple[Calibration, Thresholds, dict[str, float]]:
    """Calibrate one epoch's logits, and score them as that epoch would be shipped."""
    truth = true_labels(samples)
    calibration = fit_calibration(logits, truth, task)
    probabilities = calibrated(logits, task, calibration)
    thresholds = fit_thresholds(probabilities, truth, task)
    scores = metrics(_predictions(probabilities, samples, task, thresholds), task)
    shown = [name for name in ("qwk", "auc", "accuracy", "referable_auc") if name in scores]
    loss = float(log_losses(probabilities, truth, task).mean())
    return calibration, thresholds, {"loss": loss} | {name: scores[name] for name in shown}


def metrics_by_source(
    predictions: Predictions, samples: Sequence[Sample], task: Task, split: str
) -> list[SplitMetrics]:
    """In all, and for each of several sources."""
    sources = np.array([sample.example.source for sample in samples])
    figures = [measure(predictions, task, None, split)]
    if len(names := dict.fromkeys(sources)) > 1:
        figures += [measure(predictions.take(sources == name), task, name, split) for name in names]
    return figures


def warn_of_collapse(figures: Sequence[SplitMetrics], task: Task, reporter: Reporter) -> None:
    """Say so if the labels that the model gives on all held-out photographs leave some out."""
    confusion = np.sum([part.confusion for part in figures if part.source is None], axis=0)
    given, present = given_and_present(confusion, task)
    if not task.multilabel and given.sum() == 1 and present.sum() > 1:
        reporter.warn(
            "The model has collapsed to one class: it gives every held-out photograph "
            f"{task.title(int(given.argmax()))}. Train for longer, on more photographs or from "
            "pretrained weights."
        )
    elif missed := np.flatnonzero(present & ~given).tolist():
        reporter.warn(
            f"The model never predicts {', '.join(map(task.title, missed))} on the held-out "
            "photographs. It needs more examples of them, or more epochs."
        )
