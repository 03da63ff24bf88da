"""A table of just a file name and a label in each row."""

from collections.abc import Sequence
from dataclasses import replace

from retigrade.datasets.sheet import Sheet
from retigrade.errors import RetigradeError
from retigrade.tables import Row, Table, read_table


def without_header(sheet: Sheet) -> Sheet | None:
    """None if the first row may be a header after all."""

    def is_data(cells: Sequence[str]) -> bool:
        return len(cells) > 1 and bool(cells[1] and sheet.photos.find(cells[0]))

    table = read_table(sheet.path, is_data)
    if not is_data(table.header):
        return None
    above = [row for row in table.above if row.cells[1] or sheet.photos.find(row.cells[0])]
    rows = [*above, Row(table.header_row, table.header), *table.rows]
    top, *below = (row.cells[1] for row in rows)
    if above and top and not top.isdecimal() and top not in below:
        return None
    if any(any(row.cells[2:]) for row in rows):
        raise RetigradeError(
            f"{sheet.path} has no header and more than two columns, so it is not clear which holds "
            "the labels. Add a header row with 'image' and 'grade'."
        )
    table = Table(("image", sheet.labelling.label_column), tuple(rows))
    reading = "a file name and a label in each row, with no header"
    return replace(sheet, table=table, headed=False).read_as(reading)
