"""What a calibration gives on cases that it was not fitted to, by cross-validation."""

from dataclasses import replace
from itertools import compress

import numpy as np

from retigrade.evaluation.calibration.fitting import fit, regraded
from retigrade.evaluation.cases.tabulating import tabulate
from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.predictions import Predictions
from retigrade.models import Description

FOLDS = 5


def cross_validate(parent: Description, sample: Sample, sensitivity: float) -> Predictions:
    """The graded cases, each decided by a fit to the folds that its group is not in."""
    cases = tabulate(sample)
    fold_of = _folds(cases.groups, cases.graded & (cases.referable(sample.task) == 1))
    tables = []
    for fold in range(FOLDS):
        held_out = np.isin([row.group for row in sample.found], cases.groups[fold_of == fold])
        rest = replace(sample, found=list(compress(sample.found, ~held_out)))
        own = replace(sample, found=list(compress(sample.found, held_out)))
        tables.append(tabulate(regraded(own, fit(parent, rest, sensitivity).described)))
    pooled = Predictions.concatenate(tables)
    return pooled.take(pooled.graded)


def _folds(groups: np.ndarray, referable: np.ndarray) -> np.ndarray:
    """Each case's fold. The groups are dealt out in a seeded order, the referable ones first."""
    _, group_of = np.unique(groups, return_inverse=True)
    healthy = np.bincount(group_of, referable) == 0
    order = np.lexsort((np.random.default_rng(0).permutation(len(healthy)), healthy))
    return order.argsort()[group_of] % FOLDS
