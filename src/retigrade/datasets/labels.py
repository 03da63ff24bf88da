"""Label tables as lists of examples. Every faulty row is named at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from retigrade.datasets.columns import find_columns, header_score
from retigrade.datasets.locate import PhotoIndex
from retigrade.datasets.scale import Scale
from retigrade.errors import RetigradeError, listing
from retigrade.tables import header_key, read_table

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Example:
    path: Path
    grade: int
    source: str
    row: int
    patient: str = ""
    group: str = ""
    split: str = ""


@dataclass(frozen=True)
class LabelTable:
    path: Path
    source: str
    columns: dict[str, str]  # the header that was taken for each role
    examples: tuple[Example, ...]
    unlabelled: tuple[int, ...]  # rows whose label is blank


def read_labels(
    paths: Sequence[Path], scale: Scale, images: Path | None = None, target: str | None = None
) -> list[LabelTable]:
    """Read tables whose photographs lie under `images`, or else under each table's own folder."""
    if images is not None and not images.is_dir():
        raise RetigradeError(f"--images {images} is not a folder. Check the path.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise RetigradeError("A label table is given twice. Name each once.")
    return [
        _read_one(path, source, scale, PhotoIndex(images or path.parent), target)
        for path, source in zip(paths, _source_names(paths), strict=True)
    ]


def _source_names(paths: Sequence[Path]) -> list[str]:
    """`aptos/labels.csv` is `aptos`, and `clinic.csv` is `clinic`."""
    names = [p.parent.resolve().name if p.stem == "labels" else p.stem for p in paths]
    return [f"{name}-{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]


def _in_other_folders(one: PureWindowsPath, other: str) -> bool:
    folders = {one.parent.name.casefold(), PureWindowsPath(other).parent.name.casefold()}
    return len(folders - {""}) > 1


def _read_one(
    path: Path, source: str, scale: Scale, photos: PhotoIndex, target: str | None
) -> LabelTable:
    table = read_table(path, lambda row: header_score(row, target))
    columns = find_columns(path, table.header, target)
    examples, unlabelled, faults = [], [], []
    remedies: dict[str, None] = {}
    first_named: dict[Path, PureWindowsPath] = {}  # which reads both kinds of slash

    def fault(row: int, text: str, remedy: str) -> None:
        faults.append(f"row {row}: {text}")
        remedies[remedy] = None

    for row in table.rows:
        cells = {role: row.cells[place] for role, place in columns.items()}
        name, label = cells["image"], cells["grade"]
        if any(row.cells[len(table.header) :]):
            fault(row.number, "it has more cells than the header", "Quote cells with separators.")
            continue
        if not label:
            unlabelled.append(row.number)
            continue
        grade = scale.grade(label)
        if grade is None:
            fault(
                row.number,
                f"'{label}' is not a known label",
                "Use grades 0 to 4, leave a label blank if it is unknown, or list every label of "
                "another scale in --label-map, as in R0=0,R1=1,R2=2.",
            )
        split = _SPLIT_NAMES.get(header_key(cells["split"])) if cells.get("split") else ""
        if split is None:
            fault(row.number, f"'{cells['split']}' is not a split", "Use train, val or test.")
        found = photos.find(name) if name else []
        if not found:
            fault(
                row.number,
                f"the photograph '{name}' is missing",
                f"Put the photographs under {photos.folder}, or name their folder with --images.",
            )
        elif len(found) > 1:
            fault(
                row.number,
                f"'{name}' could be {found[0]} or {found[1]}",
                "Give the folder and extension of a name that several files share.",
            )
        elif _in_other_folders(first_named.setdefault(found[0], PureWindowsPath(name)), name):
            fault(
                row.number,
                f"'{name}' and '{first_named[found[0]].as_posix()}' both lead to {found[0]}",
                "Give --images the folder that holds all the folders which the table names.",
            )
        elif grade is not None and split is not None:
            patient, group = cells.get("patient", ""), cells.get("group", "")
            examples.append(Example(found[0], grade, source, row.number, patient, group, split))
    if faults:
        raise RetigradeError(f"{path} cannot be used:{listing(faults)}\n" + "\n".join(remedies))
    if not examples:
        raise RetigradeError(f"{path} has no labelled row. Fill in its labels, or check --target.")
    headers = {role: table.header[place] for role, place in columns.items()}
    return LabelTable(path, source, headers, tuple(examples), tuple(unlabelled))
