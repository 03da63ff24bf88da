"""The file that `grade -o` writes, which never takes the place of anybody's work."""

import datetime
import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.grading.ledger import Ledger, ledger_file
from retigrade.grading.lists import Row
from retigrade.reporter import Reporter
from retigrade.tables import read_table, write_table

_OF_EVERY_LIST = {"path", "p_refer", "decision", "model"}


def check_is_list(output: Path) -> None:
    """Refuse a file that no run has written, such as a label table."""
    if not _has_content(output) or ledger_file(output).exists():
        return
    columns = _columns(output)
    if columns is None or not (columns >= _OF_EVERY_LIST or columns <= {"path"}):
        raise RetigradeError(
            f"{output} is not a list that retigrade wrote, and would be overwritten. Choose "
            "another -o, or move that file away."
        )


def write_list(output: Path, rows: Sequence[Row], ledger: Ledger, reporter: Reporter) -> None:
    """A list that was edited since the last run, or is not known to be as written, is kept."""
    if _has_content(output) and not ledger.wrote(output):
        kept = _free_name(output, f"kept-{datetime.date.today()}")
        kept.write_bytes(output.read_bytes())
        ledger.note_written(output)
        reporter.warn(f"{output} may hold somebody's changes, so it is kept as {kept.name}.")
    write_table(output, rows, [] if rows else ["path"])
    ledger.note_written(output)


def _has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def _columns(file: Path) -> set[str] | None:
    """None if it is no table."""
    try:
        if file.suffix.lower() == ".json":
            rows = json.loads(file.read_bytes())
            return {key for row in rows for key in row.keys()}  # noqa: SIM118
        table = read_table(file, lambda header: len(_OF_EVERY_LIST.intersection(header)))
    except (RetigradeError, ValueError, TypeError, AttributeError):
        return None
    return None if table.rows and table.header == ("path",) else set(table.header)


def _free_name(output: Path, mark: str) -> Path:
    marks = (mark if number == 1 else f"{mark}-{number}" for number in count(1))
    names = (output.with_name(f"{output.stem}.{each}{output.suffix}") for each in marks)
    return next(name for name in names if not name.exists())
