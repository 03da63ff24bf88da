"""What a roster or a file's header says of a patient besides the id."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from retigrade.photos import Tags
from retigrade.photos.study import Study, spoken_name
from retigrade.tables import header_key

Cells = Mapping[str, str]  # a roster's further columns, by header

_NAMES = {
    "name": ("name", "patientname", "patientsname", "fullname", "patient"),
    "family": ("surname", "lastname", "familyname", "patientsurname", "patientlastname"),
    "given": ("firstname", "firstnames", "givenname", "givennames", "forename", "forenames"),
    "birth_date": (
        *("birthdate", "dateofbirth", "dob", "born", "birthday"),
        *("patientbirthdate", "patientsbirthdate", "patientdob"),
    ),
    "sex": ("sex", "gender", "patientsex"),
    "doctor": (
        *("doctor", "doctorname", "gp", "physician", "clinician", "referrer", "referredby"),
        *("referringdoctor", "referringphysician"),
    ),
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names}


@dataclass(frozen=True)
class Details:
    name: str | None = None
    birth_date: str | None = None  # YYYY-MM-DD, or as typed where that is ambiguous
    sex: str | None = None
    doctor: str | None = None
    other: dict[str, str] = field(default_factory=dict)  # by header
    family: str | None = None  # the name's parts, where they are given apart
    given: str | None = None

    @classmethod
    def of(cls, cells: Cells) -> "Details":
        known: dict[str, str] = {}
        other = {}
        for header, cell in cells.items():
            if cell and (role := role_of(header)) and role not in known:
                known[role] = cell
            elif cell:
                other[header] = cell
        # Beside a surname, a bare `name` is the given one, unless it holds the surname too.
        if "name" in known and "family" in known and known["family"] not in known["name"]:
            known.setdefault("given", known.pop("name"))
        if parts := [known[part] for part in ("given", "family") if part in known]:
            known.setdefault("name", " ".join(parts))
        return cls(**known, other=other)

    def filled_in(self, tags: Sequence[Tags], studies: Sequence[Study]) -> "Details":
        """With what the patient's photographs add. Their birth date cannot be ambiguous."""

        def tagged(keyword: str) -> str:
            return next(filter(None, (each.attributes.get(keyword) for each in studies)), "")

        return replace(
            self,
            name=self.name or spoken_name(tagged("PatientName")) or None,
            birth_date=next(filter(None, (each.birth_date for each in tags)), self.birth_date),
            sex=self.sex or tagged("PatientSex") or None,
            doctor=self.doctor or spoken_name(tagged("ReferringPhysicianName")) or None,
        )


def role_of(header: str) -> str | None:
    """A hint such as `(dd/mm/yyyy)` is no part of the name."""
    return _ROLES.get(header_key(re.sub(r"[(\[].*[)\]]$", "", header)))


def joined(rows: Iterable[Cells]) -> dict[str, str]:
    """Several rows as one. Where they differ, each one's text is kept."""
    found: dict[str, dict[str, None]] = {}
    for cells in rows:
        for header, cell in cells.items():
            found.setdefault(header, {})[cell] = None
    return {header: "; ".join(filter(None, texts)) for header, texts in found.items()}
