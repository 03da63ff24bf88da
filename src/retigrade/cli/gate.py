"""The arguments of every command that applies the quality gate."""

from typing import Annotated

import typer

NoGate = Annotated[
    bool, typer.Option("--no-gate", help="Grade every picture in which a field of view is found.")
]
MinQuality = Annotated[
    float | None,
    typer.Option(help="The lowest quality to grade, from 0 to 1.", show_default="the gate's own"),
]
