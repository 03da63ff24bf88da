"""Label tables and masks, as photographs with what is known of their lesions and landmarks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retigrade.datasets.columns import find_columns
from retigrade.datasets.covariates import OEDEMA_NAMES, OEDEMA_RISK
from retigrade.datasets.example import Example
from retigrade.datasets.labelling import Labelling
from retigrade.datasets.labels import photos_of, sheet_of, source_names
from retigrade.datasets.masks import MaskFolder, name_key, open_masks
from retigrade.datasets.problems import Problem, RowError, raise_or_warn
from retigrade.datasets.rows import RowReader
from retigrade.datasets.scale import find_scale
from retigrade.datasets.sheet import Sheet
from retigrade.datasets.vocabulary import FLAGS, NO_LABEL, label_key
from retigrade.errors import RetigradeError, listing
from retigrade.models import RETINOPATHY, UNKNOWN
from retigrade.models.lesions import DISC, FOVEA, HARD_EXUDATES, LANDMARKS, LESIONS
from retigrade.reporter import Reporter
from retigrade.tables import columns_named, only_column

Point = tuple[float, float]

_COORDINATES = tuple(f"{name}_{axis}" for name in LANDMARKS for axis in "xy")


@dataclass(frozen=True)
class MarkedPhoto:
    example: Example  # its label is the grade of retinopathy, or UNKNOWN
    has: tuple[bool | None, ...]  # each kind of lesion; None where nobody said, or a mask does
    oedema: int | None
    landmarks: tuple[Point | None, ...]  # in the photograph's pixels
    masks: tuple[Path | None, ...] = (None,) * len(LESIONS)

    @property
    def healthy(self) -> bool:
        return all(has is False for has in self.has)

    @property
    def diseased(self) -> bool:
        return self.example.label not in (0, UNKNOWN)

    @property
    def eye(self) -> str | None:
        """As the landmarks show it, or else as the table says."""
        disc, fovea = self.landmarks[DISC], self.landmarks[FOVEA]
        if disc and fovea:
            return "right" if disc[0] > fovea[0] else "left"
        return self.example.eye or None


def read_marked(
    labels: Sequence[Path],
    masks: Sequence[Path],
    images: Path | None,
    labelling: Labelling,
    reporter: Reporter,
) -> list[MarkedPhoto]:
    """Every row of the tables. A table needs no column but the photographs' names."""
    folders = [open_masks(path, reporter) for path in masks]
    photos: list[MarkedPhoto] = []
    problems: list[Problem] = []
    ungraded = set()
    for path, source in zip(labels, source_names(labels), strict=True):
        sheet = sheet_of(path, labelling, photos_of(path, images))
        if not labelling.targets and not sheet.has_role("label"):
            ungraded.add(path)
            sheet = sheet.with_columns({"grade": [""] * len(sheet.table.rows)})
        photos += _read(sheet, source, problems, reporter)
    raise_or_warn(problems, reporter)
    for folder in folders:
        photos = _with_masks(photos, folder, ungraded, reporter)
    return photos


def _read(
    sheet: Sheet, source: str, problems: list[Problem], reporter: Reporter
) -> list[MarkedPhoto]:
    header, places = sheet.table.header, {}
    for name in (*LESIONS, OEDEMA_RISK, *_COORDINATES):
        names = OEDEMA_NAMES if name == OEDEMA_RISK else (name,)
        found = [i for each in names for i in columns_named(header, each)]
        if (place := only_column(sheet.path, header, found, name)) is not None:
            places[name] = place
    columns = find_columns(sheet)
    scale = find_scale(replace(sheet.labelling, model=RETINOPATHY, kind="ordinal"), ["grade"], [])
    reader = RowReader(sheet, columns, scale, source, keeps_unlabelled=True)
    rows, photos = {row.number: row for row in sheet.table.rows}, []
    for example in reader.read(sheet.table.rows):
        cells = {name: rows[example.row].cells[place] for name, place in places.items()}
        try:
            photos.append(_marked(example, cells))
        except RowError as error:
            problems.append(
                Problem(error.kind, sheet.path, example.row, error.detail, error.remedy)
            )
    problems += reader.problems
    also = f", and read {', '.join(places)}" if places else ""
    reporter.note(f"{sheet.path}: {len(photos)} photographs; {columns.describe(header)}{also}.")
    return photos


