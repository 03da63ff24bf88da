"""Where the retina lies in a photograph: M_ellipse of PyT-SORD++, Eq. 3.

The field of view is an upright ellipse, which covers a round one and one that an export has
squashed. A box cuts it off where the sensor or an earlier crop did.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from retigrade.errors import NotFundusError, RetigradeError
from retigrade.retina.ellipse import fit_ellipse
from retigrade.retina.montage import shows_several_retinas

MIN_SIDE = 32
_WORKING_SIDE = 320
_MIN_AREA_SHARE = 0.02
_MIN_BRIGHTNESS = 16
_MAX_SURROUND_CHROMA = 24


class NoFieldOfViewError(RetigradeError):
    """A picture in which nothing could be a retina."""


@dataclass(frozen=True)
class FieldOfView:
    """In the photograph's pixels, with (0, 0) at the outer corner of its first pixel."""

    centre: tuple[float, float]
    radii: tuple[float, float]
    box: tuple[float, float, float, float]  # left, top, right, bottom of the visible part

    @property
    def diameter(self) -> float:
        """The pixels across the visible retina, along the axis with fewer if it is squashed."""
        left, top, right, bottom = self.box
        in_radii = max((right - left) / self.radii[0], (bottom - top) / self.radii[1])
        return in_radii * min(self.radii)

    def contains(self, x: np.ndarray, y: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which points lie inside by at least `margin`, a share of the radius."""
        (cx, cy), (rx, ry), (left, top, right, bottom) = self.centre, self.radii, self.box
        return (
            (np.hypot((x - cx) / rx, (y - cy) / ry) <= 1 - margin)
            & ((x >= left + margin * rx) & (x <= right - margin * rx))
            & ((y >= top + margin * ry) & (y <= bottom - margin * ry))
        )


def find_field_of_view(photo: np.ndarray) -> FieldOfView:
    """Locate the retina in (H, W, 3) uint8 RGB, or raise `NoFieldOfViewError` with the reason.

    Raises `NotFundusError` if there are several: to grade one would clear the others unseen.
    """
    height, width = photo.shape[:2]
    if min(height, width) < MIN_SIDE:
        raise NoFieldOfViewError(
            f"the picture has only {width} x {height} pixels; export it at the camera's own size"
        )
    shrink = min(1.0, _WORKING_SIDE / max(height, width))
    shape = (max(1, round(width * shrink)), max(1, round(height * shrink)))
    small = cv2.medianBlur(cv2.resize(photo, shape, interpolation=cv2.INTER_AREA), 3)
    if _percentile(_strongest_channel(small), 99) < _MIN_BRIGHTNESS:
        raise NoFieldOfViewError("the picture is black or nearly so; check the flash and lens cap")
    lit = _unlike_surround(small)
    if shows_several_retinas(small, lit):
        raise NotFundusError(
            "the picture shows two retinas or more; export each photograph as its own file"
        )
    outline = _largest_outline(lit)
    if outline is None or cv2.meanStdDev(small)[1].max() < 2:
        raise NoFieldOfViewError("the picture is blank; take it again")

    low, high = outline.min(axis=0) - 0.5, outline.max(axis=0) + 0.5
    centre, radii = fit_ellipse(outline)
    scale = np.array([width, height]) / shape
    left, top = np.maximum(low, centre - radii) * scale
    right, bottom = np.minimum(high, centre + radii) * scale
    (cx, cy), (rx, ry) = centre * scale, radii * scale
    return FieldOfView((cx, cy), (rx, ry), (left, top, right, bottom))


def _unlike_surround(small: np.ndarray) -> np.ndarray:
    """The pixels that differ from the colour of the corners, be it black, grey or white."""
    edge = max(1, min(small.shape[:2]) // 50)
    ends = np.r_[:edge, -edge:0]
    surround = np.median(small[np.ix_(ends, ends)], axis=(0, 1))
    if np.ptp(surround) > _MAX_SURROUND_CHROMA:  # the retina reaches into the corners
        surround = np.zeros(3)
    difference = _strongest_channel(cv2.absdiff(small, np.full_like(small, surround)))
    # A white frame may hold the camera's own black surround.
    difference = np.minimum(difference, _strongest_channel(small))
    # Low enough to keep a shadowed edge, high enough to leave a bright photograph's halo out.
    threshold = max(5.0, 0.1 * _percentile(difference, 97))
    return (difference > threshold).astype(np.uint8)


def _strongest_channel(pixels: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(cv2.split(pixels))


def _percentile(levels: np.ndarray, percent: float) -> float:
    return float(np.percentile(levels[::2, ::2], percent))


def _largest_outline(mask: np.ndarray) -> np.ndarray | None:
    """The (N, 2) pixel centres around the largest region, once thin strokes of text are gone."""
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(contours, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < _MIN_AREA_SHARE * mask.size:
        return None
    return largest[:, 0] + 0.5
