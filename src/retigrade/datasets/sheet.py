"""Labels on their way to the one form that is read: a header, and a row for each photograph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from retigrade.datasets.labelling import Labelling
from retigrade.models import Task
from retigrade.photos import EYE_WORDS, PhotoIndex
from retigrade.tables import Row, Table, columns_for, columns_named, header_key, paired_columns


@dataclass(frozen=True)
class Sheet:
    path: Path
    table: Table
    photos: PhotoIndex
    labelling: Labelling
    readings: tuple[str, ...] = ()  # how it was understood, where that is not plain
    headed: bool = True  # whether the header is the file's own
    scale: Task | None = None  # a public set's own

    def has(self, *names: str) -> bool:
        return all(columns_named(self.table.header, name) for name in names)

    def has_role(self, role: str) -> bool:
        return bool(columns_for(self.table.header, role))

    def column(self, name: str) -> list[str]:
        """Empty unless exactly one column has the name."""
        return self._cells(columns_named(self.table.header, name))

    def column_for(self, role: str) -> list[str]:
        """Empty unless exactly one column has the role."""
        return self._cells(columns_for(self.table.header, role))

    def _cells(self, places: Sequence[int]) -> list[str]:
        return [row.cells[places[0]] for row in self.table.rows] if len(places) == 1 else []

    def read_as(self, reading: str) -> Self:
        return replace(self, readings=(*self.readings, f"read {reading}"))

    def renamed(self, old: str, new: str) -> Self:
        header = (
            new if header_key(name) == header_key(old) else name for name in self.table.header
        )
        return replace(self, table=replace(self.table, header=tuple(header)))

    def with_columns(self, columns: Mapping[str, Sequence[str]]) -> Self:
        """They go before the others, so that a row's surplus cells stay past the header."""
        rows = tuple(
            Row(row.number, (*cells, *row.cells))
            for row, *cells in zip(self.table.rows, *columns.values(), strict=True)
        )
        table = replace(self.table, header=(*columns, *self.table.header), rows=rows)
        return replace(self, table=table)

    def with_patients(self, owners: Sequence[tuple[str, str]]) -> Self:
        """From each row's patient and eye. What the table says of the eye goes first."""
        columns = {"patient": [patient for patient, _ in owners]}
        if not self.has_role("eye") and not paired_columns(self.table.header, EYE_WORDS):
            columns["eye"] = [eye for _, eye in owners]
        return self.with_columns(columns)


def label_columns(header: Sequence[str], targets: Sequence[str]) -> list[list[int]]:
    """The columns that may hold each target, or else those that may hold the one label."""
    return [columns_named(header, name) for name in targets] or [columns_for(header, "label")]
