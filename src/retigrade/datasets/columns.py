"""Which column of a label table holds what."""

from collections.abc import Sequence
from pathlib import Path

from retigrade.errors import RetigradeError, suggestion
from retigrade.tables import header_key

# For each role, the names that it goes by. A column named after the role itself wins.
_NAMES = {
    "image": (
        *("path", "file", "filename", "filepath", "photo", "photograph"),
        *("imagename", "imageid", "imagefile", "imagepath", "idcode"),
    ),
    "grade": (
        *("label", "level", "diagnosis"),
        *("drgrade", "drlevel", "retinopathygrade", "adjudicateddrgrade"),
    ),
    "patient": (
        *("patientid", "patientno", "patientnumber", "patientcode"),
        *("pid", "subject", "subjectid", "mrn"),
    ),
    "group": ("groupid",),
    "split": (),
}
_REMEDIES = {
    "image": "Name the column of file names 'image'.",
    "grade": "Name the column of labels 'grade', or choose one with --target.",
}


def _matches(header: Sequence[str], role: str, target: str | None) -> list[int]:
    keys = [header_key(name) for name in header]
    own, others = (header_key(target), ()) if role == "grade" and target else (role, _NAMES[role])
    return [i for i, key in enumerate(keys) if key == own] or [
        i for i, key in enumerate(keys) if key in others
    ]


def header_score(row: Sequence[str], target: str | None) -> int:
    """How many of the two necessary columns a row names. A single cell is a title."""
    return sum(bool(_matches(row, role, target)) for role in _REMEDIES) if len(row) > 1 else 0


def find_columns(path: Path, header: Sequence[str], target: str | None) -> dict[str, int]:
    """The position of each role's column. `image` and `grade` are always there."""
    columns = {}
    for role in _NAMES:
        found = _matches(header, role, target)
        remedy = _REMEDIES.get(role, f"Name the right one '{role}'.")
        if len(found) > 1:
            names = " and ".join(f"'{header[i]}'" for i in found)
            raise RetigradeError(f"{path}: the {role} could be in columns {names}. {remedy}")
        if found:
            columns[role] = found[0]
        elif role in _REMEDIES:
            wanted = role
            if role == "grade" and target:
                wanted, remedy = target, f"Check --target.{suggestion(target, header)}"
            names = ", ".join(f"'{name}'" for name in header if name)
            raise RetigradeError(f"{path} has no '{wanted}' column among {names}. {remedy}")
    return columns
