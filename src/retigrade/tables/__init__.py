"""Read and write tables, and find their columns."""

from retigrade.tables.columns import (
    columns_for,
    columns_named,
    find_roles,
    missing_column,
    only_column,
)
from retigrade.tables.read import Row, Table, header_key, read_table
from retigrade.tables.write import check_output, write_table

__all__ = [
    "Row",
    "Table",
    "check_output",
    "columns_for",
    "columns_named",
    "find_roles",
    "header_key",
    "missing_column",
    "only_column",
    "read_table",
    "write_table",
]
