"""The doubts that `grade` wrote into a photograph's rows, read back."""

import re
from collections.abc import Sequence
from dataclasses import replace

from retigrade.grading import Dispute, Photograph, Result
from retigrade.photos import Tags

_COPY = re.compile(r"(?:^|; )(the same picture is filed .*)")
_DISPUTE = re.compile(
    r"(?:^|; )([^;]* gives .*, but the file's tags give "
    r"(?:patient (?P<other>.+?)(?: and (?:the \w+ eye|\d{4}-\d\d-\d\d))*|.*))$"
)


def photograph_of(rows: Sequence[Result]) -> Photograph:
    """Whose it is and what doubt there is of that, from the row of each model."""
    first = rows[0]
    photograph = Photograph(path=str(first.path), tags=Tags(first.patient, first.eye, first.date))
    if found := _DISPUTE.search(first.reason or ""):
        return replace(photograph, dispute=Dispute(found[1], found["other"]))
    if found := _COPY.search(first.reason or ""):
        return replace(photograph, copy=found[1])
    if held := [row for row in rows if row.decision == "incomplete"]:
        return replace(photograph, dispute=Dispute(held[0].reason or "its row is incomplete"))
    return photograph


def without_doubt(row: Result, photograph: Photograph) -> Result:
    """The row as the model gave it. A doubt only ever holds back a clearance."""
    if not photograph.doubt:
        return row
    reason = (row.reason or "").removesuffix(photograph.doubt).removesuffix("; ") or None
    if row.decision != "incomplete":
        return replace(row, reason=reason)
    return replace(row, reason=reason, decision="no_refer" if row.status == "graded" else "retake")
