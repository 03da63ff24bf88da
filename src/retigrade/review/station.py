"""Models, a folder and its record: all that graders can change goes through here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.files import sha256
from retigrade.grading import Grader, Pipeline
from retigrade.photos import patient_id, read_photo
from retigrade.review.entry import Entry, Review
from retigrade.review.filing import Filer
from retigrade.review.folder import DROPPED, Folder, copy_to_disk
from retigrade.review.intake import Intake
from retigrade.review.naming import Naming
from retigrade.review.record import Record
from retigrade.review.refusals import ConflictError, NotFoundError, UnavailableError
from retigrade.review.settings import Settings
from retigrade.review.verdicts import Absence, Identity, Verdict, decided, review_of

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
        self.intake = Intake(self.record, self.pipeline, self.folder, self._naming, settings)

    def close(self) -> None:
        self.intake.stop()
        self.record.close()

    def entry(self, number: int, revision: int | None = None) -> Entry:
        with self.record.reading() as record:
            return record.entry(number, revision)

    def locate(self, entry: Entry) -> Path:
        """A file that holds the bytes which were graded."""
        with self.record.reading() as record:
            return self.folder.locate(entry, record.files_of(entry))

    def review(self, number: int, verdict: Verdict) -> Entry:
        seen = self.entry(number, verdict.revision)
        review = review_of(seen, verdict, self.task)
        fields: dict[str, Any] = {"kept": self._keep(seen, review), "retake_asked": None}
        with self.record.writing() as record:
            entry = record.entry(number, verdict.revision)
            if review.blinded and any(copy.review for copy in record.copies(entry)):
                review = replace(review, blinded=False)  # that one's answer has been shown
            if review.blinded:
                fields["blind_read"] = decided(replace(review, overrule=True), entry, self.task)
            if review.action == "retake":
                fields["retake_asked"] = entry.retake_asked or record.last_event()
            record.change(entry, "reviewed", verdict.grader, review=review, **fields)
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

    def drop(self, upload: Path) -> Entry:
        """The record keeps a copy. A picture that it knows already is the same photograph."""
        content = sha256(upload)
        path = f"{content[:16]}/{upload.name}"
        arrival = self.intake.read(upload, path, content, self._naming.of_drop(upload))
        if (first := arrival.results[0]).status in ("skipped", "unreadable"):
            raise RetigradeError(f"Not added: {first.reason}.")
        kept = f"{DROPPED}/{path}"
        with self.record.writing() as record:
            entry = Filer(record, self.folder, sample=0).dropped(arrival, kept)
            if entry.kept == kept:
                with _on_the_records_disk("Not added"):
                    copy_to_disk(upload, self.folder.record / kept)
        return self.entry(entry.id)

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


@contextmanager
def _on_the_records_disk(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"{outcome}: the picture cannot be copied into the record ({error.strerror}). Check "
            "its disk."
        ) from error
