"""Models, a folder and its record: all that graders can change goes through here."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from retigrade.errors import UnreadablePhotoError
from retigrade.files import sha256
from retigrade.grading import Grader, Pipeline
from retigrade.grading.details import Details
from retigrade.photos import patient_id, read_photo, read_tags
from retigrade.review import accesses, notices
from retigrade.review.callers import Caller
from retigrade.review.entry import Entry, Review
from retigrade.review.filing import Filer
from retigrade.review.folder import DROPPED, Folder, copy_to_disk
from retigrade.review.intake import Intake
from retigrade.review.naming import Filing, Naming
from retigrade.review.notices import Notice
from retigrade.review.readings import awaited, is_withheld, standing, with_reading
from retigrade.review.record import Record
from retigrade.review.refusals import ConflictError, NotFoundError, ReferredError, UnavailableError
from retigrade.review.register import Register
from retigrade.review.reports import Reports
from retigrade.review.settings import Settings
from retigrade.review.transaction import Transaction
from retigrade.review.verdicts import Absence, Aside, Identity, Verdict, decided, review_of
from retigrade.review.visits import RecordedVisit

_OTHER_EYE = {"left": "right", "right": "left"}


class Station:
    def __init__(self, graders: Sequence[Grader], settings: Settings) -> None:
        self.grader = graders[0]  # on whose scale people label
        self.task = self.grader.folder.description.task
        self.pipeline = Pipeline(graders)
        self.folder = Folder(settings.path, settings.record_folder)
        self._naming = Naming(self.folder, settings.roster, settings.pattern)
        former = None if settings.record else settings.former_record_folder
        self.record = Record(self.folder, self.task, former)
        self.register = Register(self.record, settings)
        self.intake = Intake(
            self.record, self.pipeline, self.folder, self._naming, self.register, settings
        )
        self.reports = Reports(
            self.record, self.folder, self.register, self.pipeline.models, bool(settings.send_to)
        )
        self.watchers: list[Callable[[], list[Notice]]] = []  # of what else can fail
        self._settings = settings

    def close(self) -> None:
        self.intake.stop()
        self.record.close()

    @property
    def notices(self) -> list[Notice]:
        return [*self.intake.notices, *(each for watcher in self.watchers for each in watcher())]

    def entry(self, number: int, revision: int | None = None) -> Entry:
        with self.record.reading() as record:
            return record.entry(number, revision)

    def locate(self, entry: Entry) -> Path:
        """A file that holds the bytes which were graded."""
        with self.record.reading() as record:
            return self.folder.locate(entry, record.files_of(entry))

    def details_of(self, recorded: RecordedVisit) -> Details:
        return self.register.details_of(recorded, self.locate)

    def withholds(self, entry: Entry, grader: str | None) -> bool:
        with self.record.reading() as record:
            return _standing_of(record, record.entry(entry.id), grader)[1]

    def review(self, number: int, verdict: Verdict) -> Entry:
        seen, grader = self.entry(number, verdict.revision), verdict.grader
        if seen.set_aside:
            raise ConflictError("Not saved: this photograph is set aside. Restore it first.")
        kept = self._keep(seen, review_of(seen, verdict, self.task, self.withholds(seen, grader)))
        with self.record.writing() as record:
            entry = record.entry(number, verdict.revision)
            is_awaited, withheld = _standing_of(record, entry, grader)
            review = review_of(entry, verdict, self.task, withheld)
            fields: dict[str, Any] = {"kept": kept, "retake_asked": None}
            if entry.blinded and any(copy.review for copy in record.copies(entry)):
                review = replace(review, blinded=False)  # that one's answer has been shown
            elif entry.blinded:
                fields["blind_read"] = decided(replace(review, overrule=True), entry, self.task)
            elif withheld and accesses.has_seen_answer(record, grader, entry):
                review = replace(review, blinded=False)
            readings = with_reading(entry, review, is_awaited)
            if len(readings) > 1:
                fields["reviews"] = readings
            elif kept and entry.result.status != "unreadable":  # else nobody could see more
                fields["second_reading"] = self._draw_second(record, entry)
            if standing(readings).action == "retake":
                fields["retake_asked"] = entry.retake_asked or record.last_event()
            record.change(entry, "reviewed", grader, review=standing(readings), **fields)
        return self.entry(number)

    def name(self, number: int, identity: Identity) -> Entry:
        """A grader's word on whose eye it is ends every dispute about that."""
        fields = identity.model_dump(mode="json", include={"eye", "date", "camera"})
        patient = identity.patient and patient_id(identity.patient)
        fields |= {"patient": patient, "dispute": None, "claim": None, "named_by": identity.grader}
        with self.record.writing() as record:
            entry = record.entry(number, identity.revision)
            fields["date_guessed"] = identity.date_guessed
            if identity.date_guessed is None:
                fields["date_guessed"] = entry.date_guessed and fields["date"] == entry.date
            if patient != entry.patient:
                fields |= {"issuer": None, "birth_date": None}
            if (patient, identity.eye) != (entry.patient, entry.eye):
                fields["other_eye_absent"] = False
            record.change(entry, "named", identity.grader, **fields)
        return self.entry(number)

    def record_absence(self, visit: int, absence: Absence) -> Entry:
        """It is noted with a photograph of the other eye, which is returned."""
        other = _OTHER_EYE[absence.eye]
        with self.record.writing() as record:
            recorded = record.visit(visit)
            eyes = recorded.visit.eyes
            bearer = next((entry for entry in recorded.entries if entry.eye == other), None)
            if not absence.absent:
                # An absence holds for later visits, so an earlier one may bear it.
                patient = recorded.entries[0].patient
                for entry in record.of_patient(patient) if patient else recorded.entries:
                    if entry.eye == other and entry.other_eye_absent:
                        record.change(entry, "absence", absence.grader, other_eye_absent=False)
            elif bearer is None or eyes[other].absent:
                raise ConflictError(f"Not saved: the visit needs a photograph of the {other} eye.")
            elif any(each.graded and not each.doubt for each in eyes[absence.eye].photographs):
                raise ConflictError(
                    f"Not saved: a photograph shows the {absence.eye} eye. If it is of another "
                    "eye, name it first."
                )
            else:
                record.change(bearer, "absence", absence.grader, other_eye_absent=True)
        return self.entry((bearer or recorded.entries[0]).id)

    def set_aside(self, number: int, aside: Aside) -> Entry:
        """It then counts in no visit, rate or export. Without a reason, it is restored."""
        with self.record.writing() as record:
            entry = record.entry(number, aside.revision)
            decisions = [entry.answer.decision.kind, *(each.decision for each in entry.readings)]
            if aside.reason and "refer" in decisions and not aside.despite_referral:
                raise ReferredError(
                    "A model or a grader refers this photograph. Once it is set aside, it refers "
                    "nobody."
                )
            record.change(entry, "aside", aside.grader, set_aside=aside.reason)
        return self.entry(number)

    def note_access(self, who: Caller, what: str, *visits: int | None) -> None:
        """Before anything is shown, so that nothing leaves the station unrecorded."""
        with self.record.reading() as record:
            new = [v for v in visits or [None] if not accesses.is_noted(record, who, what, v)]
        if new:
            with self.record.writing() as record:
                for visit in new:
                    accesses.note(record, who, what, visit)

    def note_refusal(self, name: str, why: str) -> None:
        """It needs attention until it is dismissed, or a file of that name is taken."""
        with self.record.writing() as record:
            notices.note_refusal(record, name, why)

    def drop(self, upload: Path) -> Entry:
        """The record keeps a copy. A picture that it knows already is the same photograph."""
        try:
            return self._take(upload, self._naming.of_drop(upload), sample=0)
        except UnreadablePhotoError as error:
            self.note_refusal(upload.name, str(error))
            raise

    def receive(self, file: Path) -> Entry:
        """As `drop`, for a file from a camera. Only its tags name it, and it may be read blind."""
        return self._take(file, Filing(read_tags(file)), self._settings.sample)

    def _take(self, file: Path, filing: Filing, sample: float) -> Entry:
        content = sha256(file)
        path = f"{content[:16]}/{file.name}"
        arrival = self.intake.read(file, path, content, filing)
        if (first := arrival.results[0]).status in ("skipped", "unreadable"):
            raise UnreadablePhotoError(f"Not added: {first.reason}.")
        kept = f"{DROPPED}/{path}"
        with self.record.writing() as record:
            entry = Filer(record, self.folder, sample).dropped(arrival, kept)
            notices.dismiss(record, notices.REFUSED, [file.name])
            if entry.kept == kept:
                with _on_the_records_disk("Not added"):
                    copy_to_disk(file, self.folder.record / kept)
        return self.entry(entry.id)

    def _draw_second(self, record: Transaction, entry: Entry) -> str | None:
        """Once for each visit, and whatever anyone has found."""
        if (share := self._settings.second_reading) is None:
            return None
        draws = (each.second_reading for each in record.entries("visit = ?", entry.visit))
        is_drawn = random.SystemRandom().random() < share
        return next(filter(None, draws), "drawn" if is_drawn else "undrawn")

    def _keep(self, entry: Entry, review: Review) -> str | None:
        """Nobody vouches for a grade without the picture, and the record keeps that picture."""
        try:
            with _on_the_records_disk("Not saved"):
                kept = self.folder.keep(self.locate(entry), entry)
            if review.label is not None and entry.result.status != "graded":
                read_photo(self.folder.record / kept, shortest_side=64)
        except (NotFoundError, UnreadablePhotoError) as error:
            if review.label is None:
                return entry.kept
            raise ConflictError(
                "Not saved: this photograph cannot be shown, so it cannot be graded. Put its file "
                "back, or ask for a retake."
            ) from error
        return kept


def _standing_of(record: Transaction, entry: Entry, grader: str | None) -> tuple[bool, bool]:
    """Whether it awaits a further reader, and whether its answer is withheld from this grader."""
    stage = awaited(record.visit(entry.visit)).get(entry.id) if entry.visit else None
    return stage is not None, is_withheld(entry, stage, grader)


@contextmanager
def _on_the_records_disk(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"{outcome}: the picture cannot be copied into the record ({error.strerror}). Check "
            "its disk."
        ) from error
