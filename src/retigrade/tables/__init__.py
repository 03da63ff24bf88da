"""Read and write tables."""

from retigrade.tables.read import Row, Table, header_key, read_table
from retigrade.tables.write import check_output, write_table

__all__ = ["Row", "Table", "check_output", "header_key", "read_table", "write_table"]
