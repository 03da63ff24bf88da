"""Every final report that the station has issued, and whether it has reached the PACS.

A report is stored here with its ids before anybody sees it, so it can only go out under those.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from retigrade.reports import Edition, Issued, Report
from retigrade.review.side_store import SideStore
from retigrade.review.transaction import now

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    visit INTEGER NOT NULL,
    first TEXT NOT NULL,  -- the UID of its first edition
    state TEXT NOT NULL DEFAULT 'waiting',  -- then 'tried' and 'sent'; or 'dropped'
    sent_at TEXT,
    sent_to TEXT
);
CREATE INDEX reports_of_visit ON reports (visit);
CREATE INDEX reports_to_send ON reports (id) WHERE state IN ('waiting', 'tried');
CREATE TABLE contents (report INTEGER PRIMARY KEY, said TEXT, edition TEXT, pdf BLOB);
-- The photographs on which each report rests.
CREATE TABLE basis (report INTEGER, photograph INTEGER, PRIMARY KEY (report, photograph));
CREATE INDEX basis_by_photograph ON basis (photograph);
-- The visits that may need a report, as of that event of the record and that row of the rosters.
CREATE TABLE pending (visit INTEGER PRIMARY KEY);
CREATE TABLE seen (event INTEGER NOT NULL, listed INTEGER NOT NULL);
INSERT INTO seen VALUES (0, 0);
"""
_UNSENT = "state IN ('waiting', 'tried')"
_REPORT, _EDITION = TypeAdapter(Report), TypeAdapter(Edition)


@dataclass(frozen=True)
class Standing:
    """A visit's latest report."""

    issued: Issued
    photographs: set[int]


class Outbox:
    def __init__(self, folder: Path) -> None:
        self._store = SideStore(folder / "reports.sqlite", FORMAT_VERSION, _SCHEMA)

    def add(self, visit: int, issued: Issued, photographs: Iterable[int]) -> None:
        """A report that is withdrawn before the PACS can have seen it is not sent at all."""
        first = issued.edition.first
        said = json.dumps(_REPORT.dump_python(issued.report))
        edition = _EDITION.dump_json(issued.edition).decode()
        with self._store.transaction() as database:
            query = "INSERT INTO reports (visit, first) VALUES (?, ?)"
            number = database.execute(query, (visit, first)).lastrowid
            row = (number, said, edition, issued.pdf)
            database.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", row)
            rows = [(number, photograph) for photograph in photographs]
            database.executemany("INSERT INTO basis VALUES (?, ?)", rows)
            own = "WHERE visit = ? AND first = ?"
            states = set(database.execute(f"SELECT state FROM reports {own}", (visit, first)))
            if issued.report.outcome == "withdrawn" and states == {("waiting",)}:
                database.execute(f"UPDATE reports SET state = 'dropped' {own}", (visit, first))

    def count(self) -> int:
        with self._store.transaction() as database:
            return database.execute("SELECT max(id) FROM reports").fetchone()[0] or 0

    def issued(self, number: int) -> Issued:
        with self._store.transaction() as database:
            query = "SELECT said, edition, pdf FROM contents WHERE report = ?"
            said, edition, pdf = database.execute(query, (number,)).fetchone()
        report = _REPORT.validate_python(json.loads(said))
        return Issued(report, _EDITION.validate_json(edition), pdf)

    def standing(self, visit: int) -> Standing | None:
        with self._store.transaction() as database:
            query = "SELECT max(id) FROM reports WHERE visit = ? AND state != 'dropped'"
            (number,) = database.execute(query, (visit,)).fetchone()
            rows = database.execute("SELECT photograph FROM basis WHERE report = ?", (number,))
            photographs = {photograph for (photograph,) in rows}
        return Standing(self.issued(number), photographs) if number else None

    def is_delivered(self, visit: int) -> bool:
        with self._store.transaction() as database:
            query = "SELECT state FROM reports WHERE visit = ? ORDER BY id DESC"
            last = database.execute(query, (visit,)).fetchone()
            pending = database.execute("SELECT 1 FROM pending WHERE visit = ?", (visit,)).fetchone()
        return last == ("sent",) and not pending

    def seen(self) -> tuple[int, int]:
        with self._store.transaction() as database:
            return database.execute("SELECT event, listed FROM seen").fetchone()

    def note_changes(
        self, visits: Collection[int], photographs: Collection[int], seen: tuple[int, int]
    ) -> None:
        """A photograph leads to the visit that it has left, which may be gone from the record."""
        resting = "SELECT visit FROM basis JOIN reports ON id = report WHERE photograph = ?"
        with self._store.transaction() as database:
            database.executemany("REPLACE INTO pending VALUES (?)", [(v,) for v in visits])
            database.executemany(f"REPLACE INTO pending {resting}", [(p,) for p in photographs])
            database.execute("UPDATE seen SET event = ?, listed = ?", seen)

    def pending(self) -> list[int]:
        """The newest first, so that today's do not wait behind an archive."""
        with self._store.transaction() as database:
            return [visit for (visit,) in database.execute("SELECT * FROM pending ORDER BY 1 DESC")]

    def note_settled(self, visits: Iterable[int]) -> None:
        with self._store.transaction() as database:
            database.executemany("DELETE FROM pending WHERE visit = ?", [(v,) for v in visits])

    def unsent(self) -> list[tuple[int, int]]:
        """Each one's number and visit, in order. A visit that has changed is looked at first."""
        query = (
            f"SELECT id, visit FROM reports WHERE {_UNSENT} AND visit NOT IN pending ORDER BY id"
        )
        with self._store.transaction() as database:
            return database.execute(query).fetchall()

    def note_tried(self, number: int) -> bool:
        """From now on the PACS may have it. False if it has been dropped meanwhile."""
        with self._store.transaction() as database:
            query = f"UPDATE reports SET state = 'tried' WHERE id = ? AND {_UNSENT}"
            return database.execute(query, (number,)).rowcount == 1

    def note_sent(self, number: int, pacs: str) -> None:
        with self._store.transaction() as database:
            query = "UPDATE reports SET state = 'sent', sent_at = ?, sent_to = ? WHERE id = ?"
            database.execute(query, (now(), pacs, number))
