"""The folder that `grade --reports` fills."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from retigrade.errors import RetigradeError, listing
from retigrade.files import replacing, sha256
from retigrade.grading import Photograph, Pipeline, Screening, Visit
from retigrade.grading.details import Details
from retigrade.grading.lists import visits_of
from retigrade.grading.model import Model
from retigrade.grading.overlap import overlapped
from retigrade.reporter import LogReporter, Reporter
from retigrade.reports.dicom import read_stamp
from retigrade.reports.edition import next_edition
from retigrade.reports.findings import Source, report_of
from retigrade.reports.issue import MEDIA_TYPES, issue, name_of

SUPERSEDED = "superseded"


class ReportFolder:
    """A folder of visits' reports. None is lost: one that no longer holds moves to a subfolder."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder)
        existing = next(p for p in (self.path, *self.path.absolute().parents) if p.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise RetigradeError(f"--reports {folder} cannot be written. Choose another folder.")
        self._real = self.path.resolve()

    def holds(self, file: Path) -> bool:
        """Whether a file is a report, which must not be taken for a photograph."""
        if not file.parent.resolve().is_relative_to(self._real):
            return False
        name, _, ending = file.name.partition(".")
        return ending in MEDIA_TYPES and file.with_name(f"{name}.fhir.json").exists()

    def write(
        self, screening: Screening, models: Sequence[Model], reporter: Reporter | None = None
    ) -> list[Path]:
        """Each visit's PDF. A report that would say the same again is left as it is."""
        reporter, models = reporter or LogReporter(), Pipeline(models).models
        graded = {result.path for result in screening.results}
        visits = [
            visit
            for visit in visits_of(screening.photographs)
            if any(each.path in graded and each.results for each in visit.photographs)
        ]

        def write_one(visit: Visit) -> tuple[str, tuple[str, ...]]:
            cells = screening.identities.cells_of(visit.photographs, visit.date, visit.patient)
            return self._write(visit, Details.of(cells), models)

        names, contents = [], set[str]()
        for name, photographs in overlapped(write_one, visits):
            names.append(name)
            contents.update(photographs)
            reporter.progress("Writing reports", len(names), len(visits))
        if stale := list(self._stale(set(names), contents)):
            for name in stale:
                self._set_aside(name)
            reporter.warn(
                "The photographs of these earlier reports now belong to other visits, so the "
                f"reports were moved to {self.path / SUPERSEDED}:{listing(stale)}"
            )
        reporter.note(f"Each visit's report is in {self.path}: {len(names)} in all.")
        return [self.path / f"{name}.pdf" for name in names]

    def _write(
        self, visit: Visit, details: Details, models: Sequence[Model]
    ) -> tuple[str, tuple[str, ...]]:
        sources = [_source(each) for each in visit.photographs if each.results]
        report = report_of(visit, sources, details, models)
        name = name_of(report)
        files = {ending: self.path / f"{name}.{ending}" for ending in MEDIA_TYPES}
        stamp = read_stamp(files["dcm"])
        if stamp and stamp.edition.digest == report.digest:
            edition = stamp.edition
            files = {ending: file for ending, file in files.items() if not file.exists()}
        else:
            edition = next_edition(report, stamp.edition if stamp else None)
        if files:
            issued = issue(report, edition, sources, models)
            if stamp and edition != stamp.edition:
                self._set_aside(name, copy=True)
            for ending, file in files.items():  # the stamp last, so a killed run does all again
                with replacing(file) as draft:
                    draft.write_bytes(issued.content(ending))
        return name, report.photographs

    def _stale(self, names: set[str], contents: set[str]) -> Iterator[str]:
        """As when a corrected roster gives a photograph to another patient."""
        for file in sorted(self.path.glob("*.dcm")):
            stamp = read_stamp(file) if file.stem not in names and self.holds(file) else None
            if stamp and contents.intersection(filter(None, stamp.photographs)):
                yield file.stem

    def _set_aside(self, name: str, copy: bool = False) -> None:
        folder = self.path / SUPERSEDED
        folder.mkdir(exist_ok=True)
        free = next(n for n in count(1) if not (folder / f"{name}-{n}.fhir.json").exists())
        files = {ending: self.path / f"{name}.{ending}" for ending in MEDIA_TYPES}
        for ending, file in files.items():
            with suppress(FileNotFoundError):
                (folder / f"{name}-{free}.{ending}").write_bytes(file.read_bytes())
        for ending in () if copy else ("pdf", "dcm", "fhir.json"):
            files[ending].unlink(missing_ok=True)


def _source(photograph: Photograph) -> Source:
    file = Path(photograph.path)
    try:
        return Source(photograph, file, sha256(file))
    except OSError:  # its result says why
        return Source(photograph, None, "")
