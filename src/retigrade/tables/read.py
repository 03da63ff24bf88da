"""A CSV, TSV, text or Excel file as rows of text, from its header down."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.tables import workbook
from retigrade.tables.formulas import unguarded

MAX_BYTES = 200_000_000
# A few Western accents are easily taken for Vietnamese, and plain ASCII for the other two.
_RARE = ("cp1258", "hz", "utf-7")
# Fixed-width exports pad with NUL, and joined files keep each one's byte-order mark.
_PADDING = " \0\N{ZERO WIDTH NO-BREAK SPACE}\N{ZERO WIDTH SPACE}"
_HEADER_WITHIN = 30  # rows


@dataclass(frozen=True)
class _Reading:
    """One sheet, or the text split at one separator, as far as that worked."""

    rows: dict[int, list[str]]  # by number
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
        is_workbook = path.suffix.lower() in workbook.SUFFIXES
        found = map(_Reading, workbook.read_sheets(path)) if is_workbook else _splittings(path)
        readings = list(found) or [_Reading({})]
    except OSError as error:
        reason = error.strerror or error
        raise RetigradeError(f"{path} cannot be opened: {reason}. Check the path.") from error
    except UnicodeError as error:
        raise RetigradeError(
            f"{path} cannot be read as a table: {error}. Save it again as CSV or Excel."
        ) from error
    candidates = [
        ((header_score(cells), sum(map(bool, cells))), reading, number)
        for reading in readings
        for number, cells in islice(reading.rows.items(), _HEADER_WITHIN)
        if any(cells)
    ]
    nothing = ((0, 0), readings[0], -1)
    (score, _), best, top = max(candidates, key=lambda candidate: candidate[0], default=nothing)
    if best.fault:
        raise RetigradeError(f"{path} {best.fault}. Look for a stray quotation mark there.")
    if not candidates:
        raise RetigradeError(f"{path} is empty. It needs a header and a row for each photograph.")
    rivals = [other for rank, other, _ in candidates if rank[0] == score and other is not best]
    if is_workbook and score and rivals:
        raise RetigradeError(f"{path} holds more than one such table. Save each as its own file.")
    header = best.rows[top]
    rows = [
        Row(number, (*cells, *[""] * (len(header) - len(cells))))
        for number, cells in best.rows.items()
        if any(cells) and cells != header
    ]
    above = tuple(row for row in rows[:top] if row.number < top)
    return Table(tuple(header), tuple(rows[len(above) :]), top, above)


def _splittings(path: Path) -> Iterator[_Reading]:
    import chardet  # here, since a cold start would pay for it

    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, exclude_encodings=_RARE)["encoding"]
    if encoding is None:
        raise RetigradeError(f"{path} is not text. Save the table as CSV or Excel.")
    text = content.decode(encoding)
    for separator in [each for each in ",;\t|" if each in text] or [" "]:
        lines = io.StringIO(text, newline="")
        rows: dict[int, list[str]] = {}
        fault = ""
        try:
            # Strict, or a quotation mark that is never closed would swallow the rows below it.
            for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                rows[len(rows) + 1] = [unguarded(cell.strip(_PADDING).strip()) for cell in cells]
        except csv.Error as error:
            fault = f"cannot be read from row {len(rows) + 1}: {error}"
        yield _Reading(rows, fault)
