"""What is scored: photographs, or the eyes or the whole of the visits that `grade` finds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.answers import Answers, predictions_from
from retigrade.evaluation.predictions import Predictions, counts_as_referred
from retigrade.evaluation.sample import Labelled, by_source
from retigrade.grading import Decision, Photograph, Visit, find_visits
from retigrade.grading.eyes import SIDES
from retigrade.grading.lists import By
from retigrade.models import Task
from retigrade.reporter import Reporter

UNITS = {"photo": "photographs", "eye": "eyes", "patient": "visits"}


@dataclass(frozen=True)
class Cases:
    names: list[str]
    members: list[list[int]]  # each one's found rows, the one that speaks for it first
    decisions: list[Decision]
    predictions: Predictions


@dataclass(frozen=True)
class _Case:
    places: list[int]  # of its rows, in order; the missing ones follow all that were found
    name: str
    decision: Decision
    graded: bool


def check_unit(by: str) -> None:
    if by not in UNITS:
        raise RetigradeError(f"--by cannot be '{by}'. Choose photo, eye or patient.")


def check_identities(rows: Sequence[Labelled], by: By, reporter: Reporter) -> None:
    disputed = [f"{row.line}: {row.photograph.doubt}" for row in rows if row.photograph.dispute]
    if disputed:
        reporter.warn(
            f"Photographs that clear nobody until their names are mended ({len(disputed)}):"
            f"{listing(disputed, 5)}"
        )
    if by == "photo":
        return
    nameless = [row.example.name for row in rows if not row.photograph.tags.patient]
    if len(nameless) == len(rows) or (by == "eye" and not any(r.photograph.tags.eye for r in rows)):
        needed = "'patient' and 'eye' columns" if by == "eye" else "a 'patient' column"
        raise RetigradeError(
            f"--by {by} needs to know whose each photograph is. Give {rows[0].example.table} "
            f"{needed}."
        )
    if nameless:
        reporter.warn(
            f"Photographs whose patient is not known, each of which counts as one "
            f"({len(nameless)}):{listing(nameless, 5)}"
        )


def gather(answers: Answers, task: Task, by: By) -> Cases:
    """The cases on the scale `task`, in the order of their first photographs."""
    found = answers.found
    photos = predictions_from(answers, task)
    if by == "photo":
        names, decisions = [r.example.name for r in found], [r.photograph.decision for r in found]
        return Cases(names, [[i] for i in range(len(found))], decisions, photos)
    rows = [*found, *answers.missing]
    cases = sorted(_cases(rows, by), key=lambda case: case.places)
    cases = [case for case in cases if case.places[0] < len(found)]
    keys = [photos.p_refer] if task.multilabel else [photos.p_refer, photos.labels]
    rank = np.lexsort((*keys, photos.graded)).argsort()
    members = [
        sorted((i for i in case.places if i < len(found)), key=lambda i: -rank[i]) for case in cases
    ]
    decisions, graded = [case.decision for case in cases], np.array([case.graded for case in cases])
    labels, probabilities, p_refer = _worst_answers(photos, members, task)
    predictions = Predictions(
        truth=_worst_truth(rows, [case.places for case in cases], task),
        labels=labels,
        probabilities=np.where(graded[:, None], probabilities, np.nan),
        p_refer=np.where(graded, p_refer, np.nan),
        refer=counts_as_referred([decision.kind for decision in decisions], graded),
        groups=photos.groups[[own[0] for own in members]],
    )
    return Cases([case.name for case in cases], members, decisions, predictions)


def _cases(rows: Sequence[Labelled], by: By) -> Iterator[_Case]:
    for places in by_source(rows):
        visits = find_visits(replace(rows[i].photograph, arrival=i) for i in places)
        returns = Counter(visit.patient for visit in visits)
        for visit in visits:
            for side, own, decision in _parts(visit, by):
                own_places = sorted(photograph.arrival for photograph in own)
                name = _name(rows[own_places[0]], visit, side, returns[visit.patient] > 1)
                yield _Case(own_places, name, decision, _is_graded(own, decision, visit))


def _parts(visit: Visit, by: By) -> Iterator[tuple[str | None, Sequence[Photograph], Decision]]:
    if by == "patient":
        yield None, visit.photographs, visit.decision
        return
    for side in visit.eyes:
        if own := [each for each in visit.photographs if each.tags.eye == side]:
            yield side, own, visit.decision_for(side)


def _is_graded(photographs: Sequence[Photograph], decision: Decision, visit: Visit) -> bool:
    """Whether the models saw every eye that the labels tell of.

    A failed photograph of an unknown side may be the only one of its eye.
    """
    if decision.kind == "retake":
        return False
    if decision.kind == "incomplete" and (visit.disputes or any(p.doubt for p in photographs)):
        return False
    sides = {each.tags.eye for each in photographs if each.graded and each.tags.eye}
    return sides == set(SIDES) or all(each.graded or each.tags.eye in sides for each in photographs)


def _name(first: Labelled, visit: Visit, side: str | None, returns: bool) -> str:
    """The patient as the labels spell it, and no more than tells the case from the others."""
    if visit.patient is None:
        return first.example.name
    patient, date = first.example.patient or visit.patient.id, visit.date if returns else None
    parts = [patient, visit.patient.issuer, visit.patient.birth_date, date, side]
    return " ".join(filter(None, parts))


def _starts(members: Sequence[Sequence[int]]) -> np.ndarray:
    return np.cumsum([0, *map(len, members[:-1])])


def _worst_truth(rows: Sequence[Labelled], members: Sequence[list[int]], task: Task) -> np.ndarray:
    lined_up = np.array([rows[i].example.label for own in members for i in own])
    truth = np.maximum.reduceat(lined_up, _starts(members))
    if task.multilabel:  # a finding is absent only where every photograph says so
        return np.where(truth == 1, 1, np.minimum.reduceat(lined_up, _starts(members)))
    return truth


def _worst_answers(
    photos: Predictions, members: Sequence[list[int]], task: Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each case's label, probabilities and p_refer."""
    starts, lined_up = _starts(members), photos.take(np.concatenate(members))
    p_refer = np.fmax.reduceat(lined_up.p_refer, starts)
    if not task.multilabel:
        return lined_up.labels[starts], lined_up.probabilities[starts], p_refer
    labels = np.maximum.reduceat(lined_up.labels * lined_up.graded[:, None], starts)
    return labels, np.fmax.reduceat(lined_up.probabilities, starts), p_refer
