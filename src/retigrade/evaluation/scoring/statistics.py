"""Statistics of N cases under B sets of weights at once: (N, B) in, (B,) out.

A resample is a weight for each case, the number of times it was drawn. Each statistic sorts its
cases into cells once, so that a resample costs one sparse product. Undefined is NaN.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from retigrade.models import UNKNOWN

Statistic = Callable[[np.ndarray], np.ndarray]

BINS = 10  # of equal width, for calibration


def tally(
    cells: np.ndarray | int, count: int, among: np.ndarray, values: np.ndarray | float = 1.0
) -> csr_array:
    """(count, N). Times the weights, it sums the values of the cases `among` in each cell."""
    cells, values = (np.broadcast_to(each, among.shape)[among] for each in (cells, values))
    places = (cells.astype(np.int32), np.flatnonzero(among).astype(np.int32))
    return csr_array((values.astype(float), places), shape=(count, len(among)))


def mean(values: np.ndarray, among: np.ndarray) -> Statistic:
    sums, sizes = tally(0, 1, among, values), tally(0, 1, among)
    return lambda weights: (sums @ weights)[0] / (sizes @ weights)[0]


class Proportion:
    """The proportion of `hits` among some of the cases."""

    def __init__(self, hits: np.ndarray, among: np.ndarray) -> None:
        self.among = among
        self.misses_and_hits = tally(hits, 2, among)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        misses, hits = self.misses_and_hits @ weights
        return hits / (hits + misses)


def auc(truth: np.ndarray, scores: np.ndarray) -> Statistic:
    """The chance that a positive case scores above a negative one. A tie counts half."""
    ill, well = truth == 1, truth == 0
    if ill.sum() > well.sum():  # the same area, from fewer levels
        ill, well, scores = well, ill, -scores
    levels = np.unique(scores[ill])
    reaching, above = (np.searchsorted(levels, scores, side) for side in ("left", "right"))
    positives = tally(reaching, len(levels), ill)
    # Half of a negative goes to the first level that reaches it, and half to the first above it.
    cells = len(levels) + 1
    negatives = tally(reaching, cells, well, 0.5) + tally(above, cells, well, 0.5)

    def area(weights: np.ndarray) -> np.ndarray:
        at_level, beaten = positives @ weights, (negatives @ weights).cumsum(axis=0)
        return np.einsum("lb,lb->b", at_level, beaten[:-1]) / (at_level.sum(axis=0) * beaten[-1])

    return area


def kappa(truth: np.ndarray, labels: np.ndarray, among: np.ndarray, cost: np.ndarray) -> Statistic:
    """Cohen's, with the `cost` of calling one class another."""
    true_counts, called_counts = (tally(each, len(cost), among) for each in (truth, labels))
    observed = tally(0, 1, among, cost[truth, labels])

    def agreement(weights: np.ndarray) -> np.ndarray:
        true, called = true_counts @ weights, called_counts @ weights
        by_chance = (true * (cost @ called)).sum(axis=0) / true.sum(axis=0)
        # With one true class kappa is 0 whatever the model does, which says nothing.
        return np.where((true > 0).sum(axis=0) > 1, 1 - (observed @ weights)[0] / by_chance, np.nan)

    return agreement


def bin_of(probabilities: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], probabilities)


class CalibrationError:
    """ECE: how far each bin's mean probability is from its frequency, weighted by its size.

    Of several pairs of truth and probability it is the mean.
    """

    def __init__(self, *pairs: tuple[np.ndarray, np.ndarray]) -> None:
        self._parts = [
            (tally(bin_of(p), BINS, truth != UNKNOWN, truth - p), tally(0, 1, truth != UNKNOWN))
            for truth, p in pairs
            if (truth != UNKNOWN).any()
        ]

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return self._distance(weights, None)

    def noise(self, weights: np.ndarray) -> np.ndarray:
        """How far a resample's bins are from the sample's: the ECE that chance alone gives."""
        return self._distance(weights, np.ones((len(weights), 1)))

    def _distance(self, weights: np.ndarray, origin: np.ndarray | None) -> np.ndarray:
        total = np.zeros(weights.shape[1])
        for gaps, size in self._parts:
            start = 0 if origin is None else (gaps @ origin) / (size @ origin)
            total += np.abs((gaps @ weights) / (size @ weights) - start).sum(axis=0)
        return total / len(self._parts)
