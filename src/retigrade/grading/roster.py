"""Whose eye a file shows and when, from a table that lists the photographs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from retigrade.errors import RetigradeError, listing
from retigrade.photos import EYE_WORDS, PhotoIndex, Tags, is_destroyed_id, parse_eye, patient_id
from retigrade.tables import (
    Dates,
    Table,
    columns_for,
    columns_named,
    find_roles,
    missing_column,
    only_column,
    paired_columns,
    read_dates,
    read_table,
    without_totals,
)

# What a spreadsheet makes of an id such as 3-12 or 1/5.
_MONTH = "(?:Jan|Feb|Mar|Mär|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
_YEAR, _TWO = r"(?:19|20)\d\d", r"[0-3]?\d"
_TURNED_INTO_DATE = re.compile(
    rf"{_TWO}(?:-|\. ){_MONTH}(?:-\d+)?|{_MONTH}[- ]\d\d|\d\d?:\d\d:\d\d"
    rf"|(?:{_YEAR}-[01]\d-[0-3]\d|{_TWO}[/.]{_TWO}[/.]{_YEAR})(?: [\d:]+)?"
)


@dataclass(frozen=True)
class Roster:
    tags: dict[str, Tags]  # by file, as it was given
    missing: list[tuple[str, Tags]]  # the name as typed, for each row whose file was not found
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class _Columns:
    images: list[tuple[int, str | None]]  # each with its eye, where the header names that
    patient: int | None  # None where each row is a patient of its own
    eye: int | None
    dates: list[int]  # more than one is a tie


@dataclass(frozen=True)
class _Entry:
    row: int
    name: str
    tags: Tags


def read_roster(path: Path, files: Sequence[str]) -> Roster:
    """A roster that could give a photograph to the wrong patient is an error."""
    table, left_out = without_totals(read_table(path, _header_score))
    columns = _find_columns(path, table.header)
    _refuse_faulty_rows(path, table, columns)
    patients = _patients(path, table, columns)
    dates = _dates(table, columns, patients)
    if dates.matters:
        raise RetigradeError(f"{path} cannot tell a patient's visits apart. In {dates.doubt}")
    notes = [f"{path}: {note}." for note in (_taken(table.header, columns), *left_out)]
    if dates.doubt:
        notes.append(f"{path}: its dates were not used. In {dates.doubt}")
    tags, absent = _match(path, list(_entries(table, columns, patients, dates)), files)
    warnings = []
    if absent and files:
        warnings.append(_not_found(path, absent, files))
    return Roster(tags, [(entry.name, entry.tags) for entry in absent], notes, warnings)


def _header_score(row: Sequence[str]) -> int:
    roles = sum(bool(columns_for(row, role)) for role in ("patient", "eye"))
    return roles + (2 if _image_pairs(row) else bool(columns_for(row, "image")))


def _image_pairs(header: Sequence[str]) -> list[dict[str, int]]:
    """Such as `left photo` and `right photo`, or `OS 1` and `OD 1`."""
    pairs = paired_columns(header, EYE_WORDS)
    kinds = {name: re.sub(r"[\d ]+$", "", name) for name in pairs}
    named = [n for n, kind in kinds.items() if kind == "fundus" or columns_for([kind], "image")]
    # Beside a column of photographs, a bare `left` and `right` hold something else.
    if not named and not columns_for(header, "image"):
        named = [name for name, kind in kinds.items() if not kind]
    return [pairs[name] for name in named]


def _find_columns(path: Path, header: Sequence[str]) -> _Columns:
    pairs, dates = _image_pairs(header), columns_for(header, "date")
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
        return _Columns(images, patient, None, dates)
    roles = find_roles(path, header, ("image", "patient", "eye"))
    if "image" not in roles:
        remedy = "Name that column 'image', or one for each eye 'left photo' and 'right photo'."
        raise missing_column(path, header, ["image"], remedy)
    if "patient" not in roles:
        raise missing_column(path, header, ["patient"], "Name that column 'patient'.")
    return _Columns([(roles["image"], None)], roles["patient"], roles.get("eye"), dates)


def _taken(header: Sequence[str], columns: _Columns) -> str:
    roles = {place: f"the {eye} eye's image" if eye else "image" for place, eye in columns.images}
    for place, role in ((columns.patient, "patient"), (columns.eye, "eye")):
        if place is not None:
            roles[place] = role
    if len(columns.dates) == 1:
        roles[columns.dates[0]] = "date"
    taken = "took " + ", ".join(f"'{header[place]}' as {role}" for place, role in roles.items())
    return f"{taken}, and each row as a patient" if columns.patient is None else taken


def _refuse_faulty_rows(path: Path, table: Table, columns: _Columns) -> None:
    faults = []
    for row in table.rows:
        eye = "" if columns.eye is None else row.cells[columns.eye]
        if any(row.cells[len(table.header) :]):
            faults.append(f"row {row.number}: it has more cells than the header")
        elif eye and not parse_eye(eye):
            faults.append(f"row {row.number}: '{eye}' is not left, right, L, R, OS or OD")
    if faults:
        raise RetigradeError(f"{path} cannot be used. Mend these rows:{listing(faults)}")


def _patients(path: Path, table: Table, columns: _Columns) -> list[str | None]:
    """Each row's patient. One without an id goes by the names of the photographs."""
    if columns.patient is None:
        pairs = ([row.cells[place] for place, _ in columns.images] for row in table.rows)
        return [" & ".join(filter(None, names)) or None for names in pairs]
    patients = [patient_id(row.cells[columns.patient]) for row in table.rows]
    ids = set(filter(None, patients))
    destroyed = _padded_with_zeros(ids)
    destroyed |= {
        each for each in ids if is_destroyed_id(each) or _TURNED_INTO_DATE.fullmatch(each)
    }
    if destroyed:
        lines = [
            f"row {row.number}: '{patient}'"
            for row, patient in zip(table.rows, patients, strict=True)
            if patient in destroyed
        ]
        raise RetigradeError(
            f"{path} has ids that a spreadsheet turned into a rounded number, a date or an error, "
            f"which different people may share:{listing(lines)}\n"
            "Format the column as text, and enter or export the ids again."
        )
    return patients


def _padded_with_zeros(ids: set[str]) -> set[str]:
    """The long numbers, if they all end in the zeros that Excel puts after 15 digits."""
    long = {each for each in ids if re.fullmatch(r"[1-9]\d{15,}", each)}
    endings = "".join(each[15:] for each in long)
    # Three zeros are chance for one sound roster in a thousand.
    return long if len(endings) >= 3 and not endings.strip("0") else set()


def _dates(table: Table, columns: _Columns, patients: Sequence[str | None]) -> Dates:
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


def _entries(
    table: Table, columns: _Columns, patients: Sequence[str | None], dates: Dates
) -> Iterator[_Entry]:
    """One for each photograph, and for a listed patient who has none."""
    for row, patient, day in zip(table.rows, patients, dates.days, strict=True):
        told = None if columns.eye is None else parse_eye(row.cells[columns.eye])
        named = [(row.cells[place], eye or told) for place, eye in columns.images]
        eyes_with_a_name = {eye for name, eye in named if name}
        if patient or eyes_with_a_name:
            for name, eye in dict.fromkeys(named):
                if name or eye not in eyes_with_a_name:
                    yield _Entry(row.number, name, Tags(patient, eye, day))


def _match(
    path: Path, entries: Sequence[_Entry], files: Sequence[str]
) -> tuple[dict[str, Tags], list[_Entry]]:
    """Each file's tags, and the entries that have no file."""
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
    return {file: entry.tags for file, entry in named.items()}, absent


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
