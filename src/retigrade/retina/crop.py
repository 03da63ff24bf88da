"""The square around the field of view, in which a squashed retina is round again."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retigrade.photos import read_photo
from retigrade.retina.field_of_view import NoFieldOfViewError, find_field_of_view

# The outermost pixels blend with the surround, whose colour must not reach the network.
_RIM_MARGIN = 0.02
_MIN_FILL = 0.2


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # (S, S, 3) uint8 RGB, black outside the field of view
    inside: np.ndarray  # (S, S) bool


def read_crop(path: Path, size: int) -> Crop:
    # Three times the crop's side leaves enough pixels where the retina fills a third of the frame.
    return crop_retina(read_photo(path, shortest_side=3 * size), size)


def crop_retina(photo: np.ndarray, size: int) -> Crop:
    """Cut the visible retina out of (H, W, 3) uint8 RGB and centre it in `size` pixels square."""
    field = find_field_of_view(photo)
    low = np.floor(field.box[:2]).astype(int)
    high = np.ceil(field.box[2:]).astype(int)
    visible = photo[low[1] : high[1], low[0] : high[0]]
    extent = np.array(visible.shape[1::-1])
    in_radii = extent / field.radii
    width, height = np.maximum(1, np.rint(size * in_radii / in_radii.max())).astype(int)
    left, top = (size - width) // 2, (size - height) // 2

    pixels = np.zeros((size, size, 3), np.uint8)
    pixels[top : top + height, left : left + width] = _resize(visible, width, height)
    steps = np.arange(size) + 0.5
    x = low[0] + (steps - left) * extent[0] / width
    y = low[1] + (steps - top) * extent[1] / height
    inside = field.contains(x[None, :], y[:, None], _RIM_MARGIN)
    if inside.mean() < _MIN_FILL:
        raise NoFieldOfViewError("the picture shows only a sliver of light; take it again")
    return Crop(pixels * inside[..., None], inside)


def _resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """One axis at a time: undoing a squash can enlarge one axis while it shrinks the other."""
    for shape in ((width, pixels.shape[0]), (width, height)):
        shrinks = shape[0] * shape[1] < pixels.shape[0] * pixels.shape[1]
        method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, shape, interpolation=method)
    return pixels
