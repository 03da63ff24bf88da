"""The lesions that count as polygons, which the graders' page and a report draw."""

import cv2
import numpy as np

from retigrade.grading.pipeline import Reading
from retigrade.models.lesions import LESIONS, OUTLINE_LEVEL, Counting
from retigrade.retina.frame import Frame

_MARGIN = 0.004  # of the crop's width; a line on its rim would hide a microaneurysm


def lesion_shapes(reading: Reading, counting: Counting) -> dict[str, list[np.ndarray]]:
    """By kind, (corners, 2) for each, in shares of the photograph's width and height."""
    maps = reading.lesion_maps
    if maps is None or reading.retina is None:
        return {}
    frame = Frame.of(reading.retina, maps.shape[-1])
    return {
        kind: [frame.to_photo(polygon) for polygon in _polygons(layer, threshold)]
        for kind, layer, threshold in zip(LESIONS, maps, counting.lesions, strict=True)
        if threshold is not None
    }


def _polygons(probability: np.ndarray, threshold: float) -> list[np.ndarray]:
    side = len(probability)
    margin = max(1, round(_MARGIN * side))
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * margin + 1,) * 2)
    _, labels = cv2.connectedComponents((probability >= OUTLINE_LEVEL).astype(np.uint8))
    counted = np.isin(labels, np.unique(labels[probability >= threshold]))
    widened = cv2.dilate(counted.astype(np.uint8), brush)
    contours, _ = cv2.findContours(widened, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [(cv2.approxPolyDP(each, 0.6, True)[:, 0] + 0.5) / side for each in contours]
