"""Run the models on the labelled photographs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from retigrade.errors import listing
from retigrade.evaluation.cohort.sample import Labelled, Sample, by_source
from retigrade.grading import Grader, Pipeline, Result, load_all, mark_copies, overlapped
from retigrade.reporter import Reporter

ModelNames = str | Path | Sequence[str | Path] | None

_MANY_REFUSED = 0.25  # twice the share that screening programmes report as ungradable


def load_models(
    names: ModelNames, gate: bool, min_quality: float | None, lesions: bool
) -> dict[str, Grader]:
    listed = [names] if isinstance(names, str | Path) else names
    graders = load_all(listed, gate=gate, min_quality=min_quality, lesions=lesions)
    return {grader.folder.identity: grader for grader in graders}


def run_models(graders: Sequence[Grader], sample: Sample, reporter: Reporter) -> Sample:
    """The sample with its results. The first of the `graders` is the one that is scored."""
    rows: list[Labelled] = []
    read = overlapped(Pipeline(graders).read, [row.example.path for row in sample.found])
    for row, readings in zip(sample.found, read, strict=True):
        graded = row.with_results([_of_a_photograph(each.result) for each in readings])
        rows.append(replace(graded, findings=readings[0].findings, logits=readings[0].logits))
        reporter.progress("Grading", len(rows), len(sample.found))
    for places in by_source(rows):
        marked = mark_copies([rows[i].photograph for i in places])
        for i, photograph in zip(places, marked, strict=True):
            rows[i] = replace(rows[i], photograph=photograph)
    _warn_of_failures([row.result for row in rows], graders[0].gate is not None, reporter)
    return replace(sample, found=rows)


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
