"""A table with columns for each eye, as one with a row for each photograph."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.photos import EYE_WORDS, PhotoIndex, parse_eye
from retigrade.tables import Row, Table, columns_for, columns_named, header_key

Pairs = dict[str, dict[str, int]]  # a column's name without its eye, to its place for each eye


def paired_columns(header: Sequence[str]) -> Pairs:
    """`Left-Fundus` and `Right-Fundus` are `Fundus`. `OS` and `OD` alone have the name ``."""
    found: Pairs = defaultdict(dict)
    for place, cell in enumerate(header):
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell))
        eyes = [word for word in words if word.casefold() in EYE_WORDS]
        if len(eyes) == 1:
            rest = " ".join(w for w in words if w not in eyes and w.casefold() != "eye")
            found[rest.casefold()][EYE_WORDS[eyes[0].casefold()]] = place
    return {name: places for name, places in found.items() if len(places) == 2}


def one_row_each(
    path: Path, table: Table, targets: Sequence[str], photos: PhotoIndex, keep: Sequence[str] = ()
) -> Table | None:
    """None if the table has a row for each photograph already."""
    pairs = _with_roles(paired_columns(table.header), targets)
    taken = {place for places in pairs.values() for place in places.values()}
    shared = [name if place not in taken else "" for place, name in enumerate(table.header)]
    own_images = bool(columns_for(list(pairs), "image"))
    own_labels = _has_labels(list(pairs), targets) or "diagnostic keywords" in pairs
    if not own_images and (not own_labels or _has_labels(shared, targets)):
        return None
    if not own_labels:
        raise RetigradeError(
            f"{path} has a photograph for each eye, but no label for each. A patient's label does "
            "not say which eye it is about. Give the labels as 'left grade' and 'right grade'."
        )
    if not columns_for(shared, "patient"):
        shared = ["patient" if header_key(name) == "id" else name for name in shared]
    image, patient, eye = (
        next(iter(columns_for(shared, role)), None) for role in ("image", "patient", "eye")
    )
    if not own_images and image is None and patient is None:
        raise RetigradeError(f"{path} names no photographs. Add an 'image' or a 'patient' column.")
    # Whatever is said of the whole patient must not pass for a label of one eye.
    kept = [place for role in ("group", "split") for place in columns_for(shared, role)]
    asked = {place for name in keep for place in columns_named(shared, name)}
    kept += sorted(asked - {*kept, image, patient, eye, *columns_for(shared, "label")})
    rows = []
    for row in table.rows:
        cells = {side: [row.cells[at[side]] for at in pairs.values()] for side in ("left", "right")}
        sides = [side for side in cells if any(cells[side])]
        who = f"row {row.number}" if patient is None else row.cells[patient]
        name = None if own_images or image is None else row.cells[image]
        if name is not None:
            told = None if eye is None else parse_eye(row.cells[eye])
            sides = [told] if told else sides
            if len(sides) > 1:
                raise RetigradeError(
                    f"{path} row {row.number} has one photograph and labels for both eyes. Add an "
                    "'eye' column, or leave the other eye's cells blank."
                )
        for side in sides or [""]:
            named = [] if own_images else [_file_of(who, side, photos) if name is None else name]
            person = who if name is None or patient is not None else ""
            own = cells.get(side, cells["left"])
            more = (*(row.cells[place] for place in kept), *row.cells[len(table.header) :])
            rows.append(Row(row.number, (*named, person, side, *own, *more)))
    header = (*["image"] * (not own_images), "patient", "eye", *pairs, *(shared[i] for i in kept))
    return Table(header, tuple(rows))


def _has_labels(header: Sequence[str], targets: Sequence[str]) -> bool:
    named = [columns_named(header, name) for name in targets] or [columns_for(header, "label")]
    return any(named)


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
