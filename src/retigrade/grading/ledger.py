"""The finished rows of an output file, kept beside it so that no photograph is graded twice."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import sha256
from retigrade.grading.result import Result

FORMAT_VERSION = 1

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, sha256 TEXT);
CREATE TABLE IF NOT EXISTS results (
    sha256 TEXT, settings TEXT, result TEXT, PRIMARY KEY (sha256, settings)
);
CREATE TABLE IF NOT EXISTS last_run (settings TEXT PRIMARY KEY, model TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""


class Ledger:
    """Results by a file's content and a grader's `settings`. Each is committed as it comes."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def begin(self, models: dict[str, str]) -> Sequence[str]:
        """Note this run's models, by their settings. Returns those of the last that it lacks."""
        before = self._database.execute("SELECT settings, model FROM last_run").fetchall()
        with self._database:
            self._database.execute("DELETE FROM last_run")
            self._database.executemany("INSERT INTO last_run VALUES (?, ?)", models.items())
        return [model for settings, model in before if settings not in models]

    def content(self, file: str) -> str | None:
        """A file's checksum, read anew only if the file was touched. None if it cannot be read."""
        path = Path(file).absolute()
        try:
            status = path.stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            query = "SELECT sha256 FROM files WHERE path = ? AND stamp = ?"
            if known := self._database.execute(query, (os.fsencode(path), stamp)).fetchone():
                return known[0]
            checksum = sha256(path)
        except OSError:
            return None
        self._store("files", os.fsencode(path), stamp, checksum)
        return checksum

    def recall(self, content: str | None, settings: str, file: str) -> Result | None:
        query = "SELECT result FROM results WHERE sha256 = ? AND settings = ?"
        found = self._database.execute(query, (content, settings)).fetchone()
        return Result(**json.loads(found[0]) | {"path": file}) if found else None

    def record(self, content: str | None, settings: str, result: Result) -> None:
        """What went unread is tried again next time: the fault may be a passing one."""
        if content and result.status not in ("unreadable", "skipped"):
            self._store(
                "results", content, settings, json.dumps(asdict(replace(result, path=None)))
            )

    def _store(self, table: str, *values: object) -> None:
        with self._database:
            self._database.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", values)


def ledger_file(output: Path) -> Path:
    return output.with_name(f".{output.name}.ledger")


@contextmanager
def open_ledger(output: Path) -> Iterator[Ledger]:
    file = ledger_file(output)
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise RetigradeError(
                    f"{file} has format version {version}, and this retigrade reads up to "
                    f"{FORMAT_VERSION}. Upgrade retigrade."
                )
            # That survives a killed process, and spares each row a wait for the disk.
            database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
            yield Ledger(database)
    except sqlite3.DatabaseError as error:
        raise RetigradeError(
            f"{file} cannot be used: {error}. Delete it to grade every photograph anew."
        ) from error
