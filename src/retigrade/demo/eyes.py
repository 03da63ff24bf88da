"""Made-up eyes: the one example photograph, bent into many, with lesions painted on.

`retina.jpg` is a normal left eye from "Medical gallery of Mikael Häggström 2014", under CC0.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from retigrade.photos import read_photo

_FOVEA = np.array([0.5, 0.51])  # in the example, as shares of its width
_RADIUS = 0.47  # of the field that is kept, which bending must not push past the example's rim


class _Lesion(NamedTuple):
    counts: tuple[int, ...]  # by grade
    radii: tuple[float, float]  # as shares of the width
    tint: tuple[float, float, float]  # what it multiplies red, green and blue by
    nearest: float  # its least distance from the fovea


_LESIONS = (
    _Lesion((0, 3, 8, 40, 40), (0.0015, 0.003), (0.95, 0.7, 0.75), 0.04),  # microaneurysms
    _Lesion((0, 0, 2, 45, 45), (0.004, 0.01), (0.93, 0.66, 0.7), 0.06),  # haemorrhages
    _Lesion((0, 0, 8, 24, 24), (0.002, 0.005), (1.15, 1.9, 1.3), 0.22),  # hard exudates
    _Lesion((0, 0, 0, 0, 3), (0.03, 0.05), (0.82, 0.4, 0.5), 0.18),  # bleeding before the retina
)


def make_eye(seed: int, side: str, grade: int, size: int, blurred: bool = False) -> np.ndarray:
    """(size, size, 3) RGB. Each seed bends the example enough that it is no copy of another."""
    rng = np.random.default_rng(seed)
    pixels = _example(size).astype(np.float32)
    for lesion in _LESIONS:
        cover = _cover(lesion, grade, size, rng)
        pixels *= 1 + cover[..., None] * (np.array(lesion.tint, np.float32) - 1)
    pixels = _bent(pixels, rng) * rng.uniform(0.85, 1)
    if blurred:
        pixels = cv2.GaussianBlur(pixels, (0, 0), size / 40)
    y, x = (np.indices((size, size)) + 0.5) / size - 0.5
    pixels[np.hypot(x, y) > _RADIUS] = 0
    if side == "right":
        pixels = pixels[:, ::-1]
    eye = np.ascontiguousarray(pixels.clip(0, 255), np.uint8)
    corner, font = (size // 80, size - size // 60), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(eye, "MADE UP", corner, font, size / 1000, (200, 200, 200), 1, cv2.LINE_AA)
    return eye


@cache
def _example(size: int) -> np.ndarray:
    photo = read_photo(Path(__file__).with_name("retina.jpg"))
    return cv2.resize(photo, (size, size), interpolation=cv2.INTER_AREA)


def _cover(lesion: _Lesion, grade: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1, how much of each pixel this kind covers. A lesion is a few overlapping discs."""
    cover = np.zeros((size, size), np.uint8)
    shift = 4  # OpenCV then takes sixteenths of a pixel
    scale = size * 2**shift
    for _ in range(lesion.counts[grade]):
        angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(lesion.nearest, 0.36)
        centre = _FOVEA + reach * np.array([np.cos(angle), np.sin(angle)])
        radius = rng.uniform(*lesion.radii)
        for x, y in scale * (centre + rng.normal(0, radius / 2, (4, 2))):
            cv2.circle(cover, (int(x), int(y)), int(0.7 * radius * scale), 255, -1, shift=shift)
    return cv2.GaussianBlur(cover.astype(np.float32) / 255, (0, 0), size * lesion.radii[0] / 3)


def _bent(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned, enlarged and smoothly warped, which moves the vessels and keeps the anatomy."""
    size = len(pixels)
    y, x = np.indices((size, size), np.float32) - size / 2
    turn, zoom = rng.uniform(-0.25, 0.25), rng.uniform(0.9, 0.95)
    knots = rng.uniform(-0.025, 0.025, (6, 6, 2)).astype(np.float32) * size
    source = cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC) + size / 2
    source[..., 0] += zoom * (x * np.cos(turn) - y * np.sin(turn))
    source[..., 1] += zoom * (x * np.sin(turn) + y * np.cos(turn))
    return cv2.remap(pixels, source[..., 0], source[..., 1], cv2.INTER_CUBIC)
