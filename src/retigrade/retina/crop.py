"""The square around the field of view, in which a squashed retina is round again."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from retigrade.errors import NotFundusError
from retigrade.photos import read_photo
from retigrade.retina.colour import COLOURLESS, is_colourless
from retigrade.retina.field_of_view import FieldOfView, NoFieldOfViewError, find_field_of_view
from retigrade.retina.lettering import erase_lettering

# The outermost pixels blend with the surround, whose colour must not reach the network.
_RIM_MARGIN = 0.02
_MIN_FILL = 0.2
_AMPLE_SIDE = 1024


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # (S, S, 3) uint8 RGB, black outside the field of view
    inside: np.ndarray  # (S, S) bool


@dataclass(frozen=True)
class Retina:
    """A photograph and its field of view, from which crops of any size are cut."""

    photo: np.ndarray  # (H, W, 3) uint8 RGB
    field: FieldOfView

    def crop(self, size: int) -> Crop:
        """The visible retina, centred in `size` pixels square."""
        low, high, corner, shape = self.placement(size)
        (left, top), (width, height) = corner, shape
        pixels = np.zeros((size, size, 3), np.uint8)
        visible = self.photo[low[1] : high[1], low[0] : high[0]]
        pixels[top : top + height, left : left + width] = _resize(visible, width, height)
        x, y = (low + (np.arange(size)[:, None] + 0.5 - corner) * (high - low) / shape).T
        inside = self.field.contains(x[None, :], y[:, None], _RIM_MARGIN)
        if inside.mean() < _MIN_FILL:
            if is_colourless(visible[::4, ::4].reshape(-1, 3)):  # as the band of an OCT scan
                raise NotFundusError(COLOURLESS)
            raise NoFieldOfViewError("the picture shows only a sliver of light; take it again")
        in_box = ((x >= low[0]) & (x < high[0]))[None, :] & ((y >= low[1]) & (y < high[1]))[:, None]
        surround = in_box & ~self.field.contains(x[None, :], y[:, None], -2 * _RIM_MARGIN)
        return Crop(erase_lettering(pixels, inside, surround) * inside[..., None], inside)

    def uncrop(self, square: np.ndarray, width: int, height: int) -> np.ndarray:
        """Floats in a crop's frame, back in the photograph's, scaled to `width` and `height`."""
        low, high, corner, shape = self.placement(len(square))
        zoom = np.array([width, height]) / self.photo.shape[1::-1]
        scale = zoom * (high - low) / shape
        shift = zoom * low + scale * (0.5 - corner) - 0.5  # OpenCV counts from pixels' centres
        return cv2.warpAffine(square, np.column_stack([np.diag(scale), shift]), (width, height))

    def placement(self, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """As (x, y): the visible box's corners in the photograph, then its corner and shape."""
        low = np.floor(self.field.box[:2]).astype(int)
        high = np.minimum(np.ceil(self.field.box[2:]).astype(int), self.photo.shape[1::-1])
        in_radii = (high - low) / self.field.radii
        shape = np.maximum(1, np.rint(size * in_radii / in_radii.max())).astype(int)
        return low, high, (size - shape) // 2, shape


def find_retina(photo: np.ndarray) -> Retina:
    return Retina(photo, find_field_of_view(photo))


def read_retina(source: Path | bytes | Image.Image, size: int, shortest_side: int = 0) -> Retina:
    """Decoded finely enough for crops of up to `size` pixels, and to at least `shortest_side`."""
    # Crops of up to 512 px come from the same decode, so that neither the gate nor a second model
    # changes what a model sees. A larger crop gets twice its side, as the retina may not fill it.
    return find_retina(read_photo(source, shortest_side=max(_AMPLE_SIDE, 2 * size, shortest_side)))


def read_crop(path: Path, size: int) -> Crop:
    return read_retina(path, size).crop(size)


def crop_retina(photo: np.ndarray, size: int) -> Crop:
    return find_retina(photo).crop(size)


def _resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """One axis at a time: undoing a squash can enlarge one axis while it shrinks the other."""
    for shape in ((width, pixels.shape[0]), (width, height)):
        shrinks = shape[0] * shape[1] < pixels.shape[0] * pixels.shape[1]
        method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, shape, interpolation=method)
    return pixels
