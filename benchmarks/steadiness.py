"""How often a photograph keeps its decision when it is mirrored, turned or compressed.

    python benchmarks/steadiness.py LABELS... --split test

A table needs `image`, `split` and `group`, and its photographs in `images/`.
"""

import argparse
import csv
import io
from pathlib import Path

import numpy as np
from PIL import Image

import retigrade
from retigrade.cli.terminal import with_interval
from retigrade.evaluation.scoring.intervals import proportion
from retigrade.photos import read_photo

CHANGES = ("mirrored", "turned by a quarter", "saved at JPEG quality 60")


def forms(files):
    """Each file, and then its `CHANGES`."""
    for file in files:
        photo, compressed = read_photo(file), io.BytesIO()
        Image.fromarray(photo).save(compressed, "JPEG", quality=60)
        yield from (file, photo[:, ::-1], np.rot90(photo), compressed.getvalue())


def report(model, table, split, every):
    with table.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split][::every]
    results = model.grade(forms(table.parent / "images" / row["image"] for row in rows))
    first, *others = np.reshape([result.decision for result in results], (len(rows), -1)).T
    groups = np.unique([row["group"] for row in rows], return_inverse=True)[1]
    decided = first != "retake"
    print(f"{table}: {decided.sum()} of {len(rows)} get refer or no_refer. These keep it:")
    for change, decisions in zip(CHANGES, others, strict=True):
        kept = (decisions == first) & decided
        retakes = ((decisions == "retake") & decided).sum()
        estimate = with_interval(proportion(kept, decided, groups))
        print(f"  {change}: {kept.sum()}, {estimate}; {retakes} become a retake")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--model", default="dr")
    parser.add_argument("--every", type=int, default=1, help="take every Nth row")
    arguments = parser.parse_args()
    model = retigrade.load(arguments.model)
    for table in arguments.tables:
        report(model, table, arguments.split, arguments.every)


if __name__ == "__main__":
    main()
