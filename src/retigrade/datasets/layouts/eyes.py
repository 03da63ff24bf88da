"""A table with columns for each eye, as one with a row for each photograph."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from retigrade.datasets.covariates import OF_PARTICIPANTS, find_covariates
from retigrade.datasets.sheet import Sheet, label_columns
from retigrade.errors import RetigradeError
from retigrade.photos import EYE_WORDS, PhotoIndex, parse_eye, patient_id
from retigrade.tables import Row, columns_for, columns_named, header_key, paired_columns

Pairs = dict[str, dict[str, int]]  # a column's name without its eye, to its place for each eye


def one_row_each(sheet: Sheet) -> Sheet | None:
    """None if the table has a row for each photograph already."""
    table, targets = sheet.table, sheet.labelling.targets
    pairs = _with_roles(paired_columns(table.header, EYE_WORDS), targets)
    taken = {place for places in pairs.values() for place in places.values()}
    shared = [name if place not in taken else "" for place, name in enumerate(table.header)]
    own_images, own_labels = columns_for(list(pairs), "image"), _has_labels(list(pairs), targets)
    if not own_images and (not own_labels or _has_labels(shared, targets)):
        return None
    if not own_labels:
        raise RetigradeError(
            f"{sheet.path} has a photograph for each eye, but no label for each. A patient's label "
            "does not say which eye it is about. Give the labels as 'left grade' and 'right grade'."
        )
    if not columns_for(shared, "patient"):
        shared = ["patient" if header_key(name) == "id" else name for name in shared]
    roles = {
        role: places[0]
        for role in ("image", "patient", "eye")
        if (places := columns_for(shared, role))
    }
    if not own_images and not roles.keys() & {"image", "patient"}:
        raise RetigradeError(
            f"{sheet.path} names no photographs. Add an 'image' or a 'patient' column."
        )
    kept = _kept_columns(shared, sheet.labelling.subgroups, set(roles.values()))
    rows = []
    for row in table.rows:
        told = {role: row.cells[place] for role, place in roles.items()}
        more = (*(row.cells[place] for place in kept), *row.cells[len(table.header) :])
        for cells in _eyes_of(sheet, row, pairs, told, bool(own_images)):
            rows.append(Row(row.number, (*cells, *more)))
    first = ("patient", "eye") if own_images else ("image", "patient", "eye")
    table = replace(table, header=(*first, *pairs, *(shared[i] for i in kept)), rows=tuple(rows))
    return replace(sheet, table=table).read_as("the columns for each eye as a row for each")


def _kept_columns(shared: Sequence[str], subgroups: Sequence[str], used: set[int]) -> list[int]:
    """Whatever else is said of the whole patient must not pass for a label of one eye."""
    kept = [place for role in ("group", "split", "date") for place in columns_for(shared, role)]
    asked = {place for name in subgroups for place in columns_named(shared, name)}
    asked |= {place for name, place in find_covariates(shared).items() if name in OF_PARTICIPANTS}
    return kept + sorted(asked - {*kept, *used, *columns_for(shared, "label")})


def _eyes_of(
    sheet: Sheet, row: Row, pairs: Pairs, told: dict[str, str], own_images: bool
) -> list[tuple[str, ...]]:
    """For each eye of a row: the photograph unless it has its own, the patient, eye and cells."""
    cells = {eye: [row.cells[at[eye]] for at in pairs.values()] for eye in ("left", "right")}
    eyes = [eye for eye in cells if any(cells[eye])] or [""]
    cells[""] = cells["left"]  # all blank, so that the row is reported as unlabelled
    patient = told.get("patient", "")
    if own_images:  # the two eyes of a row are one patient's, with an id or without
        patient = patient_id(patient) or f"row {row.number}"
        return [(patient, eye, *cells[eye]) for eye in eyes]
    if "image" not in told:
        names = {eye: _file_of(patient, eye, sheet.photos) for eye in ("left", "right")}
        # An eye with a photograph and no label is reported too.
        eyes = [eye for eye in names if eye in eyes or sheet.photos.find(names[eye])] or ["left"]
        return [(names[eye], patient, eye, *cells[eye]) for eye in eyes]
    if not (eye := parse_eye(told.get("eye", ""))) and len(eyes) > 1:
        raise RetigradeError(
            f"{sheet.path} row {row.number} has one photograph and labels for both eyes. Add an "
            "'eye' column, or leave the other eye's cells blank."
        )
    eye = eye or eyes[0]
    return [(told["image"], patient, eye, *cells[eye])]


def _has_labels(header: Sequence[str], targets: Sequence[str]) -> bool:
    return any(label_columns(header, targets))


def _with_roles(pairs: Pairs, targets: Sequence[str]) -> Pairs:
    """Bare `left` and `right` hold the labels, or the files where other pairs hold the labels."""
    bare = "image" if _has_labels(list(pairs), targets) else "grade"
    renamed = {"": bare, "fundus": "image", "dr": "dr" if targets else "grade"}
    return {
        renamed[name] if name in renamed and renamed[name] not in pairs else name: places
        for name, places in pairs.items()
    }


def _file_of(patient: str, eye: str, photos: PhotoIndex) -> str:
    """The first name that exists, among `417_left`, `417-OS` and the like."""
    words = [word for word in EYE_WORDS if EYE_WORDS[word] == eye]
    names = [f"{patient}{joint}{word}" for word, joint in product(words, ("_", "-", " ", ""))]
    return next((name for name in names if photos.find(name)), f"{patient}_{eye}")
