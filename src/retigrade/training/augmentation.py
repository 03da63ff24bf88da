"""Random changes that another camera or photographer might have made. None changes a grade."""

import cv2
import numpy as np

from retigrade.retina import Crop
from retigrade.training.recipe import Augmentation


def augment(crop: Crop, settings: Augmentation, rng: np.random.Generator) -> Crop:
    pixels, inside = crop.pixels, crop.inside
    if rng.random() < settings.resample_share:
        pixels = _resample(pixels, inside, rng)
    if settings.blur_share and rng.random() < settings.blur_share:
        pixels = _blur(pixels, inside, rng)
    if settings.mirror and rng.random() < 0.5:
        pixels, inside = pixels[:, ::-1], inside[:, ::-1]
    if settings.quarter_turns:
        turns = int(rng.integers(4))
        pixels, inside = np.rot90(pixels, turns), np.rot90(inside, turns)
    if rng.random() < settings.warp_share:
        pixels, inside = _warp(pixels, inside, settings, rng)
    if rng.random() < settings.cut_share:
        # Some cameras cut off the top and bottom. That must not come to stand for their patients.
        rows = int(rng.uniform(0.03, 0.12) * len(inside))
        inside = inside.copy()
        inside[:rows] = inside[len(inside) - rows :] = False
    pixels = _recolour(pixels, inside, settings, rng)
    return Crop(pixels * inside[..., None], np.ascontiguousarray(inside))


def _resample(pixels: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A coarser sensor, or a softer focus."""
    side = len(pixels)
    coarse = round(side * rng.uniform(0.65, 0.95))

    def there_and_back(picture: np.ndarray) -> np.ndarray:
        small = cv2.resize(picture, (coarse, coarse), interpolation=cv2.INTER_AREA)
        return cv2.resize(small, (side, side), interpolation=cv2.INTER_CUBIC)

    coverage = there_and_back(inside.astype(np.float32))
    return _undim(there_and_back(pixels), coverage) * inside[..., None]


def _blur(pixels: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sigma = rng.uniform(0.001, 0.005) * len(pixels)
    blurred, coverage = (
        cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma) for picture in (pixels, inside)
    )
    return _undim(blurred, coverage) * inside[..., None]


def _warp(
    pixels: np.ndarray, inside: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    side, zoom = len(pixels), settings.zoom
    angle = rng.uniform(-settings.rotation, settings.rotation)
    centre = ((side - 1) / 2, (side - 1) / 2)
    matrix = cv2.getRotationMatrix2D(centre, angle, rng.uniform(1 - zoom / 3, 1 + zoom))
    matrix[:, 2] = matrix[:, 2] + rng.uniform(-0.02, 0.02, 2) * side
    warped, coverage = (
        cv2.warpAffine(picture, matrix, (side, side), flags=cv2.INTER_CUBIC)
        for picture in (pixels, inside.astype(np.float32))
    )
    return _undim(warped, coverage), coverage > 0.5


def _undim(pixels: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Take back out the black that interpolation mixed into the rim."""
    return cv2.convertScaleAbs(pixels / np.maximum(coverage, 0.25)[..., None])


def _recolour(
    pixels: np.ndarray, inside: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    pixels = np.ascontiguousarray(pixels)
    mean = np.array(cv2.mean(pixels, inside.astype(np.uint8))[:3])
    contrast = 1 + settings.contrast * rng.uniform(-1, 1)
    gain = (1 + settings.exposure * rng.uniform(-1, 1)) * (
        1 + settings.colour * rng.uniform(-1, 1, 3)
    )
    curves = ((np.arange(256)[:, None] - mean) * contrast + mean) * gain
    return cv2.LUT(pixels, np.rint(curves.clip(0, 255)).astype(np.uint8)[:, None])
