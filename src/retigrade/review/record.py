"""The record's database: a change is on disk before it is acknowledged."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from retigrade.models import Task
from retigrade.review.folder import Folder
from retigrade.review.moving import RECORD_FILE, bring_over, refuse_if_moved
from retigrade.review.refusals import UnavailableError
from retigrade.review.transaction import Transaction
from retigrade.review.upgrade import SET_ASIDE_VERSION_1, upgrade

FORMAT_VERSION = 2


class Record:
    """One server holds it at a time. Each transaction has a connection of its own.

    A record at the `former` place is brought over. `notes` say what was done on opening.
    """

    def __init__(self, folder: Folder, task: Task, former: Path | None = None) -> None:
        place = folder.record
        self.file = place / RECORD_FILE
        self.notes: list[str] = []
        self._writer = threading.Lock()
        try:
            with ExitStack() as held:
                place.mkdir(mode=0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(place / "lock", timeout=0, thread_local=False))
                if former:
                    self.notes += bring_over(
                        former, place, FORMAT_VERSION, lambda old: _check(old, former, task)
                    )
                # While one connection stays open, closing another costs no checkpoint.
                self._prepare(held.enter_context(closing(self._connect())), folder, task)
                self._held = held.pop_all()
        except Timeout as error:
            raise UnavailableError(
                f"Another retigrade serve is using {Path(error.lock_file).parent}. Open its page, "
                "or stop it first."
            ) from error
        except OSError as error:
            raise UnavailableError(
                f"The record cannot be kept in {place}: {error}. Name another folder with --record."
            ) from error
        except sqlite3.DatabaseError as error:
            raise UnavailableError(
                f"{self.file} cannot be used: {error}. Restore it from a backup, or name another "
                "folder with --record."
            ) from error

    def close(self) -> None:
        self._held.close()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with closing(self._connect()) as database:
            database.execute("BEGIN")
            yield Transaction(database)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        try:
            with self._writer, closing(self._connect()) as database, database:
                database.execute("BEGIN IMMEDIATE")
                yield (transaction := Transaction(database))
                transaction.find_visits_again()
        except sqlite3.OperationalError as error:
            raise UnavailableError(
                f"Not saved: the record cannot be written ({error}). Check its disk."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.file, 30, isolation_level=None, check_same_thread=False)
        database.execute("PRAGMA synchronous = FULL")
        return database

    def _prepare(self, database: sqlite3.Connection, folder: Folder, task: Task) -> None:
        refuse_if_moved(database, folder.record)
        version = _check(database, folder.record, task)
        database.execute("PRAGMA journal_mode = WAL")
        if version == FORMAT_VERSION:
            return
        schema = Path(__file__).with_name("schema.sql").read_text()
        if version:
            schema = SET_ASIDE_VERSION_1 + schema
        with database:  # one transaction, so a kill leaves the version that was there
            database.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION};")
            if version:
                self.notes += upgrade(Transaction(database), folder, task)
            else:
                database.execute("INSERT INTO about VALUES (?)", (task.model_dump_json(),))


def _check(database: sqlite3.Connection, place: Path, task: Task) -> int:
    """The version of a record that this retigrade and this model can use, or 0 for a new one."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise UnavailableError(
            f"{place / RECORD_FILE} has format version {version}, and this retigrade reads up to "
            f"{FORMAT_VERSION}. Upgrade retigrade."
        )
    if version:
        kept = Task.model_validate_json(database.execute("SELECT task FROM about").fetchone()[0])
        if (kept.kind, kept.keys) != (task.kind, task.keys):
            raise UnavailableError(
                f"{place / RECORD_FILE} holds the labels {', '.join(kept.keys)}, and the first "
                f"model gives {', '.join(task.keys)}. Put a model with those labels first, or name "
                "another folder with --record."
            )
    return version
