"""A visit: one patient's photographs of one examination, with its retakes.

`grade`, `evaluate`, `calibrate` and the station all get their visits from `find_visits`.
"""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from retigrade.grading.eyes import SIDES, Eye, awaits_retake, decide_eye, unless_one_side
from retigrade.grading.photograph import Photograph
from retigrade.grading.policy import Decision, gravest
from retigrade.photos import Patient, lookalike_key, patients_of

# Time enough to get an appointment, and too little for the other eye's grade to go stale.
RETAKE_WITHIN = datetime.timedelta(weeks=6)

_OTHER_SIDE = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Visit:
    patient: Patient | None
    date: str | None  # of its first photographs
    photographs: tuple[Photograph, ...]
    # Always `left` and `right`, and None if there are photographs whose side is not known.
    eyes: Mapping[str | None, Eye]
    # Doubts about whose photographs these are. With any, no eye is cleared.
    disputes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    @cached_property
    def decision(self) -> Decision:
        """The worse eye decides. A photograph of an unknown side can refer, but cannot clear."""
        eyes = dict(self.eyes)
        if None in eyes and _is_spare(eyes[None], eyes):
            del eyes[None]
        decisions = [eye.decision for eye in eyes.values()]
        reasons = [
            f"{side or 'unknown'} eye: {eye.decision.reason}"
            for side, eye in eyes.items()
            if eye.decision.reason
        ]
        if missing := [side for side in SIDES if eyes[side].decision == Decision("incomplete")]:
            reasons.append(f"no photograph is known to show the {' or '.join(missing)} eye")
        referrals = [decision for decision in decisions if decision.kind == "refer"]
        return self._with_doubts(
            Decision(
                gravest(decisions),
                "; ".join(reasons),
                urgent=any(decision.urgent for decision in referrals),
                for_examination=bool(referrals) and all(d.for_examination for d in referrals),
            )
        )

    def decision_for(self, side: str | None) -> Decision:
        """One eye's decision, as it stands in this visit."""
        decision = self.eyes[side].decision
        if decision.kind == "refer" and side and decision.reason:
            decision = replace(decision, reason=f"{side} eye: {decision.reason}")
        return self._with_doubts(decision)

    @property
    def owes_photographs(self) -> bool:
        return not all(self.eyes[side].seen for side in SIDES) or self.decision.kind == "retake"

    def _with_doubts(self, decision: Decision) -> Decision:
        said = decision.reason or ""
        reasons = [said, *(text for text in (*self.disputes, *self.remarks) if text not in said)]
        kind = "incomplete" if self.disputes and decision.kind == "no_refer" else decision.kind
        return replace(decision, kind=kind, reason="; ".join(filter(None, reasons)) or None)


def find_visits(photographs: Iterable[Photograph]) -> list[Visit]:
    """The same visits in the same order, whatever the order of the photographs.

    A photograph without a patient is a visit of its own. Those without a date are one visit, apart
    from the patient's dated ones: nothing says that they are of the same examination.
    """
    ordered = sorted(photographs, key=lambda each: (each.tags.date or "", each.path))
    by_patient: dict[Patient, list[Photograph]] = defaultdict(list)
    claims: dict[str, list[Photograph]] = defaultdict(list)
    visits = []
    for photograph, patient in zip(ordered, patients_of([p.tags for p in ordered]), strict=True):
        if patient:
            by_patient[patient].append(photograph)
        else:
            visits.append(_visit(None, [photograph]))
        if photograph.dispute and photograph.dispute.other_patient:
            claims[photograph.dispute.other_patient].append(photograph)
    lookalikes = defaultdict(list)
    for patient in by_patient:
        lookalikes[lookalike_key(patient.id)].append(patient)
    for patient, own in by_patient.items():
        for visit in _visits_of(patient, own):
            remarks = _remarks(visit, patient, lookalikes[lookalike_key(patient.id)])
            disputes = (*visit.disputes, *_claims_on(visit, claims.get(patient.id, ())))
            visits.append(replace(visit, disputes=disputes, remarks=remarks))
    return visits


def _visits_of(patient: Patient, photographs: Sequence[Photograph]) -> list[Visit]:
    """Known, guessed and absent dates cannot be compared, so each kind has visits of its own."""
    undated = [each for each in photographs if each.tags.date is None]
    guessed = [each for each in photographs if each.tags.date and each.date_guessed]
    dated = [each for each in photographs if each.known_date]
    return [visit for own in (undated, guessed, dated) for visit in _by_day(patient, own)]


