"""An adapter for each public set that is not an ordinary table.

An adapter knows its set by the header or the photographs' names, and returns any other sheet as it
was. APTOS, IDRiD and RFMiD are ordinary tables, and need none.
"""

from collections.abc import Callable

from retigrade.datasets.public import ddr, deepdrid, eyepacs, messidor, messidor2, odir
from retigrade.datasets.sheet import Sheet

ADAPTERS: dict[str, Callable[[Sheet], Sheet]] = {
    "DDR": ddr.adapt,
    "DeepDRiD": deepdrid.adapt,
    "EyePACS": eyepacs.adapt,
    "Messidor": messidor.adapt,
    "Messidor-2": messidor2.adapt,
    "ODIR-5K": odir.adapt,
}


def adapted(sheet: Sheet) -> Sheet:
    for adapt in ADAPTERS.values():
        sheet = adapt(sheet)
    return sheet
