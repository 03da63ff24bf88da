"""The names that a column goes by, in label tables and rosters alike."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.tables.read import header_key

# For each role, tiers of names. The first tier that a header has settles it.
_NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    "image": (
        ("image",),
        ("path", "filepath", "imagepath", "photopath"),
        (
            *("file", "filename", "photo", "photograph", "picture", "img"),
            *("imagename", "imagefile", "photoname", "photofile", "imagefilename"),
        ),
        ("imageid", "photoid", "idcode"),
    ),
    "label": (
        ("grade",),
        (
            *("label", "level", "diagnosis", "class"),
            *("drgrade", "drlevel", "retinopathygrade", "adjudicateddrgrade"),
        ),
        ("diseaserisk",),
    ),
    "patient": (
        ("patient",),
        (
            *("patientid", "patientno", "patientnumber", "patientcode"),
            *("pid", "subject", "subjectid", "mrn"),
        ),
    ),
    "eye": (("eye",), ("side", "laterality", "eyeside")),
    # Of the examination. A birth date is none of these.
    "date": (
        ("date",),
        (
            *("examdate", "examinationdate", "dateofexam", "dateofexamination"),
            *("visitdate", "dateofvisit", "screeningdate", "dateofscreening", "studydate"),
        ),
        (
            *("acquisitiondate", "capturedate", "photodate", "imagedate", "datetaken"),
            *("datetime", "dateandtime", "appointmentdate", "clinicdate", "examined"),
        ),
    ),
    "group": (("group",), ("groupid",)),
    "split": (("split",),),
}
# How to fill a column in, as in `Date (dd/mm/yyyy)`, `Eye (L/R)` and `Grade [0-4]`.
_HINT = re.compile(r"[(\[]\w{1,5}(?: ?[-/.] ?\w{1,5}){1,2}[)\]]$")


def columns_named(header: Sequence[str], name: str) -> list[int]:
    return [i for i, cell in enumerate(header) if header_key(cell) == header_key(name)]


def columns_for(header: Sequence[str], role: str) -> list[int]:
    """The positions of the columns that may hold `role`. More than one is a tie."""
    plain = [header_key(cell) for cell in header]
    unhinted = [header_key(_HINT.sub("", cell)) for cell in header]
    tiers = (
        [i for i, key in enumerate(keys) if key in names]
        for keys in (plain, unhinted)
        for names in _NAMES[role]
    )
    return next(filter(None, tiers), [])


def paired_columns(
    header: Sequence[str], eye_words: Mapping[str, str]
) -> dict[str, dict[str, int]]:
    """The columns that each eye has: by their name without the eye, the position for each eye.

    `Left-Fundus` and `Right-Fundus` are `fundus`. `OS` and `OD` alone have the empty name.
    """
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for place, cell in enumerate(header):
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
        eyes = [word for word in words if word in eye_words]
        if len(eyes) == 1:
            rest = " ".join(word for word in words if word not in (*eyes, "eye"))
            found[rest][eye_words[eyes[0]]] = place
    return {name: places for name, places in found.items() if len(places) == 2}


def only_column(
    path: Path, header: Sequence[str], found: Sequence[int], role: str, remedy: str = ""
) -> int | None:
    if len(found) > 1:
        names = " and ".join(f"'{header[i]}'" for i in found)
        remedy = remedy or f"Name the right one '{role}'."
        raise RetigradeError(f"{path}: the {role} could be in columns {names}. {remedy}")
    return found[0] if found else None


def find_roles(path: Path, header: Sequence[str], roles: Sequence[str]) -> dict[str, int]:
    """The position of each of the roles that the header has."""
    places = {role: only_column(path, header, columns_for(header, role), role) for role in roles}
    return {role: place for role, place in places.items() if place is not None}


def missing_column(
    path: Path, header: Sequence[str], wanted: Sequence[str], remedy: str
) -> RetigradeError:
    quoted = " or ".join(f"'{name}'" for name in wanted)
    names = ", ".join(f"'{name}'" for name in header if name)
    return RetigradeError(f"{path} has no {quoted} column among {names}. {remedy}")
