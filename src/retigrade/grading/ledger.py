"""What is kept beside an output file, so that no photograph is graded twice."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import sha256
from retigrade.grading.result import Result

FORMAT_VERSION = 2

# Version 1 had the first three tables, so this also migrates it.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, sha256 TEXT);
CREATE TABLE IF NOT EXISTS results (
    sha256 TEXT, settings TEXT, result TEXT, PRIMARY KEY (sha256, settings)
);
CREATE TABLE IF NOT EXISTS last_run (settings TEXT PRIMARY KEY, model TEXT);
CREATE TABLE IF NOT EXISTS patients (sha256 TEXT PRIMARY KEY, patient TEXT, roster INTEGER);
CREATE TABLE IF NOT EXISTS written (name BLOB PRIMARY KEY, sha256 TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""


@dataclass(frozen=True)
class Listing:
    patient: str
    roster: int  # the same for all that one run's roster listed


class Ledger:
    """Results by a file's content and a model's `settings`. Each is committed as it comes."""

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
        try:
            status = Path(file).stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            query = "SELECT sha256 FROM files WHERE path = ? AND stamp = ?"
            if known := self._database.execute(query, (_key(file), stamp)).fetchone():
                return known[0]
            checksum = sha256(Path(file))
        except OSError:
            return None
        self._store("REPLACE INTO files VALUES (?, ?, ?)", _key(file), stamp, checksum)
        return checksum

    def recall(self, content: str | None, settings: str, file: str) -> Result | None:
        query = "SELECT result FROM results WHERE sha256 = ? AND settings = ?"
        found = self._database.execute(query, (content, settings)).fetchone()
        return Result(**json.loads(found[0]) | {"path": file}) if found else None

    def record(self, content: str | None, settings: str, result: Result) -> None:
        """What went unread is tried again next time: the fault may be a passing one."""
        if content and result.status not in ("unreadable", "skipped"):
            stored = json.dumps(asdict(replace(result, path=None)))
            self._store("REPLACE INTO results VALUES (?, ?, ?)", content, settings, stored)

    def listings(self) -> dict[str, Listing]:
        """Whose each content was by the rosters of earlier runs."""
        rows = self._database.execute("SELECT sha256, patient, roster FROM patients")
        return {content: Listing(patient, roster) for content, patient, roster in rows}

    def note_patients(self, patients: Mapping[str, str]) -> None:
        """Those of this run's roster, by content."""
        (last,) = self._database.execute("SELECT coalesce(max(roster), 0) FROM patients").fetchone()
        rows = ((content, patient, last + 1) for content, patient in patients.items())
        with self._database:
            self._database.executemany("REPLACE INTO patients VALUES (?, ?, ?)", rows)

    def wrote(self, output: Path) -> bool:
        """Whether the file is exactly as a run left it."""
        query = "SELECT 1 FROM written WHERE name = ? AND sha256 = ?"
        values = (os.fsencode(output.name), sha256(output))
        return self._database.execute(query, values).fetchone() is not None

    def note_written(self, output: Path) -> None:
        self._store("REPLACE INTO written VALUES (?, ?)", os.fsencode(output.name), sha256(output))

    def keep_only(self, files: Collection[str]) -> None:
        """Forget every other file, and the answers of other models than this run's."""
        present = set(map(_key, files))
        gone = [
            row for row in self._database.execute("SELECT path FROM files") if row[0] not in present
        ]
        with self._database:
            self._database.executemany("DELETE FROM files WHERE path = ?", gone)
            self._database.execute(
                "DELETE FROM results WHERE sha256 NOT IN (SELECT sha256 FROM files) "
                "OR settings NOT IN (SELECT settings FROM last_run)"
            )
            self._database.execute(
                "DELETE FROM patients WHERE sha256 NOT IN (SELECT sha256 FROM files)"
            )
        if gone:
            self._database.execute("VACUUM")  # deleted rows would stay readable in the file

    def _store(self, statement: str, *values: object) -> None:
        with self._database:
            self._database.execute(statement, values)


def ledger_file(output: Path) -> Path:
    return output.with_name(f".{output.name}.ledger")


@contextmanager
def open_ledger(output: Path) -> Iterator[Ledger]:
    """One run holds it at a time, and with it the output."""
    file = ledger_file(output)
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file, timeout=0.1)) as database:
            database.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT;")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise RetigradeError(
                    f"{file} has format version {version}, and this retigrade reads up to "
                    f"{FORMAT_VERSION}. Upgrade retigrade."
                )
            # Without `synchronous` it still survives a killed process, and no row waits for the
            # disk. Temporary files would put patients' paths in another folder.
            database.executescript(
                "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
                + _SCHEMA
            )
            yield Ledger(database)
    except sqlite3.DatabaseError as error:
        raise RetigradeError(_explained(error, output, file)) from error


def _explained(error: sqlite3.DatabaseError, output: Path, file: Path) -> str:
    if error.sqlite_errorname.startswith("SQLITE_BUSY"):
        return f"Another run is writing {output}. Wait for it to end, or name another -o."
    if error.sqlite_errorname.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")):
        return f"{file} cannot be used: {error}. Delete it to grade every photograph anew."
    return f"{file} cannot be written: {error}. Free some space on that disk, or name another -o."


def _key(file: str) -> bytes:
    return os.fsencode(Path(file).absolute())
