"""A plan or its results as titled tables of text, for the terminal and for `report.md`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from retigrade.evaluation.scoring.intervals import RESAMPLES
from retigrade.experiments.definition import CLEAN, Cost
from retigrade.experiments.planning import Plan
from retigrade.experiments.results import NOT_RUN, ClaimResult, RowResult

_PROTOCOLS = {
    "balanced": "a subset with as many photographs of each class",
    "whole": "the whole set, split by class",
    "published": "the data set's own splits, if it has any",
}


@dataclass(frozen=True)
class Section:
    title: str
    notes: Sequence[str]
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def of_plan(plan: Plan) -> list[Section]:
    rows = []
    for entry in plan.entries:
        for run in entry.runs[: entry.asked]:
            state = "done" if run.trained else "begun" if run.begun else "to do"
            recipe = run.recipe
            settings = (recipe.seed, run.size, recipe.epochs, recipe.batch_size)
            about = [run.network, run.starting_weights, *map(str, settings)]
            rows.append([entry.dataset, entry.row.name, *about, state, run.path.name])
    header = ["Data", "Row", "Network", "Starts from", "Seed", "Size", "Epochs", "Batch"]
    folders = {run.path for run in plan.to_train}
    passes = {
        run.path: run.recipe.epochs * plan.draws[entry.dataset].counts.get("train", 0)
        for entry in plan.entries
        for run in entry.runs
        if run.path in folders
    }
    note = (
        f"Runs to train: {len(passes)}, with up to {ceil(sum(passes.values()) / 1000):,} thousand "
        "photographs over all their epochs. Rows with one folder are trained once."
    )
    counts = {dataset: drawn.counts for dataset, drawn in plan.draws.items()}
    return [_opening(plan, counts), Section("Runs", [note], [*header, "State", "Folder"], rows)]


def of_results(
    plan: Plan,
    counts: Mapping[str, Mapping[str, int]],
    lines: Sequence[RowResult],
    comparisons: Sequence[ClaimResult],
) -> list[Section]:
    sections = [_opening(plan, counts)]
    for dataset in plan.draws:
        own = [line for line in lines if line.entry.dataset == dataset]
        for condition in (CLEAN, *plan.experiment.conditions):
            sections.append(_figures(plan, dataset, condition, own))
        sections.append(_networks(plan, dataset, own))
    return [*sections, _claims(plan, comparisons)] if comparisons else sections


def _opening(plan: Plan, counts: Mapping[str, Mapping[str, int]]) -> Section:
    notes = [f"Protocol: {plan.protocol}, which is {_PROTOCOLS[plan.protocol]}."]
    if not plan.as_in_paper:
        notes.append("The paper's figures are of another protocol, and so are not shown.")
    if options := plan.scale.options():
        notes.append(f"Scale: reduced, by {options}. The paper's figures are of its own scale.")
    else:
        notes.append("Scale: full, as the experiment defines it.")
    for dataset, own in counts.items():
        sizes = ", ".join(f"{count:,} {split}" for split, count in own.items())
        reported = "test." if "test" in own else "val, which also chose the epoch."
        notes.append(f"{_data(plan, dataset)}: {sizes}. Figures are of {reported}")
    return Section(plan.experiment.title, notes)


def _data(plan: Plan, dataset: str) -> str:
    source = plan.draws[dataset].table.source
    return dataset if source == dataset else f"{source} in place of {dataset}"


def _figures(plan: Plan, dataset: str, condition: str, lines: Sequence[RowResult]) -> Section:
    metrics = plan.experiment.datasets[dataset].metrics
    quoted = [m for m in metrics if condition == CLEAN and any(m in each.paper for each in lines)]
    header, rows = ["Row"], []
    for metric in metrics:
        header += [metric, "Paper"] if metric in quoted else [metric]
    for line in lines:
        cells = [line.entry.row.title + _marks(plan, line)]
        for metric in metrics:
            if line.seeds:
                cells.append(line.pooled(condition, metric).estimate().text())
            else:
                cells.append(line.status if metric == metrics[0] else "")
            if metric in quoted:
                cells.append(f"{line.paper[metric]:.3f}" if metric in line.paper else "")
        rows.append(cells)
    if condition == CLEAN:
        note = f"With 95% intervals from {RESAMPLES:,} resamples of the patients and of the seeds."
        return Section(_data(plan, dataset), [note], header, rows)
    note = f"The mean over every level of {', '.join(plan.experiment.conditions[condition])}."
    return Section(f"{_data(plan, dataset)}, under changes of {condition}", [note], header, rows)


def _marks(plan: Plan, line: RowResult) -> str:
    """What a reader must know of a row wherever it is named."""
    marks = [f"as {line.seeds[0].run.network}"] if plan.scale.small and line.seeds else []
    if line.lacks_weights:
        marks.append("no pretrained weights")
    if line.collapsed:
        marks.append("collapsed")
    return f" ({', '.join(marks)})" if marks else ""


def _networks(plan: Plan, dataset: str, lines: Sequence[RowResult]) -> Section:
    rows, notes = [], ["FLOPs are multiply-adds for one photograph."]
    for line in lines:
        row, own = line.entry.row, [""] * 6
        if line.seeds:
            run, cost = line.seeds[0].run, line.seeds[0].outputs.cost
            settings = (run.size, run.recipe.epochs, len(line.seeds))
            own = [run.network, line.starting_weights, *map(str, settings), _cost(cost)]
        if line.seeds or row.paper_cost:
            rows.append([row.title, *own, _cost(row.paper_cost) if row.paper_cost else ""])
        if line.failure:
            notes.append(f"{row.title} failed: {line.failure}")
    if lacking := [line.entry.row.title for line in lines if line.lacks_weights]:
        notes.append(f"Rows that had no pretrained weights: {'; '.join(lacking)}.")
    if collapsed := [line.entry.row.title for line in lines if line.collapsed]:
        notes.append(
            f"Rows that collapsed to one class for every photograph: {'; '.join(collapsed)}. They "
            "settle no claim. Try more --epochs or a lower --learning-rate."
        )
    header = ["Row", "Network", "Started from", "Size", "Epochs", "Seeds", "Parameters, FLOPs"]
    if any(line.entry.row.paper_cost for line in lines):
        header.append("Paper")
    rows = [cells[: len(header)] for cells in rows]
    return Section(f"Networks on {_data(plan, dataset)}", notes, header, rows)


def _cost(cost: Cost) -> str:
    return f"{cost.million_parameters:.1f}M, {cost.giga_flops:.2f}G"


def _compared_on(plan: Plan, result: ClaimResult) -> str:
    source = plan.draws[result.line.entry.dataset].table.source
    return f"{source}, {result.condition}" if plan.experiment.conditions else source


def _claims(plan: Plan, comparisons: Sequence[ClaimResult]) -> Section:
    rows = [
        [
            each.claim.text,
            " - ".join(x.entry.row.name + _marks(plan, x) for x in (each.line, each.rival)),
            _compared_on(plan, each),
            each.metric,
            each.change.text("+"),
            "" if each.paper is None else f"{each.paper:+.3f}",
            each.verdict,
        ]
        for each in comparisons
        if each.verdict != NOT_RUN
    ]
    tally = Counter(each.verdict for each in comparisons)
    notes = [
        f"Verdicts: {', '.join(f'{word} ({count})' for word, count in tally.items())}.",
        "A difference is taken within each resample. A verdict needs an interval that leaves out "
        "0, with no allowance for the number of comparisons. With one seed, an interval leaves out "
        "the chance in training.",
    ]
    header = ["Claim", "Rows", "Data", "Metric", "Difference", "Paper", "Verdict"]
    return Section("Claims", notes, header, rows)
