"""A trained network as a model folder: exported, checked, scored and described."""

from collections.abc import Sequence

from safetensors.torch import save

from retigrade.datasets import SPLITS, LabelTable
from retigrade.evaluation import Predictions
from retigrade.files import sha256
from retigrade.grading import Grader
from retigrade.models import (
    GRAPH_FILE,
    WEIGHTS_FILE,
    Description,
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
from retigrade.training.provenance import inherited_terms, software, with_ancestors
from retigrade.training.recipe import settings_of
from retigrade.training.run_folder import RunFolder
from retigrade.training.samples import Sample, counts_in, in_split
from retigrade.training.scores import metrics_by_source, write_held_out
from retigrade.training.start import Start


def write_model(
    folder: RunFolder,
    start: Start,
    learner: Learner,
    tables: Sequence[LabelTable],
    samples: Sequence[Sample],
    reporter: Reporter,
) -> None:
    recipe, task = start.recipe, learner.task
    epoch, calibration, thresholds = learner.restore_best()
    if start.parent:
        thresholds = _as_cautious_as(start.parent.description, thresholds, task)
    why = "the last" if recipe.keep_best == "last" else f"the best by val {recipe.keep_best}"
    reporter.note(f"Exporting epoch {epoch}, {why}.")
    crops = [sample.crop.read() for sample in (*learner.val_samples, *learner.train_samples)[:5]]
    with folder.new_model() as draft:
        half = recipe.half_precision_export
        export(start.readout, start.preprocessing, crops, draft / GRAPH_FILE, half, task)
        state = {k: v.contiguous().clone() for k, v in start.readout.network.state_dict().items()}
        (draft / WEIGHTS_FILE).write_bytes(save(state))
        description = Description(
            name=recipe.name or folder.name,
            task=task,
            network=start.network,
            preprocessing=start.preprocessing,
            calibration=calibration,
            thresholds=thresholds,
            checksums={name: sha256(draft / name) for name in (GRAPH_FILE, WEIGHTS_FILE)},
            provenance=_provenance(start, tables, samples, epoch),
        )
        for file in folder.prediction_files:  # of an earlier export
            file.unlink(missing_ok=True)
        held_out = keep_predictions(folder, ModelFolder(draft, description), samples, reporter)
        figures = []
        for split, predictions in held_out.items():
            figures += metrics_by_source(predictions, in_split(samples, split), task, split)
        provenance = description.provenance.model_copy(update={"figures": tuple(figures)})
        write_description(draft, description.model_copy(update={"provenance": provenance}))


def _as_cautious_as(parent: Description, own: Thresholds, task: Task) -> Thresholds:
    """A parent's low thresholds and its close calls make it miss less, and its child keeps both."""
    theirs = parent.task
    if (task.classes, task.refer_from) != (theirs.classes, theirs.refer_from):
        return own
    kept = {"refer": min(own.refer, parent.thresholds.refer)}
    if task.urgent_from == theirs.urgent_from:
        kept["urgent"] = min(own.urgent, parent.thresholds.urgent)
    return own.model_copy(update=kept | {"close_call": parent.thresholds.close_call})


def keep_predictions(
    folder: RunFolder, model: ModelFolder, samples: Sequence[Sample], reporter: Reporter
) -> dict[str, Predictions]:
    """Write the held-out predictions that the run lacks, and give them by split."""
    lacking = {
        split: held_out
        for split in ("val", "test")
        if (held_out := in_split(samples, split)) and not folder.predictions(split).exists()
    }
    if not lacking:
        return {}
    grader, task = Grader(model), model.description.task
    return {
        split: write_held_out(folder.predictions(split), grader, held_out, task, reporter)
        for split, held_out in lacking.items()
    }


def _provenance(
    start: Start, tables: Sequence[LabelTable], samples: Sequence[Sample], epoch: int
) -> Provenance:
    fingerprints = {}
    for split in ("train", "val"):
        own = [sample.crop.fingerprint for sample in in_split(samples, split)]
        fingerprints[split] = with_ancestors(own, start.ancestors, split)
    return Provenance(
        software=software(),
        starting_weights=start.origin,
        data=tuple(_source(table, samples) for table in tables),
        recipe=settings_of(start.recipe),
        seed=start.recipe.seed,
        epoch=epoch,
        figures=(),
        terms=start.recipe.terms or inherited_terms(start.ancestors),
        fingerprints=fingerprints,
    )


def _source(table: LabelTable, samples: Sequence[Sample]) -> Source:
    own = [sample for sample in samples if sample.example.source == table.source]
    return Source(
        name=table.source,
        sha256=sha256(table.path) if table.path.is_file() else None,
        photographs={split: len(in_split(own, split)) for split in SPLITS},
        counts={split: counts_in(own, split, table.task) for split in SPLITS},
    )
