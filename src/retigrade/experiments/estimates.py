"""Figures over seeds and shifts, and paired differences, from one set of resamples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from retigrade.evaluation import Predictions, Scores, score
from retigrade.evaluation.scoring.definitions import Key
from retigrade.evaluation.scoring.intervals import interval, metric_interval
from retigrade.models import Estimate, Task
from retigrade.training.samples import Sample, true_labels

HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "cannot be told"
_ERRORS = ("mae", "off_by_two", "ece", "brier", "referable_ece", "referable_brier")


def score_logits(logits: np.ndarray, samples: Sequence[Sample], task: Task) -> Scores:
    """Scored as the papers do: by the likeliest class of the softmax, with no calibration.

    A model's own calibration was fitted to `val`, which may be the split that is reported.
    """
    probabilities = softmax(logits.astype(np.float64), axis=1)
    labels, cut = probabilities.argmax(axis=1), task.refer_from or 0
    groups = np.array([sample.group for sample in samples])
    p_refer = probabilities[:, cut:].sum(axis=1)
    return score(
        Predictions(true_labels(samples), labels, probabilities, p_refer, labels >= cut, groups),
        task,
    )


@dataclass(frozen=True)
class Pooled:
    """One metric of one row: the mean over its seeds, and within each over a condition's levels."""

    seeds: Sequence[Sequence[Scores]]
    key: Key

    @property
    def by_seed(self) -> list[float]:
        return [float(np.mean([level.values[self.key] for level in own])) for own in self.seeds]

    @property
    def value(self) -> float:
        return float(np.mean(self.by_seed))

    def samples(self, stream: int = 0) -> np.ndarray:
        """Each resample of the photographs draws the seeds anew too."""
        each = np.array([[level.samples[self.key] for level in own] for own in self.seeds])
        by_seed = each.mean(axis=1)
        drawn = np.random.default_rng(stream).integers(len(by_seed), size=by_seed.shape)
        return np.take_along_axis(by_seed, drawn, axis=0).mean(axis=0)

    def estimate(self) -> Estimate:
        parts = [level.estimate(self.key) for own in self.seeds for level in own]
        if len(parts) == 1:
            return parts[0]
        pooled = metric_interval(self.value, self.samples())
        if self.key[0].endswith("ece") and pooled.low is not None:
            # Percentiles do not allow for what chance adds to an ECE. The parts' lower ends do.
            low = float(np.mean([part.low or 0.0 for part in parts]))
            return pooled.model_copy(update={"low": min(low, pooled.low)})
        return pooled


def difference(one: Pooled, other: Pooled) -> Estimate:
    """Paired by photograph, and not by seed."""
    return interval(one.value - other.value, one.samples(0) - other.samples(1))


def verdict(change: Estimate, metric: str) -> str:
    """On the claim that `change` is for the better."""
    if change.low is None or change.high is None or change.low <= 0 <= change.high:
        return UNCLEAR
    return HOLDS if (change.high < 0) == (metric in _ERRORS) else FAILS
