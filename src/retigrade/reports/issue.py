"""A report with its ids and its page, from which its three files follow."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from retigrade.grading.model import Model
from retigrade.reports.dicom import write_dicom
from retigrade.reports.edition import Edition
from retigrade.reports.fhir import write_fhir
from retigrade.reports.findings import Source
from retigrade.reports.pdf import write_pdf
from retigrade.reports.pictures import picture_of
from retigrade.reports.report import Report

MEDIA_TYPES = {  # by the ending of a file's name
    "fhir.json": "application/fhir+json",
    "pdf": "application/pdf",
    "dcm": "application/dicom",
}


@dataclass(frozen=True)
class Issued:
    report: Report
    edition: Edition
    pdf: bytes

    def content(self, ending: str) -> bytes:
        if ending == "pdf":
            return self.pdf
        write = {"dcm": write_dicom, "fhir.json": write_fhir}[ending]
        return write(self.report, self.edition, self.pdf)


def issue(
    report: Report, edition: Edition, sources: Sequence[Source] = (), models: Sequence[Model] = ()
) -> Issued:
    by_content = {source.sha256: source for source in sources}
    shown = {eye.pictured for eye in report.eyes if eye.pictured}
    pictures = {content: picture_of(by_content[content], models) for content in shown}
    return Issued(report, edition, write_pdf(report, edition, pictures))


def name_of(report: Report) -> str:
    """Of a visit's files, without an ending. It is one visit's alone, on any file system.

    Without a patient or a date, only its photographs tell a visit from another day's.
    """
    patient = report.patient
    words = re.sub(r"[^A-Za-z0-9-]+", "-", patient.id)[:40].strip("-") if patient else "unknown"
    key = [patient, report.date, None if patient and report.date else report.photographs]
    if patient is None:  # two files may hold one picture
        key.append(report.details.other["File"])
    checksum = hashlib.sha256(ascii(key).encode()).hexdigest()[:8]
    return f"{words or 'patient'}_{report.date or 'undated'}_{checksum}"
