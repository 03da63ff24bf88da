"""Grade a labelled set with `retigrade grade`, and print a row for a model card.

python benchmarks/accuracy.py aptos/labels.csv --split test
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from retigrade.datasets import Scale, link_groups, read_labels
from retigrade.evaluation import Predictions, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--model", default="dr")
    options = parser.parse_args()

    scale = Scale.of({})
    (table,) = read_labels([options.labels], scale)
    examples = [example for example in table.examples if options.split in (None, example.split)]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "rows.json"
        command = [sys.executable, "-m", "retigrade", "grade", "--no-gate", "-o", output]
        files = [example.path for example in examples]
        subprocess.run([*command, "--model", options.model, *files], check=True, stdout=sys.stderr)
        rows = json.loads(output.read_text(encoding="utf-8"))
    if ungraded := [row["path"] for row in rows if row["status"] != "graded"]:
        sys.exit(f"These got no grade: {', '.join(ungraded)}")

    predictions = Predictions(
        truth=np.array([example.grade for example in examples]),
        labels=np.array([row["label"] for row in rows]),
        p_refer=np.array([row["p_refer"] for row in rows]),
        refer=np.array([row["decision"] == "refer" for row in rows]),
        groups=np.array(link_groups(examples, [()] * len(examples))),
    )
    figures = measure(predictions, scale.task, table.source, options.split or "all")
    for estimates in (figures.metrics.values(), figures.recall):
        cells = [
            "undefined" if e.value is None else f"{e.value:.3f} ({e.low:.3f}-{e.high:.3f})"
            for e in estimates
        ]
        print(f"| {figures.source} {figures.split} | {len(rows)} | {' | '.join(cells)} |")
    print("confusion, a row for each true grade:", figures.confusion)


if __name__ == "__main__":
    main()
