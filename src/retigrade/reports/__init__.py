"""A visit's report for the doctor, as PDF, DICOM and FHIR.

`Visit` → `Report` (what it says) → `Edition` (its ids) → `Issued` (its files)
"""

from retigrade.reports.edition import Edition, next_edition
from retigrade.reports.findings import Source, report_of
from retigrade.reports.folder import ReportFolder
from retigrade.reports.issue import MEDIA_TYPES, Issued, issue, name_of
from retigrade.reports.report import Report

__all__ = [
    "MEDIA_TYPES",
    "Edition",
    "Issued",
    "Report",
    "ReportFolder",
    "Source",
    "issue",
    "name_of",
    "next_edition",
    "report_of",
]
