"""Reading and changing the record. Every change to a photograph is an event."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from retigrade.retina.fingerprint import bands, is_copy
from retigrade.review.entry import Entry
from retigrade.review.refusals import ConflictError, NotFoundError
from retigrade.review.summary import rank_of, shown_to, summary_of
from retigrade.review.visits import RecordedVisit, filed_under, patient_key, visits_among

_BOOKKEEPING = ("id", "revision", "arrival", "visit")
# A test picture may be filed under thousands of patients, and one of them is reason enough.
_ENOUGH_COPIES = 8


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


def state_of(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in asdict(entry).items() if key not in _BOOKKEEPING}


class Transaction:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._outdated: set[str | None] = set()  # those whose visits must be found again

    def entries(self, condition: str = "true", *values: object) -> Iterator[Entry]:
        return self._select(f"{condition} ORDER BY id", *values)

    def entry(self, number: int, revision: int | None = None) -> Entry:
        """With a `revision`, only if nothing has happened to it since."""
        found = next(self.entries("id = ?", number), None)
        if found is None:
            raise NotFoundError(f"There is no photograph {number}. Go back to the worklist.")
        if revision not in (None, found.revision):
            last = self.history(number)[-1]
            by = f" by {last.grader}" if last.grader else ""
            done = "changed" if last.kind in ("absence", "aside") else last.kind
            raise ConflictError(
                f"Not saved: this photograph was {done}{by} while you had it open. Look at "
                "it as it stands now, and repeat your change if it still holds."
            )
        return found

    def of_content(self, sha256: str) -> list[Entry]:
        return [entry for entry in self.entries("sha256 = ?", sha256) if not entry.merged]

    def last_seen_at(self, path: str) -> list[Entry]:
        """The latest first."""
        return list(self._select("path = ? ORDER BY id DESC LIMIT 8", os.fsencode(path)))

    def set_aside(self, most: int) -> tuple[list[Entry], int]:
        """The latest of them, and the number of all."""
        aside = "aside_under IS NOT NULL"
        (total,) = self.database.execute(
            f"SELECT count(*) FROM photographs WHERE {aside}"
        ).fetchone()
        return list(self._select(f"{aside} ORDER BY revision DESC LIMIT ?", most)), total

    def of_patient(self, patient: str) -> list[Entry]:
        alike = self.entries("filed_under = ?", patient_key(patient))
        return [entry for entry in alike if entry.patient == patient]

    def copies(self, entry: Entry, condition: str = "true") -> Iterator[Entry]:
        """The other entries that show the same picture."""
        own = bands(entry.fingerprint)
        candidates = self.database.execute(
            "SELECT DISTINCT id, bits FROM bands JOIN fingerprints ON id = fingerprint "
            f"WHERE band IN ({', '.join('?' * len(own))})",
            own,
        )
        wanted = f"fingerprint = ? AND id != ? AND +filed_under IS NOT NULL AND {condition}"
        for number, bits in candidates.fetchall():
            if is_copy(entry.fingerprint, bits):
                yield from self._select(wanted, number, entry.id)

    def history(self, number: int) -> list[Event]:
        query = "SELECT at, kind, grader, model, old, new FROM events WHERE photograph = ?"
        return [
            Event(at, kind, grader, model, json.loads(old), json.loads(new))
            for at, kind, grader, model, old, new in self.database.execute(
                f"{query} ORDER BY id", (number,)
            )
        ]

    def last_event(self) -> int:
        return self.database.execute("SELECT max(id) FROM events").fetchone()[0] or 0

    def visit(self, number: int) -> RecordedVisit:
        for first in self._select("visit = ? LIMIT 1", number):
            for recorded in self._visits_under(filed_under(first)):
                if first in recorded.entries:
                    return recorded
        raise NotFoundError(f"There is no visit {number} any more. Go back to the worklist.")

    def visits_changed_since(self, event: int) -> list[int]:
        query = "SELECT id FROM visits WHERE changed > ? ORDER BY changed"
        return [number for (number,) in self.database.execute(query, (event,))]

    def bearing_on(self, own: Sequence[Entry]) -> list[Entry]:
        """Other patients' entries that are copies of one patient's, or that may be theirs."""
        key = filed_under(own[0])
        found = list(self.entries("other_patient = ? AND filed_under != ?", key, key))
        for entry in filter(_is_compared, own):
            others = (each for each in self.copies(entry) if filed_under(each) != key)
            found += islice(filter(_is_compared, others), _ENOUGH_COPIES)
        return found

    def add(self, entry: Entry) -> Entry:
        (last,) = self.database.execute("SELECT max(photograph) FROM events").fetchone()
        entry = replace(entry, id=(last or 0) + 1, arrival=self.last_event() + 1, visit=None)
        return self.put("added", entry, {})

    def change(self, entry: Entry, kind: str, grader: str | None = None, **fields: Any) -> Entry:
        """The server's changes are an event only if they change anything; a grader's always."""
        after = replace(entry, **fields)
        if after == entry and grader is None:
            return entry
        self._touch(entry)
        if _is_compared(entry) and _filing(after) != _filing(entry):
            self._outdated.update(map(filed_under, self.copies(entry)))
        return self.put(kind, after, state_of(entry), grader)

    def put(self, kind: str, entry: Entry, was: dict[str, Any], grader: str | None = None) -> Entry:
        """Store an entry, with the event that leads to it from the state `was`."""
        state = state_of(entry)
        new = {key: value for key, value in state.items() if key not in was or was[key] != value}
        old = {key: was[key] for key in new if key in was}
        event = self.database.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (now(), entry.id, kind, grader, entry.result.model, json.dumps(old), json.dumps(new)),
        )
        visit = None if entry.void else entry.visit
        entry = replace(entry, revision=event.lastrowid or 0, visit=visit)
        self.database.execute(
            "REPLACE INTO photographs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, false, ?, ?, ?)",
            (
                *(getattr(entry, key) for key in _BOOKKEEPING),
                entry.sha256,
                os.fsencode(entry.path),
                filed_under(entry),
                _other_patient(entry),
                entry.set_aside and patient_key(entry.patient or ""),
                self._index(entry.fingerprint),
                entry.answer.decision.kind,
                entry.blinded,
                json.dumps(state),
            ),
        )
        self._touch(entry)
        if _is_compared(entry):
            self._outdated.update(map(filed_under, self.copies(entry, "is_copy = false")))
        return entry

    def find_visits_again(self) -> None:
        """For each patient on whom this transaction's changes bear."""
        for key in sorted(filter(None, self._outdated)):
            query = "SELECT id FROM visits WHERE filed_under = ?"
            unused = {number for (number,) in self.database.execute(query, (key,))}
            visits = self._visits_under(key)
            for recorded in visits:
                number = min(unused & {entry.visit for entry in recorded.entries}, default=None)
                unused.discard(number)
                self._store(number, key, recorded, recorded.is_owed(visits))
            self.database.executemany("DELETE FROM visits WHERE id = ?", [(n,) for n in unused])
        self._outdated.clear()

    def files(self) -> dict[str, str]:
        """The stamp of each file on record, by path."""
        rows = self.database.execute("SELECT path, stamp FROM files")
        return {os.fsdecode(path): stamp for path, stamp in rows}

    def files_of(self, entry: Entry) -> dict[str, str]:
        query = "SELECT path, stamp FROM files WHERE photograph = ?"
        rows = self.database.execute(query, (entry.id,))
        return {os.fsdecode(path): stamp for path, stamp in rows}

    def entry_at(self, path: str) -> Entry | None:
        held = "id = (SELECT photograph FROM files WHERE files.path = ?)"
        return next(self.entries(held, os.fsencode(path)), None)

    def note_file(self, path: str, stamp: str, entry: Entry) -> None:
        row = (os.fsencode(path), stamp, entry.id)
        self.database.execute("REPLACE INTO files VALUES (?, ?, ?)", row)

    def forget_file(self, path: str) -> None:
        self.database.execute("DELETE FROM files WHERE path = ?", (os.fsencode(path),))

    def named_with(self) -> str | None:
        return self.database.execute("SELECT max(stamp) FROM naming").fetchone()[0]

    def note_naming(self, stamp: str) -> None:
        self.database.execute("DELETE FROM naming")
        self.database.execute("INSERT INTO naming VALUES (?)", (stamp,))

    def _select(self, clauses: str, *values: object) -> Iterator[Entry]:
        query = f"SELECT {', '.join(_BOOKKEEPING)}, state FROM photographs WHERE {clauses}"
        for *kept, state in self.database.execute(query, values):
            fields = dict(zip(_BOOKKEEPING, kept, strict=True))
            yield Entry.from_fields(fields | json.loads(state))

    def _touch(self, entry: Entry) -> None:
        self._outdated |= {filed_under(entry), _other_patient(entry)}

    def _index(self, fingerprint: str) -> int:
        query = "SELECT id FROM fingerprints WHERE bits = ?"
        if known := self.database.execute(query, (fingerprint,)).fetchone():
            return known[0]
        added = self.database.execute("INSERT INTO fingerprints VALUES (NULL, ?)", (fingerprint,))
        rows = [(band, added.lastrowid) for band in bands(fingerprint)]
        self.database.executemany("INSERT INTO bands VALUES (?, ?)", rows)
        return added.lastrowid or 0

    def _visits_under(self, key: str | None) -> list[RecordedVisit]:
        own = list(self.entries("filed_under = ?", key))
        return visits_among(own, self.bearing_on(own)) if own else []

    def _store(self, number: int | None, key: str, recorded: RecordedVisit, owed: bool) -> None:
        summary = summary_of(recorded)
        listed = shown_to(summary, None)  # neither order nor filters may tell more than a row does
        words = [summary.patient, summary.camera, *(entry.name for entry in recorded.entries)]
        has_work = summary.reviewed < summary.photographs or summary.held
        stored = self.database.execute(
            "REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                number,
                key,
                summary.date,
                summary.last_date,
                rank_of(recorded, listed.outcome),
                listed.outcome,
                listed.p_refer,
                summary.done,
                json.dumps([] if has_work else summary.readers),
                summary.held,
                summary.done and owed,
                listed.letter,
                "\n".join(filter(None, words)).casefold(),
                json.dumps(vars(summary)),
                self.last_event(),
            ),
        )
        self.database.executemany(
            "UPDATE photographs SET visit = ?, is_copy = ? WHERE id = ?",
            [(stored.lastrowid, bool(each.copy), entry.id) for entry, each in recorded.pairs()],
        )


def _other_patient(entry: Entry) -> str | None:
    other = entry.doubt and entry.doubt.other_patient
    return patient_key(other) if other else None


def _is_compared(entry: Entry) -> bool:
    """Whether `mark_copies` looks at it. Blank frames are all alike, and may be thousands."""
    return bool(entry.patient) and entry.photograph().graded


def _filing(entry: Entry) -> tuple[object, ...]:
    """All that the reason on a copy of it depends on."""
    graded = entry.photograph().graded
    return entry.tags, entry.date_guessed, entry.name, entry.void, entry.fingerprint, graded
