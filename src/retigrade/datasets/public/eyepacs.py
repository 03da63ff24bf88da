"""EyePACS, and the sets that label its photographs anew under another header, such as EyeQ."""

from retigrade.datasets.public.names import with_patients_from_names
from retigrade.datasets.sheet import Sheet

_SPLITS = {"Public": "val", "Private": "test"}


def adapt(sheet: Sheet) -> Sheet:
    usage = sheet.column("Usage")
    if usage and set(usage) <= _SPLITS.keys() and not sheet.has("split"):
        sheet = sheet.with_columns({"split": [_SPLITS[cell] for cell in usage]})
        sheet = sheet.read_as("'Usage' as the split")
    return with_patients_from_names(sheet, r"(?P<patient>\d+)_(?P<eye>left|right)", "EyePACS")
