"""The day of each row's examination, which tells one patient's visits apart."""

from collections import defaultdict
from collections.abc import Sequence

from retigrade.datasets.sheet import Sheet
from retigrade.tables import Dates, columns_for, read_dates


def dates_of(sheet: Sheet, patients: Sequence[str]) -> Dates:
    """For each row. A doubt is returned and not raised, since training needs no dates."""
    header, rows = sheet.table.header, sheet.table.rows
    places = columns_for(header, "date")
    if len(places) < 2:
        cells = sheet.column_for("date") or [""] * len(rows)
        return read_dates(cells, patients, [f"row {row.number}" for row in rows])
    visits = defaultdict(set)
    for row, patient in zip(rows, patients, strict=True):
        if patient:
            visits[patient].add(tuple(row.cells[place] for place in places))
    names = " and ".join(f"'{header[place]}'" for place in places)
    doubt = f"the date could be in columns {names}. Name only the right one 'date'."
    return Dates([None] * len(rows), doubt, any(len(own) > 1 for own in visits.values()))
