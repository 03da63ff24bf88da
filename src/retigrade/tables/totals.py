"""Rows that speak of a table and not of a photograph: its totals and its units."""

import re
from dataclasses import replace

from retigrade.tables.columns import columns_for
from retigrade.tables.read import Row, Table

_NUMBER = r"[-+]?[\d.,' \N{NO-BREAK SPACE}]*\d ?%?"
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?(?:e| (?:of )?[a-z]+)?|sum|summe|gesamt|count|mean|average|合计)"
    rf"[ :=]*(?:\(?(?:n ?= ?)?{_NUMBER}\)?)?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"\(.*\)|\[.*\]|[-=_%#\N{EN DASH}\N{EM DASH}]+"
    r"|\d+ ?(?:-|\N{EN DASH}|\.\.|to) ?\d+|[a-z0-9]{1,5}/[a-z0-9]{1,5}|[dmy]+\W[dmy]+\W[dmy]+"
    r"|units?|text|string|name|file(?: ?name)?|id|number|integer|score|probability|years?|mm|px",
    re.IGNORECASE,
)


def without_totals(table: Table) -> tuple[Table, list[str]]:
    """The table less its total rows and a row of units, and a note that names each of them."""
    names = columns_for(table.header, "image")
    # Where the second row looks the same, such cells are this table's data.
    has_units = [_is_units(row) for row in table.rows[:2]] == [True, False]
    kept, notes = [], []
    for place, row in enumerate(table.rows):
        if place == 0 and has_units:
            notes.append(f"row {row.number} was left out as a row of units")
        elif _is_total(row, names):
            notes.append(f"row {row.number} was left out as a total")
        else:
            kept.append(row)
    return replace(table, rows=tuple(kept)), notes


def _is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in row.cells if cell)


def _is_total(row: Row, names: list[int]) -> bool:
    """A word such as `Total` among numbers. A patient called Sum has a photograph beside it."""
    words = []
    for cell in row.cells:
        if _TOTAL.fullmatch(cell):
            words.append(cell)
        elif cell and not re.fullmatch(_NUMBER, cell):
            return False
    if any("total" in word.casefold() for word in words):
        return True
    return bool(words) and all(row.cells[place] in ("", *words) for place in names)
