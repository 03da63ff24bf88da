"""The station's reports: each visit's as it stands, and what takes an earlier one's place."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from retigrade.grading.model import Model
from retigrade.reports import (
    MEDIA_TYPES,
    Issued,
    Report,
    Source,
    issue,
    name_of,
    next_edition,
    report_of,
)
from retigrade.review.entry import Entry
from retigrade.review.folder import Folder
from retigrade.review.outbox import Outbox, Standing
from retigrade.review.readings import awaited, is_withheld
from retigrade.review.record import Record
from retigrade.review.refusals import NotFoundError, WithheldError
from retigrade.review.register import Register
from retigrade.review.summary import summary_of
from retigrade.review.visits import RecordedVisit


@dataclass(frozen=True)
class ReportFile:
    name: str
    content: bytes
    media_type: str


class Reports:
    def __init__(
        self,
        record: Record,
        folder: Folder,
        register: Register,
        models: Sequence[Model],
        are_sent: bool,
    ) -> None:
        self._record, self._folder, self._register = record, folder, register
        self._models, self._are_sent = models, are_sent
        self.outbox = Outbox(folder.record)
        # Held from reading a visit to storing its report, so an older state never comes last.
        self._issuing = threading.Lock()

    def file(self, number: int, ending: str, viewer: str | None = None) -> ReportFile:
        """A final report is the one that the PACS gets. A preliminary one is not kept."""
        if ending not in MEDIA_TYPES:
            raise NotFoundError(f"A report ends in {', '.join(MEDIA_TYPES)}.")
        with self._issuing:
            recorded = self._visit(number)
            stages = awaited(recorded)
            if any(is_withheld(each, stages.get(each.id), viewer) for each in recorded.entries):
                raise WithheldError("No report until you have given your own grade.")
            if (issued := self._settle(number, recorded)) is None:
                report, sources = self._report(recorded)
                issued = issue(report, next_edition(report), sources, self._models)
        name = f"{name_of(issued.report)}.{ending}"
        return ReportFile(name, issued.content(ending), MEDIA_TYPES[ending])

    def delivery(self, number: int, recorded: RecordedVisit) -> Literal["waiting", "sent"] | None:
        """None without a PACS, and until the visit is finished."""
        if not self._are_sent or not _is_final(recorded):
            return None
        with self._record.reading() as record:
            has_changed = number in record.visits_changed_since(self.outbox.seen()[0])
        return "sent" if not has_changed and self.outbox.is_delivered(number) else "waiting"

    def note_changes(self) -> None:
        """Put the visits that have changed since the last call on the outbox's pending list."""
        event, listed = self.outbox.seen()
        patients, last_listed = self._register.changed_since(listed)
        with self._record.reading() as record:
            if (seen := (record.last_event(), last_listed)) == (event, listed):
                return
            visits = set(record.visits_changed_since(event))
            visits.update(e.visit for each in patients for e in record.of_patient(each) if e.visit)
            query = "SELECT DISTINCT photograph FROM events WHERE id > ?"
            photographs = [number for (number,) in record.database.execute(query, (event,))]
        self.outbox.note_changes(visits, photographs, seen)

    def settle(self, number: int) -> None:
        """Issue whatever the visit now needs: its first report, a corrected one or a withdrawal."""
        with self._issuing:
            try:
                recorded = self._visit(number)
            except NotFoundError:
                recorded = None
            self._settle(number, recorded)

    def _settle(self, number: int, recorded: RecordedVisit | None) -> Issued | None:
        """The final report, if there is one."""
        standing = self.outbox.standing(number)
        if standing and _is_void(standing, recorded):
            withdrawal = standing.issued.report.withdrawn()
            edition = next_edition(withdrawal, standing.issued.edition)
            self.outbox.add(number, issue(withdrawal, edition), ())
            standing = self.outbox.standing(number)
        if recorded is None or not _is_final(recorded):
            return None
        report, sources = self._report(recorded)
        former = standing.issued if standing else None
        if former and former.edition.digest == report.digest:
            return former
        replaced = former.edition if former and _is_of(former.report, recorded) else None
        edition = next_edition(report, replaced, salt=str(self.outbox.count()))
        issued = issue(report, edition, sources, self._models)
        self.outbox.add(number, issued, (entry.id for entry in recorded.entries))
        return issued

    def _visit(self, number: int) -> RecordedVisit:
        with self._record.reading() as record:
            return record.visit(number)

    def _report(self, recorded: RecordedVisit) -> tuple[Report, list[Source]]:
        sources = []
        for entry, photograph in recorded.pairs():
            source = Source(photograph, self._file(entry), entry.sha256)
            if review := entry.review:
                source = replace(source, oedema=review.oedema, overruled=review.overrule)
            sources.append(source)
        details, graders = self._register.listed(recorded), summary_of(recorded).graders
        final = _is_final(recorded)
        return report_of(recorded.visit, sources, details, self._models, graders, final), sources

    def _file(self, entry: Entry) -> Path | None:
        try:
            with self._record.reading() as record:
                return self._folder.locate(entry, record.files_of(entry))
        except NotFoundError:
            return None


def _is_final(recorded: RecordedVisit) -> bool:
    """A held visit's report could end up in another patient's record."""
    summary = summary_of(recorded)
    return summary.finished and not summary.held


def _is_of(report: Report, recorded: RecordedVisit) -> bool:
    was, now = report.patient, recorded.visit.patient
    if not was or not now or was.id != now.id:
        return False
    issuers = {report.issuer, *(entry.issuer for entry in recorded.entries)} - {None}
    return len(issuers) < 2


def _is_void(standing: Standing, recorded: RecordedVisit | None) -> bool:
    """Whether a report must not stand while there is no final one to replace it.

    A referral stands for as long as its photographs are the patient's.
    """
    report = standing.issued.report
    if report.outcome == "withdrawn":
        return False
    if recorded is None or not _is_of(report, recorded):
        return True
    if _is_final(recorded):
        return False
    if not standing.photographs <= {entry.id for entry in recorded.entries}:
        return True
    refers = any(entry.review and entry.review.decision == "refer" for entry in recorded.entries)
    return report.outcome == "no_refer" and bool(refers or recorded.doubts)
