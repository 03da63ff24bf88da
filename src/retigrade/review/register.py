"""What the rosters have said of each patient. It is kept, since each day's replaces the last."""

import datetime
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.grading.appointments import Appointment, AppointmentList, days_apart
from retigrade.grading.details import Details, joined
from retigrade.grading.roster import read_roster
from retigrade.grading.visits import RETAKE_WITHIN
from retigrade.photos import Patient, Tags
from retigrade.photos.study import Study, read_study
from retigrade.review.entry import Entry
from retigrade.review.folder import stamp_of
from retigrade.review.record import Record
from retigrade.review.refusals import NotFoundError
from retigrade.review.settings import Settings
from retigrade.review.side_store import SideStore
from retigrade.review.visits import RecordedVisit

FORMAT_VERSION = 1

_SCHEMA = """
CREATE TABLE listed (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- a row that changes gets a new one
    patient TEXT NOT NULL,
    day TEXT NOT NULL,  -- of the appointment, or else when the roster was written
    dated INTEGER NOT NULL,
    birth_date TEXT,
    name TEXT NOT NULL,  -- folded, to search by
    cells TEXT NOT NULL
);
CREATE INDEX listed_by_patient ON listed (patient, day);
"""
_RETRY = 10  # seconds until a faulty roster is tried again


class Register:
    def __init__(self, record: Record, settings: Settings) -> None:
        self._record, self._roster = record, settings.roster
        self._store = SideStore(record.file.with_name("rosters.sqlite"), FORMAT_VERSION, _SCHEMA)
        self._refreshing = threading.Lock()
        self._stamp: str | None = ""
        self._retry_at = 0.0
        self._present: list[Appointment] = []
        self._written = ""  # the day on which the present roster was
        self._without_photograph: tuple[object, list[Appointment]] = (None, [])
        self.notices: list[str] = []
        self.refresh()

    def refresh(self) -> None:
        """Take in the roster if it has changed. While it is faulty, the last good one holds."""
        if self._roster is None:
            return
        with self._refreshing:
            stamp = stamp_of(self._roster.resolve())
            if stamp == self._stamp and not 0 < self._retry_at <= time.monotonic():
                return
            self._stamp, self._retry_at = stamp, 0
            try:
                roster = read_roster(self._roster, [])
                written = datetime.date.fromtimestamp(self._roster.stat().st_mtime).isoformat()
                self._keep(roster.appointments, written)
            except (OSError, RetigradeError) as error:
                self._retry_at = time.monotonic() + _RETRY
                self.notices = [str(error)]
            else:
                self._present, self._written = roster.appointments, written
                self.notices = roster.warnings

    def details(self, patient: str | None, day: str, birth_date: str | None = None) -> Details:
        """`birth_date` is given where it tells two bearers of the id apart."""
        bearer = Patient(patient, birth_date=birth_date) if patient else None
        return self._details(Tags(patient, date=day, birth_date=birth_date), bearer, day)

    def listed(self, recorded: RecordedVisit) -> Details:
        """What the rosters say of a visit's patient."""
        entries = recorded.entries
        tags = max((entry.tags for entry in entries), key=lambda each: bool(each.birth_date))
        arrived = max(entry.received for entry in entries)
        return self._details(replace(tags, date=entries[0].date), recorded.visit.patient, arrived)

    def details_of(self, recorded: RecordedVisit, locate: Callable[[Entry], Path]) -> Details:
        """The same, filled in from the photographs' DICOM tags."""
        entries = recorded.entries
        own = [each for each in _studies(entries, locate) if each.patient == entries[0].patient]
        return self.listed(recorded).filled_in([entry.tags for entry in entries], own)

    def patients_named(self, text: str) -> list[str]:
        query = "SELECT DISTINCT patient FROM listed WHERE instr(name, ?) LIMIT 200"
        with self._store.transaction() as database:
            return [patient for (patient,) in database.execute(query, (text.casefold(),))]

    def changed_since(self, number: int) -> tuple[set[str], int]:
        """The patients of whom a roster has said something new, and the number to ask with next."""
        with self._store.transaction() as database:
            query = "SELECT id, patient FROM listed WHERE id > ? ORDER BY id"
            rows = database.execute(query, (number,)).fetchall()
        return {patient for _, patient in rows}, rows[-1][0] if rows else number

    def missed(self) -> list[Appointment]:
        """A row without a date is kept by what has arrived since six weeks before its roster."""
        present, today = self._present, datetime.date.today()
        if not present:
            return []
        since = str(datetime.date.fromisoformat(self._written) - RETAKE_WITHIN)
        with self._record.reading() as record:
            state = (record.last_event(), today, present)
            if state != self._without_photograph[0]:
                entries = [
                    e for id_ in {a.patient for a in present} for e in record.of_patient(id_)
                ]
                recent = [entry for entry in entries if entry.received >= since]
                dated = AppointmentList(each for each in present if each.date)
                undated = AppointmentList(each for each in present if not each.date)
                missed = dated.missed(entry.tags for entry in entries)
                missed += undated.missed(entry.tags for entry in recent)
                self._without_photograph = state, [each.appointment for each in missed]
        return self._without_photograph[1]

    def _details(self, tags: Tags, patient: Patient | None, arrived: str) -> Details:
        """The visit's own row, or the latest of its time. A row of another time gives the name."""
        query = "SELECT day, dated, birth_date, cells FROM listed WHERE patient = ? ORDER BY id"
        with self._store.transaction() as database:
            rows = database.execute(query, (tags.patient,)).fetchall()
        near, far = {}, {}
        for day, dated, birth_date, cells in rows:
            listed = Appointment(str(tags.patient), day, birth_date, json.loads(cells))
            apart = min(days_apart(day, tags.date), days_apart(day, arrived))
            if apart > RETAKE_WITHIN.days:
                far[birth_date] = replace(listed, date=None)
            else:  # of the rows without a date, a later one corrects an earlier
                near[birth_date, dated and day] = listed if dated else replace(listed, date=None)
        if cells := AppointmentList(near.values()).cells_for(tags, patient):
            return Details.of(cells)
        known = Details.of(AppointmentList(far.values()).cells_for(tags, patient))
        return replace(known, doctor=None, other={})

    def _keep(self, appointments: Iterable[Appointment], written: str) -> None:
        """A patient's rows of one day take the place of those that an earlier roster had."""
        grouped: dict[tuple[str, str | None], dict[str | None, list[dict[str, str]]]]
        grouped = defaultdict(lambda: defaultdict(list))
        for each in appointments:
            grouped[each.patient, each.date][each.birth_date].append(each.cells)
        with self._store.transaction() as database:
            for (patient, date), by_birth in grouped.items():
                key = (patient, date or written, date is not None)
                where = "FROM listed WHERE patient = ? AND day = ? AND dated = ?"
                rows = {_row(birth, joined(cells)) for birth, cells in by_birth.items()}
                if rows != set(database.execute(f"SELECT birth_date, name, cells {where}", key)):
                    database.execute(f"DELETE {where}", key)
                    database.executemany(
                        "INSERT INTO listed VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                        [(*key, *row) for row in rows],
                    )


def _row(birth_date: str | None, cells: dict[str, str]) -> tuple[str | None, str, str]:
    return birth_date, (Details.of(cells).name or "").casefold(), json.dumps(cells)


def _studies(entries: Iterable[Entry], locate: Callable[[Entry], Path]) -> list[Study]:
    studies = []
    for entry in entries:
        with suppress(NotFoundError):
            studies.append(read_study(locate(entry)))
    return list(filter(None, studies))
