"""One picture that is filed under two patients, as both eyes, or again on a later day."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from retigrade.grading.photograph import Photograph
from retigrade.photos import Patient, patients_of
from retigrade.retina.fingerprint import group_copies


class _Filing(NamedTuple):
    patient: Patient
    eye: str | None
    date: str | None
    date_guessed: bool


def mark_copies(photographs: Sequence[Photograph]) -> list[Photograph]:
    """Set `copy` where a picture is filed in two ways, of which one at most can be true.

    Only graded photographs are compared. The others clear nobody, and may look alike for want of
    any detail.
    """
    patients = patients_of([photograph.tags for photograph in photographs])
    own: dict[int, tuple[str, _Filing]] = {}
    filed: dict[str, dict[_Filing, str]] = defaultdict(dict)  # by fingerprint, a path for each
    for i in sorted(range(len(photographs)), key=lambda i: photographs[i].path):
        photograph, patient = photographs[i], patients[i]
        if patient and photograph.graded and (fingerprint := photograph.fingerprint):
            filing = _Filing(
                patient, photograph.tags.eye, photograph.tags.date, photograph.date_guessed
            )
            own[i] = (fingerprint, filing)
            filed[fingerprint].setdefault(filing, photograph.path)
    copies = group_copies(filed)
    marked = list(photographs)
    for i, (fingerprint, filing) in own.items():
        clashes = (
            f"the same picture is filed {clash}, as {path}"
            for alike in copies[fingerprint]
            for other, path in filed[alike].items()
            if (clash := _clash(filing, other))
        )
        if reason := next(clashes, None):
            marked[i] = replace(photographs[i], copy=reason)
    return marked


def _clash(own: _Filing, other: _Filing) -> str | None:
    if own.patient != other.patient:
        return f"under another patient, {other.patient.id}"
    if own.eye and other.eye and own.eye != other.eye:
        return f"for the {other.eye} eye too"
    comparable = own.date_guessed == other.date_guessed
    if comparable and own.date and other.date and other.date < own.date:
        return f"for {other.date} already"
    return None
