"""What a grader says of a photograph, and the review that follows from it."""

import datetime
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, StrictInt, StringConstraints

from retigrade.errors import RetigradeError
from retigrade.grading import decide
from retigrade.grading.decisions import spelt_label
from retigrade.models import Task, Thresholds
from retigrade.review.photograph import Action, Decision, Photograph, Review
from retigrade.review.record import now
from retigrade.review.refusals import WithheldError

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    grader: Name
    revision: int  # of the photograph as the grader saw it


class Identity(Change):
    patient: Name | None
    eye: Literal["left", "right"] | None
    date: datetime.date
    camera: Name | None


class Verdict(Change):
    action: Action
    label: StrictInt | str | None = None
    refer: Literal["routine", "urgent"] | None = None  # whatever the label, as for oedema
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""


def review_of(photograph: Photograph, verdict: Verdict, task: Task) -> Review:
    if (verdict.action == "override") != (verdict.label is not None):
        raise RetigradeError("An override needs a label, and no other action takes one.")
    label: int | str | None = None
    decision: Decision = "retake"
    urgent = False
    if verdict.action == "confirm":
        if photograph.blinded:
            raise WithheldError("This photograph is read blind. Give your own grade.")
        result = photograph.result
        label, decision, urgent = result.label, result.decision or "retake", bool(result.urgent)
    elif verdict.action == "override":
        # A grader's label is decided on as a model's would be, were the model certain of it.
        decided = decide(_certainty(str(verdict.label), task)[None], task, Thresholds())
        label, urgent = spelt_label(decided.labels[0], task), bool(decided.urgent[0])
        decision = "refer" if decided.refer[0] else "no_refer"
    return Review(
        grader=verdict.grader,
        at=now(),
        action=verdict.action,
        label=label,
        decision="refer" if verdict.refer else decision,
        urgent=urgent or verdict.refer == "urgent",
        refer=verdict.refer,
        note=verdict.note,
        blinded=photograph.blinded,
    )


def keys_in(label: int | str, task: Task) -> list[str]:
    """The class, or each of the findings."""
    if not task.multilabel:
        return [str(label)]
    return [] if label == "none" else str(label).split(";")


def _certainty(label: str, task: Task) -> np.ndarray:
    keys = keys_in(label, task)
    if not set(keys) <= task.columns.keys():
        several = ", joined by ';', or none" if task.multilabel else ""
        raise RetigradeError(f"'{label}' is not a label. Use {', '.join(task.columns)}{several}.")
    return np.array([key in keys for key in task.keys], float)
