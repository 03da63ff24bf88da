"""What was said of each labelled photograph: by a model, or in a file of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from retigrade.datasets import Example, link_groups
from retigrade.errors import listing
from retigrade.evaluation.prediction_file import PredictionFile
from retigrade.evaluation.reference import Reference
from retigrade.grading import Grader, Pipeline, Result, overlapped
from retigrade.models import Task
from retigrade.photos import read_tags
from retigrade.reporter import Reporter
from retigrade.retina import find_copies, fingerprint

_SEEN_AS = {
    "train": "was trained on",
    "val": "had its epoch and calibration chosen on",
    "calibration": "was calibrated on",
}
_MANY_REFUSED = 0.25  # twice the share that screening programmes report as ungradable


@dataclass(frozen=True)
class Answers:
    """The first three have an entry for each photograph."""

    examples: list[Example]
    results: list[Result]
    groups: list[int]
    task: Task  # of the results
    logits: dict[int, np.ndarray] = field(default_factory=dict)
    fingerprints: dict[int, str] = field(default_factory=dict)


def ask_model(grader: Grader, reference: Reference, reporter: Reporter) -> Answers:
    results, logits, fingerprints = [], {}, {}
    paths = [example.path for example in reference.examples]
    for i, (reading,) in enumerate(overlapped(Pipeline([grader]).read, paths)):
        result = reading.result.with_tags(read_tags(paths[i]))
        if result.status == "skipped":  # its label says that it should be a photograph
            result = replace(result, status="unreadable", decision="retake")
        results.append(result)
        if result.status == "graded" and reading.logits is not None:
            logits[i] = reading.logits
        if reading.crop is not None:
            fingerprints[i] = fingerprint(reading.crop)
        reporter.progress("Grading", i + 1, len(reference.examples))
    if lines := [f"{r.path}: {r.reason}" for r in results if r.status == "unreadable"]:
        reporter.warn(f"Unreadable files, which count as retakes ({len(lines)}):{listing(lines)}")
    refused = [f"{results[i].path}: {results[i].reason}" for i in fingerprints if i not in logits]
    if grader.gate and len(refused) > _MANY_REFUSED * len(results):
        reporter.warn(
            f"The quality gate refused {len(refused)} of {len(results)} photographs. They count as "
            "referred, which raises the sensitivity, and take no part in the figures of the label. "
            f"To score the model on all of them, give --no-gate:{listing(refused, 5)}"
        )
    places, prints = np.array(list(fingerprints), int), list(fingerprints.values())
    copies = {
        i: places[alike[:100]]  # which links them all, however many there are
        for i, alike in zip(fingerprints, find_copies(prints, prints), strict=True)
    }
    answers = _joined(reference.examples, results, copies, grader.folder.description.task)
    return replace(answers, logits=logits, fingerprints=fingerprints)


def look_up(file: PredictionFile, reference: Reference) -> Answers:
    results = [file.results[Path(example.path)] for example in reference.examples]
    return _joined(reference.examples, results, {}, file.task)


def _joined(
    examples: Sequence[Example],
    results: Sequence[Result],
    copies: dict[int, np.ndarray],
    task: Task,
) -> Answers:
    """Patient and eye are the labels', or else those of the DICOM tags or the predictions."""
    known = [
        replace(e, patient=e.patient or r.patient or "", eye=e.eye or r.eye or "")
        for e, r in zip(examples, results, strict=True)
    ]
    named = [
        replace(r, patient=e.patient or None, eye=e.eye or None)
        for e, r in zip(known, results, strict=True)
    ]
    groups = link_groups(known, (copies.get(i, ()) for i in range(len(known))))
    return Answers(known, named, groups, task)


def seen_before(grader: Grader, answers: Answers, reporter: Reporter) -> dict[str, list[str]]:
    """The photographs that match the model's fingerprints, by what it used them for."""
    seen, prints = {}, list(answers.fingerprints.values())
    for use, known in grader.folder.description.provenance.fingerprints.items():
        matches = zip(answers.fingerprints, find_copies(prints, known), strict=True)
        seen[use] = [answers.examples[i].name for i, alike in matches if len(alike)]
        if seen[use]:
            reporter.warn(
                f"{grader.folder.identity} {_SEEN_AS.get(use, 'has seen')} {len(seen[use])} of "
                f"these {len(answers.examples)} photographs, or on likely copies of them. That "
                f"flatters its figures:{listing(seen[use], 5)}"
            )
    return seen
