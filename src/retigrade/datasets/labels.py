"""Label tables as lists of examples, with a problem for each row that gives none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import compress
from pathlib import Path, PureWindowsPath

from retigrade.datasets.example import Example
from retigrade.datasets.layouts import Sheet, open_labels
from retigrade.datasets.problems import ERRORS, Problem, raise_or_warn
from retigrade.datasets.scale import Labelling, Scale, find_scale
from retigrade.datasets.splits import find_leaks, link_groups, parse_split, split_named_in
from retigrade.errors import RetigradeError, suggestion
from retigrade.models import UNKNOWN, Task
from retigrade.photos import PhotoIndex, parse_eye
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import (
    Row,
    columns_for,
    columns_named,
    find_roles,
    missing_column,
    only_column,
)

_MANIFEST_ENDING = ("patient", "eye", "source", "group", "split")


@dataclass(frozen=True)
class LabelTable:
    path: Path
    source: str
    task: Task  # the same for all tables that are read together
    reading: str  # which columns were taken for what
    examples: tuple[Example, ...]
    problems: tuple[Problem, ...]
    other_splits: int = 0  # rows that were not read, because one split was asked for
    leaks: Mapping[Example, str] = field(default_factory=dict)  # with the row that gives each away


@dataclass(frozen=True)
class _Opened:
    path: Path
    sheet: Sheet
    photos: PhotoIndex
    roles: dict[str, int]  # `image` is always there
    labels: tuple[int | None, ...]  # None for a finding that this table lacks
    subgroups: tuple[int, ...]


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
    opened = [_open(path, labelling, _photos_of(path, images)) for path in paths]
    scale = _scale_of(opened, labelling)
    # `train.txt` beside `test.txt` are splits. A `train.csv` alone is just what it was called.
    named = [split_named_in(path.stem) for path in paths]
    splits = named if "train" in named and len(set(named)) > 1 and all(named) else [""] * len(paths)
    tables = [
        table
        for each, source, split in zip(opened, _source_names(paths), splits, strict=True)
        for table in _by_source(_RowReader(each, scale, source, split).read())
    ]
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
    on_disk = _photos_of(path, images)
    photos = on_disk if listed is None or path.is_dir() else listed
    if labelling.model and labelling.model.multilabel and not (labelling.targets or path.is_dir()):
        findings = labelling.model.keys
        header = open_labels(path, replace(labelling, targets=findings), photos).table.header
        present = tuple(name for name in findings if columns_named(header, name))
        labelling = replace(labelling, targets=present)
    opened = replace(_open(path, labelling, photos), photos=listed or on_disk)
    scale, table, place = (
        _scale_of([opened], labelling),
        opened.sheet.table,
        opened.roles.get("split"),
    )
    cells = ["" if place is None else row.cells[place] for row in table.rows]
    splits = {cell: parse_split(cell) if cell else "" for cell in set(cells)}
    wanted = choose(sorted({split for split in splits.values() if split}))
    # A cell that names no split is kept, to be reported.
    kept = [not wanted or splits[cell] in (wanted, None) for cell in cells]
    sheet = replace(opened.sheet, table=replace(table, rows=tuple(compress(table.rows, kept))))
    read = _RowReader(replace(opened, sheet=sheet), scale, _source_names([path])[0], "").read()
    others = [
        Example(
            Path(row.cells[opened.roles["image"]]),
            UNKNOWN,
            row.cells[opened.roles["source"]] if "source" in opened.roles else read.source,
            row.number,
            patient=row.cells[opened.roles["patient"]] if "patient" in opened.roles else "",
            group=row.cells[opened.roles["group"]] if "group" in opened.roles else "",
            split=splits[cell] or "",
        )
        for row, cell, keep in zip(table.rows, cells, kept, strict=True)
        if not keep
    ]
    rows = [*read.examples, *others]
    found = find_leaks(link_groups(rows, [()] * len(rows)), [each.split for each in rows])
    leaks = {
        rows[i]: f"its patient or group is in {rows[j].split} too, in row {rows[j].row}"
        for i, j in found.items()
        if i < len(read.examples)
    }
    return replace(read, other_splits=len(others), leaks=leaks)


def _photos_of(path: Path, images: Path | None) -> PhotoIndex:
    if images is not None and not images.is_dir():
        raise RetigradeError(f"--images {images} is not a folder. Check the path.")
    return PhotoIndex(path if path.is_dir() else images or path.parent)


def _scale_of(opened: Sequence[_Opened], labelling: Labelling) -> Scale:
    for i, name in enumerate(labelling.targets):
        if all(each.labels[i] is None for each in opened):
            hint = suggestion(name, (cell for each in opened for cell in each.sheet.table.header))
            raise RetigradeError(f"No table has a column '{name}'. Check --target.{hint}")
    columns = [(each.sheet.table, at) for each in opened for at in each.labels if at is not None]
    return find_scale(
        labelling,
        [table.header[place] for table, place in columns],
        [row.cells[place] for table, place in columns for row in table.rows if row.cells[place]],
    )


def _open(path: Path, labelling: Labelling, photos: PhotoIndex) -> _Opened:
    sheet = open_labels(path, labelling, photos)
    header, targets = sheet.table.header, labelling.targets
    roles = find_roles(path, header, ("image", "patient", "eye", "group", "split"))
    if "image" not in roles:
        raise missing_column(path, header, ["image"], "Name the column of file names 'image'.")
    if dates := columns_named(header, "date"):
        roles["date"] = dates[0]
    if header[-len(_MANIFEST_ENDING) :] == _MANIFEST_ENDING:
        roles["source"] = header.index("source")
    remedy = "Name the column of labels 'grade', or choose one with --target."
    if targets:
        remedy = f"Check --target.{suggestion(targets[0], header)}"
    found = [columns_named(header, name) for name in targets] or [columns_for(header, "label")]
    labels = tuple(only_column(path, header, places, "label", remedy) for places in found)
    if all(place is None for place in labels):
        raise missing_column(path, header, targets or ["grade"], remedy)
    subgroups = []
    for name in labelling.subgroups:
        remedy = f"Check --subgroup.{suggestion(name, header)}"
        place = only_column(path, header, columns_named(header, name), "subgroup", remedy)
        if place is None:
            raise missing_column(path, header, [name], remedy)
        subgroups.append(place)
    return _Opened(path, sheet, photos, roles, labels, tuple(subgroups))


def _source_names(paths: Sequence[Path]) -> list[str]:
    """`aptos/labels.csv` is `aptos`, and `clinic.csv` is `clinic`."""
    names = [p.resolve().parent.name if p.stem == "labels" else p.resolve().stem for p in paths]
    return [f"{name}-{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]


def _by_source(table: LabelTable) -> list[LabelTable]:
    """A manifest may pool several sources."""
    sources = list(dict.fromkeys(example.source for example in table.examples)) or [table.source]
    return [
        replace(
            table,
            source=source,
            examples=tuple(example for example in table.examples if example.source == source),
            problems=table.problems if source == sources[0] else (),
        )
        for source in sources
    ]


class _RowReader:
    def __init__(self, opened: _Opened, scale: Scale, source: str, split: str) -> None:
        self.opened, self.scale, self.source, self.split = opened, scale, source, split
        self.header = opened.sheet.table.header
        self.problems: list[Problem] = []
        self.first_named: dict[Path, PureWindowsPath] = {}  # which reads both kinds of slash

    @cached_property
    def split_folders(self) -> set[str]:
        return set(map(split_named_in, self.opened.photos.folders))

    def read(self) -> LabelTable:
        path = self.opened.path
        examples: dict[Example, Example] = {}
        for row in self.opened.sheet.table.rows:
            if example := self._example(row):
                first = examples.setdefault(replace(example, row=0), example)
                if first is not example:
                    self._note("repeated_row", row, f"the same as row {first.row}", "", first.path)
        if not examples and not any(problem.kind in ERRORS for problem in self.problems):
            raise RetigradeError(
                f"{path} has no labelled row. Fill in its labels, or check --target."
            )
        taken = {self.header[place]: role for role, place in self.opened.roles.items()}
        taken |= {self.header[place]: "label" for place in self.opened.labels if place is not None}
        reading = "took " + ", ".join(f"'{name}' as {role}" for name, role in taken.items())
        if self.opened.sheet.reading:
            reading = f"read {self.opened.sheet.reading}; {reading}"
        if self.split:
            reading += f", and its name as the split {self.split}"
        found = tuple(examples.values())
        return LabelTable(path, self.source, self.scale.task, reading, found, tuple(self.problems))

    def _note(
        self, kind: str, row: Row, detail: str, remedy: str, path: Path | None = None
    ) -> None:
        self.problems.append(Problem(kind, self.opened.path, row.number, detail, remedy, path))

    def _example(self, row: Row) -> Example | None:
        cells = {role: row.cells[place] for role, place in self.opened.roles.items()}
        if any(row.cells[len(self.header) :]):
            remedy = "Put quotation marks around a cell that holds the separator."
            self._note("bad_row", row, "it has more cells than the header", remedy)
            return None
        values = [self._value(row, place) for place in self.opened.labels]
        if all(value == UNKNOWN for value in values):
            blank = all(place is None or not row.cells[place] for place in self.opened.labels)
            why = "has a blank label" if blank else "is marked as ungradable or unknown"
            self._note("unlabelled", row, f"'{cells['image']}' {why}", "")
            return None
        split = parse_split(cells["split"]) if cells.get("split") else self.split
        if split is None:
            detail = f"'{cells['split']}' is not a split"
            self._note("bad_row", row, detail, "Use train, val or test.")
        photo = self._photo(row, cells["image"], (split or "") if cells.get("split") else "")
        known = tuple(value for value in values if value is not None)
        if photo is None or split is None or len(known) < len(values):
            return None
        eye = parse_eye(cells.get("eye", ""))
        if cells.get("eye") and not eye:
            remedy = "Use left and right, L and R, or OS and OD."
            self._note("unknown_eye", row, f"'{cells['eye']}' is not an eye", remedy, photo)
        return Example(
            photo,
            known if self.scale.task.multilabel else known[0],
            cells.get("source") or self.source,
            row.number,
            patient=cells.get("patient", ""),
            eye=eye or "",
            group=cells.get("group", ""),
            split=split,
            table=self.opened.path,
            name=cells["image"],
            subgroups=tuple(row.cells[place] for place in self.opened.subgroups),
            date=self._date(row, cells.get("date", "")),
        )

    def _date(self, row: Row, cell: str) -> str | None:
        try:
            return datetime.fromisoformat(cell).date().isoformat() if cell else None
        except ValueError:
            self._note("unknown_date", row, f"'{cell}' is not a date", "Write it as 2026-03-31.")
            return None

    def _value(self, row: Row, place: int | None) -> int | None:
        if place is None or not row.cells[place]:
            return UNKNOWN
        value = self.scale.read(row.cells[place])
        if value is None:
            where = f" in '{self.header[place]}'" if len(self.opened.labels) > 1 else ""
            detail = f"'{row.cells[place]}'{where} is not a known label"
            self._note("unknown_label", row, detail, self.scale.remedy)
        return value

    def _photo(self, row: Row, name: str, split_given: str) -> Path | None:
        split = split_given or split_named_in(self.opened.path.stem)
        photos = self.opened.photos
        found = photos.find(name) if name else []
        # IDRiD and RFMiD use the same names in each split's folder.
        by_table = not split_given and name == PureWindowsPath(name).name
        if split and (len(found) > 1 or (by_table and split in self.split_folders)):
            places = {path: set(map(split_named_in, photos.folders_of(path))) for path in found}
            own = [path for path in found if split in places[path]]
            found = own or [path for path in found if not any(places[path]) or not by_table]
        if not found:
            remedy = (
                f"Put the photographs under {photos.folder}, or name their folder with --images."
            )
            self._note("missing", row, f"the photograph '{name}' is missing", remedy)
            return None
        if len(found) > 1:
            remedy = "Give the folder and extension of a name that several files share."
            self._note("ambiguous", row, f"'{name}' could be {found[0]} or {found[1]}", remedy)
            return None
        first = self.first_named.setdefault(found[0], typed := PureWindowsPath(name))
        if len({first.parent.name.casefold(), typed.parent.name.casefold()} - {""}) > 1:
            detail = f"'{name}' and '{first.as_posix()}' both lead to {found[0]}"
            remedy = "Give --images the folder that holds all the folders which the table names."
            self._note("ambiguous", row, detail, remedy)
            return None
        return found[0]
