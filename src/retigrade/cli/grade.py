"""`retigrade grade`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column, Table

from retigrade.cli.terminal import Terminal, plain, say, show
from retigrade.errors import RetigradeError
from retigrade.grading import Result, load
from retigrade.photos import find_files
from retigrade.tables import check_output, write_table


def grade(
    paths: Annotated[list[str], typer.Argument(help="Photographs, or folders of them.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A bundled name or a model folder; repeatable.", show_default="dr"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write all columns to a .csv or .json.")
    ] = None,
    no_gate: Annotated[
        bool,
        typer.Option(
            "--no-gate",
            help="Grade every picture with a field of view. No gate is bundled, so this only "
            "silences the reminder of that.",
        ),
    ] = False,
) -> None:
    """Grade photographs. Exits with 1 if a file was unreadable, and 2 if no picture was found."""
    if output:
        check_output(output)
    files = list(dict.fromkeys(file for path in paths for file in find_files(path)))
    graders = [load(name) for name in dict.fromkeys(model or ["dr"])]
    results: list[Result] = []
    with Terminal() as terminal:
        for done, file in enumerate(files, start=1):
            results += [result for grader in graders for result in grader.grade(file)]
            terminal.progress("Grading", done, len(files))
    if results:
        if output:
            write_table(output, [result.as_row() for result in results])
        show(_table(results, with_model=len(graders) > 1))
    statuses = Counter(result.status for result in results)
    if set(statuses) <= {"skipped"}:
        raise RetigradeError(
            f"No picture was found in {', '.join(paths)}. Name JPEG, PNG or TIFF files, or a "
            "folder of them."
        )
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    names = ", ".join(grader.folder.identity for grader in graders)
    say(f"{counts} ({names}). Macular oedema is not assessed.")
    if not no_gate:
        say("Quality was not checked: a poor photograph, or one of no retina, also gets a grade.")
    if statuses["unreadable"]:
        raise typer.Exit(1)


def _table(results: Sequence[Result], with_model: bool) -> Table:
    names = ("path", "status", "label", "p_refer", "decision", "reason", "model")
    shown = names if with_model else names[:-1]
    table = Table(*(Column(name, overflow="fold") for name in shown), box=None, pad_edge=False)
    for result in results:
        cells = result.as_row()
        if result.p_refer is not None:
            cells["p_refer"] = f"{result.p_refer:.3f}"
        if result.urgent:
            cells["decision"] = "refer, urgent"
        table.add_row(*(plain("" if cells[name] is None else cells[name]) for name in shown))
    return table
