"""A patient's photographs of one day, as a row of the worklist."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from retigrade import grading
from retigrade.grading.lists import list_rows
from retigrade.photos import Tags
from retigrade.review.photograph import Photograph

Outcome = Literal["urgent", "refer", "retake", "blinded", "incomplete", "no_refer"]
# A blinded visit has a place of its own, or its neighbours in the list would give it away.
ORDER: tuple[Outcome, ...] = ("urgent", "refer", "retake", "blinded", "incomplete", "no_refer")


@dataclass(frozen=True)
class Summary:
    """It holds nothing of the model's answer to a blinded photograph."""

    patient: str | None
    date: str
    name: str  # of the first file, which stands in for a missing patient
    camera: str | None
    outcome: Outcome
    reason: str | None
    p_refer: float | None
    eyes: dict[str, dict[str, Any]]  # `label` and `outcome`, by `left`, `right` or `unknown`
    photographs: int
    reviewed: int
    graders: list[str]


def summary_of(photographs: Sequence[Photograph]) -> Summary:
    results = [
        grading.Photograph(path=str(p.id), tags=Tags("-", p.eye), results=(p.standing(),))
        for p in photographs
    ]
    blinded = {photograph.eye for photograph in photographs if photograph.blinded}
    whole: dict[str, Any] = list_rows(results, "patient", [""])[0]
    return Summary(
        patient=photographs[0].patient,
        date=photographs[0].date,
        name=photographs[0].name,
        camera=", ".join(sorted({p.camera for p in photographs if p.camera})) or None,
        outcome=_outcome(whole, bool(blinded)),
        reason=whole["reason"],
        p_refer=whole["p_refer"],
        eyes={
            str(row["eye"] or "unknown"): {
                "label": row["label"],
                "outcome": _outcome(row, row["eye"] in blinded),
            }
            for row in list_rows(results, "eye", [""])
        },
        photographs=len(photographs),
        reviewed=sum(photograph.review is not None for photograph in photographs),
        graders=sorted({p.review.grader for p in photographs if p.review}),
    )


def _outcome(row: dict[str, Any], blinded: bool) -> Outcome:
    if blinded and row["decision"] in ("incomplete", "no_refer"):
        return "blinded"
    return "urgent" if row["urgent"] else row["decision"]
