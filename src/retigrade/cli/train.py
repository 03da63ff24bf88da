"""`retigrade train`."""

from pathlib import Path
from typing import Annotated

import typer

from retigrade.cli.models import show_figures
from retigrade.cli.terminal import Terminal, say
from retigrade.datasets import parse_label_map
from retigrade.errors import RetigradeError


def train(
    labels: Annotated[list[Path], typer.Argument(help="Tables with columns image and grade.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    images: Annotated[
        Path | None, typer.Option(help="Where the photographs lie.", show_default="by the table")
    ] = None,
    arch: Annotated[
        str | None, typer.Option(help="pytsord or any timm model.", show_default="pytsord")
    ] = None,
    stem: Annotated[
        str | None,
        typer.Option(help="The timm model under pytsord, or plain.", show_default="resnet18"),
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="Start from a bundled model or a model folder.")
    ] = None,
    recipe: Annotated[str, typer.Option(help="default, paper, dr or a TOML file.")] = "default",
    size: Annotated[int | None, typer.Option(help="The crop's side in pixels.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the train split.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the split, weights and order.")] = None,
    target: Annotated[list[str] | None, typer.Option(help="The column of labels.")] = None,
    label_map: Annotated[
        str | None, typer.Option(help="Labels of another scale, as in R0=0,R1=1,R2=2.")
    ] = None,
    refer_from: Annotated[
        int | None, typer.Option(help="The lowest grade to refer.", show_default="2")
    ] = None,
) -> None:
    """Train a grader on your own photographs. The same command again resumes."""
    if target and len(target) > 1:
        raise RetigradeError("A graded scale has one column of labels. Give --target once.")
    try:
        from retigrade import training
    except ModuleNotFoundError as error:
        raise RetigradeError(
            f"Training needs {error.name}, which comes with the extra retigrade[train]. "
            "In retigrade's folder, run: pip install '.[train]'"
        ) from error
    with Terminal() as terminal:
        model = training.train(
            labels,
            output,
            images=images,
            recipe=training.load_recipe(
                recipe, arch=arch, stem=stem, size=size, epochs=epochs, seed=seed
            ),
            init=init,
            target=target[0] if target else None,
            label_map=parse_label_map(label_map) if label_map else None,
            refer_from=refer_from,
            reporter=terminal,
        )
    show_figures(model.description.provenance.figures)
    say(f"Wrote {model.identity}. Use it with: retigrade grade PHOTOS --model {model.path}")
