"""What can be wrong with a labelled set, and how each kind is put to the user."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from retigrade.errors import RetigradeError, listing
from retigrade.reporter import Reporter

# Each kind's heading. Errors stop a run, and warnings do not.
ERRORS = {
    "bad_row": "rows that cannot be understood",
    "unknown_label": "labels that are not known",
    "destroyed_id": "ids that a spreadsheet has destroyed",
    "missing": "photographs that are missing",
    "ambiguous": "names that fit several photographs",
    "unreadable": "photographs that are unreadable",
    "single_class": "tables with a single class",
}
WARNINGS = {
    "unlabelled": "rows left out because they have no label",
    "no_field_of_view": "photographs left out because they have no field of view",
    "unknown_eye": "rows whose eye is not known",
    "unknown_date": "tables whose dates cannot be read",
    "repeated_row": "rows left out because they repeat an earlier one",
    "exact_copy": "photographs with an exact copy",
    "near_copy": "photographs with a likely copy, resized or saved anew",
    "conflicting_labels": "copies whose labels disagree",
    "crosses_splits": "photographs whose patient, group or copy is in another split too",
    "crosses_tables": "photographs whose copy or patient id is in another table too",
}


@dataclass(frozen=True)
class Problem:
    kind: str
    table: Path
    row: int | None
    detail: str
    remedy: str = ""
    path: Path | None = None
    other: Path | None = None  # the photograph that `detail` compares it with

    def __str__(self) -> str:
        return f"{self.table}{'' if self.row is None else f' row {self.row}'}: {self.detail}"


class RowError(Exception):
    """A problem, raised where its table and row are not known."""

    def __init__(self, kind: str, detail: str, remedy: str) -> None:
        super().__init__(detail)
        self.kind, self.detail, self.remedy = kind, detail, remedy

    @classmethod
    def destroyed(cls, role: str, cell: str) -> Self:
        return cls(
            "destroyed_id",
            f"the {role} '{cell}' is a rounded number or a formula's error",
            "Different ids may have become one. Export the table again, with that column as text.",
        )


def by_kind(problems: Iterable[Problem]) -> dict[str, list[Problem]]:
    """Errors first."""
    found = defaultdict(list)
    for problem in problems:
        found[problem.kind].append(problem)
    return {kind: found[kind] for kind in ERRORS | WARNINGS if kind in found}


def describe(kind: str, problems: list[Problem], most: int = 20) -> str:
    remedies = dict.fromkeys(problem.remedy for problem in problems if problem.remedy)
    lines = listing([str(problem) for problem in problems], most)
    return "\n".join([f"{(ERRORS | WARNINGS)[kind]} ({len(problems)}):{lines}", *remedies])


def raise_or_warn(problems: Iterable[Problem], reporter: Reporter) -> None:
    kinds = by_kind(problems)
    if errors := [describe(kind, own) for kind, own in kinds.items() if kind in ERRORS]:
        raise RetigradeError("The labels cannot be used. There are " + "\nAlso ".join(errors))
    for kind, own in kinds.items():
        reporter.warn(describe(kind, own, most=5))
