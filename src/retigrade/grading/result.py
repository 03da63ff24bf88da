"""One row of what `grade` writes. docs/grading.md explains each column."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from retigrade.photos import Tags

Status = Literal["graded", "ungradable", "not_fundus", "unreadable", "skipped"]
Kind = Literal["refer", "retake", "incomplete", "no_refer"]  # of a decision


@dataclass(frozen=True, kw_only=True)
class Result:
    """One row of `grade`. Every column is an attribute, `p_0` too. An empty cell is None."""

    path: str | None
    patient: str | None = None
    eye: str | None = None
    status: Status
    reason: str | None = None
    quality: float | None = None
    label: int | str | None = None
    probabilities: dict[str, float | None]  # by class, the name that follows `p_`
    p_refer: float | None = None
    decision: Kind | None = None
    urgent: bool | None = None
    model: str
    date: str | None = None
    camera: str | None = None
    signs: dict[str, Any] = field(default_factory=dict)  # a lesion model's columns, by name
    cannot_rule_out: str | None = field(default=None, repr=False)  # findings, joined by `;`

    # These two are no columns. A visit's decision needs them.
    provisional: bool = field(default=False, repr=False)  # as in `Decision`
    fingerprint: str | None = field(default=None, repr=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("p_") and name[2:] in self.probabilities:
            return self.probabilities[name[2:]]
        if name in vars(self).get("signs", ()):
            return self.signs[name]
        raise AttributeError(f"a result has no column '{name}'")

    @property
    def finding(self) -> str | None:
        """The reason without the eye's name."""
        return self.reason and self.reason.removeprefix(f"{self.eye} eye: ")

    @property
    def not_assessed(self) -> str | None:
        """The findings of which the label's silence says nothing."""
        return not_assessed_in([self])

    def with_tags(self, tags: Tags) -> "Result":
        reason = self.finding
        if self.decision == "refer" and tags.eye and reason:
            reason = f"{tags.eye} eye: {reason}"
        return replace(
            self,
            patient=tags.patient,
            eye=tags.eye,
            date=tags.date,
            camera=tags.camera,
            reason=reason,
        )

    def as_row(self) -> dict[str, object]:
        """The columns, in order."""
        columns = (
            *("path", "patient", "eye", "status", "reason", "quality", "label"),
            *(f"p_{name}" for name in self.probabilities),
            *("p_refer", "decision", "urgent", "model", "date", "camera"),
            *self.signs,
            *(["not_assessed"] if self.cannot_rule_out else []),
        )
        return {column: getattr(self, column) for column in columns}


def not_assessed_in(results: Sequence[Result]) -> str | None:
    """The findings that the models cannot rule out and did not name, joined by `;`."""
    named = {key for result in results for key in str(result.label).split(";")}
    doubtful = (key for result in results for key in (result.cannot_rule_out or "").split(";"))
    return ";".join(key for key in dict.fromkeys(doubtful) if key and key not in named) or None
