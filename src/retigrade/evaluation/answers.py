"""What was said of each labelled photograph: by the models, or in a file of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retigrade.errors import listing
from retigrade.evaluation.prediction_file import PredictionFile
from retigrade.evaluation.predictions import Predictions, counts_as_referred
from retigrade.evaluation.sample import Labelled, Sample, by_source
from retigrade.evaluation.scales import on_scale, only_referral
from retigrade.grading import Grader, Pipeline, Result, load_all, mark_copies, overlapped
from retigrade.models import Task
from retigrade.reporter import Reporter

ModelNames = str | Path | Sequence[str | Path] | None

_MANY_REFUSED = 0.25  # twice the share that screening programmes report as ungradable


@dataclass(frozen=True)
class Answers:
    found: list[Labelled]  # with their results
    missing: list[Labelled]
    task: Task  # of the scored model, whose result is each photograph's first

    @property
    def results(self) -> list[Result]:
        return [row.photograph.results[0] for row in self.found]


def load_models(
    names: ModelNames, gate: bool, min_quality: float | None, lesions: bool
) -> dict[str, Grader]:
    listed = [names] if isinstance(names, str | Path) else names
    graders = load_all(listed, gate=gate, min_quality=min_quality, lesions=lesions)
    return {grader.folder.identity: grader for grader in graders}


def scored_first(models: Sequence[str], scored: str) -> list[str]:
    """An order that does not depend on the one in which they were given."""
    return [scored, *sorted(set(models) - {scored})]


def with_results(row: Labelled, results: Sequence[Result]) -> Labelled:
    return replace(row, photograph=replace(row.photograph, results=tuple(results)))


def ask_models(graders: Sequence[Grader], sample: Sample, reporter: Reporter) -> Answers:
    """The first of the `graders` is the one that is scored."""
    rows: list[Labelled] = []
    read = overlapped(Pipeline(graders).read, [row.example.path for row in sample.found])
    for row, readings in zip(sample.found, read, strict=True):
        answered = with_results(row, [_of_a_photograph(each.result) for each in readings])
        rows.append(replace(answered, findings=readings[0].findings, logits=readings[0].logits))
        reporter.progress("Grading", len(rows), len(sample.found))
    for places in by_source(rows):
        marked = mark_copies([rows[i].photograph for i in places])
        for i, photograph in zip(places, marked, strict=True):
            rows[i] = replace(rows[i], photograph=photograph)
    answers = Answers(rows, sample.missing, graders[0].folder.description.task)
    _warn_of_failures(answers.results, graders[0].gate is not None, reporter)
    return answers


def look_up(file: PredictionFile, models: Sequence[str], sample: Sample) -> Answers:
    rows = []
    for row in sample.found:
        said = file.photographs[row.example.path]
        results = tuple(file.results[model][row.example.path] for model in models)
        dispute = row.photograph.dispute or said.dispute
        photograph = replace(row.photograph, results=results, dispute=dispute, copy=said.copy)
        rows.append(replace(row, photograph=photograph))
    return Answers(rows, sample.missing, file.tasks[models[0]])


def predictions_from(answers: Answers, labels: Task) -> Predictions:
    """On the scale of the labels. The decision is all the models', the rest the scored one's."""
    photos, results, model = answers.found, answers.results, answers.task
    kinds = np.array([row.photograph.decision.kind for row in photos])
    # A photograph without the macula has a grade, and still settles nothing.
    graded = np.array([row.photograph.graded for row in photos]) & (kinds != "retake")
    refer = counts_as_referred(kinds.tolist(), graded)
    p_refer = np.where(graded, np.array([result.p_refer for result in results], float), np.nan)
    rows = [[result.probabilities.get(key) for key in model.keys] for result in results]
    probabilities = np.where(graded[:, None], np.array(rows, float), np.nan)
    if model.overall:
        probabilities[:, model.keys.index(model.overall)] = p_refer
    probabilities = on_scale(probabilities, p_refer, labels, model)
    if labels.multilabel:
        found = [str(result.label).split(";") for result in results]
        called = np.array([[key in own for key in labels.keys] for own in found], int)
        if labels.overall:
            called[:, labels.keys.index(labels.overall)] = [
                r.decision != "no_refer" for r in results
            ]
    elif only_referral(labels, model):
        called = refer.astype(int)
    else:
        places = {key: i for i, key in enumerate(model.keys)}
        called = np.array([0 if r.label is None else places[str(r.label)] for r in results])
        if labels.refer_from != model.refer_from:
            p_refer = probabilities[:, labels.refer_from :].sum(axis=1)
    truth = np.array([row.example.label for row in photos])
    groups = np.array([row.group for row in photos])
    return Predictions(truth, called, probabilities, p_refer, refer, groups)


def _of_a_photograph(result: Result) -> Result:
    """A label says that the file should be a photograph, so it is never mere clutter."""
    if result.status != "skipped":
        return result
    return replace(result, status="unreadable", decision="retake")


def _warn_of_failures(results: Sequence[Result], gated: bool, reporter: Reporter) -> None:
    if lines := [f"{r.path}: {r.reason}" for r in results if r.status == "unreadable"]:
        reporter.warn(f"Unreadable files, which count as retakes ({len(lines)}):{listing(lines)}")
    refused = [f"{r.path}: {r.reason}" for r in results if r.fingerprint and r.status != "graded"]
    if gated and len(refused) > _MANY_REFUSED * len(results):
        reporter.warn(
            f"The quality gate refused {len(refused)} of {len(results)} photographs. They count as "
            "referred, which raises the sensitivity, and take no part in the figures of the label. "
            f"To score the model on all of them, give --no-gate:{listing(refused, 5)}"
        )
