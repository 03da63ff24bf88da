"""Random changes that another camera or photographer might have made. None changes a grade."""

import cv2
import numpy as np

from retigrade.retina import Crop, changes
from retigrade.training.recipe import Augmentation


def augment(crop: Crop, settings: Augmentation, rng: np.random.Generator) -> Crop:
    crop = _through_a_camera(crop, settings, rng)
    pixels, inside = crop.pixels, crop.inside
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
    return changes.repaint(Crop(pixels, np.ascontiguousarray(inside)), pixels)


def _through_a_camera(crop: Crop, settings: Augmentation, rng: np.random.Generator) -> Crop:
    """Lens, sensor and file, in that order. Their traces tell one source from another."""
    if rng.random() < settings.blur_share:
        crop = changes.blur(crop, rng.uniform(0.001, 0.005))
    if rng.random() < settings.resample_share:
        crop = changes.resample(crop, rng.uniform(0.55, 0.95))
    if rng.random() < settings.noise_share:
        crop = changes.add_noise(crop, rng.uniform(0.3, 2.5), rng)
    if rng.random() < settings.sharpen_share:
        crop = changes.sharpen(crop, rng.uniform(0.2, 1.2))
    if rng.random() < settings.compress_share:
        crop = changes.compress(crop, int(rng.integers(55, 96)), rng.uniform(0.9, 1.8))
    return crop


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
    return changes.undim(warped, coverage), coverage > 0.5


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
