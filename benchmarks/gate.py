"""What the quality gate lets through, with 95% intervals, and its reasons for the rest.

    python benchmarks/gate.py LABELS... --split test

A table needs `image`, `split` and `group`, and its photographs in `images/`. Where it has `grade`,
`quality` or `good_quality`, their values are reported apart.
"""

import argparse
import csv
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from retigrade.cli.terminal import with_interval
from retigrade.errors import NotFundusError
from retigrade.evaluation.scoring.intervals import proportion
from retigrade.grading import overlapped
from retigrade.grading.gate import Gate, Verdict
from retigrade.models import open_model
from retigrade.retina import NoFieldOfViewError, read_crop

PARTS = {
    "grades 3 and 4": ("grade", ["3", "4"]),
    "good or usable": ("quality", ["good", "usable"]),
    "reject": ("quality", ["reject"]),
    "of good quality": ("good_quality", ["1"]),
}


def judge(gate, file):
    try:
        return gate.judge(read_crop(file, gate.size))
    except NotFundusError as error:
        return Verdict("not_fundus", 0.0, str(error))
    except NoFieldOfViewError as error:
        return Verdict("ungradable", 0.0, str(error))


def report(gate, table, split):
    with table.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    files = (table.parent / "images" / row["image"] for row in rows)
    verdicts = list(overlapped(partial(judge, gate), files))
    graded = np.array([verdict.status == "graded" for verdict in verdicts])
    groups = np.unique([row["group"] for row in rows], return_inverse=True)[1]
    parts = {"all": np.ones(len(rows), bool)}
    for name, (column, values) in PARTS.items():
        parts[name] = np.array([row.get(column) in values for row in rows])
    print(table)
    for name, part in parts.items():
        if part.any():
            estimate = with_interval(proportion(graded & part, part, groups))
            print(f"  {name}: {(graded & part).sum()} of {part.sum()} let through, {estimate}")
    for reason, count in Counter(each.reason for each in verdicts if each.reason).most_common():
        print(f"  {count}: {reason}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--gate", default="gate")
    arguments = parser.parse_args()
    gate = Gate(open_model(arguments.gate))
    for table in arguments.tables:
        report(gate, table, arguments.split)


if __name__ == "__main__":
    main()
