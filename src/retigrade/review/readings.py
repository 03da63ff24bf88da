"""Second reading and arbitration: who has still to read a photograph, and whose word stands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from retigrade.grading.policy import KINDS
from retigrade.review.entry import Entry, Review
from retigrade.review.refusals import ConflictError
from retigrade.review.visits import RecordedVisit

Stage = Literal["second", "arbitration"]


def awaited(recorded: RecordedVisit) -> dict[int, Stage]:
    """By photograph. A second grader reads the whole visit, or the eye would give itself away."""
    entries = recorded.entries
    is_read = all(entry.review for entry in entries)
    wanted = any(map(_calls_for_second, entries)) or (
        is_read and recorded.visit.decision.kind == "refer"
    )
    stages: dict[int, Stage] = {}
    for entry in entries:
        if len(entry.readings) == 1 and entry.second_reading and wanted:
            stages[entry.id] = "second"
        elif len(entry.readings) == 2 and not agree(*entry.readings):
            stages[entry.id] = "arbitration"
    return stages


def reader_key(grader: str | None) -> str:
    return (grader or "").casefold()


def place_of(entry: Entry, grader: str | None) -> int | None:
    """Which of its readings is this grader's."""
    readers = [reader_key(each.grader) for each in entry.readings]
    return readers.index(reader_key(grader)) if reader_key(grader) in readers else None


def is_withheld(entry: Entry, stage: Stage | None, viewer: str | None) -> bool:
    """The models' answer, from a blind reader and from a further one."""
    return entry.blinded or (stage is not None and place_of(entry, viewer) is None)


def with_reading(entry: Entry, review: Review, is_awaited: bool) -> tuple[Review, ...]:
    """A grader corrects their own reading, and never counts as a further reader."""
    readings, place = list(entry.readings), place_of(entry, review.grader)
    if place is None:
        is_further = is_awaited or len(readings) > 1
        return (*readings[:2], review) if is_further else (review,)
    if place < 2 < len(readings):
        raise ConflictError(
            f"Not saved: {readings[2].grader} has settled this photograph. Only a grader who did "
            "not read it first or second can change that."
        )
    if place and _own_word(review) == _own_word(readings[place]):
        review = replace(review, blinded=readings[place].blinded)
    readings[place] = review
    return tuple(readings)


def standing(readings: Sequence[Review]) -> Review:
    """The third reading, and until there is one the graver of the two."""
    if len(readings) > 2:
        return readings[2]
    return min(reversed(readings), key=lambda each: (KINDS.index(each.decision), not each.urgent))


def agree(one: Review, other: Review) -> bool:
    """A risk of oedema that was left out agrees with any that does not refer."""
    risks = {one.oedema, other.oedema}
    same_risk = len(risks) == 1 or (None in risks and 2 not in risks)
    return same_risk and (one.label, one.refer) == (other.label, other.refer)


def fit_for_validation(entry: Entry) -> bool:
    """Whether a further grader agreed on the label, or settled it, without the model's answer."""
    readings = entry.readings
    if len(readings) < 2 or not readings[-1].blinded or readings[-1].label is None:
        return False
    return len(readings) > 2 or agree(*readings)


def _calls_for_second(entry: Entry) -> bool:
    """Also a model's referral that the first grader has overruled."""
    if not entry.second_reading:
        return False
    decisions = [entry.answer.decision.kind, entry.readings[0].decision]
    return entry.second_reading == "drawn" or "refer" in decisions or len(entry.readings) > 1


def _own_word(review: Review) -> tuple[object, ...]:
    return review.label, review.oedema, review.refer
