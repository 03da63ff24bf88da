"""Calibrate on a random half of the patients, and measure on the other half, many times over.

python benchmarks/calibration_halves.py eyepacs/labels.csv --split val
"""

import argparse
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

import retigrade
from retigrade.evaluation import score
from retigrade.evaluation.calibration.fitting import fit, regraded
from retigrade.evaluation.calibration.sufficiency import check_labels
from retigrade.evaluation.cases.study import study_models
from retigrade.evaluation.cases.tabulating import tabulate
from retigrade.evaluation.cohort.reference import Design
from retigrade.evaluation.cohort.sample import Sample
from retigrade.models import Description
from retigrade.reporter import LogReporter

_SHOWN = ("sensitivity", "sensitivity_graded", "specificity", "ece", "referable_ece")


def part(sample: Sample, chosen: np.ndarray) -> Sample:
    return replace(sample, found=list(compress(sample.found, chosen)), missing=[])


def figures(described: Description, sample: Sample) -> list[float]:
    values = score(tabulate(regraded(sample, described)), sample.task, intervals=False).values
    return [values[name, None] for name in _SHOWN]


def report(parent: Description, sample: Sample, asked: float, halves: int) -> None:
    by, group_of = sample.by, [row.group for row in sample.found]
    rng, groups, before, after = np.random.default_rng(0), np.unique(group_of), [], []
    for _ in range(halves):
        first = np.isin(group_of, rng.permutation(groups)[: len(groups) // 2])
        try:
            check_labels(part(sample, first), asked)
        except retigrade.RetigradeError:  # too few positives, which is counted below
            continue
        fitted = fit(parent, part(sample, first), asked).described
        before.append(figures(parent, part(sample, ~first)))
        after.append(figures(fitted, part(sample, ~first)))
    print(f"By {by}, for a sensitivity of {asked}; {halves - len(after)} of {halves} were refused.")
    for name, old, new in zip(_SHOWN, np.transpose(before), np.transpose(after), strict=False):
        low, high = np.percentile(new, [2.5, 97.5])
        print(f"  {name:19} {old.mean():.3f} before, {new.mean():.3f} after ({low:.3f}-{high:.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--split")
    parser.add_argument("--model", default="dr")
    parser.add_argument("--sensitivity", type=float, default=0.9)
    parser.add_argument("--halves", type=int, default=200)
    parser.add_argument("--no-gate", action="store_true")
    options = parser.parse_args()

    grader, reporter = retigrade.load(options.model, gate=not options.no_gate), LogReporter()
    parent = grader.folder.description
    design = Design(options.labels, split=options.split, keep_leaks=True)
    sample = study_models({options.model: grader}, design, reporter).sample
    for by in ("photo", "patient") if sample.found[0].example.patient else ("photo",):
        report(parent, replace(sample, by=by), options.sensitivity, options.halves)


if __name__ == "__main__":
    main()
