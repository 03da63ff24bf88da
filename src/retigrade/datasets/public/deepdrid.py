"""DeepDRiD: its training and validation tables, and the test set's `Challenge1_labels.xlsx`."""

from retigrade.datasets.public.names import with_patients_from_names
from retigrade.datasets.sheet import Sheet


def adapt(sheet: Sheet) -> Sheet:
    if sheet.has("image_id", "image_path", "patient_DR_Level"):
        sheet = sheet.renamed("image_path", "")  # its paths do not match its folders
    if sheet.has("image_id", "DR_Levels") and not sheet.labelling.targets:
        sheet = sheet.renamed("DR_Levels", "DR_Level")
    return with_patients_from_names(sheet, r"(?P<patient>\d+)_(?P<eye>[lr])\d", "DeepDRiD")
