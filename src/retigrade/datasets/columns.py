"""Which column of a sheet holds what. A doubt is refused, never settled by a guess."""

from dataclasses import dataclass

from retigrade.datasets.covariates import find_covariates
from retigrade.datasets.sheet import Sheet, label_columns
from retigrade.errors import suggestion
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
class Columns:
    roles: dict[str, int]  # `image` is always there
    labels: tuple[int | None, ...]  # None for a finding that this table lacks
    subgroups: tuple[int, ...]
    covariates: dict[str, int]

    def cell(self, row: Row, role: str) -> str:
        return row.cells[self.roles[role]] if role in self.roles else ""

    def describe(self, header: tuple[str, ...]) -> str:
        taken = {header[place]: role for role, place in self.roles.items()}
        taken |= {header[place]: "label" for place in self.labels if place is not None}
        return "took " + ", ".join(f"'{name}' as {role}" for name, role in taken.items())


def find_columns(sheet: Sheet) -> Columns:
    path, header = sheet.path, sheet.table.header
    roles = find_roles(path, header, ("image", "patient", "eye", "group", "split"))
    if "image" not in roles:
        raise missing_column(path, header, ["image"], "Name the column of file names 'image'.")
    if len(dates := columns_for(header, "date")) == 1:
        roles["date"] = dates[0]
    if header[-len(_MANIFEST_ENDING) :] == _MANIFEST_ENDING:
        roles["source"] = header.index("source")
    subgroups = tuple(_subgroup(sheet, name) for name in sheet.labelling.subgroups)
    labels = _labels(sheet)
    covariates = {name: at for name, at in find_covariates(header).items() if at not in labels}
    return Columns(roles, labels, subgroups, covariates)


def _labels(sheet: Sheet) -> tuple[int | None, ...]:
    path, header, targets = sheet.path, sheet.table.header, sheet.labelling.targets
    remedy = "Name the column of labels 'grade', or choose one with --target."
    if targets:
        remedy = f"Check --target.{suggestion(targets[0], header)}"
    found = label_columns(header, targets)
    labels = tuple(only_column(path, header, places, "label", remedy) for places in found)
    if all(place is None for place in labels):
        raise missing_column(path, header, targets or ["grade"], remedy)
    return labels


def _subgroup(sheet: Sheet, name: str) -> int:
    path, header = sheet.path, sheet.table.header
    remedy = f"Check --subgroup.{suggestion(name, header)}"
    place = only_column(path, header, columns_named(header, name), "subgroup", remedy)
    if place is None:
        raise missing_column(path, header, [name], remedy)
    return place
