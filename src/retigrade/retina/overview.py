"""What the landmark network sees, and the points in its answer."""

import cv2
import numpy as np

from retigrade.retina.crop import Crop

_DARK = 8.0  # grey levels, added to the mean so that an empty channel's noise stays small
_REACH = 2  # cells around the strongest one


def overview(crop: Crop, size: int) -> np.ndarray:
    """(size, size, 3) float32: each channel against its mean, whatever the exposure and tint."""
    mean = np.array(cv2.mean(crop.pixels, crop.inside.astype(np.uint8))[:3], np.float32)
    small = cv2.resize(crop.pixels, (size, size), interpolation=cv2.INTER_AREA)
    return 3 * np.tanh((small + np.float32(_DARK)) / (mean + _DARK) - 1)


def locate(logits: np.ndarray) -> tuple[np.ndarray, float]:
    """The point that an (S, S) map favours, in shares of the crop, and the probability near it."""
    chances = np.exp(logits - logits.max())
    chances /= chances.sum()
    places = np.indices(logits.shape)[::-1]
    peak = places.reshape(2, -1)[:, logits.argmax()]
    near = chances * (np.abs(places - peak[:, None, None]).max(axis=0) <= _REACH)
    point = (places * near).sum(axis=(1, 2)) / near.sum()
    return (point + 0.5) / len(logits), float(near.sum())
