"""`evaluate` for a lesion model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from retigrade.datasets import SPLITS, Labelling, find_leaks, link_groups, parse_split
from retigrade.datasets.marked import MarkedPhoto, read_marked
from retigrade.errors import RetigradeError, UnreadablePhotoError, listing
from retigrade.evaluation.outlines.metrics import measure
from retigrade.evaluation.outlines.observing import Observation, observe
from retigrade.files import as_paths
from retigrade.grading.lesion_model import LesionModel
from retigrade.grading.outlines import signs_of
from retigrade.grading.overlap import overlapped
from retigrade.models import LesionFolder, open_lesion_model
from retigrade.models.lesions import Measure
from retigrade.reporter import LogReporter, Reporter
from retigrade.retina import NoFieldOfViewError, find_copies
from retigrade.tables import check_output, write_table

FIGURES_FILE, FINDINGS_FILE = "lesion_metrics.csv", "lesion_findings.csv"


def evaluate_outlines(
    labels: str | Path,
    output: str | Path,
    *,
    model: str | Path,
    masks: str | Path | Sequence[str | Path] = (),
    images: str | Path | None = None,
    split: str | None = None,
    label_map: Mapping[str, int] | None = None,
    keep_leaks: bool = False,
    reporter: Reporter | None = None,
) -> list[Measure]:
    """Write the figures, and what was found in each photograph, into the folder `output`."""
    reporter, folder = reporter or LogReporter(), open_lesion_model(model)
    figures_file, findings_file = Path(output, FIGURES_FILE), Path(output, FINDINGS_FILE)
    for file in (figures_file, findings_file):
        if file.resolve() == Path(labels).resolve():
            raise RetigradeError(f"{file} would be overwritten. Choose another folder with -o.")
        check_output(file)
    labelling, under = Labelling(label_map=label_map or {}), Path(images) if images else None
    photos = read_marked([Path(labels)], as_paths(masks), under, labelling, reporter)
    examples = [photo.example for photo in photos]
    groups = link_groups(examples, [()] * len(photos))
    leaking = {examples[i].row for i in find_leaks(groups, [each.split for each in examples])}
    observations = _observe(_in_split(photos, split), folder, reporter)
    if not keep_leaks:
        observations = _without_leaks(observations, leaking, folder, reporter)
    counting = folder.description.counting
    measures = measure(observations, np.array(_groups(observations)), counting, split or "all")
    if not measures:
        raise RetigradeError(
            f"{labels} has nothing to compare {folder.identity} with. Give --masks, or a column "
            "such as grade, oedema_risk or eye, for photographs of the camera's own size."
        )
    write_table(findings_file, [_findings_row(each, folder) for each in observations])
    write_table(figures_file, [_figure_row(each, folder) for each in measures])
    return measures


def _in_split(photos: Sequence[MarkedPhoto], split: str | None) -> Sequence[MarkedPhoto]:
    if split is None:
        return photos
    if chosen := [photo for photo in photos if photo.example.split == parse_split(split)]:
        return chosen
    raise RetigradeError(
        f"No row is in the split '{split}'. Give --split one of {', '.join(SPLITS)} that the "
        "table has, or leave it out."
    )


def _observe(
    photos: Sequence[MarkedPhoto], folder: LesionFolder, reporter: Reporter
) -> list[Observation]:
    networks, observations, faults = LesionModel(folder), [], []

    def attempt(photo: MarkedPhoto) -> Observation | str:
        try:
            return observe(networks, photo)
        except (UnreadablePhotoError, NoFieldOfViewError) as error:
            return f"{photo.example.path}: {error}"

    for done, outcome in enumerate(overlapped(attempt, photos), start=1):
        if isinstance(outcome, str):
            faults.append(outcome)
        else:
            observations.append(outcome)
        reporter.progress("Outlining", done, len(photos))
    if not observations:
        raise RetigradeError(f"No photograph can be used:{listing(faults, 5)}")
    if faults:
        reporter.warn(f"{len(faults)} photographs are left out:{listing(faults, 5)}")
    if small := [each.photo.example.name for each in observations if each.outlines is None]:
        reporter.warn(
            f"{len(small)} photographs are too small to show lesions, and have no part in the "
            f"figures on them:{listing(small, 5)}"
        )
    return observations


def _groups(observations: Sequence[Observation]) -> list[int]:
    prints = [each.fingerprint for each in observations]
    return link_groups([each.photo.example for each in observations], find_copies(prints, prints))


def _without_leaks(
    observations: Sequence[Observation], rows: set[int], folder: LesionFolder, reporter: Reporter
) -> list[Observation]:
    """`rows` are those whose patient or group is in an earlier split."""
    prints = [each.fingerprint for each in observations]
    known = folder.description.provenance.fingerprints
    if count := sum(len(copies) > 0 for copies in find_copies(prints, known.get("val", ()))):
        reporter.warn(
            f"{folder.identity} had its thresholds chosen on {count} of these photographs, which "
            "flatters its figures."
        )
    groups, kept, left_out = _groups(observations), [], []
    learnt = zip(groups, find_copies(prints, known.get("train", ())), strict=True)
    seen = {group for group, copies in learnt if len(copies)}
    for each, group in zip(observations, groups, strict=True):
        if group in seen or each.photo.example.row in rows:
            left_out.append(each.photo.example.name)
        else:
            kept.append(each)
    why = f"{folder.identity} learnt from their patient, or an earlier split has that patient"
    if not kept:
        raise RetigradeError(f"No photograph is left: {why}. Use others, or give --keep-leaks.")
    if left_out:
        reporter.warn(f"{len(left_out)} photographs are left out, as {why}:{listing(left_out, 5)}")
    return kept


def _findings_row(observation: Observation, folder: LesionFolder) -> dict[str, object]:
    signs = signs_of(observation.outlines, observation.anatomy, folder.description.counting)
    return {"path": str(observation.photo.example.path), **signs.columns()}


def _figure_row(figure: Measure, folder: LesionFolder) -> dict[str, object]:
    row = figure.model_dump(exclude={"estimate"}) | figure.estimate.model_dump()
    return row | {"model": folder.identity}
