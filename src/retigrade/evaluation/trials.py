"""Labels set against answers, by way of the models or of a file of their predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.errors import listing
from retigrade.evaluation import leaks
from retigrade.evaluation.answers import Answers, ask_models, look_up, scored_first
from retigrade.evaluation.cases import check_identities
from retigrade.evaluation.prediction_file import PredictionFile, PredictionIndex, read_predictions
from retigrade.evaluation.reference import Reference, read_reference
from retigrade.evaluation.sample import Sample, sample_of, with_groups
from retigrade.evaluation.scales import referral_rule
from retigrade.evaluation.subgroups import levels_of
from retigrade.files import sha256
from retigrade.grading import Grader
from retigrade.grading.lists import By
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
class Design:
    """What is to be measured."""

    labels: Path
    labelling: Labelling
    images: Path | None
    split: str | None
    by: By
    keep_leaks: bool


@dataclass(frozen=True)
class Trial:
    reference: Reference
    answers: Answers
    levels: Levels
    origin: Origin
    rule: str  # what the models refer
    leaked: list[str]
    graders: list[Grader] = field(default_factory=list)  # the scored one first
    seen: dict[str, list[str]] | None = None
    file: PredictionFile | None = None
    without_label: list[str] = field(default_factory=list)


def try_models(models: Mapping[str, Grader], design: Design, reporter: Reporter) -> Trial:
    reference = read_reference(
        design.labels,
        design.labelling,
        {name: grader.folder.description.task for name, grader in models.items()},
        reporter,
        images=design.images,
        split=design.split,
        by=design.by,
    )
    graders = [models[name] for name in _in_order(list(models), reference, reporter)]
    sample = sample_of(reference, lambda example: read_tags(example.path))
    check_identities(sample.found, design.by, reporter)
    sample = with_groups(leaks.with_fingerprints(sample, graders, reporter))
    allowed = leaks.USES if design.keep_leaks else _ASKED_FOR.get(reference.split or "", ())
    known = leaks.of_models(sample.found, graders, allowed, reporter)
    why = leaks.in_the_table(sample, reference) | known.why
    sample, leaked = _without_leaks(sample, why, design, reporter)
    levels = _levels(sample, design)
    answers = ask_models(graders, sample, reporter)
    if leaked and not any(row.photograph.graded for row in answers.found):
        raise leaks.nothing_left(leaked, _REMEDY)
    rule = "; or ".join(_rule_of(grader) for grader in graders)
    return Trial(reference, answers, levels, _of_models(graders), rule, leaked, graders, known.seen)


def try_predictions(path: Path, design: Design, reporter: Reporter) -> Trial:
    file = read_predictions(path, design.labelling, design.by, reporter)
    reference = read_reference(
        design.labels,
        design.labelling,
        file.scales,
        reporter,
        images=design.images,
        split=design.split,
        by=design.by,
        listed=PredictionIndex(file.photographs, design.labels),
    )
    models = _in_order(list(file.results), reference, reporter)
    sample = with_groups(sample_of(reference, file.tags_of))
    check_identities(sample.found, design.by, reporter)
    why = leaks.in_the_table(sample, reference) | leaks.marked_for_training(sample.found)
    sample, leaked = _without_leaks(sample, why, design, reporter)
    answers = look_up(file, models, sample)
    rule = f"whatever the decision column of {path.name} says"
    if len(models) == 1 and answers.task != file.scales[models[0]]:
        rule = f"{referral_rule(answers.task)}, to judge by {path.name}"
    return Trial(
        reference,
        answers,
        _levels(sample, design),
        _of_file(path, models, answers, reporter),
        rule,
        leaked,
        file=file,
        without_label=_without_label(file, reference, reporter),
    )


def _in_order(models: Sequence[str], reference: Reference, reporter: Reporter) -> list[str]:
    scored, *as_good = reference.fitting
    if as_good:
        reporter.warn(
            f"The labels fit {' and '.join(reference.fitting)} alike. The decision is that of all "
            f"the models, and the other figures are {scored}'s. To compare them, run each alone."
        )
    return scored_first(models, scored)


def _without_leaks(
    sample: Sample, why: Mapping[int, str], design: Design, reporter: Reporter
) -> tuple[Sample, list[str]]:
    if not design.keep_leaks:
        return leaks.without_leaks(sample, why, _REMEDY, reporter)
    if lines := [f"{sample.found[i].line}: {why[i]}" for i in sorted(why)]:
        reporter.warn(f"Rows that flatter the figures ({len(lines)}):{listing(lines, 5)}")
    return sample, []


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


def _of_file(path: Path, models: Sequence[str], answers: Answers, reporter: Reporter) -> Origin:
    named = list(dict.fromkeys(result.model for result in answers.results if result.model))
    if len(named) > 1:
        reporter.warn(f"{path} mixes the rows of {len(named)} models:{listing(named, 5)}")
    scored = named[0] if len(named) == 1 else path.name
    name = ";".join([scored, *models[1:]])
    return {"name": name, "scored": scored, "predictions": path.name, "sha256": sha256(path)}


def _without_label(file: PredictionFile, reference: Reference, reporter: Reporter) -> list[str]:
    used = {example.path for example in reference.examples}
    names = [each.path for path, each in file.photographs.items() if path not in used]
    if names:
        where = f" in the split {reference.split}" if reference.split else ""
        reporter.warn(
            f"Predictions without a label{where}, which are left out ({len(names)}):"
            f"{listing(names)}"
        )
    return names
