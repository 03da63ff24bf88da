"""Label tables as lists of examples. Every faulty row is named at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from retigrade.datasets.columns import Columns, find_columns, header_score
from retigrade.datasets.locate import PhotoIndex
from retigrade.datasets.scale import Labelling, Scale, find_scale
from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.models import UNKNOWN, Task
from retigrade.tables import Table, header_key, read_table

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Example:
    path: Path
    label: int | tuple[int, ...]  # a class, or for each finding 0, 1 or UNKNOWN
    source: str
    row: int
    patient: str = ""
    group: str = ""
    split: str = ""


@dataclass(frozen=True)
class LabelTable:
    path: Path
    source: str
    task: Task  # the same for all tables that are read together
    columns: dict[str, str]  # the role that each header was taken for
    examples: tuple[Example, ...]
    unlabelled: tuple[int, ...]  # rows whose label is blank


def read_labels(
    paths: Sequence[Path], labelling: Labelling, images: Path | None = None
) -> list[LabelTable]:
    """Read tables whose photographs lie under `images`, or else under each table's own folder."""
    if images is not None and not images.is_dir():
        raise RetigradeError(f"--images {images} is not a folder. Check the path.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise RetigradeError("A label table is given twice. Name each once.")
    targets = labelling.targets
    tables = [read_table(path, lambda row: header_score(row, targets)) for path in paths]
    columns = [find_columns(p, t.header, targets) for p, t in zip(paths, tables, strict=True)]
    for i, name in enumerate(targets):
        if all(found.targets[i] is None for found in columns):
            hint = suggestion(name, (header for table in tables for header in table.header))
            raise RetigradeError(f"No table has a column '{name}'. Check --target.{hint}")
    labelled = [
        (table, place)
        for table, found in zip(tables, columns, strict=True)
        for place in found.targets
        if place is not None
    ]
    scale = find_scale(
        labelling,
        [table.header[place] for table, place in labelled],
        [row.cells[place] for table, place in labelled for row in table.rows if row.cells[place]],
    )
    return [
        _read_one(path, source, table, found, scale, PhotoIndex(images or path.parent))
        for path, source, table, found in zip(
            paths, _source_names(paths), tables, columns, strict=True
        )
    ]


def _source_names(paths: Sequence[Path]) -> list[str]:
    """`aptos/labels.csv` is `aptos`, and `clinic.csv` is `clinic`."""
    names = [p.parent.resolve().name if p.stem == "labels" else p.stem for p in paths]
    return [f"{name}-{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]


def _in_other_folders(one: PureWindowsPath, other: str) -> bool:
    folders = {one.parent.name.casefold(), PureWindowsPath(other).parent.name.casefold()}
    return len(folders - {""}) > 1


def _read_one(
    path: Path, source: str, table: Table, columns: Columns, scale: Scale, photos: PhotoIndex
) -> LabelTable:
    examples, unlabelled, faults = [], [], []
    remedies: dict[str, None] = {}
    first_named: dict[Path, PureWindowsPath] = {}  # which reads both kinds of slash

    def fault(row: int, text: str, remedy: str) -> None:
        faults.append(f"row {row}: {text}")
        remedies[remedy] = None

    for row in table.rows:
        cells = {role: row.cells[place] for role, place in columns.roles.items()}
        name = cells["image"]
        typed = ["" if place is None else row.cells[place] for place in columns.targets]
        if any(row.cells[len(table.header) :]):
            fault(row.number, "it has more cells than the header", "Quote cells with separators.")
            continue
        if not any(typed):
            unlabelled.append(row.number)
            continue
        values = []
        for text, place in zip(typed, columns.targets, strict=True):
            value = scale.read(text) if text else UNKNOWN
            if value is None:
                where = f" in '{table.header[place or 0]}'" if len(typed) > 1 else ""
                fault(row.number, f"'{text}'{where} is not a known label", scale.remedy)
            else:
                values.append(value)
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
        elif len(values) == len(typed) and split is not None:
            label = tuple(values) if scale.task.multilabel else values[0]
            patient, group = cells.get("patient", ""), cells.get("group", "")
            examples.append(Example(found[0], label, source, row.number, patient, group, split))
    if faults:
        raise RetigradeError(f"{path} cannot be used:{listing(faults)}\n" + "\n".join(remedies))
    if not examples:
        raise RetigradeError(f"{path} has no labelled row. Fill in its labels, or check --target.")
    taken = {table.header[place]: role for role, place in columns.roles.items()}
    taken |= {table.header[place]: "label" for place in columns.targets if place is not None}
    return LabelTable(path, source, scale.task, taken, tuple(examples), tuple(unlabelled))
