"""The one reader: each row of a sheet gives an example, or a problem that names the row."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from retigrade.datasets.columns import Columns
from retigrade.datasets.dates import dates_of
from retigrade.datasets.example import Example
from retigrade.datasets.photographs import Photographs
from retigrade.datasets.problems import Problem, RowError
from retigrade.datasets.sheet import Sheet
from retigrade.datasets.splits import parse_split
from retigrade.datasets.tasks import Scale
from retigrade.models import UNKNOWN
from retigrade.photos import is_destroyed_id, parse_eye, patient_id
from retigrade.tables import Row


class RowReader:
    """`source` and `split` are those of a row that names none."""

    def __init__(
        self,
        sheet: Sheet,
        columns: Columns,
        scale: Scale,
        source: str,
        split: str = "",
        *,
        keeps_unlabelled: bool = False,
    ) -> None:
        self._keeps_unlabelled = keeps_unlabelled
        self._sheet, self._columns, self.scale = sheet, columns, scale
        self.source, self._split = source, split
        photos = sheet.photos.copied_from(sheet.column_for("image"))
        self._photographs = Photographs(sheet.path, photos)
        self.problems: list[Problem] = []
        self.missing: list[Example] = []  # sound rows but for their file, with the name as `path`
        rows = sheet.table.rows
        self.dates = dates_of(sheet, [patient_id(columns.cell(r, "patient")) or "" for r in rows])
        self._days = dict(zip(rows, self.dates.days, strict=True))
        if self.dates.matters:
            self.problems.append(Problem("unknown_date", sheet.path, None, self.dates.doubt))

    def read(self, rows: Iterable[Row]) -> tuple[Example, ...]:
        examples: dict[Example, Example] = {}
        for row in rows:
            if example := self._example(row):
                first = examples.setdefault(replace(example, row=0), example)
                if first is not example:
                    self._note("repeated_row", row, f"the same as row {first.row}", "", first.path)
        return tuple(examples.values())

    def outline(self, row: Row) -> Example:
        """Whose a row is and where it belongs, without its label or its file."""
        cell = self._columns.cell
        return Example(
            Path(),
            UNKNOWN,
            cell(row, "source") or self.source,
            row.number,
            patient=patient_id(cell(row, "patient")) or "",
            group=cell(row, "group"),
            split=parse_split(cell(row, "split")) or self._split,
            table=self._sheet.path,
            name=cell(row, "image"),
            subgroups=tuple(row.cells[place] for place in self._columns.subgroups),
            date=self._days[row],
            covariates={name: row.cells[at] for name, at in self._columns.covariates.items()},
        )

    def located(self, row: Row) -> Example:
        """The outline, with the row's file if it has just one."""
        outline = self.outline(row)
        files = self._photographs.candidates(outline.name, outline.split)
        return replace(outline, path=files[0]) if len(files) == 1 else outline

    def _example(self, row: Row) -> Example | None:
        """All that is wrong with the row is noted, not just the first thing."""
        if any(row.cells[len(self._sheet.table.header) :]):
            remedy = "Put quotation marks around a cell that holds the separator."
            self._note("bad_row", row, "it has more cells than the header", remedy)
            return None
        before, outline = len(self.problems), self.outline(row)
        values = [self._value(row, place) for place in self._columns.labels]
        if all(value == UNKNOWN for value in values) and not self._keeps_unlabelled:
            blank = all(place is None or not row.cells[place] for place in self._columns.labels)
            why = "has a blank label" if blank else "is marked as ungradable or unknown"
            self._note("unlabelled", row, f"'{outline.name}' {why}", "")
            return None
        split = self._columns.cell(row, "split")
        if split and not parse_split(split):
            self._note("bad_row", row, f"'{split}' is not a split", "Use train, val or test.")
        with self._noting(row):
            _check_ids(outline)
        photo = Path(outline.name)
        with self._noting(row):
            photo = self._photographs.find(outline.name, parse_split(split) or "")
        faults = [problem.kind for problem in self.problems[before:]]
        if faults and faults != ["missing"]:
            return None
        known = tuple(value for value in values if value is not None)
        label = known if self.scale.task.multilabel else known[0]
        example = replace(outline, path=photo, label=label, eye=self._eye(row, photo))
        if faults:
            self.missing.append(example)
            return None
        return example

    def _value(self, row: Row, place: int | None) -> int | None:
        if place is None or not row.cells[place]:
            return UNKNOWN
        value = self.scale.read(row.cells[place])
        if value is None:
            header = self._sheet.table.header
            where = f" in '{header[place]}'" if len(self._columns.labels) > 1 else ""
            detail = f"'{row.cells[place]}'{where} is not a known label"
            self._note("unknown_label", row, detail, self.scale.remedy)
        return value

    def _eye(self, row: Row, photo: Path) -> str:
        cell = self._columns.cell(row, "eye")
        eye = parse_eye(cell)
        if cell and not eye:
            remedy = "Use left and right, L and R, or OS and OD."
            self._note("unknown_eye", row, f"'{cell}' is not an eye", remedy, photo)
        return eye or ""

    @contextmanager
    def _noting(self, row: Row) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            self._note(error.kind, row, error.detail, error.remedy)

    def _note(
        self, kind: str, row: Row, detail: str, remedy: str, path: Path | None = None
    ) -> None:
        self.problems.append(Problem(kind, self._sheet.path, row.number, detail, remedy, path))


def _check_ids(example: Example) -> None:
    for role, cell in (("patient", example.patient), ("group", example.group)):
        if is_destroyed_id(cell):
            raise RowError.destroyed(role, cell)
