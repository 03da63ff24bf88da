"""A model, a folder and its record: all that graders can change goes through here."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.files import replacing, sha256
from retigrade.grading import Grader, Pipeline
from retigrade.photos import read_photo
from retigrade.review.folder import Folder, stamp_of
from retigrade.review.intake import Intake
from retigrade.review.naming import Naming, new_photograph
from retigrade.review.photograph import Photograph
from retigrade.review.record import Record
from retigrade.review.refusals import ConflictError, NotFoundError, UnavailableError
from retigrade.review.settings import Settings
from retigrade.review.verdicts import Identity, Verdict, review_of


class Station:
    def __init__(self, grader: Grader, settings: Settings) -> None:
        self.grader = grader
        self.task = grader.folder.description.task
        self.folder = Folder(settings.path, settings.record_folder)
        self._naming = Naming(settings.roster, settings.pattern)
        self.record = Record(settings.record_folder, self.task)
        self.intake = Intake(self.record, grader, self.folder, self._naming, settings)

    def close(self) -> None:
        self.intake.stop()
        self.record.close()

    def photograph(self, number: int, revision: int | None = None) -> Photograph:
        with self.record.reading() as record:
            return record.photograph(number, revision)

    def review(self, number: int, verdict: Verdict) -> Photograph:
        seen = self.photograph(number, verdict.revision)
        review = review_of(seen, verdict, self.task)
        if review.label is not None:
            self._check_visible(seen)
        blind = {"blind_decision": review.decision} if review.blinded else {}
        with self.record.writing() as record:
            photograph = record.photograph(number, verdict.revision)
            return record.change(photograph, "reviewed", verdict.grader, review=review, **blind)

    def name(self, number: int, identity: Identity) -> Photograph:
        fields = identity.model_dump(mode="json", include={"patient", "eye", "date", "camera"})
        with self.record.writing() as record:
            photograph = record.photograph(number, identity.revision)
            by = identity.grader
            return record.change(photograph, "named", by, named_by=by, **fields)

    def drop(self, upload: Path) -> Photograph:
        """Keep a copy beside the record. The same file again is the same photograph."""
        result = replace(Pipeline([self.grader]).grade(upload)[0], path=None)
        if result.status in ("skipped", "unreadable"):
            raise RetigradeError(f"Not added: {result.reason}.")
        content = sha256(upload)
        path = f"{content[:16]}/{upload.name}"
        file = self.folder.file(path, dropped=True)
        try:
            with replacing(file) as draft, upload.open("rb") as source, draft.open("wb") as copy:
                shutil.copyfileobj(source, copy)
                copy.flush()
                os.fsync(copy.fileno())
        except OSError as error:
            raise UnavailableError(f"Not added: {error.strerror}. Check the disk.") from error
        tags, stamp = self._naming.by_name(str(file), dropped=True), stamp_of(file) or ""
        photograph = new_photograph(file, path, stamp, content, tags, self.grader, result)
        with self.record.writing() as record:
            copies = list(record.photographs("sha256 = ?", content))
            for earlier in copies:
                if earlier.dropped and earlier.path == path:
                    return earlier
            blind = any(each.blinded for each in copies)  # or its answer would give theirs away
            return record.add(replace(photograph, dropped=True, sampled=blind))

    def _check_visible(self, photograph: Photograph) -> None:
        """Nobody vouches for a grade without the picture."""
        try:
            file = self.folder.locate(photograph)
            if photograph.result.status != "graded":
                read_photo(file, shortest_side=64)
        except (NotFoundError, UnreadablePhotoError) as error:
            raise ConflictError(
                "Not saved: this photograph cannot be shown, so it cannot be graded. Put its file "
                "back, or ask for a retake."
            ) from error
