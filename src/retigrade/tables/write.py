"""Rows to a CSV, JSON or Excel file."""

import csv
import errno
import io
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import replacing
from retigrade.tables.formulas import guarded

_EXCEL_ROWS = 1_048_575  # below the header
_EXCEL_TEXT = 32_767  # characters in a cell


class FileInUseError(RetigradeError):
    """A file that cannot be replaced while another program has it open, as Excel on Windows."""


def check_output(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse a file that could not be written, before the work that would fill it."""
    if path.suffix.lower() not in (".csv", ".json", ".xlsx") or path.is_dir():
        raise RetigradeError(
            f"{path} cannot hold the table. Name a file ending in .xlsx, .csv or .json."
        )
    if any(path.resolve() == each.resolve() for each in inputs):
        raise RetigradeError(f"{path} is an input, and would be overwritten. Choose another -o.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RetigradeError(f"{path} cannot be written in {folder}. Choose another folder.")
    if path.exists():
        try:
            path.open("a").close()
        except OSError as error:
            raise _refusal(path, error) from error


def write_table(
    path: Path,
    rows: Sequence[Mapping[str, object]],
    first: Sequence[str] = (),
    *,
    byte_order_mark: bool = False,
) -> None:
    """Write by extension, from the `first` columns on. None is an empty cell, or null in JSON.

    Excel reads a CSV file as UTF-8 only with a `byte_order_mark`. Most programs take that for a
    part of the first column's name, so it is for files that are meant for people.
    """
    check_output(path)
    columns = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    cells = [[row.get(column) for column in columns] for row in rows]
    kind = path.suffix.lower()
    try:
        with replacing(path) as draft:
            if kind == ".xlsx":
                draft.write_bytes(_workbook(path, columns, cells))
                return
            encoding = "utf-8-sig" if byte_order_mark and kind == ".csv" else "utf-8"
            with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
                if kind == ".json":
                    filled = [dict(zip(columns, row, strict=True)) for row in cells]
                    json.dump(filled, file, indent=2, ensure_ascii=False)
                else:
                    writer = csv.writer(file)
                    writer.writerow(map(_cell, columns))
                    writer.writerows(map(_cell, row) for row in cells)
    except OSError as error:
        raise _refusal(path, error) from error


def _refusal(path: Path, error: OSError) -> RetigradeError:
    # Windows denies access to a file that is open elsewhere, although its rights would allow it.
    is_denied = isinstance(error, PermissionError) and error.errno != errno.EPERM
    if is_denied and os.access(path, os.W_OK):
        return FileInUseError(
            f"{path} is open in another program, such as Excel. Close it, or name another file."
        )
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Make room on its disk, or name another file." if is_full else "Name another file."
    return RetigradeError(f"{path} cannot be written: {error.strerror or error}. {remedy}")


def _workbook(path: Path, columns: Sequence[str], cells: Sequence[Sequence[object]]) -> bytes:
    import xlsxwriter  # here, since a cold start would pay for it

    if len(cells) > _EXCEL_ROWS:
        raise RetigradeError(f"{path} cannot hold {len(cells):,} rows. Name a .csv file instead.")
    # In memory, or the patients' rows would pass through temporary files on another disk.
    content, options = io.BytesIO(), {"in_memory": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(content, options) as workbook:
        sheet = workbook.add_worksheet()
        # As text, an id keeps its leading zeros even after someone edits the cell.
        text, bold, decimal = (
            workbook.add_format(style)
            for style in ({"num_format": "@"}, {"bold": True}, {"num_format": "0.000"})
        )
        for y, row in enumerate([columns, *cells]):
            for x, value in enumerate(row):
                if isinstance(value, str):
                    encodable = value.encode(errors="backslashreplace").decode()
                    if len(encodable) > _EXCEL_TEXT:
                        raise RetigradeError(
                            f"{path} cannot hold the {columns[x]} of row {y + 1}, which has over "
                            f"{_EXCEL_TEXT:,} characters. Name a .csv file instead."
                        )
                    sheet.write_string(y, x, encodable, text if y else bold)
                elif value is not None:
                    sheet.write(y, x, value, decimal if isinstance(value, float) else None)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(cells), len(columns) - 1)
        sheet.autofit(400)
    return content.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return guarded(value) if isinstance(value, str) else value
