"""A model's probabilities and thresholds, fitted anew as far as a clinic's labels can tell."""

from dataclasses import dataclass, replace

import numpy as np

from retigrade.evaluation.answers import Answers, with_results
from retigrade.evaluation.bootstrap import interval, resamples
from retigrade.evaluation.calibration import (
    fit_thresholds,
    log_losses,
    refit,
    refit_findings,
    reweight,
    threshold_for,
)
from retigrade.evaluation.cases import UNITS, gather
from retigrade.evaluation.scales import on_scale, only_referral
from retigrade.evaluation.sufficiency import check_counts, well_sampled
from retigrade.grading import calibrated, decide
from retigrade.grading.lists import By
from retigrade.grading.model import result_of
from retigrade.models import Calibration, Description, Estimate, Task


@dataclass(frozen=True)
class Fit:
    described: Description  # with the new task, calibration and thresholds
    threshold: Estimate
    kept: list[int]  # the outputs whose probabilities are still the parent's
    threshold_kept: bool  # the sample would have raised it, on grounds that it cannot give


def fit(parent: Description, answers: Answers, labels: Task, by: By, sensitivity: float) -> Fit:
    """Probabilities by the graded photographs, then the threshold by the graded cases."""
    cases = gather(answers, labels, by).predictions
    cases = cases.take(cases.graded)
    check_counts(cases.referable(labels), cases.groups, f"graded {UNITS[by]}", sensitivity)
    fitted, kept = _with_probabilities(parent, answers, labels)

    def at(threshold: float) -> Description:
        thresholds = fitted.thresholds.model_copy(update={"refer": threshold})
        return fitted.model_copy(update={"thresholds": thresholds})

    # What is referred even at a threshold of 1 is referred at any: it is urgent, it has a finding,
    # or another model refers it.
    cases = gather(answered_by(at(1), answers), labels, by).predictions
    cases = cases.take(cases.graded & (cases.referable(labels) == 1))
    scores = np.where(cases.refer, 1, cases.p_refer)
    threshold = threshold_for(scores, sensitivity)
    # The threshold also refers eyes that are abnormal in ways that these labels do not name.
    guards_more = labels.multilabel and fitted.task.overall != labels.overall
    if threshold > parent.thresholds.refer and (guards_more or cases.refer.mean() >= sensitivity):
        return Fit(at(parent.thresholds.refer), Estimate(value=parent.thresholds.refer), kept, True)
    again = [
        threshold_for(np.repeat(scores, times), sensitivity)
        for block in resamples(cases.groups)
        for times in block.T.astype(int)
    ]
    return Fit(at(threshold), interval(threshold, np.array(again)), kept, False)


def answered_by(described: Description, answers: Answers) -> Answers:
    """The answers when the scored network has another description. Other models' stay."""
    rows = []
    for row in answers.found:
        first, *others = row.photograph.results
        if row.findings and row.findings.probabilities is not None and row.logits is not None:
            chances = calibrated(row.logits[None], described.task, described.calibration)[0]
            findings = replace(row.findings, probabilities=chances)
            first = result_of(first.path, findings, described, first.model)
        rows.append(with_results(row, [first, *others]))
    return replace(answers, found=rows, task=described.task)


def _with_probabilities(
    parent: Description, answers: Answers, labels: Task
) -> tuple[Description, list[int]]:
    """With the task, calibration and findings' thresholds, and the outputs that were left alone."""
    coarse = only_referral(labels, parent.task)
    task = parent.task if labels.multilabel or coarse else labels
    rows = [row for row in answers.found if row.photograph.graded]
    logits, truth = np.array([r.logits for r in rows]), np.array([r.example.label for r in rows])
    told = well_sampled(truth, np.array([row.group for row in rows]), labels)

    def probabilities(calibration: Calibration) -> np.ndarray:
        own = calibrated(logits, task, calibration)
        return on_scale(own, decide(own, task, parent.thresholds).p_refer, labels, task)

    def losses(calibration: Calibration) -> np.ndarray:
        return log_losses(probabilities(calibration), truth, labels)

    parts = _parts_told_apart(task, told, coarse)
    if len(parts) == len(task.classes):  # the temperature moves every output
        calibration = refit(parent.calibration, losses)
    elif task.multilabel:
        calibration = refit_findings(parent.calibration, losses, parts)
    else:
        calibration = reweight(parent.calibration, losses, parts)
    findings = {}
    if task.multilabel:
        before = parent.thresholds
        findings = {key: before.findings.get(key, before.refer) for key in task.columns}
        cuts = fit_thresholds(probabilities(calibration), truth, labels).findings
        findings |= {key: cut for key, cut in cuts.items() if key in told}
    thresholds = parent.thresholds.model_copy(update={"findings": findings})
    update = {"task": task, "calibration": calibration, "thresholds": thresholds}
    kept = [i for i in range(len(task.classes)) if not any(i in part for part in parts)]
    return parent.model_copy(update=update), kept


def _parts_told_apart(task: Task, told: set[str], coarse: bool) -> list[list[int]]:
    """The outputs to fit. Those of one part move together, since the labels do not divide them.

    Urgency is left as it is unless the sample has enough of every urgent grade.
    """
    if task.multilabel:
        return [
            [i]
            for i, key in enumerate(task.keys)
            if (key == task.overall if coarse else key in told)
        ]
    outputs = range(len(task.classes))
    urgent = outputs[task.urgent_from or len(outputs) :]
    if coarse:
        routine = [i for i in outputs[task.refer_from :] if i not in urgent]
        parts = [part for part in (list(outputs[: task.refer_from]), routine) if part]
    else:
        tells_urgency = all(task.keys[i] in told for i in urgent)
        parts = [
            [i] for i in outputs if task.keys[i] in told and (tells_urgency or i not in urgent)
        ]
    return parts if len(parts) > 1 else []
