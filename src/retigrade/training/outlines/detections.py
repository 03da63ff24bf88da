"""What the network sees in photographs without outlines, judged by what is known of them."""

from typing import NamedTuple

import cv2
import numpy as np

from retigrade.models.lesions import HAEMORRHAGES, MICROANEURYSMS
from retigrade.training.outlines.samples import Sample

_FAINTEST = 0.1
_LIKELY = 0.25
_SURE = 0.7
_MOST_OF_A_KIND = 3
_APART = np.ones((25, 25), np.uint8)
_MAJORITY = 128  # in a coarse mask


class Detection(NamedTuple):
    sample: int
    kind: int
    x: float  # in shares of the crop
    y: float
    probability: float
    real: bool  # or a false alarm


def detections(number: int, sample: Sample, maps: np.ndarray) -> list[Detection]:
    """The strongest peaks of (kinds, S, S) probabilities that can be called true or false.

    A peak is false where the photograph is known to have no such lesion. In a diseased eye a sure
    peak is taken for true, and so is the best one of a kind that the eye must have.
    """
    found, red = [], []
    circled = sample.read_masks() if sample.masks else None
    for kind, (layer, has) in enumerate(zip(maps, sample.photo.has, strict=True)):
        for rank, (x, y, probability) in enumerate(_peaks(layer)):
            detection = Detection(number, kind, x, y, probability, True)
            if circled is not None:
                votes = circled[int(y * len(circled)), int(x * len(circled))]
                if not votes.any():
                    found.append(detection._replace(real=False))
                elif votes[kind] >= _MAJORITY:
                    found.append(detection)
            elif has is False:
                found.append(detection._replace(real=False))
            elif has or sample.photo.diseased:
                if probability >= (_LIKELY if has and rank == 0 else _SURE):
                    found.append(detection)
                if kind in (MICROANEURYSMS, HAEMORRHAGES) and probability >= _LIKELY:
                    red.append(detection)
    # Retinopathy of any grade has a red lesion.
    if red and (best := max(red, key=lambda detection: detection.probability)) not in found:
        found.append(best)
    return found


def _peaks(layer: np.ndarray) -> list[tuple[float, float, float]]:
    rows, columns = np.nonzero((layer >= _FAINTEST) & (layer == cv2.dilate(layer, _APART)))
    strongest = np.argsort(-layer[rows, columns])[:_MOST_OF_A_KIND]
    return [
        (float(x + 0.5) / len(layer), float(y + 0.5) / len(layer), float(layer[y, x]))
        for x, y in zip(columns[strongest], rows[strongest], strict=True)
    ]
