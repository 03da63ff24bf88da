"""Messidor-2, whose grades come from one publisher and whose pairs of eyes from another."""

from pathlib import Path, PureWindowsPath

from retigrade.datasets.sheet import Sheet
from retigrade.errors import RetigradeError
from retigrade.tables import columns_named, header_key, read_table

_PAIRS = "messidor-2.csv"
_EYES = ("left", "right")


def adapt(sheet: Sheet) -> Sheet:
    if _is_named_as_pairs(sheet.path) and sheet.has(*_EYES) and len(sheet.table.header) == 2:
        raise RetigradeError(
            f"{sheet.path} pairs Messidor-2's eyes and has no labels. Name only the table of "
            "grades, and keep this list beside it."
        )
    is_its_table = sheet.has("adjudicated_dr_grade") or sheet.has("adjudicated_gradable")
    names = sheet.column_for("image")
    if not is_its_table or not names or sheet.has_role("patient"):
        return sheet
    for file in _lists_near(sheet):
        if owners := _read_pairs(file):
            sheet = sheet.with_patients([owners.get(_stem(name), ("", "")) for name in names])
            return sheet.read_as(f"Messidor-2's patients and eyes from {file}")
    return sheet.read_as(f"Messidor-2 without its patients, since {_PAIRS} is not beside it")


def _is_named_as_pairs(path: Path) -> bool:
    return header_key(path.name) == header_key(_PAIRS)


def _lists_near(sheet: Sheet) -> list[Path]:
    """Beside the table, among the photographs, or beside their folder, as it is published."""
    folders = (sheet.path.parent, sheet.photos.folder, sheet.photos.folder.absolute().parent)
    return [file for folder in folders for file in folder.glob("*") if _is_named_as_pairs(file)]


def _read_pairs(file: Path) -> dict[str, tuple[str, str]]:
    """Each photograph's patient and eye. Empty if the file is no such list."""
    table = read_table(file, lambda row: sum(bool(columns_named(row, eye)) for eye in _EYES))
    places = {eye: place for eye in _EYES for place in columns_named(table.header, eye)}
    return {
        _stem(row.cells[place]): (f"pair {number}", eye)
        for number, row in enumerate(table.rows, start=1)
        for eye, place in places.items()
        if row.cells[place]
    }


def _stem(name: str) -> str:
    """The two lists differ in extensions and letter case."""
    return PureWindowsPath(name).stem.casefold()
