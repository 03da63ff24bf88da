"""One run with `--masks`, from tables and masks to a lesion model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.datasets.marked import read_marked
from retigrade.errors import RetigradeError
from retigrade.files import as_paths, checksum
from retigrade.models import LesionFolder, open_lesion_model
from retigrade.reporter import LogReporter, Reporter
from retigrade.training.outlines.landmark_stage import LandmarkStage
from retigrade.training.outlines.lesion_stage import LesionStage
from retigrade.training.outlines.parent import keep_parent_measures
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.release import scored_samples, write_model
from retigrade.training.outlines.samples import Sample, prepare_samples
from retigrade.training.outlines.stage import fit
from retigrade.training.outlines.start import start_networks
from retigrade.training.provenance import warn_of_overlap
from retigrade.training.run_folder import RunFolder, RunRecord

_Paths = str | Path | Sequence[str | Path]


class OutlineRecord(RunRecord):
    data = "labels, masks or photographs"

    recipe: OutlineRecipe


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
    run = RunFolder(Path(output), record="outlines.json")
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
            held_out = [sample.cached.fingerprint for sample in samples if sample.split == "val"]
            warn_of_overlap(parent, held_out, reporter)
        record = OutlineRecord(recipe=recipe, starting_weights=start.origin)
        run.check_settings(record)
        run.begin(record, checksum(list(map(_content, samples))), list(map(_row, samples)))
        if run.model.exists():
            reporter.note(f"{run.path} has finished already.")
        else:
            if start.landmarks and learns_landmarks:
                fit(LandmarkStage(start.landmarks, samples, recipe), run.path, reporter)
            if recipe.lesions.epochs:
                fit(LesionStage(start.lesions, samples, recipe), run.path, reporter)
            if parent:
                keep_parent_measures(run.path, parent, scored_samples(samples, recipe), reporter)
            with run.new_model() as draft:
                write_model(draft, recipe.name or run.name, start, samples, recipe, reporter)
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


def _content(sample: Sample) -> tuple[object, ...]:
    photo, masks = sample.photo, sample.masks and sample.masks.name
    labels = (photo.example.label, photo.has, photo.oedema, photo.landmarks, photo.eye, masks)
    return (sample.source, sample.cached.sha256, sample.split, *labels)


def _row(sample: Sample) -> dict[str, object]:
    path = str(sample.photo.example.path.absolute())
    return {"path": path, "source": sample.source, "group": sample.group, "split": sample.split}
