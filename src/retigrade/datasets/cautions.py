"""What a whole table leaves in doubt, though none of its rows is wrong."""

from collections.abc import Iterator, Sequence

from retigrade.datasets.labels import LabelTable
from retigrade.errors import listing
from retigrade.models import RETINOPATHY


def cautions(tables: Sequence[LabelTable]) -> Iterator[str]:
    for table in tables:
        yield from _of_patients(table)
    yield from _of_scale(tables)


def _of_patients(table: LabelTable) -> Iterator[str]:
    rows = [f"row {e.row}: {e.name}" for e in table.examples if not e.patient and not e.group]
    risk = "so two photographs of one patient may be in different splits"
    if rows and len(rows) == len(table.examples):
        yield f"{table.path} names no 'patient' or 'group', {risk}. Add one if patients recur."
    elif rows:
        yield f"{table.path} has rows without a patient, {risk} ({len(rows)}):{listing(rows, 5)}"


def _of_scale(tables: Sequence[LabelTable]) -> Iterator[str]:
    labels = {example.label for table in tables for example in table.examples}
    if labels and tables[0].task.classes == RETINOPATHY.classes and 4 not in labels:
        yield (
            "The labels are read on the international scale of 0 to 4, and no row has grade 4. If "
            "they are on another scale, list its grades in --label-map and give --refer-from."
        )
