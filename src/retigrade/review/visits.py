"""Entries on their way to `find_visits`, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from retigrade.grading import Photograph, Visit, find_visits, mark_copies
from retigrade.photos import lookalike_key
from retigrade.review.entry import Entry


@dataclass(frozen=True)
class RecordedVisit:
    visit: Visit
    entries: tuple[Entry, ...]  # of `visit.photographs`, in their order

    def pairs(self) -> Iterator[tuple[Entry, Photograph]]:
        return zip(self.entries, self.visit.photographs, strict=True)

    @property
    def doubts(self) -> list[str]:
        """Why the visit is held until a grader has named a photograph."""
        unseen = [eye for eye in self.visit.eyes.values() if not eye.seen]
        copies = [each.copy for eye in unseen for each in eye.photographs if each.copy]
        return list(dict.fromkeys([*self.visit.disputes, *copies]))

    def is_owed(self, visits: Sequence["RecordedVisit"]) -> bool:
        """Whether the patient must come back for photographs, and has no later one of `visits`."""
        if self.visit.decision.kind not in ("retake", "incomplete"):
            return False
        own = (each for each in visits if each.visit.patient == self.visit.patient)
        return all(each.entries[0].date <= self.entries[-1].date for each in own)


def patient_key(patient: str) -> str:
    """Ids that look alike share it, since each one's visits point out the others."""
    return f"patient {lookalike_key(patient)}"


def filed_under(entry: Entry) -> str | None:
    if entry.void:
        return None
    return patient_key(entry.patient) if entry.patient else f"photograph {entry.id}"


def visits_among(own: Sequence[Entry], elsewhere: Sequence[Entry]) -> list[RecordedVisit]:
    """The visits of `own`. `elsewhere` are their copies, and photographs that may be theirs."""
    entries = {entry.arrival: entry for entry in (*own, *elsewhere)}
    photographs = mark_copies([entry.photograph() for entry in entries.values()])
    wanted = {entry.arrival for entry in own}
    return [
        RecordedVisit(visit, tuple(entries[each.arrival] for each in visit.photographs))
        for visit in find_visits(photographs)
        if visit.photographs[0].arrival in wanted
    ]
