"""`score`: the one way from a table of predictions to its metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.scoring.definitions import Key, Scorer
from retigrade.evaluation.scoring.intervals import metric_interval, proportion_interval, resamples
from retigrade.evaluation.scoring.statistics import Proportion
from retigrade.models import Estimate, Task


@dataclass(frozen=True, eq=False)
class Scores:
    """What some cases scored. An undefined value is NaN, and None in an `Estimate`."""

    task: Task
    cases: int
    graded: int
    referable: int
    confusion: list[list[int]]
    values: dict[Key, float]
    samples: dict[Key, np.ndarray]  # in each resample
    denominators: dict[Key, np.ndarray]  # of the proportions: the group of each case in it

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        return {name: self.estimate((name, None)) for name, of in self.values if of is None}

    @cached_property
    def classes(self) -> dict[str, dict[str, Estimate]]:
        """Each class or finding against the rest."""
        names = ("recall", "specificity", "precision", "f1", "auc")
        return {
            key: {name: self.estimate((name, i)) for name in names}
            for i, key in enumerate(self.task.keys)
        }

    def estimate(self, key: Key) -> Estimate:
        value, samples = self.values[key], self.samples[key]
        if key in self.denominators and not np.isnan(value):
            return proportion_interval(value, samples, self.denominators[key])
        estimate = metric_interval(value, samples)
        noise = self.samples.get((f"{key[0]}_noise", None))
        if noise is None or estimate.low is None or np.isnan(noise).all():
            return estimate
        # Chance only ever adds to an ECE, so percentiles would never reach down to a true 0.
        low = max(0.0, value - float(np.nanpercentile(noise, 95)))
        return estimate.model_copy(update={"low": low})


def score(predictions: Predictions, task: Task, *, intervals: bool = True) -> Scores:
    """Every metric of the `predictions`. Without `intervals`, the resampling is spared."""
    scorer, groups = Scorer(predictions, task), predictions.groups
    values = {key: float(own[0]) for key, own in scorer(np.ones((len(groups), 1))).items()}
    samples = {key: np.empty(0) for key in values}
    if intervals and len(np.unique(groups)) > 1:  # one patient says nothing of how patients vary
        blocks = [scorer(weights) | scorer.noise(weights) for weights in resamples(groups)]
        samples = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
    return Scores(
        task=task,
        cases=len(groups),
        graded=int(predictions.graded.sum()),
        referable=int((predictions.referable(task) == 1).sum()),
        confusion=predictions.confusion(task).tolist(),
        values=values,
        samples=samples,
        denominators={
            key: groups[statistic.among]
            for key, statistic in scorer.statistics.items()
            if intervals and isinstance(statistic, Proportion)
        },
    )
