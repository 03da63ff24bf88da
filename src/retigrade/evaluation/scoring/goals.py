"""Whether a study meets a performance goal, and how many more cases would settle that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from retigrade.errors import RetigradeError, suggestion
from retigrade.evaluation.scoring.definitions import SIGN_TITLES, TITLES
from retigrade.evaluation.scoring.intervals import Z_95, effective_size
from retigrade.evaluation.scoring.scores import Scores
from retigrade.models import Estimate

_Z_POWER = 0.841621  # for a power of 80%
_KINDS = {"coverage", "sensitivity", "specificity", "ppv", "npv", "accuracy"}
_PROPORTIONS = [name for name in TITLES | SIGN_TITLES if _KINDS.intersection(name.split("_"))]


@dataclass(frozen=True)
class Goal:
    goal: float
    estimate: Estimate
    verdict: Literal["met", "not met", "inconclusive"]
    cases: int = 0  # in the proportion's denominator, such as the referable ones
    more_cases: int | None = None  # of that kind, which would settle an inconclusive goal
    more_in_all: int | None = None  # with the others that come with them, at this sample's mix

    def in_words(self, metric: str, unit: str) -> str:
        start = f"The goal of {self.goal:g} for {metric} is {self.verdict}"
        if self.estimate.value is None:
            return f"{start}: these labels and predictions do not give that metric."
        text = f"{start}: it is {self.estimate.text()}, on {self.cases} {unit}."
        if self.verdict != "inconclusive":
            return text
        if self.more_cases is None:
            return f"{text} At that value, no number of {unit} would settle it."
        outcome = "met" if self.estimate.value > self.goal else "not met"
        return (
            f"{text} If that value holds, about {self.more_cases} more of that kind, or "
            f"{self.more_in_all} more {unit} in all, would show that it is {outcome}."
        )


def check_goals(goals: Mapping[str, float]) -> None:
    for metric, goal in goals.items():
        if metric not in _PROPORTIONS:
            raise RetigradeError(
                f"--goal cannot be set for '{metric}'.{suggestion(metric, _PROPORTIONS)} "
                f"Choose from {', '.join(_PROPORTIONS)}."
            )
        if not 0 < goal < 1:
            raise RetigradeError(
                f"--goal {metric} cannot be {goal:g}. Give a proportion between 0 and 1, as in "
                f"{metric}=0.85."
            )


def judge(scores: Scores, metric: str, goal: float) -> Goal:
    """A goal is met if the whole 95% interval reaches it, and not met if none of it does."""
    estimate, key = scores.metrics.get(metric, Estimate(value=None)), (metric, None)
    if estimate.value is None:
        return Goal(goal, estimate, "inconclusive")
    groups = scores.denominators[key]
    if estimate.low is not None and estimate.low >= goal:
        return Goal(goal, estimate, "met", len(groups))
    if estimate.high is not None and estimate.high < goal:
        return Goal(goal, estimate, "not met", len(groups))
    if math.isclose(estimate.value, goal):
        return Goal(goal, estimate, "inconclusive", len(groups))
    design_effect = len(groups) / effective_size(estimate.value, scores.samples[key], groups)
    more = max(1, math.ceil(sample_size(estimate.value, goal) * design_effect) - len(groups))
    in_all = math.ceil(more * scores.cases / len(groups))
    return Goal(goal, estimate, "inconclusive", len(groups), more, in_all)


def sample_size(expected: float, goal: float) -> float:
    """The independent cases with which four studies in five would tell `expected` from `goal`."""
    if expected in (0, 1):  # until Clopper and Pearson's bound passes the goal
        return math.log(0.025) / math.log(1 - abs(expected - goal))
    spread = Z_95 * math.sqrt(goal * (1 - goal)) + _Z_POWER * math.sqrt(expected * (1 - expected))
    return (spread / (expected - goal)) ** 2
