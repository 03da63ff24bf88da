"""Whose eye a file shows and when, from a table of photographs or of appointments."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from retigrade.errors import RetigradeError, listing
from retigrade.grading.appointments import Appointment
from retigrade.grading.details import role_of
from retigrade.grading.roster_columns import (
    Columns,
    find_columns,
    header_score,
    in_words,
    other_cells,
)
from retigrade.grading.roster_ids import refuse_destroyed_ids
from retigrade.photos import PhotoIndex, Tags, parse_eye, patient_id
from retigrade.tables import Dates, Table, read_dates, read_table, without_totals


@dataclass(frozen=True)
class Roster:
    tags: dict[str, Tags]  # by file, as it was given
    missing: list[tuple[str, Tags]]  # the name as typed, for each row whose file was not found
    notes: list[str]
    warnings: list[str]
    names_files: bool  # else it is an appointment list
    appointments: list[Appointment]  # a row each
    cells: dict[str, dict[str, str]]  # the other columns, by file


@dataclass(frozen=True)
class _Entry:
    row: int
    name: str
    tags: Tags
    cells: dict[str, str]


def read_roster(path: Path, files: Sequence[str]) -> Roster:
    """A roster that could give a photograph to the wrong patient is an error."""
    table, left_out = without_totals(read_table(path, header_score))
    columns = find_columns(path, table)
    _refuse_faulty_rows(path, table, columns)
    patients = _patients(path, table, columns)
    dates = _dates(table, columns, patients)
    if dates.matters:
        raise RetigradeError(f"{path} cannot tell a patient's visits apart. In {dates.doubt}")
    notes = [f"{path}: {note}." for note in (in_words(table.header, columns), *left_out)]
    if dates.doubt:
        notes.append(f"{path}: its dates were not used. In {dates.doubt}")
    cells = other_cells(table, columns)
    births = _birth_dates(table, cells)
    if births.doubt:
        notes.append(f"{path}: its birth dates are shown as typed. In {births.doubt}")
    appointments = [
        Appointment(patient or "", day, birth, own)
        for patient, day, birth, own in zip(patients, dates.days, births.days, cells, strict=True)
    ]
    named, absent = _match(path, list(_entries(table, columns, appointments)), files)
    warnings = []
    if absent and files:
        warnings.append(_not_found(path, absent, files))
    if not columns.images and not all(patients):
        rows = [f"row {r.number}" for r, own in zip(table.rows, patients, strict=True) if not own]
        warnings.append(f"{path} has appointments without a patient's id:{listing(rows)}")
    return Roster(
        tags={file: entry.tags for file, entry in named.items()},
        missing=[(entry.name, entry.tags) for entry in absent],
        notes=notes,
        warnings=warnings,
        names_files=bool(columns.images),
        appointments=[each for each in appointments if each.patient],
        cells={file: entry.cells for file, entry in named.items()},
    )


def _refuse_faulty_rows(path: Path, table: Table, columns: Columns) -> None:
    faults = []
    for row in table.rows:
        eye = "" if columns.eye is None else row.cells[columns.eye]
        if any(row.cells[len(table.header) :]):
            faults.append(f"row {row.number}: it has more cells than the header")
        elif eye and not parse_eye(eye):
            faults.append(f"row {row.number}: '{eye}' is not left, right, L, R, OS or OD")
    if faults:
        raise RetigradeError(f"{path} cannot be used. Mend these rows:{listing(faults)}")


def _patients(path: Path, table: Table, columns: Columns) -> list[str | None]:
    """Each row's patient. One without an id goes by the names of the photographs."""
    if columns.patient is None:
        pairs = ([row.cells[place] for place, _ in columns.images] for row in table.rows)
        return [" & ".join(filter(None, names)) or None for names in pairs]
    patients = [patient_id(row.cells[columns.patient]) for row in table.rows]
    refuse_destroyed_ids(path, table.rows, patients)
    return patients


