"""`retigrade reproduce`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retigrade.cli.extras import importing
from retigrade.cli.terminal import Terminal, plain, say, show, show_rows
from retigrade.errors import RetigradeError

if TYPE_CHECKING:
    from retigrade.experiments.sections import Section


def _scaling(text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, rich_help_panel="Scaling down", show_default=False)


def reproduce(
    name: Annotated[
        str,
        typer.Argument(
            help="pytsord-baselines, pytsord-ablation, pytsord-shifts, satformer-baselines, "
            "satformer-ablation, satformer-pretrained, or a TOML file."
        ),
    ],
    data: Annotated[
        Path, typer.Option(help="The data set's folder, or one with aptos, eyepacs and rfmid.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder. Experiments in one share their runs.")
    ],
    protocol: Annotated[
        str | None,
        typer.Option(help="For PyT-SORD++: balanced or whole.", show_default="balanced"),
    ] = None,
    row: Annotated[list[str] | None, typer.Option(help="Train only this row; repeatable.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(help="Only this one of the paper's data sets.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Train each row this many times.")] = 1,
    plan: Annotated[bool, typer.Option("--plan", help="List the runs, and train none.")] = False,
    epochs: Annotated[int | None, _scaling("For every row.")] = None,
    size: Annotated[int | None, _scaling("The crop's side in pixels, for every row.")] = None,
    batch_size: Annotated[int | None, _scaling("For every row.")] = None,
    learning_rate: Annotated[float | None, _scaling("The peak rate, for every row.")] = None,
    photographs: Annotated[int | None, _scaling("Train on at most this many.")] = None,
    held_out: Annotated[int | None, _scaling("At most this many in val, and in test.")] = None,
    small: Annotated[
        bool, _scaling("satformer_t, and a small relative of each of its rivals.", "--small")
    ] = False,
    no_pretrained: Annotated[
        bool, _scaling("Start every row from random weights.", "--no-pretrained")
    ] = False,
    stand_in: Annotated[
        list[str] | None, _scaling("Another set under --data, as in rfmid=odir; repeatable.")
    ] = None,
) -> None:
    """Run one of the papers' experiments, beside their figures. The same command again resumes."""
    with importing("train"):
        from retigrade import experiments
    scale = experiments.Scale(
        epochs=epochs,
        size=size,
        batch_size=batch_size,
        learning_rate=learning_rate,
        photographs=photographs,
        held_out=held_out,
        small=small,
        no_pretrained=no_pretrained,
        stand_in=dict(map(_pair, stand_in or ())),
    )
    with Terminal() as terminal:
        planned = experiments.plan(
            name,
            data,
            output,
            protocol=protocol,
            datasets=dataset or (),
            rows=row or (),
            seeds=seeds,
            scale=scale,
            reporter=terminal,
        )
        if plan:
            _show(experiments.sections.of_plan(planned))
            return
        outcome = experiments.reproduce(planned, terminal)
    _show(outcome.sections)
    say(f"See {outcome.report}")
    if any(line.failure for line in outcome.lines):
        raise typer.Exit(1)


def _pair(text: str) -> tuple[str, str]:
    theirs, _, ours = text.partition("=")
    if not theirs or not ours or Path(ours).name != ours:
        raise RetigradeError(
            f"--stand-in cannot use '{text}'. Give the paper's data set and the name of a folder "
            "under --data, as in rfmid=odir."
        )
    return theirs, ours


def _show(sections: Sequence["Section"]) -> None:
    for section in sections:
        show(plain(section.title, "bold"))
        show(plain("\n".join(section.notes)))
        if section.rows:
            show_rows(section.header, section.rows)
        show(plain(""))
