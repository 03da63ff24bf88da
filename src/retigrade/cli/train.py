"""`retigrade train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retigrade.cli.extras import importing
from retigrade.cli.labels import (
    Images,
    LabelMap,
    Labels,
    Masks,
    ReferFrom,
    Target,
    Task,
    UrgentFrom,
    mapping_of,
    refuse_options,
)
from retigrade.cli.lesions import refuse_for_lesions, show_measures
from retigrade.cli.models import show_metrics
from retigrade.cli.terminal import Terminal, say, show_rows
from retigrade.models import LesionFolder, ModelFolder

if TYPE_CHECKING:
    from retigrade.training import ParentComparison


def train(
    labels: Labels,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    images: Images = None,
    masks: Masks = None,
    arch: Annotated[
        str | None,
        typer.Option(
            help="pytsord, satformer_t, _s, _b or _vit, or any timm model.", show_default="pytsord"
        ),
    ] = None,
    stem: Annotated[
        str | None,
        typer.Option(
            help="The timm model whose weights pytsord or a satformer builds on, or plain.",
            show_default="resnet18 under pytsord",
        ),
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="Start from a bundled model or a model folder.")
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(help="Also learn the answers of this model, such as a larger one.")
    ] = None,
    recipe: Annotated[
        str, typer.Option(help="default, paper, satformer, gate or a TOML file.")
    ] = "default",
    size: Annotated[int | None, typer.Option(help="The crop's side in pixels.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the train split.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the split, weights and order.")] = None,
    folds: Annotated[
        int | None, typer.Option(help="Also cross-validate, in this many folds.")
    ] = None,
    devices: Annotated[
        int, typer.Option(help="GPUs on each node; without a GPU, processes on the CPU.")
    ] = 1,
    nodes: Annotated[int, typer.Option(help="Machines, each of which runs this command.")] = 1,
    target: Target = None,
    task: Task = None,
    label_map: LabelMap = None,
    refer_from: ReferFrom = None,
    urgent_from: UrgentFrom = None,
) -> None:
    """Train a grader, or with --masks a lesion model. The same command again resumes."""
    with importing("train"):
        from retigrade import training
    for_graders = {
        "arch": arch,
        "stem": stem,
        "teacher": teacher,
        "folds": folds,
        "devices": devices != 1,
        "nodes": nodes != 1,
        "task": task,
        "target": target,
        "refer_from": refer_from,
        "urgent_from": urgent_from,
    }
    if masks:
        refuse_for_lesions(**for_graders)
        settings = training.load_outline_recipe(recipe, size=size, epochs=epochs, seed=seed)
        with Terminal() as terminal:
            outliner = training.train_outlines(
                labels,
                output,
                masks=masks,
                images=images,
                recipe=settings,
                init=init,
                label_map=mapping_of(label_map),
                reporter=terminal,
            )
        show_measures(outliner.description.provenance.figures)
        _conclude(outliner, init, "val", training.worse_than_parent(output))
        return
    if training.is_gate_recipe(recipe):
        unused = {"images": images, "init": init, "size": size, "label_map": label_map}
        refuse_options("The gate", for_graders | unused)
        gate_recipe = training.load_gate_recipe(recipe, epochs=epochs, seed=seed)
        with Terminal() as terminal:
            gate = training.train_gate(labels, output, recipe=gate_recipe, reporter=terminal)
        say(f"Wrote {gate.identity} to {gate.path}.")
        return
    with Terminal() as terminal:
        model = training.train(
            labels,
            output,
            images=images,
            recipe=training.load_recipe(
                recipe,
                arch=arch,
                stem=stem,
                size=size,
                epochs=epochs,
                seed=seed,
                folds=folds,
                task=task.value if task else None,
            ),
            init=init,
            teacher=teacher,
            target=target,
            label_map=mapping_of(label_map),
            refer_from=refer_from,
            urgent_from=urgent_from,
            devices=devices,
            nodes=nodes,
            reporter=terminal,
        )
    if not training.is_main_process(devices, nodes):
        return
    figures = (*model.description.provenance.figures, *training.out_of_fold_figures(output))
    show_metrics(figures, model.description.task)
    compared = training.compare_with_parent(output)
    if compared:
        _show_comparison(compared)
    _conclude(model, init, compared.split if compared else "", compared.worse if compared else [])


def _conclude(
    model: ModelFolder | LesionFolder, parent: str | None, split: str, worse: Sequence[str]
) -> None:
    if worse:
        say(
            f"Wrote {model.identity} to {model.path}. On {split} it does worse than {parent} in "
            f"{' and '.join(worse)}. Keep using {parent}, or train on more photographs.",
            "yellow",
        )
    else:
        say(f"Wrote {model.identity}. Use it with: retigrade grade PHOTOS --model {model.path}")


def _show_comparison(compared: "ParentComparison") -> None:
    before, after = compared.comparison.metrics.values()
    (change,) = compared.comparison.differences.values()
    title = f"{compared.split}, n={compared.comparison.cases} (95% interval)"
    show_rows(
        [title, "parent", "this run", "difference"],
        [[m, before[m].text(), after[m].text(), change[m].text("+")] for m in compared.metrics],
    )
