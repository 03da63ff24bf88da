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


def find_covariates(header: Sequence[str]) -> dict[str, int]:
    """The position of each that the header has, under the first of its names that is there."""
    found = {
        covariate: [place for name in names for place in columns_named(header, name)]
        for covariate, names in (OF_PARTICIPANTS | {OEDEMA_RISK: OEDEMA_NAMES}).items()
    }
    return {covariate: places[0] for covariate, places in found.items() if places}
