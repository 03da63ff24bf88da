"""Where the disc and the fovea lie, and with them the field, the side and the macula."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from retigrade.grading.decisions import sigmoid
from retigrade.models.lesions import DISC, FOVEA
from retigrade.retina import Crop
from retigrade.retina.frame import Frame
from retigrade.retina.overview import locate

Point = tuple[float, float]
Macula = Literal["seen", "out of view", "in shadow", "unsure"]

DISCS_TO_FOVEA = 2.5  # disc diameters from the disc's centre
USUAL_DISC = 0.155  # its diameter, as a share of a field of 45 to 50 degrees

_SURE = 0.9
_PLACED = 0.5  # the probability near a point, from which it is relied on
_CENTRAL = 0.25  # of the field's width, from its centre
_SHADOW = 0.25  # of the light in the retina's brighter parts
_BLACK = 12  # grey levels
_LIGHT_SIDE = 128


@dataclass(frozen=True)
class Landmarks:
    """The network's answer, in the crop's frame."""

    points: np.ndarray  # (landmarks, 2), in shares of the crop
    placed: np.ndarray  # the probability that each lies near its point, if it is in view
    in_view: np.ndarray
    right: float  # the probability of a right eye

    @property
    def disc_diameter(self) -> float:
        """In shares of the crop. The distance to the fovea varies less than a disc's rim does."""
        if min(*self.in_view, *self.placed) < _PLACED:
            return USUAL_DISC
        apart = float(np.linalg.norm(self.points[DISC] - self.points[FOVEA]))
        return float(np.clip(apart / DISCS_TO_FOVEA, 0.6 * USUAL_DISC, 2 * USUAL_DISC))


@dataclass(frozen=True)
class Anatomy:
    disc: Point | None  # in the photograph's pixels, from the outer corner of the first
    fovea: Point | None
    field: Literal["macula", "disc", "other"]
    eye: Literal["left", "right"] | None
    macula: Macula


def landmarks_of(places: np.ndarray, in_view: np.ndarray, right: np.ndarray) -> Landmarks:
    """From the network's logits for a crop and for its mirror image."""
    points, placed = zip(*map(locate, (places[0] + places[1, ..., ::-1]) / 2), strict=True)
    side = float(sigmoid((right[0] - right[1]) / 2))
    return Landmarks(np.array(points), np.array(placed), sigmoid(in_view.mean(axis=0)), side)


def anatomy_of(landmarks: Landmarks, crop: Crop, frame: Frame, size: tuple[int, int]) -> Anatomy:
    """`size` is the photograph's width and height."""
    points = frame.to_photo(landmarks.points).clip(0, 1 - 1e-6) * size
    shown = landmarks.in_view >= 0.5
    disc, fovea = (
        (float(x), float(y)) if is_shown else None
        for (x, y), is_shown in zip(points, shown, strict=True)
    )
    off_centre = np.where(shown, np.linalg.norm(landmarks.points - 0.5, axis=1), np.inf)
    field: Literal["macula", "disc", "other"] = "other"
    if off_centre.min() <= _CENTRAL:
        field = "disc" if off_centre[DISC] < off_centre[FOVEA] else "macula"
    return Anatomy(disc, fovea, field, _side(landmarks), _macula(landmarks, crop))


def _side(landmarks: Landmarks) -> Literal["left", "right"] | None:
    """In an upright picture a right eye's disc is to the right of its fovea."""
    right = landmarks.right >= 0.5
    if max(landmarks.right, 1 - landmarks.right) < _SURE or landmarks.in_view.max() < 0.5:
        return None
    if min(*landmarks.in_view, *landmarks.placed) >= _PLACED:
        across, down = landmarks.points[DISC] - landmarks.points[FOVEA]
        if abs(down) > abs(across) or (across > 0) != right:
            return None
    return "right" if right else "left"


def _macula(landmarks: Landmarks, crop: Crop) -> Macula:
    if landmarks.in_view[FOVEA] <= 1 - _SURE:
        return "out of view"
    if landmarks.in_view[FOVEA] < 0.5:
        return "unsure"
    at_fovea, elsewhere = light_at(crop, landmarks.points[FOVEA], landmarks.disc_diameter / 2)
    return "in shadow" if at_fovea < max(_BLACK, _SHADOW * elsewhere) else "seen"


def light_at(crop: Crop, point: np.ndarray, radius: float) -> tuple[float, float]:
    """The grey level around a point, and that of the retina's brighter parts."""
    stride = max(1, len(crop.inside) // _LIGHT_SIDE)
    inside, levels = crop.inside[::stride, ::stride], crop.pixels[::stride, ::stride].max(axis=2)
    steps = (np.arange(len(inside)) + 0.5) / len(inside)
    near = inside & (np.hypot(steps - point[0], steps[:, None] - point[1]) <= radius)
    around = float(np.median(levels[near])) if near.any() else 0.0
    return around, float(np.percentile(levels[inside], 75))
