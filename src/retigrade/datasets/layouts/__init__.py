"""The ordinary forms that labels come in: tables with a header or without, and class folders."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from retigrade.datasets.labelling import Labelling
from retigrade.datasets.layouts.class_folders import from_class_folders
from retigrade.datasets.layouts.eyes import one_row_each
from retigrade.datasets.layouts.headerless import without_header
from retigrade.datasets.sheet import Sheet, label_columns
from retigrade.photos import EYE_WORDS, PhotoIndex
from retigrade.tables import (
    columns_for,
    columns_named,
    header_key,
    paired_columns,
    read_table,
    without_totals,
)

__all__ = ["one_row_each", "open_sheet", "with_id_as_image"]


def open_sheet(path: Path, labelling: Labelling, photos: PhotoIndex) -> Sheet:
    if path.is_dir():
        return from_class_folders(path, labelling, photos)
    table = read_table(path, lambda row: _header_score(row, labelling.targets))
    sheet = Sheet(path, table, photos, labelling)
    if not _header_score(table.header, labelling.targets):
        sheet = without_header(sheet) or sheet
    table, notes = without_totals(sheet.table)
    return replace(sheet, table=table, readings=(*sheet.readings, *notes))


def with_id_as_image(sheet: Sheet) -> Sheet:
    """Not beside a column such as `Image No`, where an `ID` may be a mere row number."""
    header = sheet.table.header
    hinted = any(re.search("image|photo|file", header_key(name)) for name in header)
    if hinted or columns_for(header, "image") or not sheet.has("id"):
        return sheet
    return sheet.renamed("id", "image").read_as("'ID' as 'image'")


def _header_score(row: Sequence[str], targets: Sequence[str]) -> int:
    """Whether a row names the photographs, plus whether the labels. A single cell is a title."""
    if len(row) < 2:
        return 0
    if paired_columns(row, EYE_WORDS):
        return 2
    names_photographs = bool(columns_for(row, "image") or columns_named(row, "id"))
    return names_photographs + any(label_columns(row, targets))
