"""Label tables as lists of examples, with a problem for each row that gives none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from retigrade.datasets.columns import Columns, find_columns
from retigrade.datasets.example import Example
from retigrade.datasets.labelling import Labelling
from retigrade.datasets.layouts import one_row_each, open_sheet, with_id_as_image
from retigrade.datasets.problems import ERRORS, Problem, raise_or_warn
from retigrade.datasets.public import adapted
from retigrade.datasets.rows import RowReader
from retigrade.datasets.scale import find_scale
from retigrade.datasets.sheet import Sheet
from retigrade.datasets.splits import find_leaks, link_groups, parse_split, split_named_in
from retigrade.datasets.tasks import Scale
from retigrade.errors import RetigradeError, suggestion
from retigrade.models import Task
from retigrade.photos import PhotoIndex
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import Row, columns_named

_Opened = tuple[Sheet, Columns]


@dataclass(frozen=True)
class LabelTable:
    path: Path
    source: str
    task: Task  # the same for all tables that are read together
    reading: str  # which columns were taken for what
    examples: tuple[Example, ...]
    problems: tuple[Problem, ...]
    missing: tuple[Example, ...] = ()  # labelled rows without a photograph, which have problems too
    other_splits: int = 0  # rows that were not read, because one split was asked for
    leaks: Mapping[Example, str] = field(default_factory=dict)  # of `scan_split`, each with why


def read_labels(
    paths: Sequence[Path],
    labelling: Labelling,
    images: Path | None = None,
    reporter: Reporter | None = None,
) -> list[LabelTable]:
    """As `scan_labels`, but an error in any row is raised, with all the others."""
    reporter = reporter or LogReporter()
    tables = scan_labels(paths, labelling, images, reporter)
    raise_or_warn((problem for table in tables for problem in table.problems), reporter)
    return tables


def scan_labels(
    paths: Sequence[Path], labelling: Labelling, images: Path | None, reporter: Reporter
) -> list[LabelTable]:
    """Read tables whose photographs lie under `images`, or else under each table's own folder."""
    if not paths:
        raise RetigradeError("No labels were given. Name a table, or a tree of class folders.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise RetigradeError("A label table is given twice. Name each once.")
    opened = [_open(path, labelling, photos_of(path, images)) for path in paths]
    scale, tables = _scale_of(opened, labelling), []
    for each, source, split in zip(opened, source_names(paths), _splits_of(paths), strict=True):
        reader = RowReader(*each, scale, source, split)
        table = _read(each, reader, each[0].table.rows)
        if split:
            table = replace(table, reading=f"{table.reading}, and its name as the split {split}")
        tables += _by_source(table)
    for table in tables:
        reporter.note(f"{table.path}: {len(table.examples)} labelled photographs; {table.reading}.")
    reporter.note(scale.summary())
    return tables


def scan_split(
    path: Path,
    labelling: Labelling,
    images: Path | None,
    choose: Callable[[list[str]], str | None],
    listed: PhotoIndex | None = None,
) -> LabelTable:
    """Read one split of a table, to test the model `labelling.model` on.

    `choose` gets the table's splits, and names one or None for all rows. With `listed`, names are
    looked for there and not on disk.
    """
    on_disk = photos_of(path, images)
    photos = on_disk if listed is None or path.is_dir() else listed
    if labelling.model and labelling.model.multilabel and not (labelling.targets or path.is_dir()):
        findings = labelling.model.keys
        header = sheet_of(path, replace(labelling, targets=findings), photos).table.header
        present = tuple(name for name in findings if columns_named(header, name))
        labelling = replace(labelling, targets=present)
    sheet, columns = _open(path, labelling, photos)
    opened = replace(sheet, photos=listed or on_disk), columns
    reader = RowReader(*opened, _scale_of([opened], labelling), source_names([path])[0])
    cells = [columns.cell(row, "split") for row in sheet.table.rows]
    splits = {cell: parse_split(cell) if cell else "" for cell in set(cells)}
    wanted = choose(sorted({split for split in splits.values() if split}))
    rows, others = [], []
    for row, cell in zip(sheet.table.rows, cells, strict=True):
        if not wanted or splits[cell] in (wanted, None):  # None names no split, and is reported
            rows.append(row)
        else:
            # Among listed files, a name of another split may find one that is not its own.
            others.append(reader.outline(row) if listed else reader.located(row))
    table = _read(opened, reader, rows)
    return replace(table, other_splits=len(others), leaks=_leaks(table.examples, others))


def photos_of(path: Path, images: Path | None) -> PhotoIndex:
    if images is not None and not images.is_dir():
        raise RetigradeError(f"--images {images} is not a folder. Check the path.")
    return PhotoIndex(path if path.is_dir() else images or path.parent)


def sheet_of(path: Path, labelling: Labelling, photos: PhotoIndex) -> Sheet:
    sheet = adapted(open_sheet(path, labelling, photos))
    return one_row_each(sheet) or with_id_as_image(sheet)


def _open(path: Path, labelling: Labelling, photos: PhotoIndex) -> _Opened:
    sheet = sheet_of(path, labelling, photos)
    return sheet, find_columns(sheet)


def _scale_of(opened: Sequence[_Opened], labelling: Labelling) -> Scale:
    sheets = [sheet for sheet, _ in opened]
    for i, name in enumerate(labelling.targets):
        if all(columns.labels[i] is None for _, columns in opened):
            hint = suggestion(name, (cell for sheet in sheets for cell in sheet.table.header))
            raise RetigradeError(f"No table has a column '{name}'. Check --target.{hint}")
    if other := next((sheet for sheet in sheets if sheet.scale != sheets[0].scale), None):
        raise RetigradeError(
            f"{sheets[0].path} and {other.path} have their grades on different scales. Put them "
            "on one, or give --label-map 0=0,1=0,2=1,3=1,4=1 to learn only whether to refer."
        )
    places = [(s.table, at) for s, columns in opened for at in columns.labels if at is not None]
    return find_scale(
        labelling,
        [table.header[at] for table, at in places],
        [row.cells[at] for table, at in places for row in table.rows if row.cells[at]],
        sheets[0].scale,
    )


def source_names(paths: Sequence[Path]) -> list[str]:
    """`aptos/labels.csv` is `aptos`, and `clinic.csv` is `clinic`."""
    names = [p.resolve().parent.name if p.stem == "labels" else p.resolve().stem for p in paths]
    counts = Counter(names)
    return [f"{name}-{i + 1}" if counts[name] > 1 else name for i, name in enumerate(names)]


def _splits_of(paths: Sequence[Path]) -> list[str]:
    """`train.txt` beside `test.txt` are splits. A `train.csv` alone is just what it was called."""
    named = [split_named_in(path.stem) for path in paths]
    return named if "train" in named and len(set(named)) > 1 and all(named) else [""] * len(paths)


def _read(opened: _Opened, reader: RowReader, rows: Sequence[Row]) -> LabelTable:
    sheet, columns = opened
    examples, problems = reader.read(rows), tuple(reader.problems)
    if not examples and not any(problem.kind in ERRORS for problem in problems):
        raise RetigradeError(
            f"{sheet.path} has no labelled row. Fill in its labels, or check --target."
        )
    parts = list(sheet.readings)
    if reader.dates.doubt:
        parts.append(f"read no dates ({reader.dates.doubt})")
    reading = "; ".join([*parts, columns.describe(sheet.table.header)])
    task, missing = reader.scale.task, tuple(reader.missing)
    return LabelTable(sheet.path, reader.source, task, reading, examples, problems, missing)


def _by_source(table: LabelTable) -> list[LabelTable]:
    """A manifest may pool several sources. The first has the table's problems."""
    sources, rest = defaultdict(list), replace(table, problems=(), missing=())
    for example in table.examples:
        sources[example.source].append(example)
    return [
        replace(rest if i else table, source=source, examples=tuple(own))
        for i, (source, own) in enumerate(sources.items())
    ] or [table]


def _leaks(examples: Sequence[Example], others: Sequence[Example]) -> dict[Example, str]:
    """By patient, group and file. Copies under other names show only in the photographs."""
    rows = [*examples, *others]
    first: dict[Path, int] = {}
    same_file = [[first.setdefault(e.path, i)] if e.path.name else [] for i, e in enumerate(rows)]
    found = find_leaks(link_groups(rows, same_file), [example.split for example in rows])
    return {
        rows[i]: f"its patient, group or file is in {rows[j].split} too, in row {rows[j].row}"
        for i, j in found.items()
        if i < len(examples)
    }
