"""Arrays of any usual type to 8-bit RGB."""

import numpy as np

from retigrade.errors import RetigradeError


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Rescale floats in 0-1 or 0-255, or integers of 8 to 16 bits. Raises ValueError on others."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "uif":
        raise ValueError(f"its type is {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    # Cameras store 10, 12 or 14 bits in 16 without saying so.
    whites = (1, 255) if pixels.dtype.kind == "f" else (255, 1023, 4095, 16383, 65535)
    white = next((white for white in whites if high <= white), None)
    if white is None or not low >= 0:
        raise ValueError(f"its values run from {low:g} to {high:g}")
    return np.rint(pixels.astype(np.float32) * (255 / white)).astype(np.uint8)


def from_array(array: np.ndarray) -> np.ndarray:
    """Check a caller's (H, W, 3 or 4) array, and return it as (H, W, 3) uint8."""
    remedy = "Pass RGB pixels of shape (height, width, 3), as uint8 or as floats from 0 to 1."
    if array.ndim != 3 or array.shape[2] not in (3, 4) or array.size == 0:
        raise RetigradeError(f"An array of shape {array.shape} is not a photograph. {remedy}")
    try:
        return np.ascontiguousarray(to_8_bits(array[..., :3]))
    except ValueError as error:
        raise RetigradeError(f"This array is not a photograph: {error}. {remedy}") from error
