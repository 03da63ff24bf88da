"""Arrays of any usual type to 8-bit RGB."""

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.photos.depth import to_8_bits


def from_array(array: np.ndarray) -> np.ndarray:
    """Check a caller's (H, W, 3 or 4) array, and return it as (H, W, 3) uint8."""
    remedy = "Pass RGB pixels of shape (height, width, 3), as uint8 or as floats from 0 to 1."
    if array.ndim != 3 or array.shape[2] not in (3, 4) or array.size == 0:
        raise RetigradeError(f"An array of shape {array.shape} is not a photograph. {remedy}")
    try:
        return np.ascontiguousarray(to_8_bits(array[..., :3]))
    except ValueError as error:
        raise RetigradeError(f"This array is not a photograph: {error}. {remedy}") from error
