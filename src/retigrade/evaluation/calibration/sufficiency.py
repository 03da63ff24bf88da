"""Whether a sample has enough cases to calibrate on, and which classes it can tell of."""

import math

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.predictions import UNITS, referable
from retigrade.models import Task
from retigrade.photos import patients_of

# With 20 positives, a threshold for 90% gives from 74% to 99% in 19 of 20 such clinics.
_FEWEST_POSITIVES = 20
FEWEST = 10  # negatives, patients among the positives, and photographs of a class or finding
FEWEST_PATIENTS = 5  # among the photographs of a class or finding


def check_labels(sample: Sample, sensitivity: float) -> None:
    """Before any grading. Only grading tells which days are one visit, so each day counts."""
    rows, by = sample.found, sample.by
    truth = referable(np.array([row.example.label for row in rows]), sample.task)
    tags = [row.photograph.tags for row in rows]
    days: dict[object, tuple[int, int]] = {}
    for i, (row, patient) in enumerate(zip(rows, patients_of(tags), strict=True)):
        side = tags[i].eye if by == "eye" else None
        day = (row.example.source, patient, tags[i].date, side) if patient and by != "photo" else i
        days[day] = max(days.get(day, (truth[i], row.group)), (truth[i], row.group))
    sides, groups = np.array(list(days.values())).T
    check_counts(sides, groups, f"labelled {UNITS[by]}", sensitivity)


def check_counts(truth: np.ndarray, groups: np.ndarray, cases: str, sensitivity: float) -> None:
    """`truth` says of each case whether it is referable."""
    positives, negatives = (truth == 1).sum(), (truth == 0).sum()
    needed = max(_FEWEST_POSITIVES, math.ceil(round(1 / (1 - sensitivity), 6)))
    if positives < needed:
        lower = ", or ask for a lower --sensitivity" if positives >= _FEWEST_POSITIVES else ""
        raise RetigradeError(
            f"Too few positives: {positives} of the {len(truth)} {cases} are referable, "
            f"and a sensitivity of {sensitivity:g} needs at least {needed}. Label more{lower}."
        )
    if (patients := len(np.unique(groups[truth == 1]))) < FEWEST:
        raise RetigradeError(
            f"Too few positives: the referable {cases} are of {patients} patients or groups, and "
            f"at least {FEWEST} are needed. Label more patients."
        )
    if negatives < FEWEST:
        raise RetigradeError(
            f"Too few negatives: {negatives} {cases} are known not to be referable, and at "
            f"least {FEWEST} are needed. Label a sample of all who are screened."
        )


def well_sampled(truth: np.ndarray, groups: np.ndarray, task: Task) -> set[str]:
    """The classes, or the findings, of which the photographs are enough to fit a probability."""

    def enough(chosen: np.ndarray) -> bool:
        return chosen.sum() >= FEWEST and len(np.unique(groups[chosen])) >= FEWEST_PATIENTS

    if not task.multilabel:
        return {key for i, key in enumerate(task.keys) if enough(truth == i)}
    columns = zip(task.keys, truth.T, strict=True)
    return {key for key, own in columns if enough(own == 1) and enough(own == 0)}