def _by_day(patient: Patient, photographs: Sequence[Photograph]) -> list[Visit]:
    visits: list[Visit] = []
    for _, of_day in groupby(photographs, key=lambda each: each.tags.date):
        own = list(of_day)
        if visits and _completes(visits[-1], own):
            own = [*visits.pop().photographs, *own]
        visits.append(_visit(patient, own, visits[-1] if visits else None))
    return visits


def _completes(visit: Visit, later: Sequence[Photograph]) -> bool:
    """One more photograph of a referred patient must not become a visit without the referral."""
    first, day = (datetime.date.fromisoformat(str(d)) for d in (visit.date, later[0].tags.date))
    if day - first > RETAKE_WITHIN:
        return False
    both_eyes = {photograph.tags.eye for photograph in later} >= set(SIDES)
    return visit.owes_photographs or (visit.decision.kind == "refer" and not both_eyes)


def _visit(
    patient: Patient | None, photographs: Sequence[Photograph], previous: Visit | None = None
) -> Visit:
    absent = {_OTHER_SIDE.get(each.tags.eye or "") for each in photographs if each.other_eye_absent}
    if previous and not absent:
        absent = {side for side in SIDES if previous.eyes[side].absent}
    if absent >= set(SIDES):  # one of the two records is a mistake
        absent = set()
    own = {side: [p for p in photographs if p.tags.eye == side] for side in (*SIDES, None)}
    pair = unless_one_side({side: decide_eye(own[side], side in absent) for side in SIDES})
    eyes: dict[str | None, Eye] = {
        side: _unless_failed_twice(eye, previous.eyes[side] if previous else None, photographs)
        for side, eye in pair.items()
    }
    if own[None]:
        eyes[None] = decide_eye(own[None])
    disputes = dict.fromkeys(each.dispute.reason for each in photographs if each.dispute)
    return Visit(patient, photographs[0].tags.date, tuple(photographs), eyes, tuple(disputes))


def _unless_failed_twice(eye: Eye, before: Eye | None, visit: Sequence[Photograph]) -> Eye:
    """An eye that photographs cannot show is referred, as it would else be recalled for ever."""
    if eye.seen or eye.decision.kind == "refer":
        return eye
    if len(eye.failed_on) > 1 or (eye.failed_on and before and before.failed_on):
        reason = "it could not be graded on two days"
    elif (eye.mistaken or not eye.photographs) and _came_twice(visit):
        reason = "it was not photographed on two days"
    else:
        return eye
    reason += ", so it needs an examination"
    return replace(eye, decision=Decision("refer", reason, for_examination=True))


def _came_twice(photographs: Sequence[Photograph]) -> bool:
    """False if a photograph of an unknown side may be the missing eye's."""
    days = {each.tags.date for each in photographs if each.results}
    return len(days) > 1 and all(each.tags.eye for each in photographs)


def _is_spare(unknown: Eye, eyes: Mapping[str | None, Eye]) -> bool:
    """Photographs of an unknown side add nothing once both eyes are seen, unless they refer.

    A grader's request for a retake of one holds until a later photograph of any side.
    """
    if unknown.decision.kind == "refer" or not all(eyes[side].seen for side in SIDES):
        return False
    graded = [each for eye in eyes.values() for each in eye.photographs if each.graded]
    return not any(awaits_retake(each, graded) for each in unknown.photographs)


def _claims_on(visit: Visit, claims: Iterable[Photograph]) -> list[str]:
    """A photograph that is filed under another patient may belong to this visit."""
    days = {photograph.known_date for photograph in visit.photographs}
    return [
        claim.dispute.reason
        for claim in claims
        if claim.dispute and (claim.known_date in (*days, None) or None in days)
    ]


def _remarks(visit: Visit, patient: Patient, lookalikes: Sequence[Patient]) -> tuple[str, ...]:
    remarks = []
    if later := sorted({str(p.tags.date) for p in visit.photographs if p.tags.date != visit.date}):
        remarks.append(f"with the photographs of {' and '.join(later)}")
    others = [other for other in lookalikes[:10] if other != patient]
    if any(other.id == patient.id for other in others):
        marks = {"the issuer": patient.issuer, "the birth date": patient.birth_date}
        own = " and ".join(f"{name} {value}" for name, value in marks.items() if value)
        remarks.append(f"another patient has this id; this one has {own or 'nothing to tell by'}")
    spellings = sorted({other.id for other in others} - {patient.id})
    if spellings and visit.owes_photographs:
        remarks.append(f"if {' or '.join(spellings)} is the same patient, spell the ids alike")
    return tuple(remarks)
