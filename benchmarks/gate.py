"""What the quality gate lets through, with 95% intervals.

python benchmarks/gate.py FOLDER
python benchmarks/gate.py LABELS --split test

A table needs `image`, `split`, `group` and `quality`, and its photographs in `images/`.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from retigrade.grading.gate import Gate, Verdict
from retigrade.models import open_model
from retigrade.photos import find_files
from retigrade.retina import NoFieldOfViewError, read_crop


def judge(gate, file):
    try:
        return gate.judge(read_crop(Path(file), gate.size))
    except NoFieldOfViewError:
        return Verdict("ungradable", 0.0)


def report(name, verdicts):
    statuses = Counter(verdict.status for verdict in verdicts)
    share = binomtest(statuses["graded"], len(verdicts))
    low, high = share.proportion_ci(method="wilson")
    print(f"{name}: graded {share.statistic:.3f} ({low:.3f}-{high:.3f}), {dict(statuses)}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--gate", default="gate")
    arguments = parser.parse_args()
    gate = Gate(open_model(arguments.gate))
    if arguments.path.is_dir():
        report("all", [judge(gate, file) for file in find_files(str(arguments.path))])
        return
    with arguments.path.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == arguments.split]
    verdicts = np.array([judge(gate, arguments.path.parent / "images" / r["image"]) for r in rows])
    quality, groups = (np.array([row[key] for row in rows]) for key in ("quality", "group"))
    report("all", verdicts)
    for label in sorted(set(quality) - {""}):
        report(label, verdicts[quality == label])

    def auc(index):
        return roc_auc_score(quality[index] != "reject", [v.quality for v in verdicts[index]])

    known = quality != ""
    patients = [np.flatnonzero(known & (groups == group)) for group in sorted(set(groups[known]))]
    draws = np.random.default_rng(0).integers(len(patients), size=(1000, len(patients)))
    resampled = [auc(np.concatenate([patients[i] for i in draw])) for draw in draws]
    low, high = np.percentile(resampled, [2.5, 97.5])
    print(f"AUC for reject: {auc(known):.3f} ({low:.3f}-{high:.3f})")


if __name__ == "__main__":
    main()
