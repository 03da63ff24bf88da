"""A model's probabilities and thresholds, fitted anew to a clinic's labels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.evaluation.answers import Answers
from retigrade.evaluation.bootstrap import interval, resamples
from retigrade.evaluation.calibration import fit_thresholds, log_losses, refit, threshold_for
from retigrade.evaluation.cases import UNITS, gather
from retigrade.evaluation.scales import on_scale, only_referral
from retigrade.grading import calibrated, decide
from retigrade.grading.decisions import spelt_label
from retigrade.grading.lists import By
from retigrade.models import Calibration, Description, Estimate, Task, Thresholds

# With 20 positives, a threshold for 90% gives from 74% to 99% in 19 of 20 such clinics.
_FEWEST_POSITIVES = 20
_FEWEST = 10  # negatives, patients among the positives, and cases of a finding


@dataclass(frozen=True)
class Fit:
    described: Description  # with the new task, calibration and thresholds
    threshold: Estimate


def fit(parent: Description, answers: Answers, labels: Task, by: By, sensitivity: float) -> Fit:
    """Probabilities by the graded photographs, then the threshold by the graded cases."""
    _check_counts(answers, labels, by, sensitivity)
    task = parent.task if labels.multilabel or only_referral(labels, parent.task) else labels
    logits = np.stack(list(answers.logits.values()))
    truth = np.array([answers.examples[i].label for i in answers.logits])

    def probabilities(calibration: Calibration) -> np.ndarray:
        own = calibrated(logits, task, calibration)
        return on_scale(own, decide(own, task, parent.thresholds).p_refer, labels, task)

    # The temperature is shared, and must not move a finding that the clinic has not labelled.
    whole = not task.multilabel or set(labels.keys) == set(task.keys)
    calibration = refit(
        parent.calibration, lambda own: log_losses(probabilities(own), truth, labels), whole
    )
    findings = {}
    if task.multilabel:
        kept = parent.thresholds
        findings = {key: kept.findings.get(key, kept.refer) for key in task.columns}
        for key, cut in fit_thresholds(probabilities(calibration), truth, labels).findings.items():
            if (truth[:, labels.columns[key]] == 1).sum() >= _FEWEST:
                findings[key] = cut

    def described(threshold: float) -> Description:
        thresholds = Thresholds(refer=threshold, urgent=parent.thresholds.urgent, findings=findings)
        parts = {"task": task, "calibration": calibration, "thresholds": thresholds}
        return parent.model_copy(update=parts)

    # What is referred even at a threshold of 1, as for a finding, is referred at any.
    cases = gather(answered_by(described(1), answers), labels, by).predictions
    cases = cases.take(cases.graded & (cases.referable(labels) == 1))
    scores = np.where(cases.refer, 1, cases.p_refer)
    again = [
        threshold_for(np.repeat(scores, times), sensitivity)
        for block in resamples(cases.groups)
        for times in block.T.astype(int)
    ]
    threshold = threshold_for(scores, sensitivity)
    return Fit(described(threshold), interval(threshold, np.array(again)))


def answered_by(described: Description, answers: Answers) -> Answers:
    """The answers that the same network gives under another description."""
    task, results = described.task, list(answers.results)
    chances = calibrated(np.stack(list(answers.logits.values())), task, described.calibration)
    decided = decide(chances, task, described.thresholds)
    for row, i in enumerate(answers.logits):
        results[i] = replace(
            results[i],
            label=spelt_label(decided.labels[row], task),
            probabilities={key: float(chances[row, at]) for key, at in task.columns.items()},
            p_refer=float(decided.p_refer[row]),
            decision="refer" if decided.refer[row] else "no_refer",
        )
    return replace(answers, results=results, task=task)


def _check_counts(answers: Answers, labels: Task, by: By, sensitivity: float) -> None:
    cases = gather(answers, labels, by).predictions
    cases = cases.take(cases.graded)
    referable, unit = cases.referable(labels), UNITS[by]
    positives, negatives = (referable == 1).sum(), (referable == 0).sum()
    needed = max(_FEWEST_POSITIVES, math.ceil(round(1 / (1 - sensitivity), 6)))
    if positives < needed:
        lower = ", or ask for a lower --sensitivity" * bool(positives >= _FEWEST_POSITIVES)
        raise RetigradeError(
            f"Too few positives: {positives} of the {len(referable)} graded {unit} are referable, "
            f"and a sensitivity of {sensitivity:g} needs at least {needed}. Label more{lower}."
        )
    if (patients := len(np.unique(cases.groups[referable == 1]))) < _FEWEST:
        raise RetigradeError(
            f"Too few positives: the referable {unit} are of {patients} patients or groups, and at "
            f"least {_FEWEST} are needed. Label more patients."
        )
    if negatives < _FEWEST:
        raise RetigradeError(
            f"Too few negatives: {negatives} graded {unit} are known not to be referable, and at "
            f"least {_FEWEST} are needed. Label a sample of all who are screened."
        )
