"""`retigrade models`."""

from collections.abc import Sequence
from typing import Annotated

import typer
from rich.table import Column, Table

from retigrade.cli.terminal import plain, show
from retigrade.models import Estimate, Figures, ModelFolder, bundled_names, open_model


def models(
    model: Annotated[str | None, typer.Argument(help="A bundled name or a model folder.")] = None,
) -> None:
    """Describe a model, or all the bundled ones: its outputs, origin and measured figures."""
    for name in [model] if model else bundled_names():
        folder = open_model(name)
        facts = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
        for heading, text in _facts(folder).items():
            facts.add_row(heading, plain(text))
        show(facts)
        show_figures(folder.description.provenance.figures)


def _facts(folder: ModelFolder) -> dict[str, str]:
    described = folder.description
    task, thresholds, provenance = described.task, described.thresholds, described.provenance
    options = [f"{key} {value}" for key, value in described.network.options.items()]
    light = ", light evened out" if described.preprocessing.even_light else ""
    urgent = "never"
    if task.urgent_from is not None:
        urgent = f"referred, and grade {task.urgent_from} or worse has p >= {thresholds.urgent:g}"
    data = [
        f"{source.name}: " + ", ".join(f"{sum(n)} {split}" for split, n in source.counts.items())
        for source in provenance.data
    ]
    return {
        "model": folder.identity,
        "folder": str(folder.path),
        "task": f"{task.kind}, {len(task.classes)} grades",
        "label": "the median grade: neither higher nor lower grades are more likely than not",
        **{f"p_{i}": f"probability of grade {i}: {name}" for i, name in enumerate(task.classes)},
        "p_refer": f"probability of grade {task.refer_from} or worse; oedema is not assessed",
        "decision": f"refer if p_refer >= {thresholds.refer:g}, else no_refer; retake if ungraded",
        "urgent": urgent,
        "network": ", ".join([described.network.arch, *options]),
        "input": f"the field of view at {described.preprocessing.size} px{light}",
        "started from": provenance.starting_weights,
        "data": "\n".join(data),
        "training": f"kept epoch {provenance.epoch}, seed {provenance.seed}; {provenance.software}",
        "terms": provenance.terms,
    }


def show_figures(figures: Sequence[Figures]) -> None:
    """A table for each split, with a column for each source."""
    for split in dict.fromkeys(part.split for part in figures):
        parts = [part for part in figures if part.split == split]
        table = Table(f"{split} (95% interval)", box=None, pad_edge=False)
        for part in parts:
            table.add_column(plain(f"{part.source or 'all'}, n={part.photographs}"))
        for name in parts[0].metrics:
            table.add_row(plain(name), *(_interval(part.metrics.get(name)) for part in parts))
        for grade, recalls in enumerate(zip(*(part.recall for part in parts), strict=True)):
            table.add_row(f"recall of grade {grade}", *map(_interval, recalls))
        show(plain(""))
        show(table)


def _interval(estimate: Estimate | None) -> str:
    if estimate is None or estimate.value is None:
        return "undefined"
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:.3f}"
    return f"{estimate.value:.3f} ({estimate.low:.3f}-{estimate.high:.3f})"
