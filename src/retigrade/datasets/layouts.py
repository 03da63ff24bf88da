"""Every form that labels come in, as one table with a header and a row for each photograph."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retigrade.datasets.eyes import one_row_each, paired_columns
from retigrade.datasets.scale import Labelling
from retigrade.datasets.splits import split_named_in
from retigrade.errors import RetigradeError
from retigrade.photos import PhotoIndex
from retigrade.tables import Row, Table, columns_for, columns_named, header_key, read_table

_EYEPACS_SPLITS = {"Public": "val", "Private": "test"}
# What ODIR's keywords start with or hold. One that starts with `suspected` names no finding.
_ODIR_GRADES = {
    "severe proliferative": "4",
    "proliferative": "4",
    "severe non": "3",
    "moderate non": "2",
    "mild non": "1",
    "normal fundus": "0",
}
# These speak of the photograph, and say nothing of the eye.
_ODIR_FAULTS = {
    *("", "lens dust", "low image quality", "image offset", "no fundus image"),
    *("anterior segment image", "optic disk photographically invisible"),
}
_ODIR_FINDINGS = {
    "dr": ("proliferative", "diabetic retinopathy"),
    "glaucoma": ("glaucoma",),
    "amd": ("macular degeneration",),
    "rvo": ("vein occlusion",),
    "cataract": ("cataract",),
    "myopia": ("myopia", "myopic"),
    "hypertensive": ("hypertensive",),
}


@dataclass(frozen=True)
class Sheet:
    table: Table
    reading: str = ""  # how it was understood, where that is not plain


def open_labels(path: Path, labelling: Labelling, photos: PhotoIndex) -> Sheet:
    if path.is_dir():
        name = labelling.targets[0] if labelling.targets else "label"
        return Sheet(_class_folders(path, name, photos), "each folder as a label")
    targets = labelling.targets
    table = read_table(path, lambda row: _header_score(row, targets))
    if not _header_score(table.header, targets):
        return _without_header(path, labelling, photos) or Sheet(table)
    keys = set(map(header_key, table.header))
    if {"imageid", "imagepath", "patientdrlevel"} <= keys:  # DeepDRiD, whose paths are wrong
        table = _renamed(table, {"imagepath": ""})
    if by_eye := one_row_each(path, table, targets, photos, labelling.subgroups):
        if keywords := columns_named(by_eye.header, "diagnostic keywords"):
            labelled = _extended(by_eye, lambda cells: _odir_labels(cells[keywords[0]]))
            return Sheet(labelled, "ODIR's layout, with each eye's labels from its keywords")
        return Sheet(by_eye, "the columns for each eye as a row for each")
    reading = ""
    # Beside a column such as `Image No`, an `ID` may be a mere row number.
    hinted = any(re.search("image|photo|file", key) for key in keys)
    if "id" in keys and not columns_for(table.header, "image") and not hinted:
        table, reading = _renamed(table, {"id": "image"}), "'ID' as 'image'"
    if "usage" in keys and "split" not in keys:
        usage = columns_named(table.header, "usage")[0]
        if all(row.cells[usage] in _EYEPACS_SPLITS for row in table.rows):
            table = _extended(table, lambda cells: {"split": _EYEPACS_SPLITS[cells[usage]]})
    if {"image", "level"} <= keys and not any(
        columns_for(table.header, r) for r in ("patient", "eye")
    ):
        image = columns_for(table.header, "image")[0]
        if table.rows and all(_eyepacs_name(row.cells[image]) for row in table.rows):
            named = _extended(table, lambda cells: _eyepacs_name(cells[image]))
            return Sheet(named, "EyePACS's layout, with patient and eye from each name")
    return Sheet(table, reading)


def _header_score(row: Sequence[str], targets: Sequence[str]) -> int:
    """Whether a row names the photographs, plus whether the labels. A single cell is a title."""
    if len(row) < 2:
        return 0
    if paired_columns(row):
        return 2
    labels = [columns_named(row, name) for name in targets] or [columns_for(row, "label")]
    return bool(columns_for(row, "image") or columns_named(row, "id")) + any(labels)


def _class_folders(folder: Path, label: str, photos: PhotoIndex) -> Table:
    """`Mild/a.png`, `train/Mild/a.png` or `Mild/train/a.png`, below any folders that all share."""
    if not photos.files:
        raise RetigradeError(f"{folder} holds no photograph. Name a table, or class folders.")
    places = [file.relative_to(folder) for file in photos.files]
    names = [[part for part in place.parent.parts if not split_named_in(part)] for place in places]
    shared = 0
    while len({tuple(own[shared : shared + 1]) for own in names}) == 1 and names[0][shared + 1 :]:
        shared += 1
    rows = []
    for number, (place, own) in enumerate(zip(places, names, strict=True), start=1):
        split = next(filter(None, map(split_named_in, place.parent.parts)), "")
        rows.append(Row(number, (place.as_posix(), "".join(own[shared : shared + 1]), split)))
    if not any(row.cells[1] for row in rows):
        raise RetigradeError(
            f"{folder} has no class folders. Name its label table, or put each photograph in a "
            "folder called after its label."
        )
    return Table(("image", label, "split"), tuple(rows))


def _without_header(path: Path, labelling: Labelling, photos: PhotoIndex) -> Sheet | None:
    """Rows of a file name and a label. None if the first such row may be a header after all."""

    def is_data(cells: Sequence[str]) -> bool:
        return len(cells) > 1 and bool(cells[1] and photos.find(cells[0]))

    table = read_table(path, is_data)
    if not is_data(table.header):
        return None
    first = Row(table.header_row, table.header)
    rows = [
        *(row for row in table.above if row.cells[1] or photos.find(row.cells[0])),
        first,
        *table.rows,
    ]
    top = rows[0].cells[1]
    if (
        rows[0] != first
        and top
        and not top.isdecimal()
        and all(r.cells[1] != top for r in rows[1:])
    ):
        return None
    if any(any(row.cells[2:]) for row in rows):
        raise RetigradeError(
            f"{path} has no header and more than two columns, so it is not clear which holds the "
            "labels. Add a header row with 'image' and 'grade'."
        )
    reading = "a file name and a label in each row, with no header"
    if not labelling.label_map and not labelling.kind and any(r.cells[1] == "5" for r in rows):
        reading += "; 5 as ungradable, as DDR has it"
        rows = [Row(r.number, (r.cells[0], "U")) if r.cells[1] == "5" else r for r in rows]
    label = labelling.targets[0] if labelling.targets else "label"
    return Sheet(Table(("image", label), tuple(rows)), reading)


def _renamed(table: Table, names: Mapping[str, str]) -> Table:
    return replace(table, header=tuple(names.get(header_key(name), name) for name in table.header))


def _extended(table: Table, more: Callable[[Sequence[str]], dict[str, str]]) -> Table:
    """With further columns before the others."""
    added = [more(row.cells) for row in table.rows]
    rows = (
        Row(row.number, (*cells.values(), *row.cells))
        for row, cells in zip(table.rows, added, strict=True)
    )
    return Table((*(added[0] if added else ()), *table.header), tuple(rows))


def _eyepacs_name(name: str) -> dict[str, str]:
    parts = re.fullmatch(r"(?P<patient>\d+)_(?P<eye>left|right)(?:\.\w+)?", name)
    return parts.groupdict() if parts else {}


def _odir_labels(keywords: str) -> dict[str, str]:
    """An eye with another disease has no grade: its keywords do not rule retinopathy out."""
    words = [word.strip().casefold() for word in re.split("[,\N{FULLWIDTH COMMA}]", keywords)]
    sure = [word for word in words if not word.startswith("susp")]
    grades = [grade for start, grade in _ODIR_GRADES.items() for w in sure if w.startswith(start)]
    flags = {"abnormal": "normal fundus" not in words} | {
        finding: any(sign in word for word in sure for sign in signs)
        for finding, signs in _ODIR_FINDINGS.items()
    }
    cells = {
        name: str(int(flag)) if set(words) - _ODIR_FAULTS else "" for name, flag in flags.items()
    }
    return {"grade": max(grades, default="")} | cells
