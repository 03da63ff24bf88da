"""DDR: a name and a label in each row, where 5 is ungradable and not worse than 4."""

from dataclasses import replace

from retigrade.datasets.sheet import Sheet
from retigrade.tables import Row


def adapt(sheet: Sheet) -> Sheet:
    if sheet.headed or sheet.labelling.label_map or sheet.labelling.kind:
        return sheet
    labels = set(sheet.column(sheet.labelling.label_column))
    # On a scale from 1 to 5, it would be the worst eyes that were left out.
    if "5" not in labels or labels - {""} == set("12345"):
        return sheet
    rows = tuple(
        Row(row.number, (row.cells[0], "U")) if row.cells[1] == "5" else row
        for row in sheet.table.rows
    )
    sheet = replace(sheet, table=replace(sheet.table, rows=rows))
    return sheet.read_as("5 as ungradable, as DDR has it")
