"""An experiment's folder: `table.csv`, `claims.csv`, `report.md` and `experiment.json`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import isnan

from retigrade.evaluation.reporting.folder import write_json
from retigrade.experiments.definition import CLEAN
from retigrade.experiments.planning import Plan
from retigrade.experiments.results import ClaimResult, RowResult
from retigrade.experiments.sections import Section
from retigrade.files import replacing
from retigrade.models import Estimate
from retigrade.tables import write_table

FORMAT_VERSION = 1
REPORT_FILE = "report.md"


def write_report(
    plan: Plan,
    counts: Mapping[str, Mapping[str, int]],
    lines: Sequence[RowResult],
    comparisons: Sequence[ClaimResult],
    sections: Sequence[Section],
) -> None:
    options = plan.scale.options()
    scale = {"protocol": plan.protocol, "scale": f"reduced by {options}" if options else "full"}
    figures = [cells | scale for line in lines for cells in _figure_rows(plan, line)]
    write_table(plan.folder / "table.csv", figures)
    claims = [_claim_row(plan, each) | scale for each in comparisons]
    write_table(plan.folder / "claims.csv", claims, ["claim"])
    runs: dict[str, dict[str, list[str]]] = {dataset: {} for dataset in plan.draws}
    for line in lines:
        runs[line.entry.dataset][line.entry.row.name] = [s.run.path.name for s in line.seeds]
    about = {"format_version": FORMAT_VERSION, "experiment": plan.experiment.name}
    about |= {"protocol": plan.protocol, "scale": vars(plan.scale), "photographs": counts}
    write_json(plan.folder / "experiment.json", about | {"runs": runs})
    with replacing(plan.folder / REPORT_FILE) as draft:
        draft.write_text("\n".join(_markdown(sections)), encoding="utf-8")


def _figure_rows(plan: Plan, line: RowResult) -> Iterator[dict[str, object]]:
    entry, first = line.entry, line.seeds[0] if line.seeds else None
    conditions = first.conditions if first else [CLEAN]
    for condition, metric in product(conditions, plan.experiment.datasets[entry.dataset].metrics):
        pooled = line.pooled(condition, metric)
        yield {
            "dataset": plan.draws[entry.dataset].table.source,
            "row": entry.row.name,
            "condition": condition,
            "metric": metric,
            **(pooled.estimate() if first else Estimate(value=None)).model_dump(),
            "paper": line.paper.get(metric) if condition == CLEAN else None,
            "paper_dataset": entry.dataset,
            "status": line.status,
            "seeds": len(line.seeds),
            **{
                f"seed_{seed.run.recipe.seed}": None if isnan(value) else value
                for seed, value in zip(line.seeds, pooled.by_seed, strict=True)
            },
            "network": first and first.run.network,
            "starting_weights": line.starting_weights,
            **(first.outputs.cost.model_dump() if first else {}),
        }


def _claim_row(plan: Plan, result: ClaimResult) -> dict[str, object]:
    pair = (result.line, result.rival)
    return {
        "claim": result.claim.text,
        "dataset": plan.draws[result.line.entry.dataset].table.source,
        "row": result.line.entry.row.name,
        "rival": result.rival.entry.row.name,
        "condition": result.condition,
        "metric": result.metric,
        **result.change.model_dump(),
        "paper": result.paper,
        "verdict": result.verdict,
        "no_pretrained_weights": ";".join(x.entry.row.name for x in pair if x.lacks_weights),
        "collapsed": ";".join(x.entry.row.name for x in pair if x.collapsed),
    }


def _markdown(sections: Sequence[Section]) -> Iterator[str]:
    for number, section in enumerate(sections):
        yield f"{'##' if number else '#'} {section.title}\n"
        yield from (f"{note}\n" for note in section.notes)
        if section.rows:
            rows = [section.header, ["---"] * len(section.header), *section.rows]
            yield "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
