"""Columns that are read wherever a table has them, to describe a study and to score oedema."""

from collections.abc import Sequence

from retigrade.tables import columns_named

OF_PARTICIPANTS = {
    "age": ("age", "patient age", "age (years)"),
    "sex": ("sex", "patient sex", "gender"),
    "ethnicity": ("ethnicity", "race"),
    "site": ("site", "centre", "center", "clinic"),
    "camera": ("camera", "device"),
}
OEDEMA_RISK = "oedema_risk"
OEDEMA_NAMES = (OEDEMA_RISK, "edema_risk", "Risk of macular edema")
# In the station's export: whether a label was given, or confirmed, without the model's answer.
INDEPENDENCE = ("blinded", "fit_for_validation")
_NAMES = OF_PARTICIPANTS | {OEDEMA_RISK: OEDEMA_NAMES} | {name: (name,) for name in INDEPENDENCE}


def find_covariates(header: Sequence[str]) -> dict[str, int]:
    """The position of each that the header has, under the first of its names that is there."""
    found = {
        covariate: [place for name in names for place in columns_named(header, name)]
        for covariate, names in _NAMES.items()
    }
    return {covariate: places[0] for covariate, places in found.items() if places}
