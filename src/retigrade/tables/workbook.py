"""A workbook's sheets as rows of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import compress, count
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from retigrade.errors import RetigradeError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_UNPACKED_BYTES = 1_000_000_000
# calamine takes 32 bytes for every cell between a sheet's corners, filled or not.
MAX_EMPTY_CELLS = 5_000_000
_EXACT_DIGITS = 15  # a spreadsheet keeps no more of a number

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>(?!</)')
_ERROR_TYPE = re.compile(rb'(<(?:\w+:)?c [^>]*?\bt=)"e"')


def read_sheets(path: Path) -> Iterator[dict[int, list[str]]]:
    """For each sheet, the rows that hold anything, by their number."""
    try:
        source = _prepared(path) if path.suffix.lower() in (".xlsx", ".xlsm") else path
        with CalamineWorkbook.from_object(source) as workbook:
            for name in workbook.sheet_names:
                yield _rows(workbook.get_sheet_by_name(name))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RetigradeError(
            f"{path} cannot be read as a workbook: {error}. Save it again as CSV or Excel, "
            "without a password."
        ) from error


def _rows(sheet: CalamineSheet) -> dict[int, list[str]]:
    """From the first column that holds anything to the last."""
    rows: dict[int, list[str]] = {}
    used: set[int] = set()
    for number, cells in enumerate(sheet.iter_rows() if sheet.end else [], start=1):
        if cells.count("") < len(cells):
            rows[number] = list(map(_as_typed, cells))
            used.update(compress(count(), rows[number]))
    first, last = min(used, default=0), max(used, default=0)
    return {number: cells[first : last + 1] for number, cells in rows.items()}


def _prepared(path: Path) -> io.BytesIO:
    """The workbook with errors such as #N/A as text, since calamine would leave them blank."""
    content = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(content, "w") as target:
        if sum(part.file_size for part in source.infolist()) > MAX_UNPACKED_BYTES:
            raise RetigradeError(
                f"{path} unpacks past the limit of {MAX_UNPACKED_BYTES:,} bytes for a workbook. "
                "Save the table as CSV."
            )
        for name in dict.fromkeys(source.namelist()):
            part = source.read(name)
            if "worksheets/" in name:
                _refuse_stray_cell(path, Path(name).stem, part)
                part = _ERROR_TYPE.sub(rb'\1"str"', part)
            target.writestr(name, part)
    content.seek(0)
    return content


def _refuse_stray_cell(path: Path, sheet: str, xml: bytes) -> None:
    lowest: dict[bytes, int] = {}  # the last filled row of each column
    filled = 0
    for cell in _FILLED_CELL.finditer(xml):
        lowest[cell[1]] = int(cell[2])
        filled += 1
    if not lowest:
        return
    rightmost, deepest = max(lowest, key=_column_number), max(lowest, key=lowest.__getitem__)
    empty = _column_number(rightmost) * lowest[deepest] - filled
    if empty > max(MAX_EMPTY_CELLS, 10 * filled):
        corners = dict.fromkeys(f"{each.decode()}{lowest[each]}" for each in (rightmost, deepest))
        raise RetigradeError(
            f"{path} has a stray cell far outside its table: {sheet} reaches to "
            f"{' and '.join(corners)}. Clear the stray cell, which may hold just a space."
        )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _as_typed(cell: object) -> str:
    if isinstance(cell, int | float) and abs(cell) >= 10**_EXACT_DIGITS:
        return f"{cell:.{_EXACT_DIGITS - 1}E}"  # and not with digits that nobody typed
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()
