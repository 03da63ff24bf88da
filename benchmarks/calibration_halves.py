"""Calibrate on a random half of the patients, and measure on the other half, many times over.

python benchmarks/calibration_halves.py eyepacs/labels.csv --split val
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import retigrade
from retigrade.datasets import Labelling
from retigrade.evaluation.answers import Answers, ask_model
from retigrade.evaluation.cases import gather
from retigrade.evaluation.fitting import answered_by, fit
from retigrade.evaluation.reference import read_reference
from retigrade.evaluation.scorer import Scorer
from retigrade.models import Description, Task
from retigrade.reporter import LogReporter

_SHOWN = ("sensitivity", "sensitivity_graded", "specificity", "ece", "referable_ece")


def part(answers: Answers, chosen: np.ndarray) -> Answers:
    places = np.flatnonzero(chosen).tolist()
    lists = {
        name: [getattr(answers, name)[i] for i in places]
        for name in ("examples", "results", "groups")
    }
    logits = {new: answers.logits[i] for new, i in enumerate(places) if i in answers.logits}
    return replace(answers, **lists, logits=logits, fingerprints={})


def figures(described: Description, answers: Answers, task: Task, by: str) -> list[float]:
    cases = gather(answered_by(described, answers), task, by).predictions
    values = Scorer(cases, task)(np.ones((len(cases.truth), 1)))
    return [values[name, None][0] for name in _SHOWN]


def report(
    parent: Description, answers: Answers, task: Task, by: str, asked: float, halves: int
) -> None:
    rng, groups, before, after = np.random.default_rng(0), np.unique(answers.groups), [], []
    for _ in range(halves):
        first = np.isin(answers.groups, rng.permutation(groups)[: len(groups) // 2])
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
    labelling = Labelling(model=parent.task)
    reference = read_reference(options.labels, labelling, None, options.split, reporter)
    answers = ask_model(grader, reference, reporter)
    for by in ("photo", "patient") if answers.examples[0].patient else ("photo",):
        report(parent, answers, reference.task, by, options.sensitivity, options.halves)


if __name__ == "__main__":
    main()
