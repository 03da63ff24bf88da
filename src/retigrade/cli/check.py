"""`retigrade check`."""

from pathlib import Path
from typing import Annotated

import typer

from retigrade.cli.labels import (
    Images,
    LabelMap,
    Labels,
    ReferFrom,
    Target,
    Task,
    UrgentFrom,
    mapping_of,
)
from retigrade.cli.terminal import Terminal, plain, say, show


def check(
    labels: Labels,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the report.")],
    images: Images = None,
    target: Target = None,
    task: Task = None,
    label_map: LabelMap = None,
    refer_from: ReferFrom = None,
    urgent_from: UrgentFrom = None,
) -> None:
    """Find what is wrong with labelled photographs. Exits with 1 if it would stop training."""
    from retigrade import datasets
    from retigrade.datasets import ERRORS, by_kind, describe

    with Terminal() as terminal:
        findings = datasets.check(
            labels,
            output,
            images=images,
            target=target or (),
            task=task.value if task else None,
            label_map=mapping_of(label_map),
            refer_from=refer_from,
            urgent_from=urgent_from,
            reporter=terminal,
        )
    kinds = by_kind(findings.problems)
    for kind, own in kinds.items():
        severity, colour = ("Error", "red") if kind in ERRORS else ("Warning", "yellow")
        show(plain(f"{severity}: {describe(kind, own, most=5)}", colour))
    say(f"{len(findings.manifest)} photographs can be used. See {output / 'report.html'}")
    if not findings.manifest:
        raise typer.Exit(2)
    if kinds.keys() & ERRORS.keys():
        raise typer.Exit(1)
