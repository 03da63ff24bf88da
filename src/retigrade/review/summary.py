"""A visit as a row of the worklist. It holds nothing of the answer to a blinded photograph."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from retigrade.grading import Decision, Photograph
from retigrade.grading.lists import highest_p_refer, worst_label
from retigrade.review.readings import Stage, awaited, reader_key
from retigrade.review.visits import RecordedVisit

# In the worklist's order. What is withheld has a place of its own, or its neighbours in the list
# would give it away.
Outcome = Literal[
    "urgent", "refer", "arbitration", "second", "blinded", "retake", "incomplete", "no_refer"
]
ORDER: tuple[Outcome, ...] = get_args(Outcome)

_DECOYS = 10  # one blinded visit in so many stands among the urgent ones without being urgent


@dataclass(frozen=True, kw_only=True)
class Summary:
    patient: str | None
    issuer: str | None  # these two only where they tell two bearers of an id apart
    birth_date: str | None
    date: str
    last_date: str  # of its latest retake
    date_guessed: bool
    name: str  # of the first file, which stands in for a missing patient
    camera: str | None
    outcome: Outcome
    reason: str | None
    held: bool
    doubts: list[str]  # why it is held
    p_refer: float | None
    eyes: dict[str, dict[str, Any]]  # `label` and `outcome`, by `left`, `right` or `unknown`
    absent: list[str]
    photographs: int
    reviewed: int
    graders: list[str]
    awaits: Stage | None
    readers: list[str]  # the keys of those who have read every photograph that awaits another
    letter: str | None = None  # a digest of what its letter says, once it is finished

    @property
    def done(self) -> bool:
        """Whether no grader has anything left to do."""
        return self.reviewed == self.photographs and not (self.held or self.awaits)

    @property
    def unfinished(self) -> str | None:
        """Why its result cannot go out yet. An urgent one waits only for its first review."""
        if self.reviewed < self.photographs:
            return "every photograph of the visit must be reviewed"
        if not self.patient:
            return "it needs a patient. Name the photograph first"
        if self.held and self.outcome not in ("urgent", "refer"):
            return f"{'; '.join(self.doubts)}. Set that photograph's patient and eye first"
        if self.awaits and self.outcome != "urgent":
            return "another grader has still to read it"
        return None

    @property
    def finished(self) -> bool:
        return self.unfinished is None


def summary_of(recorded: RecordedVisit) -> Summary:
    visit, entries = recorded.visit, recorded.entries
    shown = [photograph for entry, photograph in recorded.pairs() if not entry.blinded]
    hidden = {entry.eye for entry in entries if entry.blinded}
    outcome, reason = outcome_of(visit.decision), visit.decision.reason
    if hidden:
        outcome, reason = _despite_blinding(shown), _open_reason(recorded, hidden)
    eyes, counted = {}, []
    for side, eye in visit.eyes.items():
        own = [each for each in eye.photographs if each in shown]
        counted += own
        if eye.photographs:
            decided = outcome_of(visit.decision_for(side))
            eyes[side or "unknown"] = {
                "label": label_of(own),
                "outcome": _despite_blinding(own) if side in hidden else decided,
            }
    stages = awaited(recorded)
    readers = [{reader_key(r.grader) for r in e.readings} for e in entries if e.id in stages]
    summary = Summary(
        patient=entries[0].patient,
        issuer=visit.patient.issuer if visit.patient else None,
        birth_date=visit.patient.birth_date if visit.patient else None,
        date=entries[0].date,
        last_date=entries[-1].date,
        date_guessed=entries[0].date_guessed,
        name=entries[0].name,
        camera=", ".join(sorted({entry.camera for entry in entries if entry.camera})) or None,
        outcome=outcome,
        reason=reason,
        held=bool(recorded.doubts),
        doubts=recorded.doubts,
        p_refer=highest_p_refer(counted),
        eyes=eyes,
        absent=[side for side, eye in visit.eyes.items() if side and eye.absent],
        photographs=len(entries),
        reviewed=sum(entry.review is not None for entry in entries),
        graders=sorted({review.grader for entry in entries for review in entry.readings}),
        awaits=min(stages.values(), key=get_args(Stage).index, default=None),
        readers=sorted(set.intersection(*readers)) if readers else [],
    )
    if not summary.finished:
        return summary
    said = repr((summary.patient, summary.date, summary.last_date, outcome, eyes, summary.absent))
    return replace(summary, letter=hashlib.sha256(said.encode()).hexdigest()[:12])


def shown_to(summary: Summary, viewer: str | None) -> Summary:
    """A grader who could be its next reader learns nothing of the result."""
    if summary.awaits is None or reader_key(viewer) in summary.readers:
        return summary
    eyes = {side: {"label": None, "outcome": "blinded"} for side in summary.eyes}
    return replace(
        summary, outcome=summary.awaits, reason=None, p_refer=None, eyes=eyes, letter=None
    )


def rank_of(recorded: RecordedVisit, outcome: Outcome) -> int:
    """An urgent visit does not wait because it is blinded, and decoys keep its place no proof."""
    blinded = [entry.sha256 for entry in recorded.entries if entry.blinded]
    if outcome in get_args(Stage):
        blinded = [entry.sha256 for entry in recorded.entries]
    if blinded and (recorded.visit.decision.urgent or int(min(blinded), 16) % _DECOYS == 0):
        return 0
    return ORDER.index(outcome)


def outcome_of(decision: Decision) -> Outcome:
    return "urgent" if decision.urgent else decision.kind


def label_of(photographs: Sequence[Photograph]) -> int | str | None:
    """An eye's, on the first model's scale: the grader's word, or else the model's."""
    results = []
    for each in filter(lambda photograph: photograph.graded, photographs):
        result = each.results[0]
        if each.review:
            result = replace(result, label=each.review.label, decision=each.review.decision.kind)
        results.append(result)
    return worst_label(results)


def _despite_blinding(shown: Sequence[Photograph]) -> Outcome:
    """A referral that is open to see stands whatever is withheld."""
    decisions = [each.decision for each in shown if not each.decision.provisional]
    outcomes = [outcome_of(decision) for decision in decisions if decision.kind == "refer"]
    return min(outcomes, key=ORDER.index, default="blinded")


def _open_reason(recorded: RecordedVisit, hidden: set[str | None]) -> str | None:
    reasons = [
        f"{side or 'unknown'} eye: {eye.decision.reason}"
        for side, eye in recorded.visit.eyes.items()
        if side not in hidden and eye.decision.reason
    ]
    said = "; ".join(reasons)
    return "; ".join([*reasons, *(doubt for doubt in recorded.doubts if doubt not in said)]) or None
