"""The arguments of every command that runs models behind the quality gate."""

from typing import Annotated

import typer

Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", help="A bundled name or a model folder; repeatable.", show_default="dr"
    ),
]
NoGate = Annotated[
    bool, typer.Option("--no-gate", help="Grade every picture in which a field of view is found.")
]
MinQuality = Annotated[
    float | None,
    typer.Option(help="The lowest quality to grade, from 0 to 1.", show_default="the gate's own"),
]
NoLesions = Annotated[
    bool,
    typer.Option("--no-lesions", help="Look for no lesions, macula or oedema: the grade decides."),
]
