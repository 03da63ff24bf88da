"""What a reader of the figures must be told."""

from collections.abc import Iterator

import numpy as np

from retigrade.datasets.covariates import OEDEMA_RISK
from retigrade.datasets.vocabulary import NO_LABEL, label_key
from retigrade.errors import listing
from retigrade.evaluation.cases.tabulating import true_oedema
from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.predictions import UNITS, Predictions, given_and_present, scored_outputs
from retigrade.evaluation.scales import only_referral, referral_rule
from retigrade.evaluation.scoring.scores import Scores
from retigrade.models import UNKNOWN, Task
from retigrade.reporter import Reporter

_FEW_GROUPS = 30


class Recorder:
    """Passes everything on, and keeps the warnings for the report."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.warnings: list[str] = []

    def note(self, text: str) -> None:
        self._reporter.note(text)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self._reporter.warn(text)

    def progress(self, stage: str, done: int, total: int) -> None:
        self._reporter.progress(stage, done, total)


def of_rules(labels: Task, model: Task) -> Iterator[str]:
    ours, theirs = referral_rule(labels), referral_rule(model)
    if only_referral(labels, model):
        graded = " If they are grades, give --task ordinal." if model.kind == "ordinal" else ""
        yield (
            f"The labels have two classes, so they are taken to say whether to refer ({ours}). "
            f"The model refers {theirs}, and only that decision is used.{graded}"
        )
    elif ours != theirs:
        yield f"The rules differ. The labels refer {ours}, and the model refers {theirs}."
    elif model.urgent_from and labels.urgent_from != model.urgent_from:
        yield (
            f"The rules differ. The labels are urgent from grade {labels.urgent_from}, and the "
            f"model from grade {model.urgent_from}."
        )


def of_oedema(sample: Sample, cases: Predictions) -> Iterator[str]:
    cells = [(row, row.example.covariates.get(OEDEMA_RISK, "")) for row in sample.found]
    given = [(row, cell) for row, cell in cells if cell and label_key(cell) not in NO_LABEL]
    if not cases.has_oedema and any(true_oedema(row) != UNKNOWN for row, _ in given):
        yield "The labels give a risk of oedema, but no model assessed it, so it is not scored."
    elif lines := [
        f"{row.line} has '{cell}'" for row, cell in given if true_oedema(row) == UNKNOWN
    ]:
        yield (
            f"Risks of oedema that count as unknown ({len(lines)}):{listing(lines, 5)}\n"
            f"Use 0, 1 or 2 in {OEDEMA_RISK}, or a blank."
        )


def of_incomplete(cases: Predictions, by: str) -> Iterator[str]:
    incomplete = cases.decisions == "incomplete"
    if count := (incomplete & cases.graded).sum():
        yield (
            f"{count} {UNITS[by]} are incomplete, though their photographs were graded and none "
            "was referred. They count as not referred, but `grade` does not clear them."
        )
    if count := (incomplete & ~cases.graded).sum():
        yield (
            f"{count} {UNITS[by]} are incomplete, since a photograph is missing, ungraded or in "
            "doubt. Like retakes, they count as referred and lower the coverage."
        )


def of_scores(scores: Scores, cases: Predictions) -> Iterator[str]:
    task, groups = scores.task, len(np.unique(cases.groups))
    if groups < _FEW_GROUPS:
        yield f"With only {groups} patients or groups, some intervals may be too narrow."
    if not scores.graded:
        yield "Nothing was graded, so all but the figures of the decision are undefined."
        return
    given, present = given_and_present(np.array(scores.confusion), task)
    if not task.multilabel and present.sum() == 1:
        yield (
            f"The graded cases have one class, {_titles(present, task)}, so kappa, AUC and "
            "the macro averages are undefined."
        )
        return
    if not task.multilabel and given.sum() == 1:
        yield f"The model has collapsed to one class: it always gives {_titles(given, task)}."
    elif missed := _titles(present & ~given, task):
        yield f"The model never predicts {missed}. Macro precision counts that as 0."
    if absent := _titles(given & ~present, task):
        yield (
            f"No graded case has {absent}, which the model predicts. Macro recall counts that as 0."
        )


def _titles(outputs: np.ndarray, task: Task) -> str:
    return ", ".join(task.title(i) for i in scored_outputs(task) if outputs[i])
