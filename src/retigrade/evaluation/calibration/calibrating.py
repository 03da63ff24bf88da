"""`calibrate`: a clinic's labelled photographs in, a model folder that is fitted to them out."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.calibration.cautions import of_fit, of_prevalence
from retigrade.evaluation.calibration.fitting import fit, regraded
from retigrade.evaluation.calibration.held_out import cross_validate
from retigrade.evaluation.calibration.sufficiency import check_counts, check_labels
from retigrade.evaluation.cases.inference import ModelNames, load_models, run_models
from retigrade.evaluation.cases.study import enrol
from retigrade.evaluation.cases.tabulating import tabulate
from retigrade.evaluation.cohort import leaks
from retigrade.evaluation.cohort.reference import Design, Reference, labelling_of, read_reference
from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.predictions import UNITS
from retigrade.evaluation.reporting.cautions import of_rules
from retigrade.evaluation.scales import only_referral
from retigrade.evaluation.scoring.scores import score
from retigrade.grading import Grader
from retigrade.grading.lists import By
from retigrade.models import (
    DESCRIPTION_FILE,
    GRAPH_FILE,
    WEIGHTS_FILE,
    Description,
    Kind,
    ModelFolder,
    open_model,
    write_description,
)
from retigrade.models.description import FORMAT_VERSION, Calibrated
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output

_HELD_OUT = ("sensitivity", "specificity", "referable_ece")


def calibrate(
    labels: str | Path,
    output: str | Path,
    *,
    images: str | Path | None = None,
    model: ModelNames = None,
    split: str | None = None,
    by: By = "photo",
    sensitivity: float = 0.9,
    gate: bool = True,
    min_quality: float | None = None,
    lesions: bool = True,
    target: Sequence[str] = (),
    task: Kind | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    urgent_from: int | None = None,
    reporter: Reporter | None = None,
) -> ModelFolder:
    """Write the model folder `output`. Its `provenance.calibrated` says how sure the fit is.

    Of several models, the one whose task fits the labels is fitted, given what the others refer.
    """
    reporter, path, folder = reporter or LogReporter(), Path(labels), Path(output).resolve()
    labelling = labelling_of(target, task, label_map, refer_from, urgent_from)
    design = Design(path, labelling, Path(images) if images else None, split, by)
    if not 0 < sensitivity < 1:
        raise RetigradeError(
            f"--sensitivity cannot be {sensitivity:g}. Give a share between 0 and 1, as in 0.9."
        )
    check_output(folder / DESCRIPTION_FILE)
    if folder.exists() and any(folder.iterdir()):
        raise RetigradeError(f"{output} is not empty. Give -o a new folder for the new model.")
    models = load_models(model, gate, min_quality, lesions)
    tasks = {name: grader.folder.description.task for name, grader in models.items()}
    reference = read_reference(design, tasks, reporter, by_default=partial(_val_if_any, path))
    if len(reference.fitting) > 1:
        raise RetigradeError(
            f"The labels fit {' and '.join(reference.fitting)} alike, and only one can be fitted. "
            "Give --model just one of these."
        )
    graders, sample = enrol(models, reference, design, reporter)
    parent, scale = graders[0].folder, sample.task
    if urgent_from is not None and only_referral(scale, sample.model_task):
        raise RetigradeError(
            "The labels only say whether to refer, so they have no grade for --urgent-from. Leave "
            "it out, or give grades."
        )
    sample = _graded(sample, reference, graders, sensitivity, reporter)
    fitted = fit(parent.description, sample, sensitivity)
    cases = tabulate(regraded(sample, fitted.described))
    scores = score(cases.take(cases.graded), scale)
    held_out = score(cross_validate(parent.description, sample, sensitivity), scale)
    for warning in (
        *of_rules(scale, fitted.described.task),
        *of_fit(fitted),
        *of_prevalence(scores, by),
    ):
        reporter.warn(warning)
    record = Calibrated(
        parent=parent.identity,
        alongside=[folder.identity for grader in graders for folder in grader.folders][1:],
        software=f"retigrade {version('retigrade')}",
        data=reference.table.source,
        sha256=reference.sha256,
        split=reference.split,
        by=by,
        photographs=sum(row.photograph.graded for row in sample.found),
        cases=scores.cases,
        referable=scores.referable,
        sensitivity_asked=sensitivity,
        threshold=fitted.threshold(sensitivity),
        sensitivity=scores.metrics["sensitivity"],
        specificity=scores.metrics["specificity"],
        held_out={name: held_out.metrics[name] for name in _HELD_OUT},
    )
    prints = {row.fingerprints[parent.identity] for row in sample.found if row.fingerprints}
    _write(folder, parent, _with_provenance(fitted.described, record, prints))
    return open_model(Path(output))


def _graded(
    sample: Sample,
    reference: Reference,
    graders: Sequence[Grader],
    sensitivity: float,
    reporter: Reporter,
) -> Sample:
    """The rows to fit to, with their results. Too few are refused as soon as that shows."""
    check_labels(sample, sensitivity)
    sample = leaks.with_fingerprints(sample, graders, reporter)
    why, _ = leaks.of_models(sample.found, graders, leaks.FOR_CHOOSING, reporter)
    why = leaks.in_the_table(sample, reference) | why
    remedy = "Calibrate on patients whom the model was not trained on."
    sample, _ = leaks.without_leaks(sample, why, remedy, reporter)
    check_labels(sample, sensitivity)
    sample = run_models(graders, sample, reporter)
    results = [row.result for row in sample.found]
    if lines := [f"{r.path}: {r.status}" for r in results if r.status != "graded"]:
        reporter.warn(
            f"Photographs without a grade, which take no part in the fit ({len(lines)}):"
            f"{listing(lines)}"
        )
    cases = tabulate(sample)
    cases = cases.take(cases.graded)
    unit = f"graded {UNITS[sample.by]}"
    check_counts(cases.referable(sample.task), cases.groups, unit, sensitivity)
    return sample


def _val_if_any(path: Path, splits: list[str]) -> str | None:
    if "val" not in splits and len(splits) > 1:
        raise RetigradeError(
            f"{path} has the splits {', '.join(splits)}, but no val. Choose one with --split, and "
            "keep another to evaluate on."
        )
    return "val" if "val" in splits else None


def _with_provenance(described: Description, record: Calibrated, prints: set[str]) -> Description:
    """The graph's checksum is the parent's, so it is the name that tells the two apart."""
    fingerprints = described.provenance.fingerprints
    earlier = fingerprints.get("calibration", ())
    provenance = described.provenance.model_copy(
        update={
            "calibrated": record,
            "figures": (),  # they were of other probabilities and thresholds
            "fingerprints": fingerprints | {"calibration": tuple(sorted(prints.union(earlier)))},
        }
    )
    deciding = described.model_dump_json(exclude={"provenance"})
    mark = hashlib.sha256(deciding.encode()).hexdigest()[:6]
    name = f"{re.sub(r'-cal-[0-9a-f]{6}$', '', described.name)}-cal-{mark}"
    return described.model_copy(
        update={"format_version": FORMAT_VERSION, "name": name, "provenance": provenance}
    )


def _write(folder: Path, parent: ModelFolder, described: Description) -> None:
    """The folder appears under its name only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        (draft := Path(scratch) / "model").mkdir()
        shutil.copyfile(parent.verified(GRAPH_FILE), draft / GRAPH_FILE)
        if (parent.path / WEIGHTS_FILE).exists():
            shutil.copyfile(parent.verified(WEIGHTS_FILE), draft / WEIGHTS_FILE)
        write_description(draft, described)
        if not folder.exists():
            draft.rename(folder)
            return
        # An empty folder may be someone's working directory. The description makes it a model.
        for file in sorted(draft.iterdir(), key=lambda file: file.name == DESCRIPTION_FILE):
            shutil.move(file, folder / file.name)
