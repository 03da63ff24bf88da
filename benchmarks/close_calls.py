"""How many photographs are close calls for a model, and how many views that costs.

    python benchmarks/close_calls.py LABELS --model diseases

The table needs `image` and `split`, and its photographs in `images/`.
"""

import argparse
import csv
from pathlib import Path
from unittest.mock import Mock

import numpy as np

import retigrade
from retigrade.retina import read_crop


def views_taken(model, file):
    model.runtime.run.reset_mock()
    model.run(read_crop(file, model.runtime.size))
    return model.runtime.run.call_count


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("table", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--model", default="dr")
    arguments = parser.parse_args()
    model = retigrade.load(arguments.model, gate=False, lesions=False)
    model.runtime.run = Mock(wraps=model.runtime.run)
    with arguments.table.open(newline="", encoding="utf-8") as file:
        names = [row["image"] for row in csv.DictReader(file) if row["split"] == arguments.split]
    folder = arguments.table.parent / "images"
    views = np.array([views_taken(model, folder / name) for name in names])
    print(f"{(views > 1).sum()} of {len(views)} photographs are close calls.")
    print(f"A photograph takes {views.mean():.2f} views on average.")


if __name__ == "__main__":
    main()
