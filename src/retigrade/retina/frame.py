"""Positions and masks, between a photograph and its crop."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from retigrade.retina.crop import Retina


@dataclass(frozen=True)
class Frame:
    """Where a crop lies in its photograph.

    Positions are (x, y) in shares of the width and height, so they hold at any size of either.
    """

    corner: np.ndarray  # of the crop, which may reach past the photograph
    extent: np.ndarray

    @classmethod
    def of(cls, retina: Retina, size: int) -> Self:
        low, high, corner, shape = retina.placement(size)
        pixel = (high - low) / shape
        sides = np.array(retina.photo.shape[1::-1])
        return cls((low - corner * pixel) / sides, size * pixel / sides)

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        return self.corner + points * self.extent

    def to_crop(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) / self.extent

    def crop_mask(self, mask: np.ndarray, size: int) -> np.ndarray:
        """A uint8 mask of the whole photograph, as the mean over each pixel of the crop."""
        width, height = np.maximum(1, np.rint(size / self.extent)).astype(int)
        scaled = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
        zoom = size / self.extent / (width, height)
        shift = 0.5 * zoom - 0.5 - size * self.corner / self.extent
        return cv2.warpAffine(scaled, np.column_stack([np.diag(zoom), shift]), (size, size))
