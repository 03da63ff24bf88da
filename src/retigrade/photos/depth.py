"""Pixels of any depth to 8 bits."""

import cv2
import numpy as np

# Cameras store 10, 12 or 14 bits in 16 without saying so.
WHITES = (255, 1023, 4095, 16383, 65535)
_FLOAT_WHITES = (1, 255)
_SAMPLE_SIDE = 1000
_STRIP = 256  # rows at a time, as floats of a whole picture would take gigabytes


def to_8_bits(pixels: np.ndarray, whites: tuple[int, ...] = WHITES) -> np.ndarray:
    """Rescale (H, W, 3) floats in 0-1 or 0-255, or integers. Raises ValueError on others.

    `whites` are the values that may stand for white, in rising order: one, if the file states its
    depth.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "uif":
        raise ValueError(f"its type is {pixels.dtype}")
    most = WHITES[-1]
    if pixels.dtype.kind == "f":
        whites, most = _FLOAT_WHITES, _FLOAT_WHITES[-1]
    low, high = float(pixels.min()), float(pixels.max())
    if not 0 <= low <= high <= most:
        raise ValueError(f"its values run from {low:g} to {high:g}")
    gain = 255 / _white(pixels, whites)
    levels = np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), _STRIP):
        strip = pixels[top : top + _STRIP].astype(np.float32)
        levels[top : top + _STRIP] = np.rint(strip * gain).clip(max=255)
    return levels


def _white(pixels: np.ndarray, whites: tuple[int, ...]) -> int:
    """The lowest that holds the photograph, unless the steps between its levels tell another."""
    stride = 1 + max(pixels.shape[:2]) // _SAMPLE_SIDE
    sample = pixels[::stride, ::stride].astype(np.float32)
    peak = _peak(sample, whites[-1])
    possible = [white for white in whites if peak <= white] or [whites[-1]]
    steps = np.diff(np.unique(sample[sample <= peak]))
    if steps.size:
        # A picture that was stretched from 8 bits keeps its 255 steps, however dark it is.
        step = np.percentile(steps, 25)
        for white in possible:
            if 0.9 < 255 * step / white < 1.1:
                return white
    return possible[0]


def _peak(sample: np.ndarray, ceiling: int) -> float:
    """The brightest level but for hot pixels and labels, which are thin, grey or at the ceiling."""
    brightest, dimmest = sample.max(axis=2), sample.min(axis=2)
    is_retinal = (dimmest < 0.9 * brightest) & (brightest < ceiling)
    broad = cv2.erode(brightest * is_retinal, np.ones((3, 3), np.uint8))
    return float(broad.max() or brightest.max())
