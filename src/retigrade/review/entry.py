"""All that is on record about one photograph. docs/record.md explains each field."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, Literal

from retigrade import grading
from retigrade.grading import Decision, Dispute, Photograph, Result
from retigrade.grading.result import Kind
from retigrade.photos import Tags

Action = Literal["confirm", "override", "retake"]
Side = Literal["left", "right"]
# Why a photograph is referred: it shows disease, it shows too little, or the grader just asks.
Ground = Literal["finding", "examination", "grader"]


@dataclass(frozen=True, kw_only=True)
class Review:
    grader: str
    at: str
    action: Action
    label: int | str | None
    decision: Kind
    urgent: bool
    reason: str | None = None
    ground: Ground | None = None
    oedema: int | None = None  # its risk, from 0 to 2
    refer: Literal["routine", "urgent"] | None = None  # asked for, whatever the label
    overrule: bool = False  # the referrals for oedema and by the other models
    note: str = ""
    blinded: bool = False


@dataclass(frozen=True)
class Claim:
    """A roster or a name puts a photograph's patient, eye or day in doubt."""

    path: str
    reason: str
    other_patient: str | None = None
    # The roster's row may be meant for the next picture of this name, which then ends the doubt.
    lapses: bool = False


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One picture, filed in one way. It may lie at several paths, or at none."""

    id: int = 0
    revision: int = 0  # its latest event
    arrival: int = 0  # its first event
    visit: int | None = None

    sha256: str
    path: str  # where it was last seen: under the served folder, or that of dropped photographs
    dropped: bool = False
    file: Literal["present", "removed", "replaced"] = "present"
    kept: str | None = None  # the record's own copy, under its folder
    received: str  # the day on which it reached the station
    merged: bool = False  # another entry of this picture has taken its place
    set_aside: str | None = None  # why it counts nowhere

    patient: str | None
    eye: str | None
    date: str
    date_guessed: bool = False
    camera: str | None = None
    issuer: str | None = None
    birth_date: str | None = None
    told: Tags | None = None  # by the roster or pattern that last named it
    listed: str | None = None  # the stamp of the roster that gave it its patient
    named_by: str | None = None
    dispute: Dispute | None = None  # between its own tags and the roster or pattern
    claim: Claim | None = None
    other_eye_absent: bool = False

    settings: str
    result: Result  # of the first model, on whose scale graders label
    other_results: tuple[Result, ...] = ()
    sampled: bool = False
    review: Review | None = None  # the word that stands
    reviews: tuple[Review, ...] = ()  # once there are several: the first, the second, the arbiter's
    # None unless second reading was on at its first review. An undrawn one gets it if it refers.
    second_reading: Literal["drawn", "undrawn"] | None = None
    retake_asked: int | None = None  # the latest event when a grader asked for a retake
    blind_read: Review | None = None  # the grader's own word; it stays when the review is changed

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Entry":
        nested = {key: kind(**fields[key]) for key, kind in _NESTED.items() if fields.get(key)}
        nested["other_results"] = tuple(Result(**r) for r in fields.get("other_results", ()))
        nested["reviews"] = tuple(Review(**r) for r in fields.get("reviews", ()))
        return cls(**fields | nested)

    @property
    def name(self) -> str:
        return printable(PurePosixPath(self.path).name if self.dropped else self.path)

    @property
    def tags(self) -> Tags:
        return Tags(self.patient, self.eye, self.date, self.camera, self.issuer, self.birth_date)

    @property
    def results(self) -> tuple[Result, ...]:
        return (self.result, *self.other_results)

    @property
    def readings(self) -> tuple[Review, ...]:
        return self.reviews or ((self.review,) if self.review else ())

    @property
    def signs(self) -> dict[str, Any]:
        """The lesion model's columns, if there was one."""
        return next((result.signs for result in self.results if result.signs), {})

    @property
    def answer(self) -> Photograph:
        """What the models together say of its pixels."""
        return Photograph(path=self.name, tags=Tags(), results=self.results)

    @property
    def fingerprint(self) -> str:
        """Where no retina was found, only the same bytes are the same picture."""
        return self.result.fingerprint or self.sha256

    @property
    def blinded(self) -> bool:
        return self.sampled and self.review is None and self.answer.graded

    @property
    def void(self) -> bool:
        """Merged, set aside, or never a picture and now gone, as is half a copy that stalled."""
        broken = self.file != "present" and self.result.status == "unreadable" and not self.review
        return self.merged or broken or self.set_aside is not None

    @property
    def doubt(self) -> Dispute | None:
        if self.claim is None:
            return self.dispute
        if self.dispute is None:
            return Dispute(self.claim.reason, self.claim.other_patient)
        other = self.claim.other_patient or self.dispute.other_patient
        return Dispute(f"{self.dispute.reason}; {self.claim.reason}", other)

    def photograph(self) -> Photograph:
        """As a visit takes it. Entries may share a path, so `arrival` leads back to this one."""
        review = None
        if said := self.review:
            examine = said.ground == "examination"
            decision = Decision(said.decision, said.reason, said.urgent, for_examination=examine)
            review = grading.Review(
                label=said.label, decision=decision, retake_asked=self.retake_asked
            )
        return Photograph(
            path=self.name,
            tags=self.tags,
            results=(replace(self.result, fingerprint=self.fingerprint), *self.other_results),
            review=review,
            dispute=self.doubt,
            arrival=self.arrival,
            date_guessed=self.date_guessed,
            other_eye_absent=self.other_eye_absent,
            side_checked=self.named_by is not None,
        )


_NESTED: dict[str, Any] = {
    "told": Tags,
    "dispute": Dispute,
    "claim": Claim,
    "result": Result,
    "review": Review,
    "blind_read": Review,
}


def printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
