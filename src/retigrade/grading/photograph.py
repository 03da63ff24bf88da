"""A photograph as a visit takes it: whose it is, and what the models or a grader said of it."""

from dataclasses import dataclass, replace
from functools import cached_property

from retigrade.grading.policy import Decision, gravest
from retigrade.grading.result import Result
from retigrade.photos import Tags


@dataclass(frozen=True)
class Dispute:
    """Two sources disagree on whose eye a photograph shows, or of which day."""

    reason: str
    other_patient: str | None = None  # whose it may be instead


@dataclass(frozen=True, kw_only=True)
class Review:
    """A grader's word, which stands in place of every model's."""

    label: int | str | None
    decision: Decision
    # When the grader asked for a retake, on the clock of `Photograph.arrival`.
    retake_asked: int | None = None


@dataclass(frozen=True, kw_only=True)
class Photograph:
    path: str
    tags: Tags
    results: tuple[Result, ...] = ()  # one for each model; none if it is listed but not found
    review: Review | None = None
    dispute: Dispute | None = None  # its visit cannot be cleared
    copy: str | None = None  # where else the same picture is filed; it clears no eye
    date_guessed: bool = False  # then the date is only the day on which it reached a station
    arrival: int = 0  # its place in a record's order of events
    other_eye_absent: bool = False  # as a grader has recorded
    side_checked: bool = False  # a grader has said which eye it shows

    @property
    def graded(self) -> bool:
        if self.review:
            return self.review.label is not None
        return bool(self.results) and all(result.status == "graded" for result in self.results)

    @property
    def ungradable(self) -> bool:
        """Whether the eye was tried and did not show, unlike a damaged or mistaken file."""
        if self.decision.kind != "retake":
            return False
        return all(result.status in ("graded", "ungradable") for result in self.results)

    @property
    def fingerprint(self) -> str | None:
        return next((result.fingerprint for result in self.results if result.fingerprint), None)

    @property
    def eye_seen(self) -> str | None:
        """The side that the anatomy shows, whatever the tags say. A grader's word overrules it."""
        if self.side_checked:
            return self.tags.eye
        return next(filter(None, (result.signs.get("eye_seen") for result in self.results)), None)

    @property
    def known_date(self) -> str | None:
        return None if self.date_guessed else self.tags.date

    @property
    def doubt(self) -> str | None:
        return self.dispute.reason if self.dispute else self.copy

    @cached_property
    def decision(self) -> Decision:
        """Of all its models together. A doubt lets it refer, but never clear."""
        if self.review:
            said = [self.review.decision]
        else:
            said = [_decision_of(result) for result in self.results]
        if not said:
            name = f"its photograph {self.path}" if self.path else "its photograph"
            return Decision("incomplete", f"{name} was not found")
        kind = gravest(said)
        if kind == "no_refer" and self.doubt:
            return Decision("incomplete", self.doubt)
        deciding = [decision for decision in said if decision.kind == kind]
        reasons = dict.fromkeys(decision.reason for decision in deciding if decision.reason)
        return Decision(
            kind,
            ", and ".join(reasons) or None,
            urgent=any(decision.urgent for decision in deciding),
            provisional=all(decision.provisional for decision in deciding),
            for_examination=all(decision.for_examination for decision in deciding),
        )

    def rows(self) -> list[Result]:
        """Its results with its tags, and with any doubt in their decision and reason."""
        rows = [result.with_tags(self.tags) for result in self.results]
        if not self.doubt:
            return rows
        return [
            replace(
                row,
                decision="incomplete" if row.decision == "no_refer" else row.decision,
                reason="; ".join(filter(None, [row.reason, self.doubt])),
            )
            for row in rows
        ]


def _decision_of(result: Result) -> Decision:
    kind = result.decision or "retake"
    return Decision(kind, result.finding, bool(result.urgent), result.provisional)
