"""How strong an outline must be to count: stronger than nearly all that healthy eyes give."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from retigrade.evaluation.outlines.observing import Observation
from retigrade.grading.outlines import oedema_margin, strongest
from retigrade.models.lesions import HARD_EXUDATES, LESIONS, Counting
from retigrade.training.outlines.recipe import OutlineRecipe

_LOWEST, _HIGHEST = 0.5, 0.995
_SLOPES = (0.25, 4.0)
_FEWEST = 20  # healthy eyes, for cameras that were not learnt from to choose alone


def healthy_reference(
    observations: Sequence[Observation], learnt: Collection[str]
) -> list[Observation]:
    """Healthy eyes from sources that were not `learnt` from, or failing those, from all."""
    healthy = [each for each in observations if each.photo.healthy and each.outlines is not None]
    unseen = [each for each in healthy if each.photo.example.source not in learnt]
    return unseen if len(unseen) >= _FEWEST else healthy


def choose_counting(
    healthy: Sequence[Observation],
    observations: Sequence[Observation],
    kinds: Collection[int],
    recipe: OutlineRecipe,
) -> Counting:
    def above(kind: int, within: float, share: float) -> float:
        strengths = [strongest(each.outlines or (), kind, within) for each in healthy] or [0]
        highest_passed_over = np.quantile(strengths, 1 - share, method="inverted_cdf")
        return round(float(np.clip(highest_passed_over + 1e-4, _LOWEST, _HIGHEST)), 4)

    lesions = [above(kind, np.inf, recipe.false_lesions) for kind in range(len(LESIONS))]
    oedema = max(lesions[HARD_EXUDATES], above(HARD_EXUDATES, 1, recipe.false_oedema))
    return Counting(
        lesions=tuple(own if kind in kinds else None for kind, own in enumerate(lesions)),
        oedema=oedema,
        oedema_slope=_slope(observations, oedema),
    )


def _slope(observations: Sequence[Observation], threshold: float) -> float:
    """Of the logistic curve that passes one half at the threshold, by maximum likelihood."""
    margins = np.array(
        [
            oedema_margin(each.outlines, threshold) * (1 if each.photo.oedema == 2 else -1)
            for each in observations
            if each.photo.oedema is not None and each.outlines is not None and each.anatomy
        ]
    )
    if not len(margins):
        return 1.0
    fit = minimize_scalar(lambda slope: np.logaddexp(0, -slope * margins).sum(), bounds=_SLOPES)
    return round(float(fit.x), 3)
