"""`evaluate`: labels and models, or their predictions, in; figures and a report out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.errors import RetigradeError
from retigrade.evaluation import cautions
from retigrade.evaluation.answers import ModelNames, load_models
from retigrade.evaluation.bootstrap import score
from retigrade.evaluation.cases import Cases, check_unit, gather
from retigrade.evaluation.folder import CASES_FILE, METRICS_FILE, PREDICTIONS_FILE, write_tables
from retigrade.evaluation.outcome import Evaluation
from retigrade.evaluation.report import write_report
from retigrade.evaluation.scales import referral_rule
from retigrade.evaluation.shifts import score_shifts
from retigrade.evaluation.subgroups import divide
from retigrade.evaluation.trials import Design, Trial, try_models, try_predictions
from retigrade.evaluation.urgency import score_urgency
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
    """Score one `model` or several (by default `dr`), or `predictions`. `output` is a folder."""
    recorder, folder = cautions.Recorder(reporter or LogReporter()), Path(output)
    path, photos = Path(labels), Path(images) if images else None
    check_unit(by)
    for name in (METRICS_FILE, PREDICTIONS_FILE, CASES_FILE):
        check_output(folder / name, inputs=[path, Path(predictions or path)])
    labelling = Labelling(
        names_of(target),
        task,
        label_map or {},
        refer_from,
        subgroups=names_of(subgroups),
        urgent_from=urgent_from,
    )
    design = Design(path, labelling, photos, split, by, keep_leaks)
    if predictions:
        _check_no_model_is_needed(model, shifts, min_quality)
        trial = try_predictions(Path(predictions), design, recorder)
    else:
        trial = try_models(load_models(model, gate, min_quality, lesions), design, recorder)

    reference, answers, scale = trial.reference, trial.answers, trial.reference.task
    cases = gather(answers, scale, by)
    scores = score(cases.predictions, scale)
    for warning in (
        *cautions.of_rules(scale, answers.task),
        *cautions.of_incomplete(cases, by),
        *cautions.of_scores(scores, scale, cases),
    ):
        recorder.warn(warning)
    tells_urgency = any(
        r.urgent is not None for row in answers.found for r in row.photograph.results
    )
    evaluation = Evaluation(
        by=by,
        task=scale,
        labels={"name": reference.source, "sha256": reference.sha256, "split": reference.split},
        model=trial.origin,
        rules={"labels": referral_rule(scale), "model": trial.rule},
        counts=_counts(trial, cases),
        scores=scores,
        urgency=score_urgency(cases, scale) if tells_urgency else None,
        subgroups={
            column: {
                level: score(cases.predictions.take(own), scale)
                for level, own in divide(*levels, cases.members).items()
            }
            for column, levels in trial.levels.items()
        },
        shifts=score_shifts(trial.graders, answers, scores, scale, by, recorder) if shifts else {},
        left_out=reference.left_out
        | {"leaked": trial.leaked, "predictions_without_label": trial.without_label},
        seen=trial.seen,
        warnings=recorder.warnings,
    )
    write_report(folder / "report.html", evaluation, answers, cases, trial.graders, photos)
    write_tables(folder, evaluation, answers, cases)
    return evaluation


def names_of(columns: str | Sequence[str]) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(columns)


def _check_no_model_is_needed(model: ModelNames, shifts: bool, min_quality: float | None) -> None:
    given = {"--model": model, "--shifts": shifts, "--min-quality": min_quality is not None}
    if options := [name for name, value in given.items() if value]:
        raise RetigradeError(
            f"With --predictions no photograph is graded, so {options[0]} cannot apply. "
            "Leave out one of the two."
        )


def _counts(trial: Trial, cases: Cases) -> dict[str, int]:
    results, reference = trial.answers.results, trial.reference
    apart = {"other_splits": reference.other_splits}
    apart |= {reason: len(rows) for reason, rows in reference.left_out.items()}
    apart["leaked"] = len(trial.leaked)
    counts = {"rows": len(results) + sum(apart.values()), **apart, "photographs": len(results)}
    if trial.file:
        counts |= {
            "predictions": len(trial.file.photographs) + trial.file.skipped,
            "skipped": trial.file.skipped,
            "predictions_without_label": len(trial.without_label),
        }
    tally = Counter([*(r.status for r in results), *(each.kind for each in cases.decisions)])
    return {
        **counts,
        **{name: tally[name] for name in ("graded", "ungradable", "not_fundus", "unreadable")},
        "cases": len(cases.names),
        **{name: tally[name] for name in KINDS},
        "groups": len(set(cases.predictions.groups.tolist())),
    }
