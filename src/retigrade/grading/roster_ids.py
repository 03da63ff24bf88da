"""Patients' ids that a spreadsheet has destroyed."""

import re
from collections.abc import Sequence
from pathlib import Path

from retigrade.errors import RetigradeError, listing
from retigrade.photos import is_destroyed_id
from retigrade.tables import Row

# What a spreadsheet makes of an id such as 3-12 or 1/5.
_MONTH = "(?:Jan|Feb|Mar|Mär|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
_YEAR, _TWO = r"(?:19|20)\d\d", r"[0-3]?\d"
_TURNED_INTO_DATE = re.compile(
    rf"{_TWO}(?:-|\. ){_MONTH}(?:-\d+)?|{_MONTH}[- ]\d\d|\d\d?:\d\d:\d\d"
    rf"|(?:{_YEAR}-[01]\d-[0-3]\d|{_TWO}[/.]{_TWO}[/.]{_YEAR})(?: [\d:]+)?"
)


def refuse_destroyed_ids(path: Path, rows: Sequence[Row], patients: Sequence[str | None]) -> None:
    ids = set(filter(None, patients))
    destroyed = _padded_with_zeros(ids)
    destroyed |= {
        each for each in ids if is_destroyed_id(each) or _TURNED_INTO_DATE.fullmatch(each)
    }
    if destroyed:
        lines = [
            f"row {row.number}: '{patient}'"
            for row, patient in zip(rows, patients, strict=True)
            if patient in destroyed
        ]
        raise RetigradeError(
            f"{path} has ids that a spreadsheet turned into a rounded number, a date or an error, "
            f"which different people may share:{listing(lines)}\n"
            "Format the column as text, and enter or export the ids again."
        )


def _padded_with_zeros(ids: set[str]) -> set[str]:
    """The long numbers, if they all end in the zeros that Excel puts after 15 digits."""
    long = {each for each in ids if re.fullmatch(r"[1-9]\d{15,}", each)}
    endings = "".join(each[15:] for each in long)
    # Three zeros are chance for one sound roster in a thousand.
    return long if len(endings) >= 3 and not endings.strip("0") else set()
