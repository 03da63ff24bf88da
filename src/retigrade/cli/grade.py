"""`retigrade grade`."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column, Table

from retigrade.cli.gate import MinQuality, Models, NoGate, NoLesions
from retigrade.cli.terminal import Terminal, plain, say, show
from retigrade.errors import RetigradeError
from retigrade.grading import load_all, screen
from retigrade.grading.details import role_of
from retigrade.reports import ReportFolder


class Unit(StrEnum):
    photo = "photo"
    eye = "eye"
    patient = "patient"


def grade(
    paths: Annotated[list[str], typer.Argument(help="Photographs, or folders of them.")],
    model: Models = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write all columns to a .csv, .json or .xlsx. Run again, it grades only what is "
            "new or changed.",
        ),
    ] = None,
    by: Annotated[Unit, typer.Option(help="What gets a row and a decision.")] = Unit.photo,
    roster: Annotated[
        Path | None,
        typer.Option(help="A table of photographs with their patients, or of appointments."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help="How files are named, as in '{patient}_{eye}'.")
    ] = None,
    maps: Annotated[
        Path | None, typer.Option(help="A folder for each graded photograph's evidence map.")
    ] = None,
    reports: Annotated[
        Path | None, typer.Option(help="A folder for each visit's report: PDF, DICOM and FHIR.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(help="One machine's share of the files, as in 2/8.")
    ] = None,
    no_gate: NoGate = False,
    min_quality: MinQuality = None,
    no_lesions: NoLesions = False,
) -> None:
    """Grade photographs. Exits with 1 if a file was unreadable, and 2 if no picture was found."""
    folder = ReportFolder(reports) if reports else None
    graders = load_all(model, gate=not no_gate, min_quality=min_quality, lesions=not no_lesions)
    with Terminal() as terminal:
        screening = screen(
            paths,
            graders,
            output=output,
            by=by.value,
            roster=roster,
            pattern=pattern,
            maps=maps,
            shard=shard,
            reporter=terminal,
            leave_out=folder.holds if folder else None,
        )
        if folder and screening.pictures:
            folder.write(screening, graders, terminal)
    if screening.rows:
        show(_table(screening.rows, by, with_model=len(graders) > 1))
    statuses = Counter(result.status for result in screening.results)
    if not screening.pictures:
        raise RetigradeError(
            f"No picture was found in {', '.join(paths)}. Name photographs, or a folder of them."
        )
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    used = ", ".join(grader.identity for grader in graders)
    summary = f"{counts or 'No files'} ({used})."
    graded = [result for result in screening.results if result.status == "graded" and result.signs]
    if not any(grader.lesions for grader in graders):
        summary += " Macular oedema is not assessed."
    elif unassessed := sum(result.oedema is None for result in graded):
        summary += f" Macular oedema could not be assessed in {unassessed}."
    for described in (grader.folder.description for grader in graders):
        if described.not_assessed:
            summary += f" Not assessed by {described.name}: {', '.join(described.not_assessed)}."
    say(summary)
    if statuses["unreadable"]:
        raise typer.Exit(1)


def _is_name(column: str) -> bool:
    return role_of(column.removeprefix("roster_")) in ("name", "family", "given")


def _table(rows: Sequence[dict[str, object]], by: Unit, with_model: bool) -> Table:
    if by == Unit.photo:
        shown = ["path", *(key for key in ("patient", "eye") if any(row[key] for row in rows))]
        shown += ["status", "label", "p_refer", "decision", "reason"]
        if with_model:
            shown.append("model")
    else:
        columns = list(rows[0])
        shown = [key for key in columns[: columns.index("photographs")] if key != "urgent"]
        shown[1:1] = [key for key in columns[columns.index("date") + 1 :] if _is_name(key)]
        if any(row["date"] for row in rows):
            shown.insert(1, "date")
    table = Table(
        *(Column(plain(name), overflow="fold") for name in shown), box=None, pad_edge=False
    )
    for row in rows:
        cells = dict(row)
        if row["p_refer"] is not None:
            cells["p_refer"] = f"{row['p_refer']:.3f}"
        if row["urgent"]:
            cells["decision"] = "refer, urgent"
        if by != Unit.photo and not row["patient"]:
            cells["patient"] = f"({row['path']})"
        table.add_row(*(plain("" if cells[name] is None else cells[name]) for name in shown))
    return table
