"""Where in a photograph the evidence for a referral lies."""

import cv2
import numpy as np

from retigrade.grading.runtime import Outputs
from retigrade.models import Description
from retigrade.retina import Crop, Retina

_LONGEST_SIDE = 1024


def evidence_map(
    retina: Retina, crop: Crop, outputs: Outputs, described: Description
) -> np.ndarray:
    cells = outputs.class_map[0, -1] - outputs.class_map[0, 0]
    heat = cv2.resize((cells / 8).clip(0, 1), crop.inside.shape) * crop.inside
    shape = np.array(retina.photo.shape[1::-1])
    width, height = np.rint(shape * min(1, _LONGEST_SIDE / shape.max())).astype(int)
    return np.rint(255 * retina.uncrop(heat, width, height)).astype(np.uint8)


def overlay(photo: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The photograph at the map's size, in RGB, tinted where the map is hot."""
    picture = cv2.resize(photo, heat.shape[::-1], interpolation=cv2.INTER_AREA)
    share = heat[..., None] / 255 * 0.6
    return np.rint(picture * (1 - share) + np.array([0, 255, 255]) * share).astype(np.uint8)
