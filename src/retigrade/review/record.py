"""The record: every change to a photograph is an event, on disk before it is acknowledged."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from retigrade.models import Task
from retigrade.review.photograph import Photograph
from retigrade.review.refusals import ConflictError, NotFoundError, UnavailableError
from retigrade.review.visits import ORDER, summary_of

FORMAT_VERSION = 1
RECORD_FILE = "record.sqlite"

_BOOKKEEPING = ("id", "revision", "visit", "stamp")


@dataclass(frozen=True)
class Event:
    at: str
    kind: str
    grader: str | None
    model: str
    old: dict[str, Any]
    new: dict[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Transaction:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def photographs(self, condition: str = "true", *values: object) -> Iterator[Photograph]:
        query = f"SELECT {', '.join(_BOOKKEEPING)}, state FROM photographs WHERE {condition}"
        for *kept, state in self.database.execute(f"{query} ORDER BY id", values):
            fields = dict(zip(_BOOKKEEPING, kept, strict=True))
            yield Photograph.from_fields(fields | json.loads(state))

    def photograph(self, number: int, revision: int | None = None) -> Photograph:
        """With a `revision`, only if nothing has happened to it since."""
        found = next(self.photographs("id = ?", number), None)
        if found is None:
            raise NotFoundError(f"There is no photograph {number}. Go back to the worklist.")
        if revision not in (None, found.revision):
            last = self.history(number)[-1]
            by = f" by {last.grader}" if last.grader else ""
            raise ConflictError(
                f"Not saved: this photograph was {last.kind}{by} while you had it open. Look at "
                "it as it stands now, and repeat your change if it still holds."
            )
        return found

    def of_visit(self, visit: int) -> list[Photograph]:
        if found := list(self.photographs("visit = ?", visit)):
            return found
        raise NotFoundError(f"There is no visit {visit} any more. Go back to the worklist.")

    def visit_of(self, patient: str | None, date: str) -> int | None:
        query = "SELECT id FROM visits WHERE patient = ? AND date = ?"
        found = self.database.execute(query, (patient, date)).fetchone()
        return found[0] if found else None

    def history(self, number: int) -> list[Event]:
        query = "SELECT at, kind, grader, model, old, new FROM events WHERE photograph = ?"
        return [
            Event(at, kind, grader, model, json.loads(old), json.loads(new))
            for at, kind, grader, model, old, new in self.database.execute(
                f"{query} ORDER BY id", (number,)
            )
        ]

    def add(self, photograph: Photograph) -> Photograph:
        (last,) = self.database.execute("SELECT max(photograph) FROM events").fetchone()
        return self._append("added", None, None, replace(photograph, id=(last or 0) + 1))

    def change(
        self, photograph: Photograph, kind: str, grader: str | None = None, **fields: Any
    ) -> Photograph:
        return self._append(kind, grader, photograph, replace(photograph, **fields))

    def restamp(self, number: int, stamp: str) -> None:
        """The file was touched, and its content is the same: that is no event."""
        self.database.execute("UPDATE photographs SET stamp = ? WHERE id = ?", (stamp, number))

    def _append(
        self, kind: str, grader: str | None, before: Photograph | None, after: Photograph
    ) -> Photograph:
        was, state = _state(before) if before else {}, _state(after)
        new = {key: value for key, value in state.items() if not was or was[key] != value}
        old = {key: was[key] for key in new if was}
        event = self.database.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (now(), after.id, kind, grader, after.result.model, json.dumps(old), json.dumps(new)),
        )
        stays = not {"patient", "date"} & new.keys() and after.visit is not None
        visit = None if after.void else after.visit if stays else self._open_visit(after)
        after = replace(after, revision=event.lastrowid or 0, visit=visit)
        self.database.execute(
            "REPLACE INTO photographs VALUES (?, ?, ?, ?, ?, ?)",
            (after.id, after.revision, visit, after.stamp, after.sha256, json.dumps(state)),
        )
        for touched in (visit, before.visit) if before and before.visit != visit else (visit,):
            self._summarise(touched)
        return after

    def _open_visit(self, photograph: Photograph) -> int | None:
        """A photograph with no patient is a visit of its own."""
        key = (photograph.patient, photograph.date)
        insert = "INSERT INTO visits (patient, date) VALUES (?, ?)"
        return self.visit_of(*key) or self.database.execute(insert, key).lastrowid

    def _summarise(self, visit: int | None) -> None:
        photographs = list(self.photographs("visit = ?", visit))
        if not photographs:
            self.database.execute("DELETE FROM visits WHERE id = ?", (visit,))
            return
        summary = summary_of(photographs)
        words = [summary.patient, summary.camera, *(each.name for each in photographs)]
        self.database.execute(
            "UPDATE visits SET rank = ?, p_refer = ?, done = ?, words = ?, summary = ? "
            "WHERE id = ?",
            (
                ORDER.index(summary.outcome),
                summary.p_refer,
                summary.reviewed == summary.photographs,
                "\n".join(filter(None, words)).casefold(),
                json.dumps(vars(summary)),
                visit,
            ),
        )


def _state(photograph: Photograph) -> dict[str, Any]:
    return {key: value for key, value in asdict(photograph).items() if key not in _BOOKKEEPING}


class Record:
    """One server holds it at a time. Each transaction has a connection of its own."""

    def __init__(self, folder: Path, task: Task) -> None:
        self.file = folder / RECORD_FILE
        self._writer = threading.Lock()
        try:
            with ExitStack() as held:
                folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False))
                # While one connection stays open, closing another costs no checkpoint.
                self._prepare(held.enter_context(closing(self._connect())), task)
                self._held = held.pop_all()
        except Timeout as error:
            raise UnavailableError(
                f"Another retigrade serve is using {folder}. Open its page, or stop it first."
            ) from error
        except OSError as error:
            raise UnavailableError(
                f"The record cannot be kept in {folder}: {error.strerror}. "
                "Name another folder with --record."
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
                yield Transaction(database)
        except sqlite3.OperationalError as error:
            raise UnavailableError(
                f"Not saved: the record cannot be written ({error}). Check its disk."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.file, 30, isolation_level=None, check_same_thread=False)
        database.execute("PRAGMA synchronous = FULL")
        return database

    def _prepare(self, database: sqlite3.Connection, task: Task) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise UnavailableError(
                f"{self.file} has format version {version}, and this retigrade reads up to "
                f"{FORMAT_VERSION}. Upgrade retigrade."
            )
        database.execute("PRAGMA journal_mode = WAL")
        if not version:
            schema = Path(__file__).with_name("schema.sql").read_text()
            with database:
                database.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION};")
                database.execute("INSERT INTO about VALUES (?)", (task.model_dump_json(),))
        kept = Task.model_validate_json(database.execute("SELECT task FROM about").fetchone()[0])
        if (kept.kind, kept.keys) != (task.kind, task.keys):
            raise UnavailableError(
                f"{self.file} holds the labels {', '.join(kept.keys)}, and this model gives "
                f"{', '.join(task.keys)}. Name another folder with --record for it."
            )
