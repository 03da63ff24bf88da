"""Whether disease shows through a photograph that the gate has refused."""

from collections.abc import Callable

import numpy as np

from retigrade.models import Task
from retigrade.retina import Crop, changes

_PLAIN = 0.8  # a model that sees little hedges, which would pass a lower bar
_WIPING_BLUR = 0.025  # of the width: it leaves neither a vessel nor a lesion
_GONE = 0.5


def disease_shows(
    probabilities: np.ndarray, crop: Crop, task: Task, answer: Callable[[Crop], np.ndarray]
) -> bool:
    """`probabilities` are the model's for `crop`, and `answer` gives those for another crop.

    A model of many diseases takes a poor picture itself for one, such as cataract. So only what
    it stops seeing once the detail is wiped out counts. Retinopathy on a scale always counts:
    what survives the wiping there is a large bleed.
    """
    plain = _signs(probabilities, task) >= _PLAIN
    if task.kind != "ordinal" and plain.any():
        plain &= _signs(answer(changes.blur(crop, _WIPING_BLUR)), task) < _GONE
    return bool(plain.any())


def _signs(probabilities: np.ndarray, task: Task) -> np.ndarray:
    """The probability of each thing that refers."""
    if task.multilabel:
        return probabilities
    return probabilities[task.refer_from :].sum(keepdims=True)
