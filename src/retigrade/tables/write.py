"""Rows to a CSV, JSON or Excel file."""

import csv
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import replacing

_EXCEL_ROWS = 1_048_575  # below the header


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
            raise RetigradeError(
                f"{path} cannot be written: {error.strerror}. Close it, or name another file."
            ) from error


def write_table(
    path: Path, rows: Sequence[Mapping[str, object]], first: Sequence[str] = ()
) -> None:
    """Write by extension, from the `first` columns on. None is an empty cell, or null in JSON."""
    check_output(path)
    columns = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    cells = [[row.get(column) for column in columns] for row in rows]
    kind = path.suffix.lower()
    if kind == ".xlsx" and len(rows) > _EXCEL_ROWS:
        raise RetigradeError(f"{path} cannot hold {len(rows):,} rows. Name a .csv file instead.")
    with replacing(path) as draft:
        if kind == ".xlsx":
            _write_workbook(draft, columns, cells)
            return
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if kind == ".json":
                filled = [dict(zip(columns, row, strict=True)) for row in cells]
                json.dump(filled, file, indent=2, ensure_ascii=False)
            else:
                writer = csv.writer(file)
                writer.writerow(map(_cell, columns))
                writer.writerows(map(_cell, row) for row in cells)


def _write_workbook(path: Path, columns: Sequence[str], cells: Sequence[Sequence[object]]) -> None:
    import xlsxwriter  # here, since a cold start would pay for it

    with xlsxwriter.Workbook(path) as workbook:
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
                    sheet.write_string(y, x, encodable, text if y else bold)
                elif value is not None:
                    sheet.write(y, x, value, decimal if isinstance(value, float) else None)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(cells), len(columns) - 1)
        sheet.autofit(400)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
