"""`calibrate`: a clinic's labelled photographs in, a model folder that is fitted to them out."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.answers import ask_model, seen_before
from retigrade.evaluation.bootstrap import score
from retigrade.evaluation.cases import check_identities, check_unit, gather
from retigrade.evaluation.cautions import of_rules, of_threshold
from retigrade.evaluation.evaluating import names_of
from retigrade.evaluation.fitting import answered_by, fit
from retigrade.evaluation.reference import read_reference
from retigrade.grading import load
from retigrade.grading.lists import By
from retigrade.models import (
    DESCRIPTION_FILE,
    GRAPH_FILE,
    WEIGHTS_FILE,
    Description,
    Kind,
    ModelFolder,
    open_model,
)
from retigrade.models.description import Calibrated
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output


def calibrate(
    labels: str | Path,
    output: str | Path,
    *,
    images: str | Path | None = None,
    model: str | Path = "dr",
    split: str | None = None,
    by: By = "photo",
    sensitivity: float = 0.9,
    gate: bool = True,
    min_quality: float | None = None,
    target: Sequence[str] = (),
    task: Kind | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    reporter: Reporter | None = None,
) -> ModelFolder:
    """Write the model folder `output`. Its `provenance.calibrated` says how sure the fit is."""
    reporter, path, folder = reporter or LogReporter(), Path(labels), Path(output).resolve()
    check_unit(by)
    if not 0 < sensitivity < 1:
        raise RetigradeError(
            f"--sensitivity cannot be {sensitivity:g}. Give a share between 0 and 1, as in 0.9."
        )
    check_output(folder / DESCRIPTION_FILE)
    if folder.exists() and any(folder.iterdir()):
        raise RetigradeError(f"{output} is not empty. Give -o a new folder for the new model.")
    grader = load(model, gate=gate, min_quality=min_quality)
    parent = grader.folder.description
    labelling = Labelling(names_of(target), task, label_map or {}, refer_from, model=parent.task)
    photos, by_default = Path(images) if images else None, partial(_val_if_any, path)
    reference = read_reference(path, labelling, photos, split, reporter, by_default=by_default)
    answers, scale = ask_model(grader, reference, reporter), reference.task
    check_identities(answers.examples, by, reporter)
    seen_before(grader, answers, reporter)
    if lines := [f"{r.path}: {r.status}" for r in answers.results if r.status != "graded"]:
        reporter.warn(
            f"Photographs without a grade, which take no part in the fit ({len(lines)}):"
            f"{listing(lines)}"
        )

    fitted = fit(parent, answers, scale, by, sensitivity)
    for warning in (*of_rules(scale, fitted.described.task), *of_threshold(fitted.described)):
        reporter.warn(warning)
    cases = gather(answered_by(fitted.described, answers), scale, by).predictions
    scores = score(cases.take(cases.graded), scale)
    record = Calibrated(
        parent=grader.folder.identity,
        software=f"retigrade {version('retigrade')}",
        data=reference.source,
        sha256=reference.sha256,
        split=reference.split,
        by=by,
        photographs=len(answers.logits),
        cases=scores.cases,
        referable=scores.referable,
        sensitivity_asked=sensitivity,
        threshold=fitted.threshold,
        sensitivity=scores.metrics["sensitivity"],
        specificity=scores.metrics["specificity"],
    )
    prints = {answers.fingerprints[i] for i in answers.logits}
    _write(folder, grader.folder, _with_provenance(fitted.described, record, prints))
    return open_model(Path(output))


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
    return described.model_copy(update={"name": name, "provenance": provenance})


def _write(folder: Path, parent: ModelFolder, described: Description) -> None:
    """The folder appears under its name only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        (draft := Path(scratch) / "model").mkdir()
        for name in (GRAPH_FILE, *[WEIGHTS_FILE] * (parent.path / WEIGHTS_FILE).exists()):
            shutil.copyfile(parent.verified(name), draft / name)
        (draft / DESCRIPTION_FILE).write_text(described.model_dump_json(indent=1), encoding="utf-8")
        if not folder.exists():
            draft.rename(folder)
            return
        # An empty folder may be someone's working directory. The description makes it a model.
        for file in sorted(draft.iterdir(), key=lambda file: file.name == DESCRIPTION_FILE):
            shutil.move(file, folder / file.name)
