"""Pictures that are no standard fundus photograph: drawn ones, and real wide-field ones varied."""

from collections.abc import Callable

import cv2
import numpy as np

from retigrade.retina import Crop, changes
from retigrade.retina.illumination import background
from retigrade.training.gate.faults import another_camera, coordinates, log_uniform


def _clouds(side: int, cells: int, rng: np.random.Generator) -> np.ndarray:
    """(S, S, 1): smooth noise around 0."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)[..., None]


def _lashes(
    picture: np.ndarray, roots: np.ndarray, up: float, colour: float, rng: np.random.Generator
) -> None:
    for root in roots:
        tip = root + np.array([rng.normal(0, 0.4), -up]) * rng.uniform(0.04, 0.2) * len(picture)
        cv2.polylines(picture, [np.array([root, tip], np.int32)], False, [colour] * 3)


def wide_field(crop: Crop, rng: np.random.Generator) -> np.ndarray:
    """A small posterior pole amid a wide periphery, in a scanner's red and green."""
    side = len(crop.inside)
    light = background(crop)
    detail = np.where(crop.inside[..., None], crop.pixels / 255 / (light + 0.02), 1)[..., 1]
    x, y = coordinates(side)
    # The photograph's middle shrinks as in the scanner's projection, and its rim is drawn out.
    radius = np.hypot(x, y) + 1e-6
    reach = 0.93 * np.tanh(radius * rng.uniform(2, 4.5)) / radius
    maps = [((v * reach + 1) * (side - 1) / 2).astype(np.float32) for v in (x, y)]
    detail = cv2.remap(detail.astype(np.float32), maps[0], maps[1], cv2.INTER_LINEAR)[..., None]
    colour = rng.uniform(50, 170) * np.array([1, rng.uniform(0.55, 1.3), rng.uniform(0, 0.15)])
    tints = np.dstack([_clouds(side, 4, rng) for _ in range(3)])
    edge = np.hypot(x / rng.uniform(0.9, 1.6), y / rng.uniform(0.6, 1.3))[..., None]
    picture = colour * detail * (1 + 0.15 * tints) * (1 + 0.04 * _clouds(side, side // 3, rng))
    picture = np.ascontiguousarray(picture * np.where(edge < 1, 1, rng.uniform(0, 1.3)))
    for row, up in ((0, -1.5), (side, 1.5)):
        roots = np.column_stack([rng.uniform(0, side, rng.integers(30))] * 2)
        roots[:, 1] = row
        _lashes(picture, roots, up, 0, rng)
    return picture


def outer_eye(crop: Crop, rng: np.random.Generator) -> np.ndarray:
    """Skin, lids, a white that may be inflamed, an iris, a pupil and the flash's glint."""
    side = len(crop.inside)
    zoom = log_uniform(rng, 0.45, 1.3)
    x, y = (zoom * axis + rng.uniform(-0.15, 0.15) for axis in coordinates(side))
    skin = rng.uniform(90, 245) * np.array([1, rng.uniform(0.55, 0.85), rng.uniform(0.4, 0.7)])
    lid = rng.uniform(0.3, 0.6) * (1 - x**2)
    sclera = rng.uniform(170, 245) * np.array([1, *np.full(2, rng.uniform(0.45, 1))])
    eye = sclera * (1 + 0.08 * _clouds(side, side // 4, rng) * [0.3, 1, 1])
    radius = np.hypot(x - rng.uniform(-0.3, 0.3), y)[..., None] / rng.uniform(0.33, 0.5)
    iris = rng.uniform(25, 140) * np.array([1, rng.uniform(0.5, 1.1), rng.uniform(0.3, 1.3)])
    eye = np.where(radius < 1, iris * (1 + 0.25 * _clouds(side, side // 4, rng)), eye)
    pupil = [(8, 8, 8), (170, 60, 25), (170, 170, 165)][rng.integers(3)]
    eye = np.where(radius < rng.uniform(0.25, 0.75), pupil, eye)
    eye = np.where(np.hypot(x - rng.normal(0, 0.1), y + 0.08)[..., None] < 0.04, 255, eye)
    picture = np.where((np.abs(y) < lid)[..., None], eye, skin)
    picture = picture * (1 + 0.1 * _clouds(side, 5, rng) + 0.03 * _clouds(side, side // 2, rng))
    columns = rng.integers(side, size=rng.integers(10, 70))
    rows = np.abs(y + lid[0, columns]).argmin(axis=0)
    _lashes(picture, np.column_stack([columns, rows]), 1, 20, rng)
    return cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 2))


def clutter(crop: Crop, rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes of every size, which have the edges of an everyday scene."""
    side = len(crop.inside)
    warm = rng.random() < 0.5
    palette = rng.uniform(20, 255, (rng.integers(2, 9), 3))
    palette = -np.sort(-palette, axis=1) if warm else palette
    picture = np.full((side, side, 3), palette[0])
    for size in -np.sort(-side * 0.015 / rng.uniform(0.03, 1, rng.integers(15, 300))):
        colour = (palette[rng.integers(len(palette))] * rng.uniform(0.6, 1.2)).tolist()
        centre = rng.integers(side, size=2)
        if rng.random() < 0.5:
            cv2.circle(picture, centre.tolist(), int(size), colour, -1)
        else:
            corners = centre + rng.normal(0, size, (4, 2))
            cv2.fillPoly(picture, [corners.astype(np.int32)], colour)
    picture *= 1 + 0.1 * _clouds(side, int(rng.integers(4, side // 2)), rng)
    return cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 1.5))


def document(crop: Crop, rng: np.random.Generator) -> np.ndarray:
    """Lines of print, perhaps around small retinas, as on a device's report."""
    side = len(crop.inside)
    paper = rng.uniform(170, 255) * rng.uniform(0.85, 1, 3)
    picture = np.full((2 * side, 2 * side, 3), paper, np.uint8)
    height = int(rng.integers(8, 30))
    for row in range(height, 2 * side, height):
        words = "".join(rng.choice(list("etaoinshr  0123OD"), rng.integers(90)))
        cv2.putText(picture, words, (10, row), cv2.FONT_HERSHEY_SIMPLEX, height / 40, (20, 20, 30))
    for _ in range(rng.integers(3)):
        size = int(rng.uniform(0.3, 0.8) * side)
        left, top = rng.integers(2 * side - size, size=2)
        picture[top : top + size, left : left + size] = cv2.resize(crop.pixels, (size, size))
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)


_KINDS: tuple[Callable[[Crop, np.random.Generator], np.ndarray], ...] = (
    *(outer_eye, clutter) * 2,
    wide_field,
    document,
)


def outlier(crop: Crop, rng: np.random.Generator) -> tuple[Crop, str]:
    """With the gate's name for it. Some are round, lest a round outline come to prove a retina."""
    draw = _KINDS[rng.integers(len(_KINDS))]
    picture = draw(crop, rng)
    inside = crop.inside
    if rng.random() < 0.65:
        x, y = coordinates(len(inside))
        inside = (np.abs(y) < rng.uniform(0.6, 1.15)) & (np.abs(x) < 0.98)
    drawn = Crop(picture.clip(0, 255).astype(np.uint8) * inside[..., None], inside)
    return drawn, "wide_field" if draw is wide_field else "foreign"


def another_wide_field(crop: Crop, rng: np.random.Generator) -> Crop:
    """In any colours and sharpness, so that only the breadth of the view tells it apart."""
    turns = int(rng.integers(4))
    crop = another_camera(Crop(*(np.rot90(x, turns) for x in (crop.pixels, crop.inside))), rng)
    if rng.random() < 0.25:  # a scanning laser has no blue
        crop = changes.amplify(crop, np.array([rng.uniform(0.6, 1), rng.uniform(0.8, 1.5), 0.05]))
    return changes.blur(crop, rng.uniform(0.001, 0.005)) if rng.random() < 0.3 else crop
