"""What is scored: photographs, or the eyes or patients that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retigrade.datasets import Example
from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.answers import Answers
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.scales import predictions_from
from retigrade.grading import Photograph, Result
from retigrade.grading.lists import By, list_rows
from retigrade.models import Task
from retigrade.photos import Tags
from retigrade.reporter import Reporter

UNITS = {"photo": "photographs", "eye": "eyes", "patient": "patients"}


@dataclass(frozen=True)
class Cases:
    names: list[str]
    members: list[list[int]]  # each one's photographs, the one that speaks for it first
    decisions: list[str]
    predictions: Predictions


def check_unit(by: str) -> None:
    if by not in UNITS:
        raise RetigradeError(f"--by cannot be '{by}'. Choose photo, eye or patient.")


def check_identities(examples: Sequence[Example], by: By, reporter: Reporter) -> None:
    unplaced = [example.name for example in examples if not _is_placed(example, by)]
    needed = "'patient' and 'eye' columns" if by == "eye" else "a 'patient' column"
    if by != "photo" and len(unplaced) == len(examples):
        raise RetigradeError(
            f"--by {by} needs to know whose each photograph is. Give {examples[0].table} {needed}."
        )
    if by != "photo" and unplaced:
        reporter.warn(
            f"Photographs whose {by} is not known, each of which counts as one ({len(unplaced)}):"
            f"{listing(unplaced, 5)}"
        )


def _is_placed(example: Example, by: By) -> bool:
    return bool(example.patient and (example.eye or by != "eye"))


def gather(answers: Answers, task: Task, by: By) -> Cases:
    """The cases on the scale `task`, in the order of their first photographs."""
    examples, results = answers.examples, answers.results
    truth = np.array([example.label for example in examples])
    photos = predictions_from(results, truth, np.array(answers.groups), task, answers.task)
    if by == "photo":
        names, decisions = [e.name for e in examples], [str(r.decision) for r in results]
        return Cases(names, [[i] for i in range(len(names))], decisions, photos)
    # The decisions are those of `grade --by`. A photograph's number stands in for its path.
    numbered = [
        Photograph(
            path=str(i),
            tags=Tags(e.patient if _is_placed(e, by) else None, r.eye, issuer=e.source),
            results=(r,),
        )
        for i, (e, r) in enumerate(zip(examples, results, strict=True))
    ]
    units = sorted(
        (sorted(map(int, str(row["path"]).split(";"))), str(row["decision"]))
        for row in list_rows(numbered, by, [""])
    )
    members, decisions, graded = [own for own, _ in units], [], []
    for own, decision in units:
        its_results = [results[i] for i in own]
        if decision == "incomplete" and any(r.decision == "retake" for r in its_results):
            decision = "retake" if not all(r.eye for r in its_results) else decision
        decisions.append(decision)
        graded.append(decision != "retake" and _has_every_eye_graded(its_results))
    names = [_name(examples[own[0]], by) for own in members]
    rank = np.lexsort(
        (photos.p_refer, *([] if task.multilabel else [photos.labels]), photos.graded)
    )
    place = rank.argsort()
    members = [sorted(own, key=lambda i: -place[i]) for own in members]
    refer = np.isin(decisions, ("refer", "retake"))
    return Cases(names, members, decisions, _pooled(photos, members, np.array(graded), refer, task))


def _has_every_eye_graded(results: Sequence[Result]) -> bool:
    """A failed photograph of an unknown eye may be the only one of that eye."""
    graded = {result.eye for result in results if result.status == "graded" and result.eye}
    return len(graded) == 2 or all(r.status == "graded" or r.eye in graded for r in results)


def _name(example: Example, by: By) -> str:
    if not _is_placed(example, by):
        return example.name
    return f"{example.patient} {example.eye}" if by == "eye" else example.patient


def _pooled(
    photos: Predictions,
    members: Sequence[Sequence[int]],
    graded: np.ndarray,
    refer: np.ndarray,
    task: Task,
) -> Predictions:
    """The worst of each case's photographs, in truth and by the model."""
    starts = np.cumsum([0, *map(len, members[:-1])])
    lined_up = photos.take(np.concatenate(members))
    cases = lined_up.take(starts)
    truth = np.maximum.reduceat(lined_up.truth, starts)
    labels, probabilities = cases.labels, cases.probabilities
    if task.multilabel:  # a finding is absent only where every photograph says so
        truth = np.where(truth == 1, 1, np.minimum.reduceat(lined_up.truth, starts))
        labels = np.maximum.reduceat(lined_up.labels * lined_up.graded[:, None], starts)
        probabilities = np.fmax.reduceat(lined_up.probabilities, starts)
    p_refer = np.where(graded, np.fmax.reduceat(lined_up.p_refer, starts), np.nan)
    probabilities = np.where(graded[:, None], probabilities, np.nan)
    return Predictions(truth, labels, probabilities, p_refer, refer, cases.groups)
