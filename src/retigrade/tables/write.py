"""Rows to a CSV or JSON file."""

import csv
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import replacing


def check_output(path: Path) -> None:
    """Refuse a file that could not be written, before the work that would fill it."""
    if path.suffix.lower() not in (".csv", ".json") or path.is_dir():
        raise RetigradeError(f"{path} cannot hold the table. Name a file ending in .csv or .json.")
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


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write by extension. None is an empty cell in CSV and null in JSON."""
    check_output(path)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if path.suffix.lower() == ".json":
            filled = [{column: row.get(column) for column in columns} for row in rows]
            json.dump(filled, file, indent=2, ensure_ascii=False)
        else:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
