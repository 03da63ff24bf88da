"""What counts as one case: a photograph, or an eye or the whole of a visit that `grade` finds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from retigrade.evaluation.cohort.sample import Labelled, Sample, by_source
from retigrade.grading import Decision, Photograph, Visit, find_visits
from retigrade.grading.eyes import SIDES
from retigrade.grading.lists import By


@dataclass(frozen=True)
class Case:
    name: str
    rows: list[int]  # positions in the sample, where the missing rows follow those that were found
    found: list[int]  # those of them that were found
    decision: Decision
    graded: bool


def find_cases(sample: Sample) -> list[Case]:
    """In the order of their first photographs. One whose photographs are all missing is none."""
    if sample.by == "photo":
        return [
            Case(row.example.name, [i], [i], row.photograph.decision, row.gradable)
            for i, row in enumerate(sample.found)
        ]
    rows, cases = [*sample.found, *sample.missing], []
    for of_source in by_source(rows):
        visits = find_visits(replace(rows[i].photograph, arrival=i) for i in of_source)
        returns = Counter(visit.patient for visit in visits)
        for visit in visits:
            for side, own, decision in _parts(visit, sample.by):
                places = sorted(photograph.arrival for photograph in own)
                if found := [i for i in places if i < len(sample.found)]:
                    name = _name(rows[places[0]], visit, side, returns[visit.patient] > 1)
                    graded = _is_graded(own, decision, visit)
                    cases.append(Case(name, places, found, decision, graded))
    return sorted(cases, key=lambda case: case.rows)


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
