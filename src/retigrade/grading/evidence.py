"""Where in a photograph the evidence for a referral lies. docs/maps.md has the method."""

import cv2
import numpy as np

from retigrade.grading.decisions import calibrated, decide
from retigrade.grading.runtime import Outputs
from retigrade.models import Description, Task
from retigrade.retina import Crop, Retina, soft_mask

_LONGEST_SIDE = 1024
_BLUR = 0.35  # of a token's width: lets neighbours draw a peak towards a lesion that they share
_RIM = 0.015  # of the width: tokens that the rim cuts are unusual, whatever they show
_TINT = (0, 255, 255)  # the colour that is farthest from any in a retina


def evidence_map(
    retina: Retina, crop: Crop, outputs: Outputs, described: Description
) -> np.ndarray:
    """(H, W) uint8 in the photograph's frame. Its hottest point is 255 `p_refer` squared."""
    probabilities = calibrated(outputs.logits, described.task, described.calibration)
    if outputs.evidence is None:
        cells = _class_evidence(outputs.class_map[0], probabilities[0], described.task)
    else:
        cells = outputs.evidence[0, 0]
    side = len(crop.inside)
    heat = cv2.resize(cells.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    heat = cv2.GaussianBlur(heat, (0, 0), _BLUR * side / len(cells)).clip(min=0)
    heat *= soft_mask(crop.inside, _RIM * side)
    shape = np.array(retina.photo.shape[1::-1])
    width, height = np.rint(shape * min(1, _LONGEST_SIDE / shape.max())).astype(int)
    heat = retina.uncrop(heat, width, height)
    p_refer = decide(probabilities, described.task, described.thresholds).p_refer[0]
    return np.rint(255 * p_refer**2 * heat / max(heat.max(), 1e-30)).astype(np.uint8)


def lesion_map(retina: Retina, probability: np.ndarray) -> np.ndarray:
    """(H, W) uint8 in the photograph's frame, as fine as the network's map or the photograph."""
    shape = np.array(retina.photo.shape[1::-1])
    zoom = min(1, len(probability) / retina.field.diameter)
    width, height = np.rint(shape * zoom).astype(int)
    return np.rint(255 * retina.uncrop(probability, width, height)).astype(np.uint8)


def _class_evidence(class_map: np.ndarray, probabilities: np.ndarray, task: Task) -> np.ndarray:
    """How far each cell lifts the log odds of a referral above what the average cell does."""
    if class_map[0].size == 1:
        return np.ones((1, 1))  # such a head cannot tell where
    healthy = 0 if task.multilabel else task.refer_from or 0
    shares = np.maximum(probabilities, 1e-30)
    slopes = np.r_[
        -shares[:healthy] / shares[:healthy].sum(), shares[healthy:] / shares[healthy:].sum()
    ]
    cells = np.tensordot(slopes, class_map, axes=1)
    return cells - cells.mean()


def overlay(photo: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The photograph at the map's size, in RGB: lightly tinted, so that the lesions still show."""
    picture = cv2.resize(photo, heat.shape[::-1], interpolation=cv2.INTER_AREA)
    share = heat[..., None] / 255 * 0.3
    picture = np.rint(picture * (1 - share) + np.array(_TINT) * share).astype(np.uint8)
    outlines, _ = cv2.findContours(
        (heat > 255 / 4).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    cv2.drawContours(picture, outlines, -1, _TINT, 1, cv2.LINE_AA)
    return picture
