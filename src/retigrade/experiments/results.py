"""What the finished runs add up to: each row's figures, and a verdict on each claim."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from retigrade.evaluation import Scores
from retigrade.experiments.definition import CLEAN, METRICS, Claim
from retigrade.experiments.estimates import UNCLEAR, Pooled, difference, verdict
from retigrade.experiments.outputs import Outputs
from retigrade.experiments.planning import Entry, Plan
from retigrade.experiments.runs import Run
from retigrade.models import Estimate

NOT_RUN = "not run"


@dataclass(frozen=True)
class ScoredRun:
    run: Run
    outputs: Outputs
    conditions: Mapping[str, Sequence[Scores]]  # with one for each level that it covers


@dataclass(frozen=True)
class RowResult:
    """One row on one data set, as far as it has come."""

    entry: Entry
    seeds: Sequence[ScoredRun]
    failure: str | None
    paper: Mapping[str, float]  # by metric, on the unchanged photographs

    @property
    def status(self) -> str:
        if self.entry.row.quoted:
            return "quoted"
        return "failed" if self.failure else "done" if self.seeds else NOT_RUN

    @property
    def starting_weights(self) -> str:
        return "; ".join(dict.fromkeys(each.run.starting_weights for each in self.seeds))

    @property
    def lacks_weights(self) -> bool:
        return any(each.run.lacks_weights for each in self.seeds)

    @property
    def collapsed(self) -> bool:
        """Whether a seed gives every photograph one class, as a run that never took off does."""
        return any(len(set(each.outputs.logits.argmax(axis=1))) == 1 for each in self.seeds)

    def pooled(self, condition: str, metric: str) -> Pooled:
        return Pooled([each.conditions[condition] for each in self.seeds], METRICS[metric])


@dataclass(frozen=True)
class ClaimResult:
    """One comparison that a claim rests on."""

    claim: Claim
    line: RowResult
    rival: RowResult
    condition: str
    metric: str
    change: Estimate  # the line's figure less the rival's
    verdict: str

    @property
    def paper(self) -> float | None:
        ours, theirs = (each.paper.get(self.metric) for each in (self.line, self.rival))
        if ours is None or theirs is None or self.condition != CLEAN:
            return None
        return round(ours - theirs, 6)


def judge_claims(plan: Plan, lines: Sequence[RowResult]) -> Iterator[ClaimResult]:
    named = {(line.entry.dataset, line.entry.row.name): line for line in lines}
    for claim, dataset in product(plan.experiment.claims, plan.draws):
        metrics = [m for m in claim.metrics if m in plan.experiment.datasets[dataset].metrics]
        for name, condition, metric in product(claim.beats, claim.conditions, metrics):
            line, rival = named[dataset, claim.row], named[dataset, name]
            change, word = Estimate(value=None), NOT_RUN
            if line.seeds and rival.seeds:
                change = difference(line.pooled(condition, metric), rival.pooled(condition, metric))
                word = UNCLEAR if line.collapsed or rival.collapsed else verdict(change, metric)
            yield ClaimResult(claim, line, rival, condition, metric, change, word)
