"""`evaluate`: labels and a model, or its predictions, in; figures and a report out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.errors import RetigradeError, listing
from retigrade.evaluation import cautions
from retigrade.evaluation.answers import Answers, ask_model, look_up, seen_before
from retigrade.evaluation.bootstrap import score
from retigrade.evaluation.cases import Cases, check_identities, check_unit, gather
from retigrade.evaluation.folder import CASES_FILE, METRICS_FILE, PREDICTIONS_FILE, write_tables
from retigrade.evaluation.outcome import Evaluation
from retigrade.evaluation.prediction_file import PredictionFile, PredictionIndex, read_predictions
from retigrade.evaluation.reference import Reference, read_reference
from retigrade.evaluation.report import write_report
from retigrade.evaluation.scales import referral_rule
from retigrade.evaluation.shifts import score_shifts
from retigrade.evaluation.subgroups import divide, levels_of
from retigrade.files import sha256
from retigrade.grading import Grader, load
from retigrade.grading.lists import By
from retigrade.models import Kind
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output


def evaluate(
    labels: str | Path,
    output: str | Path,
    *,
    images: str | Path | None = None,
    model: str | Path | None = None,
    predictions: str | Path | None = None,
    split: str | None = None,
    by: By = "photo",
    subgroups: Sequence[str] = (),
    shifts: bool = False,
    gate: bool = True,
    min_quality: float | None = None,
    target: Sequence[str] = (),
    task: Kind | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    reporter: Reporter | None = None,
) -> Evaluation:
    """Score `model` (by default `dr`) or a file of `predictions`, into the folder `output`."""
    recorder, folder = cautions.Recorder(reporter or LogReporter()), Path(output)
    path, photos = Path(labels), Path(images) if images else None
    check_unit(by)
    if predictions:
        _check_no_model_is_needed(model, shifts, min_quality)
    for name in (METRICS_FILE, PREDICTIONS_FILE, CASES_FILE):
        check_output(folder / name, inputs=[path, Path(predictions or path)])
    labelling = Labelling(
        names_of(target), task, label_map or {}, refer_from, subgroups=names_of(subgroups)
    )

    grader = file = listed = None
    if predictions:
        file = read_predictions(Path(predictions), labelling)
        listed = PredictionIndex(Path(), map(str, file.results))
        labelling = replace(labelling, model=file.scale)
    else:
        grader = load(model or "dr", gate=gate, min_quality=min_quality)
        labelling = replace(labelling, model=grader.folder.description.task)
    reference = read_reference(path, labelling, photos, split, recorder, listed=listed)
    levels = {
        column: levels_of(column, [example.subgroups[i] for example in reference.examples])
        for i, column in enumerate(labelling.subgroups)
    }
    if grader:
        answers = ask_model(grader, reference, recorder)
        origin, rule = _of_model(grader)
    else:
        assert file is not None
        answers = look_up(file, reference)
        origin, rule = _of_file(Path(predictions or ""), file, answers, recorder)
    check_identities(answers.examples, by, recorder)
    unlabelled = _without_labels(file, reference, recorder) if file else []
    seen = seen_before(grader, answers, recorder) if grader else None

    scale, cases = reference.task, gather(answers, reference.task, by)
    scores = score(cases.predictions, scale)
    for warning in (
        *cautions.of_rules(scale, answers.task),
        *cautions.of_scores(scores, scale, answers),
    ):
        recorder.warn(warning)
    evaluation = Evaluation(
        by=by,
        task=scale,
        labels={"name": reference.source, "sha256": reference.sha256, "split": reference.split},
        model=origin,
        rules={"labels": referral_rule(scale), "model": rule},
        counts=_counts(reference, file, answers, cases),
        scores=scores,
        subgroups={
            column: {
                level: score(cases.predictions.take(own), scale)
                for level, own in divide(*levels[column], cases.members).items()
            }
            for column in levels
        },
        shifts=score_shifts(grader, answers, scores, scale, by, recorder)
        if grader and shifts
        else {},
        left_out=reference.left_out | {"predictions_without_label": unlabelled},
        seen=seen,
        warnings=recorder.warnings,
    )
    write_report(folder / "report.html", evaluation, answers, cases, grader, photos)
    write_tables(folder, evaluation, answers, cases)
    return evaluation


def names_of(columns: str | Sequence[str]) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(columns)


def _check_no_model_is_needed(
    model: str | Path | None, shifts: bool, min_quality: float | None
) -> None:
    given = {"--model": model, "--shifts": shifts, "--min-quality": min_quality is not None}
    if options := [name for name, value in given.items() if value]:
        raise RetigradeError(
            f"With --predictions no photograph is graded, so {options[0]} cannot apply. "
            "Leave out one of the two."
        )


def _of_model(grader: Grader) -> tuple[dict[str, str | float | None], str]:
    described, gate = grader.folder.description, grader.gate
    rule = f"{referral_rule(described.task)}, when p_refer >= {described.thresholds.refer:.4g}"
    return {
        "name": grader.folder.identity,
        "threshold": described.thresholds.refer,
        "gate": gate.folder.identity if gate else None,
        "min_quality": gate.min_quality if gate else None,
    }, rule + " or a finding reaches its threshold" * described.task.multilabel


def _of_file(
    path: Path, file: PredictionFile, answers: Answers, reporter: Reporter
) -> tuple[dict[str, str | float | None], str]:
    models = list(dict.fromkeys(result.model for result in answers.results if result.model))
    if len(models) > 1:
        reporter.warn(f"{path} mixes the rows of {len(models)} models:{listing(models, 5)}")
    rule = f"whatever the decision column of {path.name} says"
    if file.task != file.scale:
        rule = f"{referral_rule(file.task)}, to judge by {path.name}"
    name = models[0] if len(models) == 1 else path.name
    return {"name": name, "predictions": path.name, "sha256": sha256(path)}, rule


def _without_labels(file: PredictionFile, reference: Reference, reporter: Reporter) -> list[str]:
    used = {example.path for example in reference.examples}
    names = [str(result.path) for path, result in file.results.items() if path not in used]
    if names:
        where = f" in the split {reference.split}" if reference.split else ""
        reporter.warn(
            f"Predictions without a label{where}, which are left out ({len(names)}):"
            f"{listing(names)}"
        )
    return names


def _counts(
    reference: Reference, file: PredictionFile | None, answers: Answers, cases: Cases
) -> dict[str, int]:
    photographs = len(answers.results)
    apart = {"other_splits": reference.other_splits}
    apart |= {reason: len(rows) for reason, rows in reference.left_out.items()}
    counts = {"rows": photographs + sum(apart.values()), **apart, "photographs": photographs}
    if file:
        counts |= {
            "predictions": len(file.results) + file.skipped,
            "skipped": file.skipped,
            "predictions_without_label": len(file.results) - photographs,
        }
    tally = Counter([*(result.status for result in answers.results), *cases.decisions])
    statuses = ("graded", "ungradable", "not_fundus", "unreadable")
    return {
        **counts,
        **{name: tally[name] for name in statuses},
        "cases": len(cases.names),
        **{name: tally[name] for name in ("refer", "retake", "incomplete", "no_refer")},
        "groups": len(set(answers.groups)),
    }
