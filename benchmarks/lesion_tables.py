"""Write the tables that the bundled lesion model learns from, beside IDRiD's and DIARETDB1's own.

    python benchmarks/lesion_tables.py DATA ODIR_SHEET OUT

DATA has a folder for each set, with `labels.csv` and `images`. ODIR_SHEET is ODIR's `full_df.csv`.
"""

import csv
import re
import sys
from pathlib import Path

from retigrade.models.lesions import LESIONS
from retigrade.tables import write_table

# Findings that are bright or spotted, and are none of the four lesions.
LOOKALIKES = {
    "drusen",
    "dry age-related macular degeneration",
    "pathological myopia",
    "myelinated nerve fibers",
    "macular epiretinal membrane",
    "epiretinal membrane",
    "tessellated fundus",
    "lens dust",
}


def rows_of(table: Path) -> list[dict[str, str]]:
    with table.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def without_test(folder: Path) -> list[dict[str, str]]:
    return [
        row | {"image": str(folder.resolve() / "images" / row["image"])}
        for row in rows_of(folder / "labels.csv")
        if row["split"] != "test"
    ]


def main(data: Path, odir_sheet: Path, out: Path) -> None:
    lookalikes = {
        row[f"{side}-Fundus"]
        for row in rows_of(odir_sheet)
        for side in ("Left", "Right")
        if row["Diabetes"] == "0"  # no retinopathy in either eye
        and (words := set(re.split(r"\s*[,\uff0c]\s*", row[f"{side}-Diagnostic Keywords"])))
        and words <= LOOKALIKES
        and words != {"lens dust"}
    }
    odir = without_test(data / "odir")
    tables = {
        "paraguay": without_test(data / "paraguay"),
        "deepdrid": without_test(data / "deepdrid"),
        "odir": [row for row in odir if row["grade"]],
        "odir-lookalikes": [
            row | dict.fromkeys(LESIONS, "0")
            for row in odir
            if Path(row["image"]).name in lookalikes
        ],
        # All in val: these only choose the thresholds.
        "mexico": [
            row | {"grade": "0"}
            for row in without_test(data / "mexico")
            if (row["retinopathy"], row["oedema"]) == ("none", "0")
        ],
    }
    for name, rows in tables.items():
        write_table(out / f"{name}.csv", rows)
        print(f"{name}: {len(rows)} rows")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
