"""The first Messidor, whose grades from 0 to 3 count lesions and are not the international ones."""

from dataclasses import replace

from retigrade.datasets.public.names import match_names
from retigrade.datasets.sheet import Sheet, label_columns
from retigrade.errors import RetigradeError
from retigrade.models import Task
from retigrade.tables import columns_for

_SCALE = Task(
    classes=(
        "no microaneurysm and no haemorrhage",
        "up to 5 microaneurysms and no haemorrhage",
        "6 to 14 microaneurysms, or up to 4 haemorrhages",
        "more of either, or new vessels",
    ),
    refer_from=2,
    urgent_from=3,
)


def adapt(sheet: Sheet) -> Sheet:
    labelling = sheet.labelling
    if labelling.label_map or labelling.kind not in (None, "ordinal") or not _has_its_grades(sheet):
        return sheet
    if labelling.model and len(labelling.model.classes) != len(_SCALE.classes):
        raise RetigradeError(
            f"{sheet.path} has Messidor's grades from 0 to 3, where 3 includes new vessels, and "
            "the model has another scale. Say in --label-map which of its classes each grade is, "
            "or give 0=0,1=0,2=1,3=1 to score only whether to refer."
        )
    return replace(sheet, scale=_SCALE).read_as("the grades on Messidor's own scale, from 0 to 3")


def _has_its_grades(sheet: Sheet) -> bool:
    header = sheet.table.header
    if label_columns(header, sheet.labelling.targets) != [columns_for(header, "label")]:
        return False
    if sheet.has("Ophthalmologic department", "Retinopathy grade"):
        return True
    # Messidor-2 has some of the same photographs as PNG files, on the international scale.
    own_names = match_names(sheet, r"\d{8}_\d+_\d{4}_PP\.tif")
    labels = set(sheet.column_for("label")) - {""}
    in_range = labels <= set(_SCALE.keys) and not labels <= {"0", "1"}
    return bool(own_names) and in_range and not sheet.has("adjudicated_dr_grade")
