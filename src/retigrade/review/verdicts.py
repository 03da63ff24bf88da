"""What a grader says of a photograph, and the review that follows from it."""

import datetime
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StringConstraints, field_validator

from retigrade.errors import RetigradeError
from retigrade.grading import Decision, Photograph
from retigrade.grading.policy import OEDEMA_SIGN, decide_label, gravest
from retigrade.models import Task
from retigrade.photos import Tags
from retigrade.review.entry import Action, Entry, Ground, Review, Side
from retigrade.review.refusals import WithheldError
from retigrade.review.transaction import now

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]

_FIRST_YEAR = 1950  # of a photograph; an earlier one is a slip, such as 0026
_ASKED_FOR = {
    "examination": "the grader could not grade it, and asks for an examination",
    "grader": "the grader refers it, whatever its grade",
}


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    grader: Name


class Change(Signed):
    revision: int  # of the photograph as the grader saw it


class Identity(Change):
    patient: Name | None
    eye: Side | None
    date: datetime.date
    date_guessed: bool | None = None  # by default a guess stays one unless the date is changed
    camera: Name | None

    @field_validator("date")
    @classmethod
    def _is_possible(cls, day: datetime.date) -> datetime.date:
        latest = datetime.date.today() + datetime.timedelta(days=1)  # in another time zone
        if day.year < _FIRST_YEAR or day > latest:
            raise ValueError(f"{day} is not between {_FIRST_YEAR} and today. Check the year")
        return day


class Verdict(Change):
    action: Action
    label: StrictInt | str | None = None
    oedema: Annotated[StrictInt, Field(ge=0, le=2)] | None = None
    refer: Literal["routine", "urgent"] | None = None  # whatever the label
    overrule: bool = False  # a label is on the first model's scale, and says nothing of the rest
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""


class Aside(Change):
    reason: Name | None  # None restores it
    despite_referral: bool = False


class Absence(Signed):
    eye: Side
    absent: bool


def review_of(entry: Entry, verdict: Verdict, task: Task, withheld: bool) -> Review:
    if (verdict.action == "override") != (verdict.label is not None):
        raise RetigradeError("An override needs a label, and no other action takes one.")
    if withheld and (verdict.action == "confirm" or verdict.overrule):
        raise WithheldError("This photograph is read blind. Give your own grade.")
    if verdict.action == "confirm" and verdict.overrule:
        raise RetigradeError("Confirm takes every model's answer. To overrule one, give a grade.")
    label, oedema = verdict.label, verdict.oedema
    if verdict.action == "confirm" and entry.answer.graded:
        label = entry.result.label
    if verdict.action == "confirm" and oedema is None:
        oedema = entry.signs.get("oedema")
    said = Review(
        grader=verdict.grader,
        at=now(),
        action=verdict.action,
        label=label,
        decision="retake",
        urgent=False,
        oedema=oedema,
        refer=verdict.refer,
        overrule=verdict.overrule,
        note=verdict.note,
        blinded=withheld,
    )
    return decided(said, entry, task)


def decided(review: Review, entry: Entry, task: Task) -> Review:
    """The review with the decision of its own word, and of the answers that it lets stand.

    The gravest counts, so that no grade stands beside a decision that is too mild for it.
    """
    label, said = review.label, []
    if review.action == "confirm":
        said.append(entry.answer.decision)
    elif not review.overrule:
        said += other_referrals(entry)
    if label is not None:
        label, own = decide_label(label, task)
        if review.action != "confirm" or _is_graver(own, said[0]):
            said.insert(0, own)
    elif review.action == "retake":
        said.append(Decision("retake", "the grader asks for a retake"))
    # A model's referral for oedema that stands has said this already.
    if review.overrule or entry.signs.get("oedema") != 2:
        said.append(decide_oedema(review.oedema, "grader"))
    ground: Ground | None = "finding" if gravest(said) == "refer" else None
    if review.refer:
        asked: Ground = "examination" if label is None else "grader"
        ground = ground or asked
        said.append(Decision("refer", _ASKED_FOR[asked], review.refer == "urgent"))
    deciding = [decision for decision in said if decision.kind == gravest(said)]
    return replace(
        review,
        label=label,
        decision=deciding[0].kind,
        urgent=any(decision.urgent for decision in deciding),
        reason=", and ".join(decision.reason for decision in deciding if decision.reason) or None,
        ground=ground,
    )


def decide_oedema(risk: int | None, by: str) -> Decision:
    """A risk of 2 refers, whatever the grade."""
    return Decision("refer", f"{OEDEMA_SIGN} ({by})") if risk == 2 else Decision("no_refer")


def other_referrals(entry: Entry) -> list[Decision]:
    """What it is referred for that a grade says nothing of: oedema, or another model's finding."""
    referring = tuple(result for result in entry.other_results if result.decision == "refer")
    if entry.result.signs.get("oedema") == 2:
        referring = (replace(entry.result, reason=OEDEMA_SIGN, urgent=False), *referring)
    return [Photograph(path="", tags=Tags(), results=referring).decision] if referring else []


def _is_graver(one: Decision, other: Decision) -> bool:
    return (one.kind == "refer", one.urgent) > (other.kind == "refer", other.urgent)
