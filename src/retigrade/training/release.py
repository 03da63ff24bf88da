"""A trained network as a model folder: exported, checked, scored and described."""

import shutil
from collections.abc import Sequence
from importlib.metadata import version

from safetensors.torch import save

from retigrade.datasets import SPLITS, LabelTable
from retigrade.evaluation import Predictions, write_predictions
from retigrade.files import sha256
from retigrade.grading import calibrated
from retigrade.models import (
    GRAPH_FILE,
    WEIGHTS_FILE,
    Description,
    Figures,
    ModelFolder,
    Provenance,
    Source,
    Task,
    Thresholds,
    write_description,
)
from retigrade.reporter import Reporter
from retigrade.training.export import export
from retigrade.training.learner import Learner
from retigrade.training.run_folder import RunFolder
from retigrade.training.samples import Sample, counts_in, in_split
from retigrade.training.scores import (
    exported_logits,
    figures_by_source,
    predict_with,
    predictions_of,
)
from retigrade.training.start import Start

TERMS = "Research use; not a medical device. The terms of its data and starting weights apply."


def write_model(
    folder: RunFolder,
    start: Start,
    learner: Learner,
    tables: Sequence[LabelTable],
    samples: Sequence[Sample],
    reporter: Reporter,
) -> None:
    """The folder appears under its name only once it is checked and whole."""
    recipe, task = start.recipe, learner.task
    epoch, calibration, thresholds = learner.restore_best()
    if start.parent:
        thresholds = _as_cautious_as(start.parent.description, thresholds, task)
    why = "the last" if recipe.keep_best == "last" else f"the best by val {recipe.keep_best}"
    reporter.note(f"Exporting epoch {epoch}, {why}.")
    draft = folder.path / ".model"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    crops = [sample.crop.read() for sample in (*learner.val_samples, *learner.train_samples)[:5]]
    half = recipe.half_precision_export
    runtime = export(start.readout, start.preprocessing, crops, draft / GRAPH_FILE, half, task)
    state = start.readout.network.state_dict()
    (draft / WEIGHTS_FILE).write_bytes(save({k: v.contiguous().clone() for k, v in state.items()}))
    predictions, figures = {}, []
    for split in ("val", "test"):
        if held_out := in_split(samples, split):
            logits = exported_logits(runtime, held_out, task, thresholds, reporter)
            probabilities = calibrated(logits, task, calibration)
            predictions[split] = predictions_of(probabilities, held_out, task, thresholds)
            figures += figures_by_source(predictions[split], held_out, task, split)
    description = Description(
        name=recipe.name or folder.name,
        task=task,
        network=start.network,
        preprocessing=start.preprocessing,
        calibration=calibration,
        thresholds=thresholds,
        checksums={name: sha256(draft / name) for name in (GRAPH_FILE, WEIGHTS_FILE)},
        provenance=_provenance(start, tables, samples, epoch, figures),
    )
    write_description(draft, description)
    for file in folder.prediction_files:  # of an earlier export
        file.unlink(missing_ok=True)
    for split, table in predictions.items():
        _write_predictions(folder, ModelFolder(draft, description), split, table, samples)
    draft.rename(folder.model)


def _as_cautious_as(parent: Description, own: Thresholds, task: Task) -> Thresholds:
    """A parent's low thresholds and its close calls make it miss less, and its child keeps both."""
    theirs = parent.task
    if task.multilabel or (task.classes, task.refer_from) != (theirs.classes, theirs.refer_from):
        return own
    kept = {"refer": min(own.refer, parent.thresholds.refer)}
    if task.urgent_from == theirs.urgent_from:
        kept["urgent"] = min(own.urgent, parent.thresholds.urgent)
    return own.model_copy(update=kept | {"close_call": parent.thresholds.close_call})


def keep_predictions(
    folder: RunFolder, model: ModelFolder, samples: Sequence[Sample], reporter: Reporter
) -> None:
    """Make those that a finished run lacks, as one of release 0.1 does."""
    for split in ("val", "test"):
        held_out = in_split(samples, split)
        if held_out and not folder.predictions(split).exists():
            predictions = predict_with(model, held_out, reporter)
            _write_predictions(folder, model, split, predictions, samples)


def _write_predictions(
    folder: RunFolder, model: ModelFolder, split: str, table: Predictions, samples: Sequence[Sample]
) -> None:
    examples, task = [sample.example for sample in in_split(samples, split)], model.description.task
    write_predictions(folder.predictions(split), table, task, examples, model.identity)


def software() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("retigrade", "torch", "timm"))


def _provenance(
    start: Start,
    tables: Sequence[LabelTable],
    samples: Sequence[Sample],
    epoch: int,
    figures: Sequence[Figures],
) -> Provenance:
    inherited = [ancestor.description.provenance for ancestor in start.ancestors]
    inherited_terms = " ".join(dict.fromkeys(each.terms for each in inherited))
    return Provenance(
        software=software(),
        starting_weights=start.origin,
        data=tuple(_source(table, samples) for table in tables),
        recipe=start.recipe.settings(),
        seed=start.recipe.seed,
        epoch=epoch,
        figures=tuple(figures),
        terms=start.recipe.terms or inherited_terms or TERMS,
        fingerprints=_fingerprints(samples, inherited),
    )


def _source(table: LabelTable, samples: Sequence[Sample]) -> Source:
    own = [sample for sample in samples if sample.example.source == table.source]
    return Source(
        name=table.source,
        sha256=sha256(table.path) if table.path.is_file() else None,
        photographs={split: len(in_split(own, split)) for split in SPLITS},
        counts={split: counts_in(own, split, table.task) for split in SPLITS},
    )


def _fingerprints(
    samples: Sequence[Sample], inherited: Sequence[Provenance]
) -> dict[str, tuple[str, ...]]:
    """Of all that this model and its ancestors saw. Sorted, so that no order points to a row."""
    fingerprints = {}
    for split in ("train", "val"):
        own = {sample.crop.fingerprint for sample in in_split(samples, split)}
        earlier = (each.fingerprints.get(split, ()) for each in inherited)
        fingerprints[split] = tuple(sorted(own.union(*earlier)))
    return fingerprints
