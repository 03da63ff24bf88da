"""One training run, from label tables to a model folder."""

import shutil
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import save

from retigrade.datasets import SPLITS, LabelTable, Scale, read_labels
from retigrade.errors import RetigradeError
from retigrade.files import sha256
from retigrade.models import (
    DESCRIPTION_FILE,
    GRAPH_FILE,
    WEIGHTS_FILE,
    Description,
    ModelFolder,
    Provenance,
    Source,
    Task,
    Thresholds,
    open_model,
)
from retigrade.retina import find_copies
from retigrade.training.export import export
from retigrade.training.fit import fit
from retigrade.training.learner import Learner
from retigrade.training.recipe import Recipe
from retigrade.training.reporter import LogReporter, Reporter
from retigrade.training.run_folder import RunFolder, RunRecord
from retigrade.training.samples import Sample, check_tables, grade_counts, in_split, prepare_samples
from retigrade.training.scores import score_export, warn_of_collapse
from retigrade.training.start import Start, start_network

_LONG_RUN = 5000  # photographs times epochs
_TERMS = "Research use; not a medical device. The terms of its data and starting weights apply."


def train(
    labels: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    images: str | Path | None = None,
    recipe: Recipe | None = None,
    init: str | Path | None = None,
    target: str | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    reporter: Reporter | None = None,
) -> ModelFolder:
    """Train into the folder `output`, or go on with the run that it holds."""
    recipe, reporter = recipe or Recipe(), reporter or LogReporter()
    paths = [Path(labels)] if isinstance(labels, str | Path) else [Path(path) for path in labels]
    if not paths:
        raise RetigradeError("There is nothing to train on. Name a label table.")
    scale = Scale.of(label_map or {}, refer_from)
    tables = read_labels(paths, scale, Path(images) if images else None, target)
    check_tables(tables, recipe, reporter)
    parent = open_model(init) if init else None
    folder = RunFolder(Path(output))
    start = start_network(recipe, scale.task, parent, resuming=folder.checkpoint.exists())
    reporter.note(f"Network: {start.network.arch}. Starting weights: {start.origin}.")

    with folder.claimed():
        record = RunRecord(recipe=start.recipe, task=scale.task, starting_weights=start.origin)
        folder.check_settings(record)
        size = start.preprocessing.size
        samples = prepare_samples(tables, scale.task, start.recipe, size, folder.crops, reporter)
        if parent:
            _warn_of_overlap(samples, parent, reporter)
        folder.begin(record, samples)
        if folder.model.exists():
            reporter.note(f"{folder.path} has finished already.")
        else:
            _try_export(start, samples, folder, reporter)
            learner = Learner(start, samples, scale.task)
            fit(learner, folder, reporter)
            _write_model(folder, start, learner, tables, samples, parent, reporter)
    model = open_model(folder.model)
    warn_of_collapse(model.description.provenance.figures, reporter)
    return model


def _warn_of_overlap(samples: Sequence[Sample], parent: ModelFolder, reporter: Reporter) -> None:
    seen = parent.description.provenance.fingerprints.get("train", ())
    held_out = [sample.crop.fingerprint for sample in samples if sample.split != "train"]
    if count := sum(len(copies) > 0 for copies in find_copies(held_out, seen)):
        reporter.warn(
            f"{parent.identity} seems to have been trained on {count} of the held-out photographs, "
            "which flatters the figures."
        )


def _try_export(
    start: Start, samples: Sequence[Sample], folder: RunFolder, reporter: Reporter
) -> None:
    """Learn before a long run, not after it, that its network cannot be exported."""
    if start.recipe.epochs * len(samples) >= _LONG_RUN and not folder.checkpoint.exists():
        reporter.note("Trying the export first.")
        crops = [sample.crop.read() for sample in samples[:3]]
        with TemporaryDirectory(dir=folder.path) as scratch:
            export(start.readout, start.preprocessing, crops, Path(scratch, GRAPH_FILE), half=False)


def _write_model(
    folder: RunFolder,
    start: Start,
    learner: Learner,
    tables: Sequence[LabelTable],
    samples: Sequence[Sample],
    parent: ModelFolder | None,
    reporter: Reporter,
) -> None:
    """The folder appears under its name only once it is checked and whole."""
    recipe, task = start.recipe, learner.task
    epoch, calibration = learner.restore_best()
    reporter.note(f"Exporting epoch {epoch}, the best by val {recipe.keep_best}.")
    draft = folder.path / ".model"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    crops = [sample.crop.read() for sample in (*learner.val_samples, *learner.train_samples)[:5]]
    runtime = export(
        start.readout, start.preprocessing, crops, draft / GRAPH_FILE, recipe.half_precision_export
    )
    state = start.readout.network.state_dict()
    (draft / WEIGHTS_FILE).write_bytes(save({k: v.contiguous().clone() for k, v in state.items()}))
    inherited = parent.description.provenance if parent else None
    provenance = Provenance(
        software=", ".join(f"{name} {version(name)}" for name in ("retigrade", "torch", "timm")),
        starting_weights=start.origin,
        data=tuple(_source(table, samples, task) for table in tables),
        recipe=recipe.settings(),
        seed=recipe.seed,
        epoch=epoch,
        figures=tuple(score_export(runtime, calibration, samples, task, reporter)),
        terms=recipe.terms or (inherited.terms if inherited else _TERMS),
        fingerprints=_fingerprints(samples, inherited),
    )
    description = Description(
        name=recipe.name or folder.path.resolve().name,
        task=task,
        network=start.network,
        preprocessing=start.preprocessing,
        calibration=calibration,
        thresholds=Thresholds(),
        checksums={name: sha256(draft / name) for name in (GRAPH_FILE, WEIGHTS_FILE)},
        provenance=provenance,
    )
    (draft / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=1), encoding="utf-8")
    draft.rename(folder.model)


def _source(table: LabelTable, samples: Sequence[Sample], task: Task) -> Source:
    own = [sample for sample in samples if sample.example.source == table.source]
    counts = {split: grade_counts(in_split(own, split), task) for split in SPLITS}
    return Source(name=table.source, sha256=sha256(table.path), counts=counts)


def _fingerprints(
    samples: Sequence[Sample], inherited: Provenance | None
) -> dict[str, tuple[str, ...]]:
    """Of all that this model and its ancestors saw. Sorted, so that no order points to a row."""
    fingerprints = {}
    for split in ("train", "val"):
        own = {sample.crop.fingerprint for sample in in_split(samples, split)}
        earlier = inherited.fingerprints.get(split, ()) if inherited else ()
        fingerprints[split] = tuple(sorted(own.union(earlier)))
    return fingerprints
