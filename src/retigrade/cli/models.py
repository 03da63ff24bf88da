"""`retigrade models`."""

from collections.abc import Sequence
from typing import Annotated

import typer
from rich.table import Column, Table

from retigrade.cli.lesions import lesion_facts, show_measures
from retigrade.cli.terminal import plain, show, show_rows, with_interval
from retigrade.grading.gate import FAULTS
from retigrade.models import (
    Calibrated,
    LesionFolder,
    ModelFolder,
    SplitMetrics,
    Task,
    Thresholds,
    bundled_names,
    open_any_model,
)


def models(
    model: Annotated[str | None, typer.Argument(help="A bundled name or a model folder.")] = None,
) -> None:
    """Describe a model, or all the bundled ones: its outputs, origin and measured figures."""
    for name in [model] if model else bundled_names():
        folder = open_any_model(name)
        described = lesion_facts(folder) if isinstance(folder, LesionFolder) else _facts(folder)
        facts = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
        for heading, text in described.items():
            facts.add_row(heading, plain(text))
        show(facts)
        if isinstance(folder, LesionFolder):
            show_measures(folder.description.provenance.figures)
        else:
            show_metrics(folder.description.provenance.figures, folder.description.task)
        show(plain(""))


def _facts(folder: ModelFolder) -> dict[str, str]:
    described = folder.description
    task, thresholds, provenance = described.task, described.thresholds, described.provenance
    options = [f"{key} {value}" for key, value in described.network.options.items()]
    light = ", light evened out" if described.preprocessing.even_light else ""
    data = [
        f"{source.name}: " + ", ".join(f"{n} {split}" for split, n in source.photographs.items())
        for source in provenance.data
    ]
    cases = map(sum, zip(*(source.counts["train"] for source in provenance.data), strict=True))
    outputs = _gate if described.is_gate else _findings if task.multilabel else _classes
    return {
        "model": folder.identity,
        "folder": str(folder.path),
        "task": task.kind,
        **outputs(task, thresholds),
        "network": ", ".join([described.network.arch, *options]),
        "input": f"the field of view at {described.preprocessing.size} px{light}",
        "started from": provenance.starting_weights,
        "data": "\n".join(data),
        "learnt from": ", ".join(f"{task.title(i)}: {n}" for i, n in enumerate(cases)),
        "training": f"kept epoch {provenance.epoch}, seed {provenance.seed}; {provenance.software}",
        **({"calibrated": _calibrated(provenance.calibrated)} if provenance.calibrated else {}),
        "terms": provenance.terms,
    }


def _calibrated(fit: Calibrated) -> str:
    others = f" together with {' and '.join(fit.alongside)}" if fit.alongside else ""
    held_out = "".join(
        f"\nheld-out {name} {with_interval(estimate)}" for name, estimate in fit.held_out.items()
    )
    return (
        f"from {fit.parent}, on {fit.cases} cases of {fit.data} by {fit.by}, {fit.referable} "
        f"referable, for a sensitivity of {fit.sensitivity_asked:g}{others}\n"
        f"threshold {with_interval(fit.threshold)}, sensitivity {with_interval(fit.sensitivity)}, "
        f"specificity {with_interval(fit.specificity)}{held_out}"
    )


def _gate(task: Task, thresholds: Thresholds) -> dict[str, str]:
    meanings = dict(zip(task.keys, task.classes, strict=True))
    faults = [text for key, text in meanings.items() if key in FAULTS]
    outliers = [meanings[key] for key in thresholds.findings]
    return {
        "quality": "from 0, surely ungradable or no retina, to 1",
        "ungradable": f"quality < {1 - thresholds.refer:g}, or --min-quality: {', '.join(faults)}",
        "not_fundus": f"{'; '.join(outliers)}; or colourless, or in a scanner's red and green",
    }


def _classes(task: Task, thresholds: Thresholds) -> dict[str, str]:
    assert task.refer_from is not None
    label, urgent = "the likeliest class on the decision's side", "never"
    referred = " or ".join(map(task.title, range(task.refer_from, len(task.classes))))
    meanings = {key: f"{task.title(i)}: {task.classes[i]}" for key, i in task.columns.items()}
    if task.names:
        meanings = dict(zip(task.names, task.classes, strict=True))
    if task.kind == "ordinal":
        label = "the median grade, or the nearest to it that agrees with the decision"
        referred = f"grade {task.refer_from} or worse"
    if task.urgent_from is not None:
        urgent = f"grade {task.urgent_from} or worse has p >= {thresholds.urgent:g}; it refers too"
    if task.urgent_from is not None and task.urgent_from <= task.refer_from:
        urgent = "every referral"
    return {
        "label": label,
        **{f"p_{key}": f"probability of {meaning}" for key, meaning in meanings.items()},
        "p_refer": f"probability of {referred}",
        "decision": f"refer if p_refer >= {thresholds.refer:g}, else no_refer; retake if ungraded",
        "urgent": urgent,
    }


def _findings(task: Task, thresholds: Thresholds) -> dict[str, str]:
    referred = "the highest probability of any finding"
    if task.overall:
        meaning = task.classes[task.keys.index(task.overall)]
        referred = f"probability that the eye is {meaning}, and never below that of a finding"
    return {
        "label": "the findings that reach their thresholds, joined by ';', or none",
        **{
            f"p_{key}": f"probability of {task.classes[i]}; "
            f"threshold {thresholds.findings.get(key, thresholds.refer):g}"
            for key, i in task.columns.items()
        },
        **({"not assessed": ", ".join(thresholds.not_assessed)} if thresholds.not_assessed else {}),
        "p_refer": referred,
        "decision": f"refer if p_refer >= {thresholds.refer:g} or the label names a finding, else "
        "no_refer; retake if ungraded",
        "urgent": "never",
    }


def show_metrics(figures: Sequence[SplitMetrics], task: Task) -> None:
    """A table for each split, with a column for each source."""
    for split in dict.fromkeys(part.split for part in figures):
        parts = [part for part in figures if part.split == split]
        rows = [
            [name, *(with_interval(part.metrics.get(name)) for part in parts)]
            for name in parts[0].metrics
        ]
        for i in task.columns.values():
            rows.append(
                [f"recall of {task.title(i)}", *(with_interval(p.recall[i]) for p in parts)]
            )
        sources = [f"{part.source or 'all'}, n={part.photographs}" for part in parts]
        show_rows([f"{split} (95% interval)", *sources], rows)
