"""Read and write tables, and find their columns."""

from retigrade.tables.columns import (
    columns_for,
    columns_named,
    find_roles,
    missing_column,
    only_column,
    paired_columns,
)
from retigrade.tables.dates import Dates, read_dates
from retigrade.tables.formulas import unguarded
from retigrade.tables.read import Row, Table, header_key, read_table
from retigrade.tables.totals import without_totals
from retigrade.tables.write import FileInUseError, check_output, write_table

__all__ = [
    "Dates",
    "FileInUseError",
    "Row",
    "Table",
    "check_output",
    "columns_for",
    "columns_named",
    "find_roles",
    "header_key",
    "missing_column",
    "only_column",
    "paired_columns",
    "read_dates",
    "read_table",
    "unguarded",
    "without_totals",
    "write_table",
]
