"""A CSV, TSV, text or Excel file as rows of text, from its header down."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from retigrade.errors import RetigradeError

MAX_BYTES = 200_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_RARE = ("cp1258",)  # Vietnamese, for which a few Western accents are easily taken
_HEADER_WITHIN = 30  # rows


@dataclass(frozen=True)
class _Reading:
    """One sheet, or the text split at one separator, as far as that worked."""

    rows: list[list[str]]
    fault: str = ""


@dataclass(frozen=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: tuple[str, ...]  # at least as many as the header has


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    header_row: int = 0
    above: tuple[Row, ...] = ()  # a title, or data if the header is none


def header_key(text: str) -> str:
    """`Patient ID`, `patient_id` and `PatientID` are one name."""
    return re.sub(r"[\W_]", "", text.casefold())


def read_table(path: Path, header_score: Callable[[Sequence[str]], int]) -> Table:
    """Read every cell as text. Empty rows and repeats of the header are left out.

    The header is the first row that scores best, which also settles the separator or the sheet.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RetigradeError(f"{path} is past the limit of {MAX_BYTES:,} bytes for a table.")
        readings = list(_sheets(path) if path.suffix.lower() in _WORKBOOKS else _splittings(path))
    except OSError as error:
        reason = error.strerror or error
        raise RetigradeError(f"{path} cannot be opened: {reason}. Check the path.") from error
    except (CalamineError, UnicodeError) as error:
        raise RetigradeError(
            f"{path} cannot be read as a table: {error}. Save it again as CSV or Excel."
        ) from error
    candidates = [
        ((header_score(cells), sum(map(bool, cells))), reading, place)
        for reading in readings
        for place, cells in enumerate(reading.rows[:_HEADER_WITHIN])
        if any(cells)
    ]
    nothing = ((0, 0), readings[0], -1)
    (score, _), best, place = max(candidates, key=lambda candidate: candidate[0], default=nothing)
    if best.fault:
        raise RetigradeError(f"{path} {best.fault}. Look for a stray quotation mark there.")
    if not candidates:
        raise RetigradeError(f"{path} is empty. It needs a header and a row for each photograph.")
    if score and any(rank[0] == score and other is not best for rank, other, _ in candidates):
        raise RetigradeError(f"{path} holds more than one such table. Save each as its own file.")
    header = best.rows[place]
    rows = [
        Row(number, (*cells, *[""] * (len(header) - len(cells))))
        for number, cells in enumerate(best.rows, start=1)
        if any(cells) and cells != header
    ]
    above = tuple(row for row in rows[:place] if row.number <= place)
    return Table(tuple(header), tuple(rows[len(above) :]), place + 1, above)


def _splittings(path: Path) -> Iterator[_Reading]:
    import chardet  # here, since a cold start would pay for it

    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, exclude_encodings=_RARE)["encoding"]
    if encoding is None:
        raise RetigradeError(f"{path} is not text. Save the table as CSV or Excel.")
    text = content.decode(encoding)
    for separator in [each for each in ",;\t|" if each in text] or [" "]:
        lines = io.StringIO(text, newline="")
        rows, fault = [], ""
        try:
            # Strict, or a quotation mark that is never closed would swallow the rows below it.
            for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                rows.append([cell.strip() for cell in cells])
        except csv.Error as error:
            fault = f"cannot be read from row {len(rows) + 1}: {error}"
        yield _Reading(rows, fault)


def _sheets(path: Path) -> Iterator[_Reading]:
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield _Reading([[_as_typed(cell) for cell in cells] for cells in rows])


def _as_typed(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
