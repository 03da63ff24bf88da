"""RGB or YCbCr? Cameras and converters tag each as the other, so the surround has the last word.

A surround is black, grey or white. In YCbCr that is (Y, 128, 128), and in RGB three equal levels.
"""

import numpy as np

_TOLERANCE = 6
_PLAIN = 64
_STRIP = 256  # rows at a time, as pydicom converts in floats


def to_rgb(samples: np.ndarray, tagged_ycbcr: bool) -> np.ndarray:
    """(H, W, 3) uint8 as it is stored, to RGB."""
    from pydicom.pixels import convert_color_space

    if not _is_ycbcr(samples, tagged_ycbcr):
        return samples
    pixels = np.empty_like(samples)
    for top in range(0, len(samples), _STRIP):
        rows = slice(top, top + _STRIP)
        pixels[rows] = convert_color_space(samples[rows], "YBR_FULL", "RGB")
    return pixels


def _is_ycbcr(samples: np.ndarray, tagged_ycbcr: bool) -> bool:
    edge = max(1, min(samples.shape[:2]) // 50)
    ends = np.r_[:edge, -edge:0]
    corners = samples[np.ix_(ends, ends)].astype(int)
    # Either reading must be plainly coloured to be overruled: mid-grey is the same in both.
    off_ycbcr, off_rgb = np.abs(corners[..., 1:] - 128).max(axis=2), np.ptp(corners, axis=2)
    if tagged_ycbcr:
        return not _mostly((off_rgb <= _TOLERANCE) & (off_ycbcr > _PLAIN))
    return _mostly((off_ycbcr <= _TOLERANCE) & (off_rgb > _PLAIN))


def _mostly(corners: np.ndarray) -> bool:
    """A corner may hold a label."""
    return bool(corners.mean() > 0.6)
