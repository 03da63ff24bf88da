"""All that an evaluation found, as `metrics.json` and the report tell it."""

from dataclasses import dataclass

from retigrade.evaluation.cohort.participants import Participants
from retigrade.evaluation.scoring.goals import Goal
from retigrade.evaluation.scoring.scores import Scores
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
    participants: Participants
    goals: dict[str, Goal]
    subgroups: dict[str, dict[str, Scores]]
    shifts: dict[str, dict[float, Scores]]
    left_out: dict[str, list[str]]
    seen: dict[str, list[str]] | None  # None where there are no fingerprints to go by
    warnings: list[str]

    @property
    def metrics(self) -> dict[str, Estimate]:
        return self.scores.metrics
