"""The clinical codes that a report uses. docs/reports.md names each one's source.

What has no code of exactly that meaning is given as text.
"""

from typing import NamedTuple


class Code(NamedTuple):
    scheme: str  # as DICOM designates it
    value: str
    meaning: str


SYSTEMS = {"LN": "http://loinc.org", "SCT": "http://snomed.info/sct"}

IMAGING_REPORT = Code("LN", "18748-4", "Diagnostic imaging study")
RETINOPATHY_SCREENING = Code("SCT", "134395001", "Diabetic retinopathy screening")
EYES = {
    "right": Code("SCT", "1290032005", "Structure of right eye proper"),
    "left": Code("SCT", "1290031003", "Structure of left eye proper"),
}
# LOINC's answer list LL2117-1, which is the international scale.
GRADES = (
    Code("LN", "LA18643-9", "No apparent retinopathy"),
    Code("LN", "LA18644-7", "Mild non-proliferative retinopathy"),
    Code("LN", "LA18645-4", "Moderate non-proliferative retinopathy"),
    Code("LN", "LA18646-2", "Severe non-proliferative retinopathy"),
    Code("LN", "LA18648-8", "Proliferative retinopathy"),
)
SOURCE_IMAGE = Code("DCM", "121324", "Source image")
REPLACED_REPORT = Code("DCM", "121360", "Replaced report")
