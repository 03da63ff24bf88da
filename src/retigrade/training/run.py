"""One training run, from label tables to a model folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from retigrade.datasets import Labelling, LabelTable, read_labels
from retigrade.errors import RetigradeError
from retigrade.files import as_paths
from retigrade.models import GRAPH_FILE, ModelFolder, Task, open_model
from retigrade.reporter import LogReporter, Reporter
from retigrade.training.export import export
from retigrade.training.fit import fit
from retigrade.training.folds import split_into_folds, write_out_of_fold
from retigrade.training.leaks import (
    known_to,
    mark_crossings,
    mark_known_to,
    warn_of_leaks,
    with_a_val,
)
from retigrade.training.learner import Learner
from retigrade.training.parallel.jobs import Job, follow
from retigrade.training.parallel.place import find_place
from retigrade.training.parallel.team import Team, assembled
from retigrade.training.recipe import Recipe
from retigrade.training.release import write_model
from retigrade.training.run_folder import RunFolder, RunRecord
from retigrade.training.samples import (
    Sample,
    check_tables,
    in_split,
    prepare_samples,
    report_splits,
)
from retigrade.training.scores import warn_of_collapse
from retigrade.training.start import Start, start_network

_LONG_RUN = 5000 * 384**2  # pixels, over all epochs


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
    does, also from a notebook. Under a launcher, every process makes the call and gets the model.
    """
    recipe, reporter = recipe or Recipe(), reporter or LogReporter()
    place = find_place(devices, nodes)
    if place.processes > recipe.batch_size:
        raise RetigradeError(
            f"--devices {devices} --nodes {nodes} makes {place.processes} processes, which share a "
            f"batch of only {recipe.batch_size}. Use fewer, or raise batch_size in a recipe."
        )
    with assembled(place) as team:
        if not place.leads:
            return follow(team)
        targets = (target,) if isinstance(target, str) else tuple(target or recipe.targets)
        asked = Labelling(
            targets, recipe.task, label_map or {}, refer_from, urgent_from=urgent_from
        )
        model = _lead(team, labels, output, images, recipe, init, teacher, asked, reporter)
        return team.relay(model)


def _lead(
    team: Team,
    labels: str | Path | Sequence[str | Path],
    output: str | Path,
    images: str | Path | None,
    recipe: Recipe,
    init: str | Path | None,
    teacher: str | Path | None,
    asked: Labelling,
    reporter: Reporter,
) -> ModelFolder:
    parent, tutor = (open_model(name) if name else None for name in (init, teacher))
    if recipe.overall not in (None, *recipe.targets, *asked.targets):
        raise RetigradeError(
            f"The recipe's overall = '{recipe.overall}' is no target. Add it as one."
        )
    recipe = recipe.model_copy(update={"targets": asked.targets})
    labelling = _with_meanings(asked, recipe, parent)
    tables = read_labels(as_paths(labels), labelling, Path(images) if images else None, reporter)
    check_tables(tables, recipe, reporter)
    task, folder = tables[0].task, RunFolder(Path(output))
    start = start_network(recipe, task, parent, folder.checkpoint.exists(), tutor)
    reporter.note(f"Network: {start.network.arch}. Starting weights: {start.origin}.")
    if report := getattr(start.readout.network, "donor_report", None):
        reporter.note(str(report))

    with folder.claimed():
        folder.check_settings(_record(start, tables))
        size = start.preprocessing.size
        samples = prepare_samples(tables, task, start.recipe, size, folder.crops, reporter)
        groups = {sample.example: sample.group for sample in samples}
        samples = folder.as_begun(samples, reporter)
        samples, *folds = (
            with_a_val(mark_crossings(each, groups), folder.begun, reporter)
            for each in (samples, *split_into_folds(samples, task, start.recipe))
        )
        for ancestor in start.ancestors:
            samples = mark_known_to(ancestor, samples)
            _warn_of_overlap(samples if folds else in_split(samples, "val"), ancestor, reporter)
        warn_of_leaks(samples, reporter)
        report_splits(samples, task, reporter)
        model = _train_one(folder, start, tables, samples, reporter, team)
        _check_finished(model, task, asked, samples, reporter)
        warn_of_collapse(model.description.provenance.figures, task, reporter)
        if folds and not folder.out_of_fold_figures.exists():
            models = []
            for number, members in enumerate(folds, start=1):
                reporter.note(f"Fold {number} of {len(folds)}.")
                inner = folder.fold(number)
                start = start_network(recipe, task, parent, inner.checkpoint.exists(), tutor)
                models.append(_train_one(inner, start, tables, members, reporter, team))
            write_out_of_fold(folder, folds, models, reporter)
    return model


def _with_meanings(asked: Labelling, recipe: Recipe, parent: ModelFolder | None) -> Labelling:
    """A target that the parent model has too means what it meant there."""
    overall, meanings = recipe.overall, recipe.meanings
    if parent and (task := parent.description.task).names:
        overall = overall or task.overall
        meanings = dict(zip(task.keys, task.classes, strict=True)) | meanings
    return replace(asked, overall=overall, meanings=meanings)


def _record(start: Start, tables: Sequence[LabelTable]) -> RunRecord:
    return RunRecord(recipe=start.recipe, task=tables[0].task, starting_weights=start.weights)


def _train_one(
    folder: RunFolder,
    start: Start,
    tables: Sequence[LabelTable],
    samples: Sequence[Sample],
    reporter: Reporter,
    team: Team,
) -> ModelFolder:
    folder.begin(_record(start, tables), samples)
    if folder.model.exists():
        reporter.note(f"{folder.path} has finished already.")
    else:
        _try_export(start, tables[0].task, samples, folder, reporter)
        team.relay(Job.of(folder, start, samples, tables[0].task))
        learner = Learner(start, samples, tables[0].task, team.place)
        fit(learner, folder, reporter)
        write_model(folder, start, learner, tables, samples, reporter)
    return open_model(folder.model)


def _warn_of_overlap(held_out: Sequence[Sample], parent: ModelFolder, reporter: Reporter) -> None:
    if count := sum(known_to(parent, held_out)):
        reporter.warn(
            f"{parent.identity} seems to have been trained on {count} of the photographs in val or "
            "in the folds, which flatters their figures."
        )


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
    if pixels >= _LONG_RUN and not folder.checkpoint.exists():
        reporter.note("Trying the export first.")
        crops = [sample.crop.read() for sample in samples[:3]]
        with TemporaryDirectory(dir=folder.path) as scratch:
            file = Path(scratch, GRAPH_FILE)
            export(start.readout, start.preprocessing, crops, file, half=False, task=task)
