"""One run with `--masks`, from tables and masks to a lesion model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.datasets.marked import read_marked
from retigrade.errors import RetigradeError
from retigrade.files import as_paths
from retigrade.models import LesionFolder, open_lesion_model
from retigrade.reporter import LogReporter, Reporter
from retigrade.retina import find_copies
from retigrade.training.outlines.folder import OutlineFolder, OutlineRecord
from retigrade.training.outlines.landmark_stage import LandmarkStage
from retigrade.training.outlines.lesion_stage import LesionStage
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.release import write_model
from retigrade.training.outlines.samples import Sample, prepare_samples
from retigrade.training.outlines.stage import fit
from retigrade.training.outlines.start import start_networks

_Paths = str | Path | Sequence[str | Path]


def train_outlines(
    labels: _Paths,
    output: str | Path,
    *,
    masks: _Paths,
    images: str | Path | None = None,
    recipe: OutlineRecipe | None = None,
    init: str | Path | None = None,
    label_map: Mapping[str, int] | None = None,
    reporter: Reporter | None = None,
) -> LesionFolder:
    """Train into the folder `output`, or go on with the run that it holds."""
    recipe, reporter = recipe or OutlineRecipe(), reporter or LogReporter()
    parent = open_lesion_model(init) if init else None
    if not recipe.lesions.epochs and not parent:
        raise RetigradeError("With 0 epochs nothing is learnt. Give more, or give --init.")
    labelling, under = Labelling(label_map=label_map or {}), Path(images) if images else None
    photos = read_marked(as_paths(labels), as_paths(masks), under, labelling, reporter)
    folder = OutlineFolder(Path(output))
    run = folder.files
    with run.claimed():
        samples = prepare_samples(photos, recipe, run.crops, reporter)
        learnt = [sample for sample in samples if sample.split == "train"]
        _check(learnt, reporter)
        has_landmarks = any(all(sample.photo.landmarks) for sample in learnt)
        learns_landmarks = has_landmarks and recipe.landmarks.epochs > 0
        resuming = (run.path / f"{LesionStage.title}.ckpt").exists()
        start = start_networks(recipe, parent, learns_landmarks, resuming)
        if start.landmarks is None:
            reporter.note("No disc and fovea are learnt, so the model will not assess oedema.")
        if parent:
            _warn_of_overlap(samples, parent, reporter)
        record = OutlineRecord(recipe=recipe, starting_weights=start.origin)
        folder.check_settings(record)
        folder.begin(record, samples)
        if run.model.exists():
            reporter.note(f"{run.path} has finished already.")
        else:
            if start.landmarks and learns_landmarks:
                fit(LandmarkStage(start.landmarks, samples, recipe), run.path, reporter)
            if recipe.lesions.epochs:
                fit(LesionStage(start.lesions, samples, recipe), run.path, reporter)
            write_model(run, start, samples, recipe, reporter)
    return open_lesion_model(run.model)


def _check(learnt: Sequence[Sample], reporter: Reporter) -> None:
    outlined = [sample for sample in learnt if sample.outlined]
    if not any(sample.read_masks().max() > 127 for sample in outlined):
        raise RetigradeError(
            "No photograph of the train split has a lesion outlined. Check --masks, the split "
            "column, and that lesions are white on black."
        )
    healthy = sum(sample.photo.healthy for sample in learnt)
    reporter.note(
        f"Learning from {len(learnt)} photographs: {len(outlined)} outlined, {healthy} healthy."
    )


def _warn_of_overlap(samples: Sequence[Sample], parent: LesionFolder, reporter: Reporter) -> None:
    seen = parent.description.provenance.fingerprints.get("train", ())
    held_out = [sample.cached.fingerprint for sample in samples if sample.split == "val"]
    if count := sum(len(copies) > 0 for copies in find_copies(held_out, seen)):
        reporter.warn(
            f"{parent.identity} seems to have been trained on {count} of the photographs in val, "
            "which flatters the figures."
        )
