"""95% intervals from a cluster bootstrap, which resamples patients or groups and not cases."""

from collections.abc import Iterator

import numpy as np

from retigrade.evaluation.scoring.statistics import Proportion
from retigrade.models import Estimate

RESAMPLES = 1000
Z_95 = 1.959964
_ROUNDING = 1e-12
_WEIGHTS_AT_ONCE = 2_000_000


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


def effective_size(value: float, samples: np.ndarray, groups: np.ndarray) -> float:
    """How many independent cases would vary as the resamples of a proportion do.

    `groups` has the group of each case in its denominator.
    """
    patients = len(np.unique(groups))
    if value in (0, 1) or patients == 1:  # every resample of 20 hits in 20 has 20 too
        return patients
    return 1 / max(np.nanvar(samples) / (value * (1 - value)), 1 / len(groups))


def proportion_interval(value: float, samples: np.ndarray, groups: np.ndarray) -> Estimate:
    """Wilson's interval for the effective size, and at 0 or 1 Clopper and Pearson's.

    Percentiles are too narrow for a proportion near 0 or 1, which is where sensitivities lie.
    """
    size = effective_size(value, samples, groups)
    if value in (0, 1):
        bound = 0.025 ** (1 / size)
        return Estimate(value=value, low=value * bound, high=max(value, 1 - bound))
    if len(np.unique(groups)) == 1:
        return Estimate(value=value)
    shrinkage = Z_95**2 / size
    half_width = np.sqrt(shrinkage * value * (1 - value) + shrinkage**2 / 4)
    low, high = (value + shrinkage / 2 + np.array([-half_width, half_width])) / (1 + shrinkage)
    return Estimate(value=value, low=low, high=high)


def proportion(hits: np.ndarray, among: np.ndarray, groups: np.ndarray) -> Estimate:
    """The proportion of `hits` among some cases, where there is no table of predictions."""
    if not among.any():
        return Estimate(value=None)
    with np.errstate(invalid="ignore"):
        samples = np.concatenate(list(map(Proportion(hits, among), resamples(groups))))
    return proportion_interval(float(hits[among].mean()), samples, groups[among])
