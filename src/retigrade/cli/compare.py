"""`retigrade compare`."""

from pathlib import Path
from typing import Annotated

import typer

from retigrade.cli.terminal import Terminal, say, show_rows


def compare(
    folders: Annotated[
        list[Path], typer.Argument(help="Folders of evaluate or train. The first is the baseline.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the comparison.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Of a run: val or test.", show_default="test, or else val")
    ] = None,
) -> None:
    """Put evaluations or runs on the same photographs side by side, with paired intervals."""
    from retigrade import evaluation  # which brings SciPy and matplotlib
    from retigrade.evaluation.predictions import UNITS
    from retigrade.evaluation.scoring.definitions import titles_for

    with Terminal() as terminal:
        found = evaluation.compare(folders, output, split=split, reporter=terminal)
    first = next(iter(found.models))
    header = [f"{found.cases} {UNITS[found.by]} (95% interval)", *found.models]
    rows = [
        [
            name,
            *(own[name].text() for own in found.metrics.values()),
            *(own[name].text("+") for own in found.differences.values()),
        ]
        for name in titles_for(found.task, found.metrics[first])
    ]
    show_rows(
        [*header, *(f"{name} - {first}" for name in found.differences)],
        [["model", *found.models.values()], *rows],
    )
    if output:
        say(f"See {output / 'comparison.html'}")
