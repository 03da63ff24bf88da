"""Which column of a label table holds what."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from retigrade.errors import RetigradeError, suggestion
from retigrade.tables import header_key

# For each role, the names that it goes by. A column named after the role itself wins.
_NAMES = {
    "image": (
        *("path", "file", "filename", "filepath", "photo", "photograph"),
        *("imagename", "imageid", "imagefile", "imagepath", "idcode"),
    ),
    "patient": (
        *("patientid", "patientno", "patientnumber", "patientcode"),
        *("pid", "subject", "subjectid", "mrn"),
    ),
    "group": ("groupid",),
    "split": (),
}
_LABEL_NAMES = (
    *("label", "level", "diagnosis"),
    *("drgrade", "drlevel", "retinopathygrade", "adjudicateddrgrade"),
)


@dataclass(frozen=True)
class Columns:
    """Positions in a table's rows."""

    roles: dict[str, int]  # `image` is always there
    targets: tuple[int | None, ...]  # None for a finding that this table lacks


def _named(header: Sequence[str], own: str, others: Sequence[str] = ()) -> list[int]:
    keys = [header_key(name) for name in header]
    return [i for i, key in enumerate(keys) if key == header_key(own)] or [
        i for i, key in enumerate(keys) if key in others
    ]


def _label_columns(header: Sequence[str], targets: Sequence[str]) -> list[list[int]]:
    return [_named(header, name) for name in targets] or [_named(header, "grade", _LABEL_NAMES)]


def header_score(row: Sequence[str], targets: Sequence[str]) -> int:
    """Whether a row names the photographs, plus whether the labels. A single cell is a title."""
    named = bool(_named(row, "image", _NAMES["image"])) + any(_label_columns(row, targets))
    return named if len(row) > 1 else 0


def find_columns(path: Path, header: Sequence[str], targets: Sequence[str]) -> Columns:
    def only(found: list[int], role: str, remedy: str) -> int | None:
        if len(found) > 1:
            names = " and ".join(f"'{header[i]}'" for i in found)
            raise RetigradeError(f"{path}: the {role} could be in columns {names}. {remedy}")
        return found[0] if found else None

    def lacks(wanted: Sequence[str], remedy: str) -> RetigradeError:
        quoted = " or ".join(f"'{name}'" for name in wanted)
        names = ", ".join(f"'{name}'" for name in header if name)
        return RetigradeError(f"{path} has no {quoted} column among {names}. {remedy}")

    roles = {}
    for role, names in _NAMES.items():
        place = only(_named(header, role, names), role, f"Name the right one '{role}'.")
        if place is not None:
            roles[role] = place
    if "image" not in roles:
        raise lacks(["image"], "Name the column of file names 'image'.")
    remedy = "Name the column of labels 'grade', or choose one with --target."
    if targets:
        remedy = f"Check --target.{suggestion(targets[0], header)}"
    places = tuple(only(found, "label", remedy) for found in _label_columns(header, targets))
    if all(place is None for place in places):
        raise lacks(targets or ["grade"], remedy)
    return Columns(roles, places)
