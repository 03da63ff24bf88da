"""95% intervals from resampling patients, or whatever else groups the cases."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.scorer import TITLES, Key, Scorer
from retigrade.evaluation.weighted import Share
from retigrade.models import Estimate, Task

RESAMPLES = 1000
_Z = 1.959964
_ROUNDING = 1e-12
_WEIGHTS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Scores:
    """What some cases scored."""

    cases: int
    graded: int
    referable: int
    metrics: dict[str, Estimate]
    classes: dict[str, dict[str, Estimate]]  # each class or finding against the rest
    confusion: list[list[int]]


def resamples(groups: np.ndarray) -> Iterator[np.ndarray]:
    """(N, B) blocks of how often each case is drawn. The same groups give the same draws."""
    _, group_of = np.unique(groups, return_inverse=True)
    count, rng = group_of.max() + 1, np.random.default_rng(0)
    block = max(1, _WEIGHTS_AT_ONCE // len(groups))
    for start in range(0, RESAMPLES, block):
        size = min(block, RESAMPLES - start)
        draws = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        times = np.bincount(draws.ravel(), minlength=size * count).reshape(size, count)
        yield np.ascontiguousarray(times.T, float)[group_of]


def interval(value: float, samples: np.ndarray) -> Estimate:
    """The middle 95% of the resamples that have a value, widened to hold `value` if need be."""
    samples = samples[~np.isnan(samples)]
    if np.isnan(value) or not len(samples):
        return Estimate(value=None if np.isnan(value) else value)
    low, high = np.percentile(samples, [2.5, 97.5])
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def metric_interval(value: float, samples: np.ndarray) -> Estimate:
    """As `interval`, but none where the resamples all agree, as they must on an AUC of 1.

    That is no sign that new cases would agree too.
    """
    estimate = interval(value, samples)
    if estimate.low is None or estimate.high is None or estimate.high - estimate.low > _ROUNDING:
        return estimate
    return Estimate(value=value)


def _of_share(value: float, samples: np.ndarray, groups: np.ndarray) -> Estimate:
    """Wilson's interval, for as many independent cases as would vary as the resamples do.

    Percentiles are too narrow for a share near 0 or 1, which is where sensitivities lie.
    """
    patients = len(np.unique(groups))
    if value in (0, 1):  # every resample of 20 hits in 20 has 20 too
        bound = 0.025 ** (1 / patients)  # Clopper and Pearson's
        return Estimate(value=value, low=value * bound, high=max(value, 1 - bound))
    if patients == 1:
        return Estimate(value=value)
    inverse_count = max(np.nanvar(samples) / (value * (1 - value)), 1 / len(groups))
    pull = _Z**2 * inverse_count
    reach = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = (value + pull / 2 + np.array([-reach, reach])) / (1 + pull)
    return Estimate(value=value, low=low, high=high)


def share(hits: np.ndarray, among: np.ndarray, groups: np.ndarray) -> Estimate:
    """A share that is not among the scorer's metrics."""
    if not among.any():
        return Estimate(value=None)
    with np.errstate(invalid="ignore"):
        samples = np.concatenate(list(map(Share(hits, among), resamples(groups))))
    return _of_share(float(hits[among].mean()), samples, groups[among])


class Bootstrap:
    """Each metric's `values` in the sample, and its `samples` in the resamples."""

    def __init__(self, predictions: Predictions, task: Task) -> None:
        self._groups, self._scorer = predictions.groups, Scorer(predictions, task)
        whole = self._scorer(np.ones((len(self._groups), 1)))
        self.values = {key: float(value[0]) for key, value in whole.items()}
        self.samples = {key: np.empty(0) for key in whole}
        if len(np.unique(self._groups)) > 1:  # one patient says nothing of how patients vary
            blocks = [self._scorer(weights) for weights in resamples(self._groups)]
            self.samples = {key: np.concatenate([each[key] for each in blocks]) for key in whole}

    def estimate(self, key: Key) -> Estimate:
        value, statistic = self.values[key], self._scorer.statistics.get(key)
        if isinstance(statistic, Share) and not np.isnan(value):
            return _of_share(value, self.samples[key], self._groups[statistic.among])
        estimate = metric_interval(value, self.samples[key])
        noise = self.samples.get((f"{key[0]}_noise", None))
        if noise is None or estimate.low is None or np.isnan(noise).all():
            return estimate
        # Chance only ever adds to an ECE, so percentiles would never reach down to a true 0.
        low = max(0.0, value - float(np.nanpercentile(noise, 95)))
        return estimate.model_copy(update={"low": low})


def score(predictions: Predictions, task: Task) -> Scores:
    bootstrap = Bootstrap(predictions, task)
    names = ("recall", "specificity", "precision", "f1", "auc")
    referable = predictions.referable(task)
    return Scores(
        cases=len(referable),
        graded=int(predictions.graded.sum()),
        referable=int((referable == 1).sum()),
        metrics={name: bootstrap.estimate((name, None)) for name in TITLES},
        classes={
            key: {name: bootstrap.estimate((name, i)) for name in names}
            for i, key in enumerate(task.keys)
        },
        confusion=predictions.confusion(task).tolist(),
    )
