"""Labels set against results, by way of the models or of a file of their predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from retigrade.errors import listing
from retigrade.evaluation.cases.inference import run_models
from retigrade.evaluation.cohort import leaks
from retigrade.evaluation.cohort.reference import Design, Reference, read_reference
from retigrade.evaluation.cohort.sample import Sample, check_identities, sample_of
from retigrade.evaluation.cohort.subgroups import levels_of
from retigrade.evaluation.prediction_files.matching import (
    PredictionFile,
    PredictionIndex,
    read_prediction_file,
)
from retigrade.evaluation.scales import referral_rule
from retigrade.files import sha256
from retigrade.grading import Grader
from retigrade.photos import read_tags
from retigrade.reporter import Reporter

Origin = dict[str, str | float | None]
Levels = dict[str, tuple[list[str], list[str]]]  # by column, as `levels_of` gives them

_REMEDY = (
    "Evaluate on patients whom the model has not seen. For the flattered figures, give "
    "--keep-leaks."
)
# Whoever names one of these splits asks for the figures on what it is for.
_ASKED_FOR = {"train": leaks.USES, "val": leaks.FOR_CHOOSING}


@dataclass(frozen=True)
class Study:
    reference: Reference
    sample: Sample  # with its results
    levels: Levels
    origin: Origin
    rule: str  # what the models refer
    leaked: list[str]
    graders: list[Grader] = field(default_factory=list)  # the scored one first
    seen: dict[str, list[str]] | None = None
    file: PredictionFile | None = None
    without_label: list[str] = field(default_factory=list)


def study_models(models: Mapping[str, Grader], design: Design, reporter: Reporter) -> Study:
    tasks = {name: grader.folder.description.task for name, grader in models.items()}
    reference = read_reference(design, tasks, reporter)
    graders, sample = enrol(models, reference, design, reporter)
    sample = leaks.with_fingerprints(sample, graders, reporter)
    allowed = leaks.USES if design.keep_leaks else _ASKED_FOR.get(reference.split or "", ())
    why, seen = leaks.of_models(sample.found, graders, allowed, reporter)
    why = leaks.in_the_table(sample, reference) | why
    sample, leaked = leaks.without_leaks(sample, why, _REMEDY, reporter, design.keep_leaks)
    levels = _levels(sample, design)
    sample = run_models(graders, sample, reporter)
    if leaked and not any(row.photograph.graded for row in sample.found):
        raise leaks.nothing_left(leaked, _REMEDY)
    rule = "; or ".join(_rule_of(grader) for grader in graders)
    return Study(reference, sample, levels, _of_models(graders), rule, leaked, graders, seen)


def enrol(
    models: Mapping[str, Grader], reference: Reference, design: Design, reporter: Reporter
) -> tuple[list[Grader], Sample]:
    """The models, with the scored one first, and the photographs that they are to grade."""
    graders = [models[name] for name in _scored_first(list(models), reference, reporter)]
    task = graders[0].folder.description.task
    sample = sample_of(reference, task, design.by, lambda example: read_tags(example.path))
    check_identities(sample, reporter)
    return graders, sample


def study_predictions(path: Path, design: Design, reporter: Reporter) -> Study:
    file = read_prediction_file(path, design.labelling, design.by, reporter)
    index = PredictionIndex(file.photographs, design.labels)
    reference = read_reference(design, file.scales, reporter, index)
    models = _scored_first(list(file.results), reference, reporter)
    sample = sample_of(reference, file.tasks[models[0]], design.by, file.tags_of)
    check_identities(sample, reporter)
    why = leaks.in_the_table(sample, reference) | leaks.marked_for_training(sample.found)
    sample, leaked = leaks.without_leaks(sample, why, _REMEDY, reporter, design.keep_leaks)
    sample = replace(sample, found=[file.look_up(row, models) for row in sample.found])
    rule = f"whatever the decision column of {path.name} says"
    if len(models) == 1 and sample.model_task != file.scales[models[0]]:
        rule = f"{referral_rule(sample.model_task)}, to judge by {path.name}"
    levels, origin = _levels(sample, design), _of_file(path, models, sample, reporter)
    unused = _without_label(file, reference, reporter)
    return Study(reference, sample, levels, origin, rule, leaked, file=file, without_label=unused)


def _scored_first(models: Sequence[str], reference: Reference, reporter: Reporter) -> list[str]:
    """An order that does not depend on the one in which they were given."""
    scored, *as_good = reference.fitting
    if as_good:
        reporter.warn(
            f"The labels fit {' and '.join(reference.fitting)} alike. The decision is that of all "
            f"the models, and the other figures are {scored}'s. To compare them, run each alone."
        )
    return [scored, *sorted(set(models) - {scored})]


def _levels(sample: Sample, design: Design) -> Levels:
    return {
        column: levels_of(column, [row.example.subgroups[i] for row in sample.found])
        for i, column in enumerate(design.labelling.subgroups)
    }


def _rule_of(grader: Grader) -> str:
    described = grader.folder.description
    rule = f"{referral_rule(described.task)}, when p_refer >= {described.thresholds.refer:.4g}"
    if described.task.multilabel:
        rule += " or a finding reaches its threshold"
    if grader.lesions and grader.lesions.folder.has_landmarks:
        rule += f"; or a risk of oedema of 2, by {grader.lesions.folder.identity}"
    return rule


def _of_models(graders: Sequence[Grader]) -> Origin:
    scored, gate = graders[0].folder, graders[0].gate
    return {
        "name": ";".join(grader.folder.identity for grader in graders),
        "scored": scored.identity,
        "threshold": scored.description.thresholds.refer,
        "gate": gate.folder.identity if gate else None,
        "min_quality": gate.min_quality if gate else None,
    }


def _of_file(path: Path, models: Sequence[str], sample: Sample, reporter: Reporter) -> Origin:
    named = list(dict.fromkeys(row.result.model for row in sample.found if row.result.model))
    if len(named) > 1:
        reporter.warn(f"{path} mixes the rows of {len(named)} models:{listing(named, 5)}")
    scored = named[0] if len(named) == 1 else path.name
    name = ";".join([scored, *models[1:]])
    return {"name": name, "scored": scored, "predictions": path.name, "sha256": sha256(path)}


def _without_label(file: PredictionFile, reference: Reference, reporter: Reporter) -> list[str]:
    used = {example.path for example in reference.table.examples}
    names = [each.path for path, each in file.photographs.items() if path not in used]
    if names:
        where = f" in the split {reference.split}" if reference.split else ""
        reporter.warn(
            f"Predictions without a label{where}, which are left out ({len(names)}):"
            f"{listing(names)}"
        )
    return names
