"""The one rule for which photographs are of the same patient.

Ids are the same only if their text is: `007` and `7` are two patients, since joining two people
could clear both with one eye of each. One id is two patients where its issuers or birth dates
differ.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from retigrade.photos.tags import Tags

# A long number as Excel rounds it, and the errors of its formulas in any language. An exponent
# has its sign, since `0709652336e2` is a sound id.
_DESTROYED = re.compile(r"\d([.,]\d+)?e\+\d+|#+|#(n/?[avdb]|[^\W\d].*[!?])|err:\d+", re.IGNORECASE)
_PLACEHOLDERS = {"-", "--", "?", "n/a", "na", "nan", "none", "null", "unknown", "anonymous"}


@dataclass(frozen=True)
class Patient:
    """`issuer` and `birth_date` are set only where they tell two bearers of an id apart."""

    id: str
    issuer: str | None = None
    birth_date: str | None = None


def patient_id(text: str) -> str | None:
    """An id as it is compared. None for a blank, and for a word that stands in for one."""
    cleaned = unicodedata.normalize("NFC", text).strip()
    return None if not cleaned or cleaned.casefold() in _PLACEHOLDERS else cleaned


def is_destroyed_id(text: str) -> bool:
    """Whether a spreadsheet put this in an id's place. Different people may share it."""
    return _DESTROYED.fullmatch(text) is not None


def patients_of(tags: Sequence[Tags]) -> list[Patient | None]:
    """Each photograph's patient. One that lacks what tells two patients apart joins neither."""
    issuers, births = defaultdict(set), defaultdict(set)
    for each in tags:
        if each.issuer:
            issuers[each.patient].add(each.issuer)
        if each.birth_date:
            births[each.patient].add(each.birth_date)

    def patient(each: Tags) -> Patient | None:
        if each.patient is None:
            return None
        issuer = each.issuer if len(issuers[each.patient]) > 1 else None
        birth_date = each.birth_date if len(births[each.patient]) > 1 else None
        return Patient(each.patient, issuer, birth_date)

    return [patient(each) for each in tags]


def lookalike_key(patient: str) -> str:
    """Equal for ids that typing or a spreadsheet may have made of one, such as 00417 and 417.

    It never joins two patients' eyes. It keeps them in one split, and points them out.
    """
    return patient.casefold().lstrip("0")
