"""The file that `grade -o` writes, which never takes the place of anybody's work."""

import datetime
import json
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.grading.ledger import Ledger, ledger_file
from retigrade.grading.lists import Row
from retigrade.reporter import Reporter
from retigrade.tables import FileInUseError, check_output, read_table, write_table

_OF_EVERY_LIST = {"path", "p_refer", "decision", "model"}


def check_list(output: Path, inputs: Sequence[Path]) -> None:
    """Refuse a file that no run has written, such as a label table."""
    with suppress(FileInUseError):  # it may be closed by the time that the list is ready
        check_output(output, inputs)
    if not _has_content(output) or ledger_file(output).exists():
        return
    columns = _columns(output)
    if columns is None or not (columns >= _OF_EVERY_LIST or columns <= {"path"}):
        raise RetigradeError(
            f"{output} is not a list that retigrade wrote, and would be overwritten. Choose "
            "another -o, or move that file away."
        )


class ListFile:
    def __init__(self, output: Path, ledger: Ledger, reporter: Reporter) -> None:
        self._output, self._ledger, self._reporter = output, ledger, reporter
        self._next_write = time.monotonic() + 1

    def write_now_and_then(self, rows: Callable[[], Sequence[Row]]) -> None:
        """The rows so far, but so seldom that writing takes a thirtieth of the run at most."""
        if (start := time.monotonic()) > self._next_write:
            with suppress(FileInUseError):
                self._replace(rows())
            self._next_write = start + 1 + 30 * (time.monotonic() - start)

    def write(self, rows: Sequence[Row]) -> None:
        """The finished list. It gets another name if Windows will not let it replace the old."""
        try:
            self._replace(rows)
        except FileInUseError as error:
            beside = _free_name(self._output, f"new-{datetime.date.today()}")
            write_table(beside, rows, [] if rows else ["path"])
            raise RetigradeError(
                f"{self._output} is open in another program, so it still holds the earlier list. "
                f"This run's list is in {beside}."
            ) from error

    def _replace(self, rows: Sequence[Row]) -> None:
        """A list that was edited since the last run, or is not known to be as written, is kept."""
        output = self._output
        check_output(output)
        if _has_content(output) and not self._ledger.wrote(output):
            kept = _free_name(output, f"kept-{datetime.date.today()}")
            shutil.copy2(output, kept)
            self._ledger.note_written(output)
            self._reporter.warn(f"{output} may hold somebody's changes, so it is kept as {kept}.")
        write_table(output, rows, [] if rows else ["path"])
        self._ledger.note_written(output)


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
