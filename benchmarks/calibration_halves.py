"""Calibrate on a random half of the patients, and measure on the other half, many times over.

python benchmarks/calibration_halves.py eyepacs/labels.csv --split val
"""

import argparse
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

import retigrade
from retigrade.datasets import Labelling
from retigrade.evaluation.answers import Answers, ask_models
from retigrade.evaluation.cases import gather
from retigrade.evaluation.fitting import answered_by, fit
from retigrade.evaluation.leaks import with_fingerprints
from retigrade.evaluation.reference import read_reference
from retigrade.evaluation.sample import sample_of, with_groups
from retigrade.evaluation.scorer import Scorer
from retigrade.models import Description, Task
from retigrade.photos import read_tags
from retigrade.reporter import LogReporter

_SHOWN = ("sensitivity", "sensitivity_graded", "specificity", "ece", "referable_ece")


def part(answers: Answers, chosen: np.ndarray) -> Answers:
    return replace(answers, found=list(compress(answers.found, chosen)), missing=[])


def figures(described: Description, answers: Answers, task: Task, by: str) -> list[float]:
    cases = gather(answered_by(described, answers), task, by).predictions
    values = Scorer(cases, task)(np.ones((len(cases.truth), 1)))
    return [values[name, None][0] for name in _SHOWN]


def report(
    parent: Description, answers: Answers, task: Task, by: str, asked: float, halves: int
) -> None:
    group_of = [row.group for row in answers.found]
    rng, groups, before, after = np.random.default_rng(0), np.unique(group_of), [], []
    for _ in range(halves):
        first = np.isin(group_of, rng.permutation(groups)[: len(groups) // 2])
        try:
            fitted = fit(parent, part(answers, first), task, by, asked).described
        except retigrade.RetigradeError:  # too few positives, which is counted below
            continue
        before.append(figures(parent, part(answers, ~first), task, by))
        after.append(figures(fitted, part(answers, ~first), task, by))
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
    models = {options.model: parent.task}
    reference = read_reference(options.labels, Labelling(), models, reporter, split=options.split)
    sample = sample_of(reference, lambda example: read_tags(example.path))
    sample = with_groups(with_fingerprints(sample, [grader], reporter))
    answers = ask_models([grader], sample, reporter)
    for by in ("photo", "patient") if reference.examples[0].patient else ("photo",):
        report(parent, answers, reference.task, by, options.sensitivity, options.halves)


if __name__ == "__main__":
    main()
