"""Grade a labelled set with `retigrade grade`, and print the figures for a model card.

python benchmarks/accuracy.py aptos/labels.csv --split test
python benchmarks/accuracy.py odir/labels.csv --split test --model diseases
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from retigrade.cli.models import show_figures
from retigrade.datasets import Labelling, link_groups, read_labels
from retigrade.evaluation import Predictions, measure
from retigrade.models import UNKNOWN, Task, open_model
from retigrade.tables import read_table


def graded(files: list[Path], model: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "rows.json"
        command = [sys.executable, "-m", "retigrade", "grade", "--no-gate", "-o", output]
        subprocess.run([*command, "--model", model, *files], check=True, stdout=subprocess.DEVNULL)
        rows = json.loads(output.read_text(encoding="utf-8"))
    if ungraded := [row["path"] for row in rows if row["status"] != "graded"]:
        sys.exit(f"These got no grade: {', '.join(ungraded)}")
    return rows


def label_of(row: dict, task: Task) -> int | list[bool]:
    if not task.multilabel:
        return task.keys.index(str(row["label"]))
    return [key in row["label"].split(";") for key in task.keys]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--model", default="dr")
    options = parser.parse_args()

    task = open_model(options.model).description.task
    header = read_table(options.labels, len).header
    targets = tuple(key for key in task.keys if task.multilabel and key in header)
    (table,) = read_labels([options.labels], Labelling(targets, task.kind))
    examples = [example for example in table.examples if options.split in (None, example.split)]
    truth = [example.label for example in examples]
    if task.multilabel:
        given = [dict(zip(targets, flags, strict=True)) for flags in truth]
        truth = [[flags.get(key, UNKNOWN) for key in task.keys] for flags in given]
    rows = graded([example.path for example in examples], options.model)
    columns = ["p_refer" if key == task.overall else f"p_{key}" for key in task.keys]
    predictions = Predictions(
        truth=np.array(truth),
        labels=np.array([label_of(row, task) for row in rows]),
        probabilities=np.array([[row[column] for column in columns] for row in rows]),
        p_refer=np.array([row["p_refer"] for row in rows]),
        refer=np.array([row["decision"] == "refer" for row in rows]),
        groups=np.array(link_groups(examples, [()] * len(examples))),
    )
    figures = measure(predictions, task, table.source, options.split or "all")
    show_figures([figures], task)
    print("confusion:", figures.confusion)


if __name__ == "__main__":
    main()
