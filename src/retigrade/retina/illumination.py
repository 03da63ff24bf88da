"""The slowly varying light across a retina, and the picture without it."""

import cv2
import numpy as np

from retigrade.retina.crop import Crop

_WORKING_SIDE = 64
_BLUR = 0.04  # of the width: wider than a vessel or a haemorrhage
_DARK = 0.08  # added to the light before dividing by it, so that a shadow's noise stays small
_GAIN = 1.2


def background(crop: Crop) -> np.ndarray:
    """(S, S, 3) floats from 0 to 1: the local mean of the retina alone, continued past its rim."""
    weighted = cv2.cvtColor(crop.pixels, cv2.COLOR_RGB2RGBA) / np.float32(255)
    weighted[..., 3] = crop.inside
    small = cv2.resize(weighted, (_WORKING_SIDE, _WORKING_SIDE), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), _BLUR * _WORKING_SIDE)
    mean = blurred[..., :3] / np.maximum(blurred[..., 3:], 1e-4)
    return cv2.resize(mean, crop.inside.shape[::-1], interpolation=cv2.INTER_LINEAR)


def local_contrast(crop: Crop) -> np.ndarray:
    """(S, S, 3): how far each pixel is above its background, as a share of it; 0 outside."""
    light = background(crop)
    return (crop.pixels / np.float32(255) - light) / (light + _DARK) * crop.inside[..., None]


def even_light(crop: Crop) -> np.ndarray:
    """(S, S, 3) floats from 0 to 1: local contrast around mid-grey, whatever the exposure."""
    return 0.5 + 0.5 * np.tanh(2 * _GAIN * local_contrast(crop))
