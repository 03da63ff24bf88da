"""All that is on record about one photograph. docs/review.md explains each field."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, Literal

from retigrade.grading import Result

Action = Literal["confirm", "override", "retake"]
Decision = Literal["refer", "no_refer", "retake"]


@dataclass(frozen=True, kw_only=True)
class Review:
    grader: str
    at: str
    action: Action
    label: int | str | None
    decision: Decision
    urgent: bool
    refer: Literal["routine", "urgent"] | None = None  # asked for, whatever the label
    note: str = ""
    blinded: bool = False


@dataclass(frozen=True, kw_only=True)
class Photograph:
    """One content of one file. A file that is overwritten becomes another photograph."""

    id: int = 0
    revision: int = 0  # its latest event
    visit: int | None = None
    stamp: str  # the file's size and times when it last had this content

    path: str  # under the served folder, or under that of dropped photographs
    dropped: bool = False
    sha256: str
    file: Literal["present", "removed", "replaced"] = "present"
    patient: str | None
    eye: str | None
    date: str
    camera: str | None
    named_by: str | None = None
    sampled: bool = False
    settings: str
    result: Result
    review: Review | None = None
    blind_decision: Decision | None = None  # stays when the review is changed afterwards

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Photograph":
        review = Review(**fields["review"]) if fields["review"] else None
        nested: dict[str, Any] = {"result": Result(**fields["result"]), "review": review}
        return cls(**fields | nested)

    @property
    def name(self) -> str:
        return printable(PurePosixPath(self.path).name if self.dropped else self.path)

    @property
    def blinded(self) -> bool:
        return self.sampled and self.review is None and self.result.decision == "no_refer"

    @property
    def void(self) -> bool:
        """It never was a picture and is gone, as is the first half of a copy that had stalled."""
        return self.file != "present" and self.result.status == "unreadable" and not self.review

    def standing(self) -> Result:
        """The grader's word, or else the model's, as `summarise` takes it."""
        # Answers of several models are one reading here, not second opinions.
        result = replace(
            self.result, path=str(self.id), patient=self.patient, eye=self.eye, model=""
        )
        if self.blinded:
            return replace(result, status="ungradable", label=None, p_refer=None)
        if (review := self.review) is None:
            return result
        reason = "the grader could not grade it" if review.action == "retake" else result.reason
        return replace(
            result,
            status="ungradable" if review.label is None else "graded",
            reason=reason if review.label is None else None,
            label=review.label,
            decision=review.decision,
            urgent=review.urgent,
        )


def printable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
