"""Where the retina lies in a photograph: M_ellipse of PyT-SORD++, Eq. 3.

The field of view is an upright ellipse, which covers a round one and one that an export has
squashed. A box cuts it off where the sensor or an earlier crop did.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from retigrade.errors import RetigradeError

MIN_SIDE = 32
_WORKING_SIDE = 320
_MIN_AREA_SHARE = 0.02
_MIN_BRIGHTNESS = 16
_MAX_SURROUND_CHROMA = 24
_RIM_TOLERANCE = 0.012  # as a share of the radius
_MAX_SQUASH = 2.0


class NoFieldOfViewError(RetigradeError):
    """A picture in which nothing could be a retina."""


@dataclass(frozen=True)
class FieldOfView:
    """In the photograph's pixels, with (0, 0) at the outer corner of its first pixel."""

    centre: tuple[float, float]
    radii: tuple[float, float]
    box: tuple[float, float, float, float]  # left, top, right, bottom of the visible part

    def contains(self, x: np.ndarray, y: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which points lie inside by at least `margin`, a share of the radius."""
        (cx, cy), (rx, ry), (left, top, right, bottom) = self.centre, self.radii, self.box
        return (
            (np.hypot((x - cx) / rx, (y - cy) / ry) <= 1 - margin)
            & ((x >= left + margin * rx) & (x <= right - margin * rx))
            & ((y >= top + margin * ry) & (y <= bottom - margin * ry))
        )


def find_field_of_view(photo: np.ndarray) -> FieldOfView:
    """Locate the retina in (H, W, 3) uint8 RGB, or raise `NoFieldOfViewError` with the reason."""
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
    outline = _largest_outline(_unlike_surround(small))
    if outline is None or cv2.meanStdDev(small)[1].max() < 2:
        raise NoFieldOfViewError("the picture is blank; take it again")

    low, high = outline.min(axis=0) - 0.5, outline.max(axis=0) + 0.5
    centre, radii = _fit_ellipse(outline, low, high)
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


def _fit_ellipse(
    outline: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Centre and radii by consensus, so that shadows and the camera's notch have no say."""
    middle, half = (low + high) / 2, (high - low) / 2
    outline = outline[:: max(1, len(outline) // 300)]
    points = (outline - middle) / half
    # Points along the box belong to a straight cut, or to the few pixels where the rim touches it.
    is_curved = (np.abs(outline - middle) < half - 1.5).all(axis=1)
    rim = points[is_curved]
    around_box = (middle, np.full(2, np.hypot(*half)))
    if len(rim) < 8:
        return around_box

    # A row (a, b, c, d) of `conics` is the ellipse a x^2 + b y^2 + c x + d y = 1.
    terms = np.hstack([rim**2, rim])
    picks = np.random.default_rng(0).integers(len(rim), size=(200, 5))
    conics = np.linalg.pinv(terms[picks]).sum(axis=2)
    conics = conics[_is_plausible(conics, half)]
    if not len(conics):
        return around_box
    centres, radii = _centres_and_radii(conics)
    reach = np.hypot(*((points[:, i] - centres[:, [i]]) / radii[:, [i]] for i in (0, 1)))
    on_rim = np.abs(reach[:, is_curved] - 1) < _RIM_TOLERANCE
    # A shadow's edge lies inside the true rim, but hardly any retina lies outside it.
    best = np.argmax(on_rim.sum(axis=1) - (reach > 1 + 3 * _RIM_TOLERANCE).sum(axis=1))
    agreeing = terms[on_rim[best]]
    refined = np.linalg.pinv(agreeing).sum(axis=1)[None]
    if _is_plausible(refined, half)[0]:
        (centres, radii), best = _centres_and_radii(refined), np.intp(0)
    return middle + centres[best] * half, radii[best] * half


def _centres_and_radii(conics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares, linear = conics[:, :2], conics[:, 2:]
    centres = -linear / (2 * squares)
    return centres, np.sqrt((1 + (squares * centres**2).sum(axis=1, keepdims=True)) / squares)


def _is_plausible(conics: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Which conics are ellipses of about the region's size, and no flatter than exports make."""
    with np.errstate(divide="ignore", invalid="ignore"):
        _, radii = _centres_and_radii(conics)
        squash = (radii * half).max(axis=1) / (radii * half).min(axis=1)
    is_ellipse = (conics[:, :2] > 0).all(axis=1)
    return is_ellipse & ((radii > 0.8) & (radii < 2.5)).all(axis=1) & (squash <= _MAX_SQUASH)
