"""The slowly varying light across a retina, and the picture without it."""

import cv2
import numpy as np

from retigrade.retina.crop import Crop

WORKING_SIDE = 64
BLUR = 0.04  # of the width: wider than a vessel or a haemorrhage
DARK = 0.08  # added to the light before dividing by it, so that a shadow's noise stays small
GAIN = 1.2


def background(crop: Crop) -> np.ndarray:
    """(S, S, 3) floats from 0 to 1: the local mean of the retina alone, continued past its rim."""
    return _light(crop.pixels / np.float32(255), crop.inside)


def _light(picture: np.ndarray, inside: np.ndarray) -> np.ndarray:
    total, weight = (
        cv2.GaussianBlur(
            cv2.resize(layer, (WORKING_SIDE, WORKING_SIDE), interpolation=cv2.INTER_AREA),
            (0, 0),
            BLUR * WORKING_SIDE,
        )
        for layer in (picture, inside.astype(np.float32))
    )
    mean = np.atleast_3d(total) / np.maximum(weight, 1e-4)[..., None]
    return cv2.resize(mean, inside.shape[::-1], interpolation=cv2.INTER_LINEAR)


def local_contrast(crop: Crop, channel: int | slice = slice(None)) -> np.ndarray:
    """How far each pixel is above its background, as a share of it; 0 outside.

    (S, S, 3), or (S, S) of one `channel`.
    """
    picture = crop.pixels[..., channel] / np.float32(255)
    light = _light(picture, crop.inside)
    picture -= light
    light += DARK
    picture /= light
    return cv2.copyTo(picture, crop.inside.astype(np.uint8))


def even_light(crop: Crop) -> np.ndarray:
    """(S, S, 3) floats from 0 to 1: local contrast around mid-grey, whatever the exposure."""
    return 0.5 + 0.5 * np.tanh(2 * GAIN * local_contrast(crop))


def even_light_under(picture: np.ndarray, light: np.ndarray) -> np.ndarray:
    """`even_light` for a part of a crop, given its part of the `background`. Both from 0 to 1."""
    return 0.5 + 0.5 * np.tanh(2 * GAIN * (picture - light) / (light + DARK))
