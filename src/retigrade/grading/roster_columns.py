"""Which of a roster's columns holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retigrade.photos import EYE_WORDS
from retigrade.photos.find import PICTURE_SUFFIXES
from retigrade.tables import (
    Table,
    columns_for,
    columns_named,
    find_roles,
    missing_column,
    only_column,
    paired_columns,
)

_SUFFIXES = tuple(PICTURE_SUFFIXES)


@dataclass(frozen=True)
class Columns:
    images: list[tuple[int, str | None]]  # each with its eye, where the header names that
    patient: int | None  # None where each row is a patient of its own
    eye: int | None
    dates: list[int]  # more than one is a tie
    unused: tuple[int, ...] = ()  # for photographs, but empty


def header_score(row: Sequence[str]) -> int:
    roles = sum(bool(columns_for(row, role)) for role in ("patient", "eye"))
    score = roles + (2 if _image_pairs(row) else bool(columns_for(row, "image")))
    return 2 * score or bool(columns_named(row, "id"))


def _image_pairs(header: Sequence[str]) -> list[dict[str, int]]:
    """Such as `left photo` and `right photo`, or `OS 1` and `OD 1`."""
    pairs = paired_columns(header, EYE_WORDS)
    kinds = {name: re.sub(r"[\d ]+$", "", name) for name in pairs}
    named = [n for n, kind in kinds.items() if kind == "fundus" or columns_for([kind], "image")]
    # Beside a column of photographs, a bare `left` and `right` hold something else.
    if not named and not columns_for(header, "image"):
        named = [name for name, kind in kinds.items() if not kind]
    return [pairs[name] for name in named]


def find_columns(path: Path, table: Table) -> Columns:
    header = table.header
    pairs, dates = _image_pairs(header), columns_for(header, "date")
    if not pairs and not columns_for(header, "image"):
        return _columns_of_appointments(path, table)
    columns = _columns_with_photographs(path, header, pairs, dates)
    places = tuple(place for place, _ in columns.images)
    if table.rows and not any(row.cells[place] for row in table.rows for place in places):
        return replace(_columns_of_appointments(path, table), unused=places)
    return columns


def _columns_of_appointments(path: Path, table: Table) -> Columns:
    """Beside `Patient ID`, a column `Patient` holds the name."""
    header = table.header
    if any(cell.lower().endswith(_SUFFIXES) for row in table.rows for cell in row.cells):
        remedy = "Name that column 'image', or one for each eye 'left photo' and 'right photo'."
        raise missing_column(path, header, ["image"], remedy)
    bare = columns_named(header, "patient")
    others = ["" if place in bare else cell for place, cell in enumerate(header)]
    found = columns_for(others, "patient") or bare or columns_named(header, "id")
    remedy = "Name the one that holds the camera's ids 'Patient ID', and the other otherwise."
    if (patient := only_column(path, header, found, "patient", remedy)) is None:
        raise missing_column(path, header, ["patient"], "Name that column 'patient'.")
    return Columns([], patient, None, columns_for(header, "date"))


def _columns_with_photographs(
    path: Path, header: Sequence[str], pairs: Sequence[dict[str, int]], dates: list[int]
) -> Columns:
    if pairs:
        places = [*columns_for(header, "image"), min(pairs[0].values())]
        remedy = "Keep one column of photographs, or one for each eye."
        only_column(path, header, places, "image", remedy)
        found = columns_for(header, "patient") or columns_named(header, "id")
        patient = only_column(path, header, found, "patient")
        images: list[tuple[int, str | None]] = [
            (place, eye) for pair in pairs for eye, place in pair.items()
        ]
        # A list of bare pairs has no ids. With any other column, that may hold them.
        if patient is None and sum(map(bool, header)) > len(images) + len(dates):
            raise missing_column(path, header, ["patient"], "Name that column 'patient'.")
        return Columns(images, patient, None, dates)
    roles = find_roles(path, header, ("image", "patient", "eye"))
    if "patient" not in roles:
        raise missing_column(path, header, ["patient"], "Name that column 'patient'.")
    return Columns([(roles["image"], None)], roles["patient"], roles.get("eye"), dates)


def in_words(header: Sequence[str], columns: Columns) -> str:
    roles = {place: f"the {eye} eye's image" if eye else "image" for place, eye in columns.images}
    for place, role in ((columns.patient, "patient"), (columns.eye, "eye")):
        if place is not None:
            roles[place] = role
    if len(columns.dates) == 1:
        roles[columns.dates[0]] = "date"
    taken = "took " + ", ".join(f"'{header[place]}' as {role}" for place, role in roles.items())
    if not columns.images:
        return f"{taken}. It names no file, so each row is an appointment"
    return f"{taken}, and each row as a patient" if columns.patient is None else taken


def other_cells(table: Table, columns: Columns) -> list[dict[str, str]]:
    taken = {columns.patient, columns.eye, *columns.unused, *(p for p, _ in columns.images)}
    if len(columns.dates) == 1:
        taken.update(columns.dates)
    places: dict[str, int] = {}
    for place, header in enumerate(table.header):
        if header and place not in taken:
            places[f"{header} (column {place + 1})" if header in places else header] = place
    return [{header: row.cells[place] for header, place in places.items()} for row in table.rows]
