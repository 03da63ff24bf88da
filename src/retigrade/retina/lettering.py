"""Burned-in text that runs from the surround onto the retina.

Text is told from exudates by being one line with strokes in the surround, where no lesion lies.
"""

import cv2
import numpy as np

_CONTRAST = 60  # grey levels; vessels stay below it
_WINDOW = 0.07  # of the width: over twice as wide as a stroke
_GAP = 0.06  # of the width: wider than a space
_PAINT = 0.015  # of the width: the blur that carries the retina's colour under a word


def erase_lettering(pixels: np.ndarray, inside: np.ndarray, surround: np.ndarray) -> np.ndarray:
    """(S, S, 3) uint8 with such text painted over. `surround` is true well outside the retina."""
    sample = pixels[::2, ::2, 1][surround[::2, ::2]]
    if not sample.size or np.ptp(sample) < _CONTRAST:
        return pixels
    side = len(pixels)
    reach = int(_GAP * side / 2) | 1
    unlike = cv2.absdiff(pixels, cv2.medianBlur(pixels, int(_WINDOW * side) | 1)).max(axis=2)
    strokes = unlike > _CONTRAST
    in_rows = (strokes & surround).any(axis=1, keepdims=True).astype(np.uint8)
    strokes &= cv2.dilate(in_rows, np.ones((reach, 1), np.uint8)) > 0
    joined = cv2.dilate(strokes.astype(np.uint8), np.ones((3, int(_GAP * side) | 1), np.uint8))
    _, lines = cv2.connectedComponents(joined)
    text = np.isin(lines, lines[strokes & surround]) & (unlike > _CONTRAST / 3)
    # Whole words and an even paint: a stump of vessel between two letters would pass for a lesion.
    words = cv2.morphologyEx(
        text.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((reach,) * 2, np.uint8)
    )
    covered = cv2.dilate(words, np.ones((3, 3), np.uint8)) > 0  # with the soft edge from resizing
    return paint_over(pixels, covered, inside, _PAINT * side)


def paint_over(
    pixels: np.ndarray, covered: np.ndarray, inside: np.ndarray, sigma: float
) -> np.ndarray:
    """Fill `covered` with the local mean of the rest of the retina."""
    known = (inside & ~covered).astype(np.float32)
    sums = cv2.GaussianBlur(np.dstack([pixels * known[..., None], known]), (0, 0), sigma)
    paint = sums[..., :3] / np.maximum(sums[..., 3:], 1e-6)
    return np.where(covered[..., None], np.rint(paint).astype(np.uint8), pixels)
