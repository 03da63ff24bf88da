"""What another camera, or a worse shot, does to a crop. The field of view stays as it was.

The gate's training draws these at random, and validation grades them as shifts.
"""

from collections.abc import Callable

import cv2
import numpy as np

from retigrade.retina.crop import Crop
from retigrade.retina.illumination import background


def undim(pixels: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Take back out the black that interpolation mixed into the rim."""
    return _levels(pixels / cv2.merge([np.maximum(coverage, 0.25)] * 3))


def repaint(crop: Crop, pixels: np.ndarray) -> Crop:
    """The crop with other pixels, which may be floats that leave 0 to 255."""
    return Crop(cv2.copyTo(_levels(pixels), crop.inside.astype(np.uint8)), crop.inside)


def _levels(pixels: np.ndarray) -> np.ndarray:
    return np.rint(pixels).clip(0, 255).astype(np.uint8) if pixels.dtype != np.uint8 else pixels


def filtered(crop: Crop, smooth: Callable[[np.ndarray], np.ndarray]) -> Crop:
    pixels, coverage = (smooth(layer.astype(np.float32)) for layer in (crop.pixels, crop.inside))
    return repaint(crop, undim(pixels, coverage))


def _resized(picture: np.ndarray, side: int) -> np.ndarray:
    method = cv2.INTER_AREA if side < len(picture) else cv2.INTER_CUBIC
    return cv2.resize(picture, (side, side), interpolation=method)


def resample(crop: Crop, scale: float) -> Crop:
    """Through a sensor with `scale` times as many pixels across."""
    side = len(crop.inside)
    return filtered(crop, lambda layer: _resized(_resized(layer, round(side * scale)), side))


def blur(crop: Crop, sigma: float) -> Crop:
    """`sigma` is a share of the width."""
    return filtered(crop, lambda layer: cv2.GaussianBlur(layer, (0, 0), sigma * len(layer)))


def sharpen(crop: Crop, amount: float) -> Crop:
    """An unsharp mask, as cameras apply when they save."""
    pixels = crop.pixels.astype(np.float32)
    return repaint(crop, pixels + amount * (pixels - blur(crop, 0.003).pixels))


def compress(crop: Crop, quality: int, scale: float = 1.0) -> Crop:
    """Through a JPEG file that is `scale` times as wide as the crop."""
    side = len(crop.inside)
    # A black rim would ring, at a place where the photograph's own rim never was.
    filled = cv2.copyTo(crop.pixels, crop.inside.astype(np.uint8), _levels(255 * background(crop)))
    picture = _resized(cv2.cvtColor(filled, cv2.COLOR_RGB2BGR), round(side * scale))
    _, content = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])
    decoded = cv2.imdecode(content, cv2.IMREAD_COLOR)
    assert decoded is not None
    return repaint(crop, cv2.cvtColor(_resized(decoded, side), cv2.COLOR_BGR2RGB))


def add_noise(crop: Crop, sigma: float, rng: np.random.Generator) -> Crop:
    """Grain of `sigma` grey levels, part of it shared by the channels."""
    # Each part is uniform, which is far quicker to draw.
    *own, shared = (rng.random((4, *crop.inside.shape), np.float32) - 0.5) * float(sigma * 6**0.5)
    return repaint(crop, crop.pixels + cv2.merge([part + shared for part in own]))


def amplify(crop: Crop, gain: float | np.ndarray) -> Crop:
    """`gain` is one number, one for each channel, or a map of shape (S, S, 1)."""
    return repaint(crop, crop.pixels * np.asarray(gain, np.float32))


def vignette(crop: Crop, loss: float) -> Crop:
    """The light falls with the square of the radius, by the share `loss` at the rim."""
    steps = np.linspace(-1, 1, len(crop.inside))
    return amplify(crop, 1 - loss * (steps**2 + steps[:, None] ** 2).clip(0, 1)[..., None])
