"""Burned-in text that runs from the surround onto the retina.

Text is told from exudates by being one line with strokes in the surround, where no lesion lies.
"""

import cv2
import numpy as np

_CONTRAST = 60  # grey levels; vessels stay below it
_WINDOW = 0.07  # of the width: over twice as wide as a stroke
_GAP = 0.06  # of the width: wider than a space


def erase_lettering(pixels: np.ndarray, inside: np.ndarray, surround: np.ndarray) -> np.ndarray:
    """(S, S, 3) uint8 with such text painted over. `surround` is true well outside the retina."""
    sample = pixels[::2, ::2, 1][surround[::2, ::2]]
    if not sample.size or np.ptp(sample) < _CONTRAST:
        return pixels
    side = len(pixels)
    unlike = cv2.absdiff(pixels, cv2.medianBlur(pixels, int(_WINDOW * side) | 1)).max(axis=2)
    strokes = unlike > _CONTRAST
    in_rows = (strokes & surround).any(axis=1, keepdims=True).astype(np.uint8)
    strokes &= cv2.dilate(in_rows, np.ones((int(_GAP * side / 2) | 1, 1), np.uint8)) > 0
    joined = cv2.dilate(strokes.astype(np.uint8), np.ones((3, int(_GAP * side) | 1), np.uint8))
    _, lines = cv2.connectedComponents(joined)
    text = np.isin(lines, lines[strokes & surround]) & (unlike > _CONTRAST / 3)
    # Wide enough for the soft edge that resizing gave each stroke.
    mask = cv2.dilate(text.astype(np.uint8), np.ones((3, 3), np.uint8))
    near = cv2.dilate(mask, np.ones((int(_WINDOW * side) | 1,) * 2, np.uint8))
    mask[(near > 0) & ~inside] = 1  # so that the paint comes from the retina alone
    return cv2.inpaint(pixels, mask, 3, cv2.INPAINT_TELEA)
