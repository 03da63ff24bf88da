"""One training run, from label tables to a model folder."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from retigrade.datasets import Labelling, LabelTable, read_labels
from retigrade.errors import RetigradeError
from retigrade.files import as_paths
from retigrade.models import GRAPH_FILE, ModelFolder, Task, open_model
from retigrade.reporter import LogReporter, Reporter
from retigrade.training.cluster import find_cluster
from retigrade.training.export import export
from retigrade.training.folds import write_out_of_fold
from retigrade.training.history import HistoryWriter
from retigrade.training.launch import Process, launch
from retigrade.training.learner import Learner
from retigrade.training.parent import keep_parent_predictions
from retigrade.training.recipe import Recipe
from retigrade.training.release import keep_predictions, write_model
from retigrade.training.run_folder import GraderRecord, RunFolder
from retigrade.training.samples import Sample, check_tables, in_split
from retigrade.training.scores import warn_of_collapse
from retigrade.training.splits import split_run, write_splits
from retigrade.training.start import Start, start_network
from retigrade.training.trainer import Progress, fit

_LONG_RUN = 5000 * 384**2  # pixels, over all epochs


@dataclass(frozen=True)
class _Request:
    labels: Sequence[Path]
    images: Path | None
    folder: RunFolder
    recipe: Recipe
    labelling: Labelling
    parent: ModelFolder | None
    teacher: ModelFolder | None

    def start(self, folder: RunFolder, task: Task, process: Process) -> Start:
        # DDP begins by copying the main process's weights, so the others fetch none.
        resuming = folder.checkpoint.exists() or not process.is_main
        recipe = self.recipe
        # A checkpoint holds the head that its run began with, whatever the default is now.
        if stored := self.folder.stored(GraderRecord):
            recipe = recipe.filled(standardise_head=stored.recipe.standardise_head)
        return start_network(recipe, task, self.parent, resuming, self.teacher)


def train(
    labels: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    images: str | Path | None = None,
    recipe: Recipe | None = None,
    init: str | Path | None = None,
    teacher: str | Path | None = None,
    target: str | Sequence[str] | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    urgent_from: int | None = None,
    devices: int = 1,
    nodes: int = 1,
    reporter: Reporter | None = None,
) -> ModelFolder:
    """Train into the folder `output`, or go on with the run that it holds.

    `devices` counts those of each node. Where no launcher has started their processes, this call
    spawns them. Under a launcher, every process makes the call and gets the model.
    """
    recipe, cluster = recipe or Recipe(), find_cluster(devices, nodes)
    if cluster.world_size > recipe.batch_size:
        raise RetigradeError(
            f"--devices {devices} --nodes {nodes} makes {cluster.world_size} processes, which "
            f"share a batch of only {recipe.batch_size}. Use fewer, or raise batch_size in a "
            "recipe."
        )
    targets = (target,) if isinstance(target, str) else tuple(target or recipe.targets)
    if recipe.overall not in (None, *recipe.targets, *targets):
        raise RetigradeError(
            f"The recipe's overall = '{recipe.overall}' is no target. Add it as one."
        )
    request = _Request(
        labels=as_paths(labels),
        images=Path(images) if images else None,
        folder=RunFolder(Path(output)),
        recipe=recipe.model_copy(update={"targets": targets}),
        labelling=Labelling(
            targets, recipe.task, dict(label_map or {}), refer_from, urgent_from=urgent_from
        ),
        parent=open_model(init) if init else None,
        teacher=open_model(teacher) if teacher else None,
    )
    launch(partial(_run, request), cluster, reporter or LogReporter())
    return open_model(request.folder.model)


def _run(request: _Request, process: Process) -> None:
    """What every process does. Only the main one writes, and the others find its crops cached."""
    folder, reporter = request.folder, process.reporter
    with ExitStack() as stack:
        with process.main_first():
            tables = _read_tables(request, reporter)
            task = tables[0].task
            start = request.start(folder, task, process)
            _report_start(start, reporter)
            if process.is_main:
                stack.enter_context(folder.claimed())
            elif not folder.path.exists():
                raise RetigradeError(
                    f"{folder.path} is not there on this node. Choose a folder with -o that all "
                    "nodes share."
                )
            folder.check_settings(_record(start, task))
            samples, folds = split_run(folder, start, tables, reporter)
        _train_one(folder, start, tables, samples, process)
        with process.main_first():
            if process.is_main:
                _conclude(request, task, samples, reporter)
        if folds and not folder.out_of_fold_figures.exists():
            for number, members in enumerate(folds, start=1):
                reporter.note(f"Fold {number} of {len(folds)}.")
                inner = folder.fold(number)
                _train_one(inner, request.start(inner, task, process), tables, members, process)
            with process.main_first():
                if process.is_main:
                    write_out_of_fold(folder, folds, reporter)


def _read_tables(request: _Request, reporter: Reporter) -> Sequence[LabelTable]:
    labelling = _with_meanings(request.labelling, request.recipe, request.parent)
    tables = read_labels(request.labels, labelling, request.images, reporter)
    check_tables(tables, request.recipe, reporter)
    return tables


def _with_meanings(asked: Labelling, recipe: Recipe, parent: ModelFolder | None) -> Labelling:
    """A target that the parent model has too means what it meant there."""
    overall, meanings = recipe.overall, recipe.meanings
    if parent and (task := parent.description.task).names:
        overall = overall or task.overall
        meanings = dict(zip(task.keys, task.classes, strict=True)) | meanings
    return replace(asked, overall=overall, meanings=meanings)


def _report_start(start: Start, reporter: Reporter) -> None:
    reporter.note(f"Network: {start.network.arch}. Starting weights: {start.origin}.")
    if report := getattr(start.readout.network, "donor_report", None):
        reporter.note(str(report))


def _record(start: Start, task: Task) -> GraderRecord:
    return GraderRecord(recipe=start.recipe, task=task, starting_weights=start.weights)


def _train_one(
    folder: RunFolder,
    start: Start,
    tables: Sequence[LabelTable],
    samples: Sequence[Sample],
    process: Process,
) -> None:
    task, recipe, reporter = tables[0].task, start.recipe, process.reporter
    with process.main_first():
        if process.is_main:
            write_splits(folder, _record(start, task), samples)
            _try_export(start, task, samples, folder, reporter)
    if folder.model.exists():
        reporter.note(f"{folder.path} has finished already.")
        return
    learner = Learner(start, samples, task)
    history = HistoryWriter(folder.history, recipe.epochs, reporter, curves=folder.curves)
    fit(
        learner,
        folder.checkpoint,
        Progress("Training", reporter, history.record_epoch),
        process.cluster,
        epochs=recipe.epochs,
        mixed_precision=recipe.mixed_precision,
    )
    with process.main_first():
        if process.is_main:
            history.write(learner.history)  # the curves may lag, and after a kill the table too
            write_model(folder, start, learner, tables, samples, reporter)


def _conclude(request: _Request, task: Task, samples: Sequence[Sample], reporter: Reporter) -> None:
    model = open_model(request.folder.model)
    _check_finished(model, task, request.labelling, samples, reporter)
    warn_of_collapse(model.description.provenance.figures, task, reporter)
    keep_predictions(request.folder, model, samples, reporter)
    if request.parent:
        keep_parent_predictions(request.folder, request.parent, samples, task, reporter)


def _check_finished(
    model: ModelFolder, task: Task, asked: Labelling, samples: Sequence[Sample], reporter: Reporter
) -> None:
    """A model is never written over, so say where it is not what this call would make."""
    remedy = f"To export it anew without training, move {model.path} away and repeat the command."
    urgent_from = model.description.task.urgent_from
    if urgent_from != task.urgent_from:
        rule = f"is urgent from grade {urgent_from}" if urgent_from else "marks nothing as urgent"
        if asked.urgent_from is not None:
            raise RetigradeError(f"--urgent-from differs from the model, which {rule}. {remedy}")
        reporter.warn(f"The model {rule}, which is not this command's default. {remedy}")
    sources = model.description.provenance.data
    scored = sum(source.photographs[split] for source in sources for split in ("val", "test"))
    if leaked := scored - len(in_split(samples, "val")) - len(in_split(samples, "test")):
        reporter.warn(f"The model's figures include {leaked} photographs that leak. {remedy}")


def _try_export(
    start: Start, task: Task, samples: Sequence[Sample], folder: RunFolder, reporter: Reporter
) -> None:
    """Learn before a long run, not after it, that its network cannot be exported."""
    pixels = start.recipe.epochs * len(samples) * start.preprocessing.size**2
    if pixels >= _LONG_RUN and not folder.begun:
        reporter.note("Trying the export first.")
        crops = [sample.crop.read() for sample in samples[:3]]
        with TemporaryDirectory(dir=folder.path) as scratch:
            file = Path(scratch, GRAPH_FILE)
            export(start.readout, start.preprocessing, crops, file, half=False, task=task)
