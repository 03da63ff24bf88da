"""A patient's result letter, from a template that can run no code of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, get_args

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from retigrade.errors import RetigradeError
from retigrade.grading.details import Details
from retigrade.grading.eyes import Eye
from retigrade.grading.policy import decide_label, in_words
from retigrade.models import Task
from retigrade.review.entry import Ground
from retigrade.review.refusals import ConflictError
from retigrade.review.summary import Outcome, Summary, summary_of
from retigrade.review.visits import RecordedVisit

_REMEDY = "Mend the template; docs/review.md lists what it can use."


@dataclass(frozen=True, kw_only=True)
class _Variables:
    """docs/review.md explains each."""

    patient: str
    date: str
    last_date: str
    date_guessed: bool = False
    outcome: Outcome
    grounds: tuple[Ground, ...] = ()
    absent: tuple[str, ...] = ()
    graders: list[str]
    name: str | None = None
    birth_date: str | None = None
    doctor: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    recall_months: int | None = None
    recall_date: str | None = None
    left: Mapping[str, Any] | None = None
    right: Mapping[str, Any] | None = None
    unknown: Mapping[str, Any] | None = None


class Letters:
    def __init__(self, template: Path | None, task: Task, recall: Sequence[int] = ()) -> None:
        self._file = template or Path(__file__).with_name("letter.html")
        self._task, self._recall = task, recall
        sandbox = ImmutableSandboxedEnvironment(autoescape=True, undefined=StrictUndefined)
        try:
            self._template = sandbox.from_string(self._file.read_text("utf-8-sig"))
        except OSError as error:
            raise RetigradeError(
                f"--letter {self._file} cannot be opened: {error.strerror}. Check the path."
            ) from error
        except UnicodeDecodeError as error:
            raise RetigradeError(f"--letter {self._file} is not UTF-8. Save it as that.") from error
        except TemplateSyntaxError as error:
            raise RetigradeError(
                f"{self._file} line {error.lineno}: {error.message} {_REMEDY}"
            ) from error
        self._try_out()

    def write(self, recorded: RecordedVisit, details: Details) -> str:
        visit, summary = recorded.visit, summary_of(recorded)
        if summary.unfinished or not summary.patient:
            whose = summary.patient or summary.name
            raise ConflictError(f"No letter yet for {whose}: {summary.unfinished}.")
        grounds = {side or "unknown": _ground(recorded, eye) for side, eye in visit.eyes.items()}
        eyes: dict[str, Any] = {}
        for side, eye in summary.eyes.items():
            if side not in summary.absent:
                # An eye that is still owed has no grade to tell, whatever one photograph got.
                owed = eye["outcome"] in ("retake", "incomplete") or grounds[side] == "examination"
                label = None if owed else eye["label"]
                eyes[side] = self._eye(label, eye["outcome"], grounds[side])
        months = self._recall_months(summary)
        variables = _Variables(
            patient=summary.patient,
            date=summary.date,
            last_date=summary.last_date,
            date_guessed=summary.date_guessed,
            outcome=summary.outcome,
            grounds=tuple(ground for ground in get_args(Ground) if ground in grounds.values()),
            absent=tuple(summary.absent),
            graders=summary.graders,
            name=details.name,
            birth_date=details.birth_date,
            doctor=details.doctor,
            columns=details.other,
            recall_months=months,
            recall_date=_month_after(summary.date, months) if months else None,
            **eyes,
        )
        return self._render(variables)

    def _recall_months(self, summary: Summary) -> int | None:
        """For a patient who is cleared, by the grade of the worse eye."""
        if not self._recall or summary.outcome != "no_refer":
            return None
        labels = [eye["label"] for eye in summary.eyes.values() if eye["label"] is not None]
        grade = max((self._task.columns.get(str(label), 0) for label in labels), default=0)
        return self._recall[min(grade, len(self._recall) - 1)]

    def _try_out(self) -> None:
        """A mistake should show at the start, and not with the first urgent patient."""
        cases: list[tuple[Outcome, Ground | None]] = [
            *(("urgent", ground) for ground in get_args(Ground)),
            *(("refer", ground) for ground in get_args(Ground)),
            *((outcome, None) for outcome in ("retake", "incomplete", "no_refer")),
        ]
        for outcome, ground in cases:
            variables = _Variables(
                patient="0",
                date="2000-01-01",
                last_date="2000-01-01",
                outcome=outcome,
                grounds=(ground,) if ground else (),
                graders=[],
                recall_months=12 if outcome == "no_refer" else None,
                recall_date="2001-01" if outcome == "no_refer" else None,
                left=self._eye(next(iter(self._task.columns)), outcome, ground),
            )
            self._render(variables)

    def _render(self, variables: _Variables) -> str:
        try:
            columns = defaultdict(str, variables.columns)  # a patient may lack any of them
            today = date.today().isoformat()
            return self._template.render(vars(variables), columns=columns, today=today)
        except Exception as error:  # a template's expressions can raise anything
            raise RetigradeError(f"{self._file} cannot be filled in: {error}. {_REMEDY}") from error

    def _eye(self, label: int | str | None, outcome: str, ground: Ground | None) -> dict[str, Any]:
        finding = None
        if label is not None:
            finding = in_words(label, self._task) or "none of the diseases looked for"
        other = ground == "finding" and (
            label is None or decide_label(label, self._task)[1].kind != "refer"
        )
        return {
            "label": label,
            "finding": finding,
            "outcome": outcome,
            "ground": ground,
            "other_changes": other,
        }


def in_one_batch(letters: Sequence[str]) -> str:
    """One document, in which each starts a sheet. A browser skips their further heads."""
    first, *others = letters
    return first + "".join(f'<div style="break-before: page">{each}</div>' for each in others)


def _month_after(day: str, months: int) -> str:
    start = date.fromisoformat(day)
    year, month = divmod(12 * start.year + start.month - 1 + months, 12)
    return f"{year}-{month + 1:02}"


def _ground(recorded: RecordedVisit, eye: Eye) -> Ground | None:
    if eye.decision.kind != "refer":
        return None
    if eye.decision.for_examination:
        return "examination"
    reviews = [entry.review for entry, each in recorded.pairs() if each in eye.photographs]
    return "finding" if any(r and r.ground == "finding" for r in reviews) else "grader"