def _marked(example: Example, cells: Mapping[str, str]) -> MarkedPhoto:
    given = {name: cell for name, cell in cells.items() if cell and label_key(cell) not in NO_LABEL}
    has: list[bool | None] = [False if example.label == 0 else None] * len(LESIONS)
    risk = None
    if OEDEMA_RISK in given:
        if label_key(given[OEDEMA_RISK]) not in ("0", "1", "2"):
            detail = f"'{given[OEDEMA_RISK]}' is not a risk of oedema"
            raise RowError("unknown_label", detail, f"Use 0, 1 or 2 in {OEDEMA_RISK}, or a blank.")
        risk = int(label_key(given[OEDEMA_RISK]))
        has[HARD_EXUDATES] = risk > 0
    for kind, name in enumerate(LESIONS):
        if name in given:
            has[kind] = _present(name, given[name])
    return MarkedPhoto(example, tuple(has), risk, tuple(_point(name, given) for name in LANDMARKS))


def _present(name: str, cell: str) -> bool:
    key = label_key(cell)
    if key not in FLAGS and not key.isdecimal():
        remedy = "Give a kind of lesion as a count, as yes or no, or as a blank."
        raise RowError("unknown_label", f"'{cell}' in {name} is not a count", remedy)
    return FLAGS.get(key) != 0


def _point(name: str, cells: Mapping[str, str]) -> Point | None:
    typed = [cells.get(f"{name}_{axis}", "") for axis in "xy"]
    if not any(typed):
        return None
    try:
        x, y = (float(cell.replace(",", ".")) for cell in typed)
    except ValueError:
        x = y = math.nan
    if not (0 <= x < math.inf and 0 <= y < math.inf):
        detail = f"'{typed[0]}' and '{typed[1]}' are not a position of the {name}"
        raise RowError("bad_row", detail, f"Give {name}_x and {name}_y in pixels, or neither.")
    return x, y


def _with_masks(
    photos: Sequence[MarkedPhoto], folder: MaskFolder, ungraded: set[Path], reporter: Reporter
) -> list[MarkedPhoto]:
    """A folder beside a table is that table's alone, since cameras repeat their file names."""
    tables = {photo.example.table for photo in photos}
    tables = {t for t in tables if t.resolve().parent == folder.path.resolve().parent} or tables
    owners: dict[str, Example] = {}
    for example in (photo.example for photo in photos if photo.example.table in tables):
        key = name_key(example.path)
        if key in folder.files and owners.setdefault(key, example).path != example.path:
            raise RetigradeError(
                f"The masks named {example.path.stem} in {folder.path} could be of "
                f"{owners[key].path} or {example.path}. Put each folder of masks beside its own "
                "table, or rename one photograph."
            )
    strays = [str(min(files.values())) for key, files in folder.files.items() if key not in owners]
    if not owners:
        raise RetigradeError(
            f"No mask in {folder.path} has the name of a photograph in the labels:"
            f"{listing(strays, 3)}\nName each mask as its photograph is named."
        )
    if strays:
        reporter.warn(f"{len(strays)} names of masks are in no row:{listing(strays, 5)}")
    # In a table that has masks and no grades, a photograph without any has no lesion.
    wholly_marked = ungraded & {example.table for example in owners.values()}
    marked = []
    for photo in photos:
        key, table = name_key(photo.example.path), photo.example.table
        files = folder.files.get(key, {}) if table in tables else {}
        if files or table in wholly_marked:
            masks = tuple(files.get(kind, own) for kind, own in enumerate(photo.masks))
            has = [
                None if mask else False if kind in folder.kinds and said is None else said
                for kind, (mask, said) in enumerate(zip(masks, photo.has, strict=True))
            ]
            photo = replace(photo, masks=masks, has=tuple(has))
        marked.append(photo)
    return marked
