"""The arguments of every command that reads labels."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from retigrade.errors import RetigradeError


class TaskKind(StrEnum):
    ordinal = "ordinal"
    binary = "binary"
    multiclass = "multiclass"
    multilabel = "multilabel"


Labels = Annotated[list[Path], typer.Argument(help="Label tables, or trees of class folders.")]
Images = Annotated[
    Path | None, typer.Option(help="Where the photographs lie.", show_default="by the table")
]
Masks = Annotated[
    list[Path] | None,
    typer.Option(help="Outlines of lesions, as DIR/KIND/NAME.png or .tif; repeatable."),
]
Target = Annotated[
    list[str] | None, typer.Option(help="The column of labels; repeat it for several findings.")
]
Task = Annotated[
    TaskKind | None, typer.Option(help="The kind of task.", show_default="by the labels")
]
LabelMap = Annotated[
    str | None, typer.Option(help="Labels of another scale, as in R0=0,R1=1,R2=2.")
]
ReferFrom = Annotated[int | None, typer.Option(help="The lowest grade to refer.", show_default="2")]
UrgentFrom = Annotated[
    int | None,
    typer.Option(
        help="The lowest grade to refer urgently.", show_default="3 of 0 to 4, else the top grade"
    ),
]


def mapping_of(label_map: str | None) -> dict[str, int] | None:
    from retigrade.datasets import parse_label_map  # here, so that `grade` starts sooner

    return parse_label_map(label_map) if label_map else None


def refuse_options(kind: str, options: Mapping[str, object]) -> None:
    """Each of these options is None or False unless it was given."""
    given = [name for name, value in options.items() if value is not None and value is not False]
    if given:
        names = " and ".join(f"--{name.replace('_', '-')}" for name in given)
        raise RetigradeError(f"{kind} has no use for {names}. Leave that out.")
