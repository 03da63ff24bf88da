"""The area under the precision-recall curve over pixels, of which there are too many to sort."""

import cv2
import numpy as np

LEVELS = 1024


def tally(probability: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """(2, LEVELS): how many unmarked and marked pixels have each level of probability.

    A map of another size is first brought to the mask's.
    """
    probability = cv2.resize(probability, marked.shape[::-1], interpolation=cv2.INTER_LINEAR)
    levels = np.rint(probability * (LEVELS - 1)).astype(np.uint16)
    everywhere = np.bincount(levels[levels > 0], minlength=LEVELS)
    everywhere[0] = levels.size - everywhere.sum()
    within = np.bincount(levels[marked], minlength=LEVELS)
    return np.stack([everywhere - within, within])


def area_under_curve(tallies: np.ndarray) -> np.ndarray:
    """Average precision for (..., 2, LEVELS) tallies. NaN where no pixel is marked."""
    unmarked, marked = np.moveaxis(tallies[..., ::-1], -2, 0)
    precision = marked.cumsum(axis=-1) / np.maximum(1, (marked + unmarked).cumsum(axis=-1))
    with np.errstate(invalid="ignore"):
        return (precision * marked).sum(axis=-1) / marked.sum(axis=-1)
