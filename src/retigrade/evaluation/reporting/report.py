"""The pages that `evaluate` and `compare` write. Each is one file that opens offline."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from retigrade.datasets.report import thumbnail
from retigrade.evaluation.cases.study import Study
from retigrade.evaluation.cases.visits import Case
from retigrade.evaluation.predictions import UNITS, Predictions
from retigrade.evaluation.reporting import plots
from retigrade.evaluation.reporting.outcome import Evaluation
from retigrade.evaluation.scoring.definitions import SIGN_TITLES, titles_for
from retigrade.evaluation.scoring.intervals import RESAMPLES
from retigrade.evaluation.shifts import SHIFTS
from retigrade.files import replacing
from retigrade.grading.policy import KINDS
from retigrade.models import UNKNOWN, Task
from retigrade.photos import PhotoIndex

_WORST = 12


def write_page(file: Path, template: str, **values: object) -> None:
    pages = Environment(
        loader=PackageLoader(__package__, "pages"),
        autoescape=True,
        trim_blocks=True,
        undefined=StrictUndefined,
    )
    page = pages.get_template(template).render(
        software=f"retigrade {version('retigrade')}", resamples=RESAMPLES, **values
    )
    with replacing(file) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def write_report(
    file: Path,
    evaluation: Evaluation,
    study: Study,
    cases: Sequence[Case],
    predictions: Predictions,
    images: Path | None,
) -> None:
    task, rows, graders = evaluation.task, study.sample.found, study.graders
    index = PhotoIndex(images) if images else None

    def picture(case: Case) -> str | None:
        """Its worst photograph. Predictions need no photographs, but these may be at hand."""
        own = [rows[i] for i in case.found]
        example = max(own, key=lambda row: (row.gradable, row.result.p_refer or 0)).example
        beside = [example.table.parent / folder / example.name for folder in ("", "images")]
        found = index.find(example.name) if index and not graders else []
        places = found if len(found) == 1 else [example.path, *beside]
        return next(filter(None, (thumbnail(path) for path in places)), None)

    worst = [
        {
            "case": cases[i],
            "picture": picture(cases[i]),
            "truth": _in_words(predictions.truth[i], task),
            "label": _in_words(predictions.labels[i], task),
            "p_refer": predictions.p_refer[i],
        }
        for i in worst_errors(predictions, task)[:_WORST]
    ]
    of_label = "qwk" if task.kind == "ordinal" else "auc"
    ordinal = ["off_by_two"] if task.kind == "ordinal" else []
    curves = [["sensitivity", "specificity", "referable_auc", "coverage"]]
    curves.append([of_label, "accuracy", *ordinal, "ece"])
    write_page(
        file,
        "report.html",
        **vars(evaluation),
        unit=UNITS[evaluation.by],
        titles=titles_for(task, evaluation.metrics),
        signs=[name for name in SIGN_TITLES if name in evaluation.metrics],
        brief=["coverage", "sensitivity", "specificity", "referable_auc", of_label],
        folders=[grader.folder for grader in graders],
        true_counts=[_count(predictions, task, i) for i in range(len(task.classes))],
        referrals=_referrals(predictions, task),
        roc=plots.roc(predictions, task, evaluation.scores),
        reliability=plots.reliability(predictions, task),
        curves=[plots.shift_curves(evaluation.shifts, own) for own in curves if evaluation.shifts],
        units={name: shift.unit for name, shift in SHIFTS.items()},
        worst=worst,
    )


def worst_errors(predictions: Predictions, task: Task) -> np.ndarray:
    """Missed referrals first, then by how wrong the label is, then by how sure the model was."""
    truth, referable = predictions.truth, predictions.referable(task)
    if task.multilabel:
        wrong = ((truth != predictions.labels) & (truth != UNKNOWN)).sum(axis=1)
    else:
        error = truth - predictions.labels
        wrong = np.abs(error if task.kind == "ordinal" else np.sign(error))
    missed = (referable == 1) & ~predictions.refer
    needless = (referable == 0) & predictions.refer
    order = np.lexsort((-np.abs(referable.clip(0) - predictions.p_refer), -wrong, ~missed))
    return order[(predictions.graded & (missed | needless | (wrong > 0)))[order]]


def _in_words(label: np.ndarray, task: Task) -> str:
    if task.multilabel:
        return ", ".join(task.title(i) for i in np.flatnonzero(label == 1).tolist()) or "none"
    return task.title(int(label))


def _count(predictions: Predictions, task: Task, output: int) -> int:
    truth = predictions.truth
    return int((truth[:, output] == 1 if task.multilabel else truth == output).sum())


def _referrals(cases: Predictions, task: Task) -> dict[str, dict[str, int]]:
    """Cases by truth and decision."""
    referable, decisions = cases.referable(task), cases.decisions
    rows = {"Referable": 1, "Not referable": 0, "Not known": UNKNOWN}
    return {
        title: {name: int(((referable == side) & (decisions == name)).sum()) for name in KINDS}
        for title, side in rows.items()
        if side != UNKNOWN or side in referable
    }
