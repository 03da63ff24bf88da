"""A small database beside the record's, for what is no event of a photograph."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from retigrade.review.refusals import UnavailableError


class SideStore:
    """The record's lock covers it. A change is on disk when its transaction ends."""

    def __init__(self, file: Path, version: int, schema: str) -> None:
        self._file = file
        with self.transaction() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found > version:
                raise UnavailableError(
                    f"{file} has format version {found}, and this retigrade reads up to "
                    f"{version}. Upgrade retigrade."
                )
            if not found:
                database.executescript(f"BEGIN; {schema} PRAGMA user_version = {version};")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, 30)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise UnavailableError(
                f"{self._file} cannot be used: {error}. Check its disk, or restore the record's "
                "folder from a backup."
            ) from error
