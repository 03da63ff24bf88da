"""`retigrade evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retigrade.cli.gate import MinQuality, Models, NoGate, NoLesions
from retigrade.cli.grade import Unit
from retigrade.cli.labels import (
    Images,
    LabelMap,
    Masks,
    ReferFrom,
    Target,
    Task,
    UrgentFrom,
    mapping_of,
)
from retigrade.cli.lesions import lesion_model_to_score, refuse_for_lesions, show_measures
from retigrade.cli.terminal import Terminal, plain, say, show, show_rows
from retigrade.errors import RetigradeError
from retigrade.grading.policy import KINDS

if TYPE_CHECKING:
    from retigrade.evaluation import Evaluation

OneTable = Annotated[Path, typer.Argument(help="A label table, or a tree of class folders.")]
By = Annotated[Unit, typer.Option(help="What gets one decision.")]


def evaluate(
    labels: OneTable,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the report.")],
    images: Images = None,
    masks: Masks = None,
    model: Models = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Score this table, as grade writes one, and run no model.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="train, val or test.", show_default="all rows")
    ] = None,
    by: By = Unit.photo,
    subgroup: Annotated[
        list[str] | None, typer.Option(help="A column to break the figures down by; repeatable.")
    ] = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(help="A lowest acceptable value, as in sensitivity=0.85; repeatable."),
    ] = None,
    shifts: Annotated[
        bool,
        typer.Option(
            "--shifts", help="Also score under changes of light and camera: 20 more passes."
        ),
    ] = False,
    keep_leaks: Annotated[
        bool,
        typer.Option(
            "--keep-leaks", help="Also score rows that the model or an earlier split has seen."
        ),
    ] = False,
    no_gate: NoGate = False,
    min_quality: MinQuality = None,
    no_lesions: NoLesions = False,
    target: Target = None,
    task: Task = None,
    label_map: LabelMap = None,
    refer_from: ReferFrom = None,
    urgent_from: UrgentFrom = None,
) -> None:
    """Measure models, or anyone's predictions, against labels, with intervals and a report."""
    from retigrade import evaluation  # which brings SciPy and matplotlib

    if outliner := lesion_model_to_score(model or [], bool(masks), bool(predictions)):
        refuse_for_lesions(
            predictions=predictions,
            by=by != Unit.photo,
            subgroup=subgroup,
            goal=goal,
            shifts=shifts,
            min_quality=min_quality,
            no_lesions=no_lesions,
            target=target,
            task=task,
            refer_from=refer_from,
            urgent_from=urgent_from,
        )
        with Terminal() as terminal:
            measures = evaluation.evaluate_outlines(
                labels,
                output,
                model=outliner,
                masks=masks or (),
                images=images,
                split=split,
                label_map=mapping_of(label_map),
                keep_leaks=keep_leaks,
                reporter=terminal,
            )
        show_measures(measures)
        say(f"See the tables in {output}")
        return
    with Terminal() as terminal:
        found = evaluation.evaluate(
            labels,
            output,
            images=images,
            model=model,
            predictions=predictions,
            split=split,
            by=by.value,
            subgroups=subgroup or (),
            goals=_goals(goal or ()),
            shifts=shifts,
            keep_leaks=keep_leaks,
            gate=not no_gate,
            min_quality=min_quality,
            lesions=not no_lesions,
            target=target or (),
            task=task.value if task else None,
            label_map=mapping_of(label_map),
            refer_from=refer_from,
            urgent_from=urgent_from,
            reporter=terminal,
        )
    _show(found)
    say(f"See {output / 'report.html'}")


def _goals(options: Sequence[str]) -> dict[str, float]:
    goals = {}
    for pair in (pair for option in options for pair in option.split(",")):
        metric, _, value = pair.partition("=")
        try:
            goals[metric.strip()] = float(value)
        except ValueError:
            raise RetigradeError(
                f"--goal cannot use '{pair}'. Give a metric and a value, as in sensitivity=0.85."
            ) from None
    return goals


def _show(found: "Evaluation") -> None:
    from retigrade.evaluation.predictions import UNITS
    from retigrade.evaluation.scoring.definitions import titles_for

    counts, task, unit = found.counts, found.task, UNITS[found.by]
    rows = _sum(
        counts, "photographs", "other_splits", "unlabelled", "repeated", "missing", "leaked"
    )
    statuses = _sum(counts, "graded", "ungradable", "not_fundus", "unreadable")
    show(plain(f"{counts['rows']} rows of labels: {rows}. Of the photographs: {statuses}."))
    for name, text in found.participants.in_words().items():
        show(plain(f"{name.capitalize()}: {text}."))
    show(plain(f"The labels refer {found.rules['labels']}."))
    show(plain(f"The model refers {found.rules['model']}."))
    if found.model["name"] != found.model["scored"]:
        show(plain(f"All the models decide, and {found.model['scored']} gives the labels."))
    show(plain(f"Decisions: {_sum(counts, *KINDS)}."))
    if "urgent_sensitivity" in found.metrics:
        show(plain(f"The labels are urgent from grade {task.urgent_from}."))
    figures = [[name, found.metrics[name].text()] for name in titles_for(task, found.metrics)]
    show_rows([f"{counts['cases']} {unit}", f"{found.model['name']} (95% interval)"], figures)
    names = ["recall", "specificity", "auc"]
    classes = enumerate(found.scores.classes.values())
    show_rows(["", *names], ([task.title(i), *(c[n].text() for n in names)] for i, c in classes))
    names = ["coverage", "sensitivity", "specificity", "referable_auc"]
    shifts = [
        (name, {f"{x:g}": own for x, own in curve.items()}) for name, curve in found.shifts.items()
    ]
    for heading, parts in [*found.subgroups.items(), *shifts]:
        show_rows(
            [heading, unit, *names],
            (
                [level, own.cases, *(own.metrics[name].text() for name in names)]
                for level, own in parts.items()
            ),
        )
    for metric, goal in found.goals.items():
        show(plain(f"\n{goal.in_words(metric, unit)}"))


def _sum(counts: Mapping[str, int], *names: str) -> str:
    words = {"other_splits": "in other splits"}
    return ", ".join(f"{counts[n]} {words.get(n, n)}" for n in names if counts[n])
