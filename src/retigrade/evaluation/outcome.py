"""All that an evaluation found, as `metrics.json` and the report tell it."""

from dataclasses import dataclass

from retigrade.evaluation.bootstrap import Scores
from retigrade.evaluation.urgency import Urgency
from retigrade.models import Estimate, Task


@dataclass(frozen=True)
class Evaluation:
    """docs/validation.md explains each field, as the key of `metrics.json` with its name."""

    by: str
    task: Task
    labels: dict[str, str | None]
    model: dict[str, str | float | None]
    rules: dict[str, str]
    counts: dict[str, int]
    scores: Scores
    urgency: Urgency | None  # None where the labels or the answers know no urgency
    subgroups: dict[str, dict[str, Scores]]
    shifts: dict[str, dict[float, Scores]]
    left_out: dict[str, list[str]]
    seen: dict[str, list[str]] | None  # None where there are no fingerprints to go by
    warnings: list[str]

    @property
    def metrics(self) -> dict[str, Estimate]:
        return self.scores.metrics


def spelt(estimate: Estimate, sign: str = "") -> str:
    """`0.912 (0.887 to 0.934)`, or `undefined`. A `sign` of + is for differences."""
    if estimate.value is None:
        return "undefined"
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:{sign}z.3f}"
    value, low, high = (f"{x:{sign}z.3f}" for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"
