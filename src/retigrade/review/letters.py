"""A patient's result letter, from a template that can run no code of its own."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from retigrade.errors import RetigradeError
from retigrade.models import Task
from retigrade.review.photograph import Photograph
from retigrade.review.refusals import ConflictError
from retigrade.review.verdicts import keys_in
from retigrade.review.visits import Summary, summary_of

_REMEDY = "Mend the template; docs/review.md lists what it can use."


class Letters:
    def __init__(self, template: Path | None, task: Task) -> None:
        self._file = template or Path(__file__).with_name("letter.html")
        self._task = task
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
        # A mistake should show at the start, and not with the first urgent patient.
        for outcome in ("urgent", "refer", "retake", "incomplete", "no_refer"):
            eyes = {"left": {"label": next(iter(task.columns)), "outcome": outcome}}
            self._render(Summary("0", "2000-01-01", "", None, outcome, None, None, eyes, 1, 1, []))

    def write(self, photographs: Sequence[Photograph]) -> str:
        summary = summary_of(photographs)
        if summary.reviewed < summary.photographs:
            raise ConflictError("A letter needs every photograph of the visit to be reviewed.")
        if not summary.patient:
            raise ConflictError("A letter needs a patient. Name the photograph first.")
        return self._render(summary)

    def _render(self, summary: Summary) -> str:
        try:
            return self._template.render(
                patient=summary.patient,
                date=summary.date,
                today=date.today().isoformat(),
                outcome=summary.outcome,
                graders=summary.graders,
                **{eye: self._eye(summary.eyes.get(eye)) for eye in ("left", "right", "unknown")},
            )
        except Exception as error:  # a template's expressions can raise anything
            raise RetigradeError(f"{self._file} cannot be filled in: {error}. {_REMEDY}") from error

    def _eye(self, eye: dict[str, Any] | None) -> dict[str, Any] | None:
        if eye is None:
            return None
        if eye["label"] is None:
            return eye | {"finding": None}
        task = self._task
        found = [task.classes[task.columns[key]] for key in keys_in(eye["label"], task)]
        return eye | {"finding": ", ".join(found) or "none of the diseases looked for"}
