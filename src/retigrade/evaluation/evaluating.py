"""`evaluate`: labels and models, or their predictions, in; figures and a report out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.evaluation.cases.inference import ModelNames, load_models
from retigrade.evaluation.cases.study import Study, study_models, study_predictions
from retigrade.evaluation.cases.tabulating import tabulate
from retigrade.evaluation.cases.visits import find_cases
from retigrade.evaluation.cohort.participants import describe_participants
from retigrade.evaluation.cohort.reference import Design, labelling_of
from retigrade.evaluation.cohort.subgroups import divide
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.reporting import cautions
from retigrade.evaluation.reporting.folder import (
    CASES_FILE,
    METRICS_FILE,
    PREDICTIONS_FILE,
    write_tables,
)
from retigrade.evaluation.reporting.outcome import Evaluation
from retigrade.evaluation.reporting.report import write_report
from retigrade.evaluation.scales import referral_rule
from retigrade.evaluation.scoring.goals import check_goals, judge
from retigrade.evaluation.scoring.scores import score
from retigrade.evaluation.shifts import score_shifts
from retigrade.grading.lists import By
from retigrade.grading.policy import KINDS
from retigrade.models import Kind
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output


def evaluate(
    labels: str | Path,
    output: str | Path,
    *,
    images: str | Path | None = None,
    model: ModelNames = None,
    predictions: str | Path | None = None,
    split: str | None = None,
    by: By = "photo",
    subgroups: Sequence[str] = (),
    goals: Mapping[str, float] | None = None,
    shifts: bool = False,
    keep_leaks: bool = False,
    gate: bool = True,
    min_quality: float | None = None,
    lesions: bool = True,
    target: Sequence[str] = (),
    task: Kind | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    urgent_from: int | None = None,
    reporter: Reporter | None = None,
) -> Evaluation:
    """Score one `model` or several (by default `dr`), or `predictions`. `output` is a folder.

    `goals` are the lowest acceptable values, such as `{"sensitivity": 0.85}`.
    """
    recorder = cautions.Recorder(reporter or LogReporter())
    folder, goals = Path(output), goals or {}
    path, photos = Path(labels), Path(images) if images else None
    labelling = labelling_of(target, task, label_map, refer_from, urgent_from, subgroups)
    design = Design(path, labelling, photos, split, by, keep_leaks)
    check_goals(goals)
    for name in (METRICS_FILE, PREDICTIONS_FILE, CASES_FILE):
        check_output(folder / name, inputs=[path, Path(predictions or path)])
    if predictions:
        _check_no_model_is_needed(model, shifts, min_quality)
        study = study_predictions(Path(predictions), design, recorder)
    else:
        study = study_models(load_models(model, gate, min_quality, lesions), design, recorder)

    reference, sample = study.reference, study.sample
    cases = find_cases(sample)
    table = tabulate(sample, cases)
    scores = score(table, sample.task)
    for warning in (
        *cautions.of_rules(sample.task, sample.model_task),
        *cautions.of_incomplete(table, by),
        *cautions.of_oedema(sample, table),
        *cautions.of_scores(scores, table),
    ):
        recorder.warn(warning)
    source, members = reference.table.source, [case.found for case in cases]
    evaluation = Evaluation(
        by=by,
        task=sample.task,
        labels={"name": source, "sha256": reference.sha256, "split": reference.split},
        model=study.origin,
        rules={"labels": referral_rule(sample.task), "model": study.rule},
        counts=_counts(study, table),
        scores=scores,
        participants=describe_participants(sample.found),
        goals={metric: judge(scores, metric, goal) for metric, goal in goals.items()},
        subgroups={
            column: {
                level: score(table.take(own), sample.task)
                for level, own in divide(*levels, members).items()
            }
            for column, levels in study.levels.items()
        },
        shifts=score_shifts(study.graders, sample, scores, recorder) if shifts else {},
        left_out=reference.left_out
        | {"leaked": study.leaked, "predictions_without_label": study.without_label},
        seen=study.seen,
        warnings=recorder.warnings,
    )
    write_report(folder / "report.html", evaluation, study, cases, table, photos)
    write_tables(folder, evaluation, sample, table)
    return evaluation


def _check_no_model_is_needed(model: ModelNames, shifts: bool, min_quality: float | None) -> None:
    given = {"--model": model, "--shifts": shifts, "--min-quality": min_quality is not None}
    if options := [name for name, value in given.items() if value]:
        raise RetigradeError(
            f"With --predictions no photograph is graded, so {options[0]} cannot apply. "
            "Leave out one of the two."
        )


def _counts(study: Study, cases: Predictions) -> dict[str, int]:
    results, reference = [row.result for row in study.sample.found], study.reference
    apart = {"other_splits": reference.table.other_splits}
    apart |= {reason: len(rows) for reason, rows in reference.left_out.items()}
    apart["leaked"] = len(study.leaked)
    counts = {"rows": len(results) + sum(apart.values()), **apart, "photographs": len(results)}
    if study.file:
        counts |= {
            "predictions": len(study.file.photographs) + study.file.skipped,
            "skipped": study.file.skipped,
            "predictions_without_label": len(study.without_label),
        }
    tally = Counter([*(r.status for r in results), *cases.decisions.tolist()])
    return {
        **counts,
        **{name: tally[name] for name in ("graded", "ungradable", "not_fundus", "unreadable")},
        "cases": len(cases.names),
        **{name: tally[name] for name in KINDS},
        "groups": len(set(cases.groups.tolist())),
    }
