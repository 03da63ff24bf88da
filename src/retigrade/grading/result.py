"""One row of what `grade` writes. docs/grading.md explains each column."""

from dataclasses import dataclass, replace
from typing import Literal

from retigrade.photos import Tags

Status = Literal["graded", "ungradable", "not_fundus", "unreadable", "skipped"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """Every column is an attribute, `p_0` and its siblings too. An empty cell is None."""

    path: str | None
    patient: str | None = None
    eye: str | None = None
    status: Status
    reason: str | None = None
    quality: float | None = None
    label: int | str | None = None
    probabilities: dict[str, float | None]  # by class, the name that follows `p_`
    p_refer: float | None = None
    decision: Literal["refer", "no_refer", "retake"] | None = None
    urgent: bool | None = None
    model: str
    date: str | None = None
    camera: str | None = None

    def __getattr__(self, name: str) -> float | None:
        if name.startswith("p_") and name[2:] in self.probabilities:
            return self.probabilities[name[2:]]
        raise AttributeError(f"a result has no column '{name}'")

    def with_tags(self, tags: Tags) -> "Result":
        return replace(self, patient=tags.patient, eye=tags.eye, date=tags.date, camera=tags.camera)

    def as_row(self) -> dict[str, object]:
        """The columns, in order."""
        columns = (
            *("path", "patient", "eye", "status", "reason", "quality", "label"),
            *(f"p_{name}" for name in self.probabilities),
            *("p_refer", "decision", "urgent", "model", "date", "camera"),
        )
        return {column: getattr(self, column) for column in columns}
