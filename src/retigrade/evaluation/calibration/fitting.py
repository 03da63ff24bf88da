"""A model's probabilities and thresholds, fitted anew as far as a clinic's labels can tell."""

from dataclasses import dataclass, replace

import numpy as np

from retigrade.evaluation.calibration.likelihood import (
    fit_thresholds,
    log_losses,
    refit,
    refit_findings,
    reweight,
    threshold_for,
)
from retigrade.evaluation.calibration.sufficiency import well_sampled
from retigrade.evaluation.cases.tabulating import tabulate
from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.scales import on_scale, only_referral
from retigrade.evaluation.scoring.intervals import interval, resamples
from retigrade.grading import calibrated, decide
from retigrade.grading.model import result_of
from retigrade.models import Calibration, Description, Estimate, Task


@dataclass(frozen=True)
class Fit:
    described: Description  # with the new task, calibration and thresholds
    kept: list[int]  # the outputs whose probabilities are still the parent's
    threshold_kept: bool  # the sample would have raised it, on grounds that it cannot give
    scores: np.ndarray  # of the referable cases, from which the threshold was set
    groups: np.ndarray  # of those cases

    def threshold(self, sensitivity: float) -> Estimate:
        """With the interval of the thresholds that resamples of the cases give."""
        if self.threshold_kept:
            return Estimate(value=self.described.thresholds.refer)
        resampled = [
            threshold_for(np.repeat(self.scores, times), sensitivity)
            for block in resamples(self.groups)
            for times in block.T.astype(int)
        ]
        return interval(self.described.thresholds.refer, np.array(resampled))


def fit(parent: Description, sample: Sample, sensitivity: float) -> Fit:
    """Probabilities by the graded photographs, then the threshold by the graded cases."""
    fitted, kept = _with_probabilities(parent, sample)

    def at(threshold: float) -> Description:
        thresholds = fitted.thresholds.model_copy(update={"refer": threshold})
        return fitted.model_copy(update={"thresholds": thresholds})

    # What is referred even at a threshold of 1 is referred at any: it is urgent, it has a finding,
    # or another model refers it.
    cases = tabulate(regraded(sample, at(1)))
    cases = cases.take(cases.graded & (cases.referable(sample.task) == 1))
    scores = np.where(cases.refer, 1, cases.p_refer)
    threshold = threshold_for(scores, sensitivity)
    # The threshold also refers eyes that are abnormal in ways that these labels do not name.
    guards_more = sample.task.multilabel and fitted.task.overall != sample.task.overall
    if threshold > parent.thresholds.refer and (guards_more or cases.refer.mean() >= sensitivity):
        return Fit(at(parent.thresholds.refer), kept, True, scores, cases.groups)
    return Fit(at(threshold), kept, False, scores, cases.groups)


def regraded(sample: Sample, described: Description) -> Sample:
    """The results when the scored network has another description. Other models' stay."""
    rows = []
    for row in sample.found:
        first, *others = row.photograph.results
        if row.findings and row.findings.probabilities is not None and row.logits is not None:
            chances = calibrated(row.logits[None], described.task, described.calibration)[0]
            findings = replace(row.findings, probabilities=chances)
            first = result_of(first.path, findings, described, first.model)
        rows.append(row.with_results([first, *others]))
    return replace(sample, found=rows, model_task=described.task)


def _with_probabilities(parent: Description, sample: Sample) -> tuple[Description, list[int]]:
    """With the task, calibration and findings' thresholds, and the outputs that were left alone."""
    labels = sample.task
    coarse = only_referral(labels, parent.task)
    task = parent.task if labels.multilabel or coarse else labels
    rows = [row for row in sample.found if row.photograph.graded]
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