def _dates(table: Table, columns: Columns, patients: Sequence[str | None]) -> Dates:
    places = [f"row {row.number}" for row in table.rows]
    readings = [
        read_dates([row.cells[place] for row in table.rows], patients, places)
        for place in columns.dates
    ]
    if len(readings) == 1:
        return readings[0]
    if not readings:
        return Dates([None] * len(patients))
    visits = defaultdict(set)
    for patient, *days in zip(patients, *(each.days for each in readings), strict=True):
        visits[patient].add(tuple(days))
    returns = any(len(own) > 1 for patient, own in visits.items() if patient)
    names = " and ".join(f"'{table.header[place]}'" for place in columns.dates)
    doubt = f"the header, the date could be {names}. Name only the right one 'date'."
    return Dates([None] * len(patients), doubt, returns or any(each.matters for each in readings))


def _birth_dates(table: Table, cells: Sequence[dict[str, str]]) -> Dates:
    """Those that can be read are also written into `cells`."""
    headers = (header for own in cells[:1] for header in own if role_of(header) == "birth_date")
    if (header := next(headers, None)) is None:
        return Dates([None] * len(cells))
    typed, places = [own[header] for own in cells], [f"row {row.number}" for row in table.rows]
    births = read_dates(typed, [None] * len(typed), places)
    for place, text, day in zip(places, typed, births.days, strict=True):
        # Five digits may be a spreadsheet's count of days, or a date that has lost its zero.
        if day and (not re.search(r"\d{4}", text) or re.fullmatch(r"\d{5}", text)):
            doubt = f"{place}: '{text}' has no century. Write the dates as YYYY-MM-DD."
            return Dates([None] * len(typed), doubt)
    for own, day in zip(cells, births.days, strict=True):
        own[header] = day or own[header]
    return births


def _entries(
    table: Table, columns: Columns, appointments: Sequence[Appointment]
) -> Iterator[_Entry]:
    """One for each photograph, and for a listed patient who has none."""
    for row, listed in zip(table.rows, appointments, strict=True):
        patient = listed.patient or None
        told = None if columns.eye is None else parse_eye(row.cells[columns.eye])
        named = [(row.cells[place], eye or told) for place, eye in columns.images]
        eyes_with_a_name = {eye for name, eye in named if name}
        if patient or eyes_with_a_name:
            for name, eye in dict.fromkeys(named):
                if name or eye not in eyes_with_a_name:
                    tags = Tags(patient, eye, listed.date, birth_date=listed.birth_date)
                    yield _Entry(row.number, name, tags, listed.cells)


def _match(
    path: Path, entries: Sequence[_Entry], files: Sequence[str]
) -> tuple[dict[str, _Entry], list[_Entry]]:
    """Each file's entry, and the entries that have no file."""
    index, as_given = PhotoIndex(Path(), files), {Path(file): file for file in files}
    named: dict[str, _Entry] = {}
    absent, faults = [], []
    for entry in entries:
        found = index.find(entry.name)
        if len(found) > 1:
            one, other = as_given[found[0]], as_given[found[1]]
            faults.append(f"row {entry.row}: '{entry.name}' could be {one} or {other}")
        elif not found or _leaves_its_patient_s_folder(entry, found[0]):
            absent.append(entry)
        elif (first := named.setdefault(as_given[found[0]], entry)).tags != entry.tags:
            where = "the same row" if first.row == entry.row else f"an earlier row ({first.row})"
            faults.append(
                f"row {entry.row}: {where} gives {as_given[found[0]]} another patient, eye or date"
            )
    if faults:
        raise RetigradeError(
            f"{path} cannot be used:{listing(faults)}\n"
            "Name each photograph once, with its folder and extension if its name recurs."
        )
    return named, absent


def _leaves_its_patient_s_folder(entry: _Entry, file: Path) -> bool:
    """A folder that is named after the patient is no part of another computer's root."""
    patient = (entry.tags.patient or "").casefold()
    if patient not in re.split(r"[/\\]", entry.name.casefold())[:-1] or not patient:
        return False
    return patient not in (part.casefold() for part in file.resolve().parts + file.parts)


def _not_found(path: Path, absent: Sequence[_Entry], files: Sequence[str]) -> str:
    lines = [
        f"row {entry.row}: '{entry.name}'" if entry.name else f"row {entry.row}: no file is named"
        for entry in absent
    ]
    warning = f"{path} lists {len(absent)} photographs that were not found:{listing(lines)}"
    index = PhotoIndex(Path(), files)
    for entry in absent:
        if elsewhere := index.find(PureWindowsPath(entry.name).name):
            return (
                f"{warning}\nA file in another folder than its row names, such as {elsewhere[0]}, "
                "is not taken for it."
            )
    return warning
