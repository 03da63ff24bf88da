"""Bringing a record out of the served folder, so that only one of the two is ever used again."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from retigrade.review.entry import printable
from retigrade.review.folder import DROPPED, PICTURES, copy_to_disk
from retigrade.review.refusals import UnavailableError

RECORD_FILE = "record.sqlite"


def bring_over(
    former: Path, place: Path, version: int, check: Callable[[sqlite3.Connection], object]
) -> list[str]:
    """Copy the record unless `place` has it already, then close the former one. Returns notes.

    The database arrives last and at once, so after a kill the next start does all that is left.
    """
    if not (former / RECORD_FILE).is_file():
        return []
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(former / "lock", timeout=0, thread_local=False))
        except Timeout:
            raise
        except (OSError, NotImplementedError):
            pass  # a read-only folder, in which no server can be at work
        scratch = place / "moving"
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        try:
            with closing(_snapshot(former, scratch)) as old:
                is_closed = _moved_to(old) is not None
                is_here = (place / RECORD_FILE).exists()
                if is_here and not is_closed:
                    _refuse_if_diverged(old, former, place)
                elif not is_here:
                    refuse_if_moved(old, former)
                    check(old)
        except sqlite3.DatabaseError as error:
            raise UnavailableError(
                f"{former / RECORD_FILE} cannot be moved to {place}: {error}. Restore it from a "
                "backup, or name another folder with --record."
            ) from error
        if not is_here:
            for folder in (DROPPED, PICTURES):
                for file in filter(Path.is_file, (former / folder).rglob("*")):
                    copy_to_disk(file, place / file.relative_to(former))
            copy_to_disk(scratch / RECORD_FILE, place / RECORD_FILE)
        if not is_closed:
            _close(former, place, version)
    return [f"The record in {former} has been moved. What is left there can be deleted."]


def refuse_if_moved(database: sqlite3.Connection, folder: Path) -> None:
    if place := _moved_to(database):
        raise UnavailableError(
            f"The record in {folder} was moved to {place}, and has gone on there. Name that "
            "folder, or a backup of it, with --record."
        )


def _snapshot(former: Path, scratch: Path) -> sqlite3.Connection:
    """SQLite cannot read a log in a read-only folder, nor safely on a share, so it gets a copy."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for name in (RECORD_FILE, f"{RECORD_FILE}-wal"):
        if (former / name).exists():
            shutil.copyfile(former / name, scratch / name)
    return sqlite3.connect(scratch / RECORD_FILE)  # closing it writes the log into the file


def _has_table(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def _moved_to(database: sqlite3.Connection) -> str | None:
    if not _has_table(database, "moved"):
        return None
    return database.execute("SELECT place FROM moved").fetchone()[0]


def _refuse_if_diverged(old: sqlite3.Connection, former: Path, place: Path) -> None:
    if not _has_table(old, "events"):
        return
    for last in old.execute("SELECT * FROM events ORDER BY id DESC LIMIT 1").fetchall():
        with closing(sqlite3.connect(place / RECORD_FILE)) as new:
            if new.execute("SELECT * FROM events WHERE id = ?", last[:1]).fetchone() != last:
                raise UnavailableError(
                    f"This folder has two records, and {former} holds events that {place} lacks. "
                    "Move the first out of the served folder. --record opens either of them."
                )


def _close(former: Path, place: Path, version: int) -> None:
    """Every release refuses it from now on. If it is read-only, each start compares the two."""
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(former / RECORD_FILE, isolation_level=None)) as database,
        database,
    ):
        database.execute("BEGIN IMMEDIATE")
        database.execute("CREATE TABLE moved (place TEXT NOT NULL)")
        database.execute("INSERT INTO moved VALUES (?)", (printable(str(place)),))
        database.execute(f"PRAGMA user_version = {version}")
