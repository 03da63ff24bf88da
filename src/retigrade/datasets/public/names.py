"""Patients and eyes from the names that a publisher gave its photographs."""

import re

from retigrade.datasets.sheet import Sheet
from retigrade.photos import parse_eye


def match_names(sheet: Sheet, pattern: str) -> list[re.Match[str] | None]:
    """For each row, or empty unless every name fits. Folders and a blank name do not count."""
    fits = re.compile(rf"(?:.*[/\\])?{pattern}", re.IGNORECASE).fullmatch
    matches = []
    for name in sheet.column_for("image"):
        if (match := fits(name)) is None and name:
            return []
        matches.append(match)
    return matches if any(matches) else []


def with_patients_from_names(sheet: Sheet, stem: str, publisher: str) -> Sheet:
    """`stem` has the groups `patient` and `eye`. A table's own patients go first."""
    if sheet.has_role("patient") or not (matches := match_names(sheet, rf"{stem}(?:\.\w+)?")):
        return sheet
    owners = [(m["patient"], parse_eye(m["eye"]) or "") if m else ("", "") for m in matches]
    reading = f"the patient and the eye from each name, as {publisher} has them"
    return sheet.with_patients(owners).read_as(reading)
