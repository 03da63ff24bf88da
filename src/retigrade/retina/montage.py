"""Several retinas in one picture: both eyes side by side, a montage, or a report's page.

What is lit is parted into lobes at its waists, and each lobe gets an ellipse. The lobes of a retina
that a shadow divides share their ellipse, or have no sharp rim along it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from retigrade.retina.ellipse import fit_ellipse

# Chosen on montages of real photographs, and on the same photographs with shadows and labels.
_WAISTS = (0.0, 0.2, 0.4, 0.6, 0.75, 0.88)  # as shares of the widest place
_MIN_BULGE = 1.1  # how much wider a lobe is than its waist
_MIN_RADIUS = 7  # pixels
_MIN_SIZE = 0.15  # of the largest lobe's width; a camera's notch is smaller
_PEER_SIZE = 0.45  # a logo is smaller
_MIN_RIM = 0.3  # of the ellipse
_MIN_CUT_RIM = 0.15  # where a sensor or a neighbour has cut off the rest
_MIN_SHARED_RIM = 0.5
_MAX_ASPECT = 1.45  # two retinas together are longer, and so is half of one
_RIM_STEP = 2.5  # pixels to either side of the rim
_MIN_CONTRAST = 10  # across the rim, summed over the channels
_FLAT = 1.0  # grey levels, within which a label's ground stays


@dataclass(frozen=True)
class _Field:
    centre: np.ndarray
    radii: np.ndarray

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        (cx, cy), (rx, ry) = self.centre, self.radii
        return np.hypot((x - cx) / rx, (y - cy) / ry) < 1


def shows_several_retinas(small: np.ndarray, lit: np.ndarray) -> bool:
    """`small` is RGB of a few hundred pixels, and `lit` is 1 where it differs from its surround."""
    red, green, blue = cv2.split(small)
    # On a page of several colours, only its own colour sets a retina apart.
    warm = ((blue < np.float32(0.85) * red) & (red > 25)).astype(np.uint8)
    # A dark retina is no more than a halo beside a bright one.
    faint = (np.maximum(red, green) > 5).astype(np.uint8)
    for mask in (lit, warm, faint):
        for one, other in _pairs(_fields(small, mask, warm)):
            if one.holds(*other.centre) or other.holds(*one.centre):
                continue
            if not any(_share_a_rim(small, whole, one, other) for whole in (lit, faint)):
                return True
    return False


def _share_a_rim(small: np.ndarray, mask: np.ndarray, one: _Field, other: _Field) -> bool:
    """Whether both are patches within the mask's largest field of view."""
    if not mask.any():
        return False
    field = _Field(*fit_ellipse(_outline(mask)))
    holds_both = field.holds(*one.centre) and field.holds(*other.centre)
    is_round = max(field.radii) < _MAX_ASPECT * min(field.radii)
    return bool(holds_both and is_round and _sharp_share(small, mask, field) >= _MIN_SHARED_RIM)


def _pairs(fields: Iterator[_Field]) -> Iterator[tuple[_Field, _Field]]:
    """As they are found, since the first pair mostly settles it."""
    earlier: list[_Field] = []
    for field in fields:
        yield from ((each, field) for each in earlier)
        earlier.append(field)


def _fields(small: np.ndarray, mask: np.ndarray, warm: np.ndarray) -> Iterator[_Field]:
    """The ellipse of each lobe that looks like a retina, if the mask has several lobes."""
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    depth = _distance_to_zero(np.pad(mask, 1))[1:-1, 1:-1]
    taken = np.zeros(mask.shape, bool)
    for lobe in _lobes(depth):
        if taken[lobe].mean() > 0.5:
            continue
        is_peer = bool(depth[lobe].max() >= _PEER_SIZE * depth.max())
        outline = _outline(lobe)
        low, high = outline.min(axis=0) - 0.5, outline.max(axis=0) + 0.5
        is_boxy = bool(lobe.sum() > 0.88 * np.prod(high - low))
        if _is_flat(small[lobe]) and (is_boxy or not is_peer):  # a label or a logo
            continue
        field = _Field(*fit_ellipse(outline))
        least = _MIN_CUT_RIM if _fills(lobe, field, low, high) else _MIN_RIM
        if _sharp_share(small, mask, field) < least:
            # A retina that was cut on all sides has no rim to go by.
            is_square = is_boxy and max(high - low) < _MAX_ASPECT * min(high - low)
            if not (is_square and is_peer and warm[lobe].mean() > 0.9):
                continue
            field = _Field((low + high) / 2, (high - low) / 2)
        taken |= lobe
        yield field


def _is_flat(colours: np.ndarray) -> bool:
    sample = colours[::5]
    return bool(np.median(np.abs(sample - np.median(sample, axis=0))) < _FLAT)


def _fills(lobe: np.ndarray, field: _Field, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the lobe is all of its ellipse, but for straight cuts."""
    x, y = (np.arange(start, stop) + 0.5 for start, stop in zip(low, high, strict=True))
    inside = field.holds(x[None, :], y[:, None])
    (left, top), (right, bottom) = low.astype(int), high.astype(int)
    return bool((inside != lobe[top:bottom, left:right]).sum() < 0.05 * inside.sum())


def _distance_to_zero(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_5)


def _lobes(depth: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the parts into which a region falls as it is worn away, each grown back."""
    _, widest, _, middle = cv2.minMaxLoc(depth)
    narrowest = max(_MIN_RADIUS, _MIN_SIZE * widest)
    is_peak = (depth >= narrowest) & (depth == cv2.dilate(depth, np.ones((3, 3), np.uint8)))
    if (np.hypot(*(np.argwhere(is_peak) - middle[::-1]).T) < widest).all():
        return  # as for nearly every photograph, which is spared the rest
    for waist in widest * np.array(_WAISTS):
        _, cores = cv2.connectedComponents((depth > waist).astype(np.uint8))
        least = max(narrowest, _MIN_BULGE * waist)
        wide = np.flatnonzero(np.bincount(cores[depth >= least]))
        if len(wide) > 1:
            for core in wide:
                yield _distance_to_zero((cores != core).astype(np.uint8)) <= waist


def _outline(lobe: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(lobe.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(contours, key=cv2.contourArea)[:, 0] + 0.5


def _sharp_share(small: np.ndarray, mask: np.ndarray, field: _Field) -> float:
    """The share of the ellipse along which the mask ends as abruptly as at a camera's stop."""
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    steps = np.array([-3, -1, 1])[:, None, None] * _RIM_STEP
    points = np.floor(field.centre + directions * (field.radii + steps)).astype(int)
    in_frame = ((points >= 0) & (points < mask.shape[::-1])).all(axis=(0, 2))
    x, y = points[:, in_frame].transpose(2, 0, 1)
    deep, inner, outer = small[y, x].astype(int)
    ends = (mask[y[1], x[1]] > 0) & (mask[y[2], x[2]] == 0)
    abrupt = np.abs(inner - outer).sum(axis=1) > _MIN_CONTRAST + 3 * np.abs(deep - inner).sum(
        axis=1
    )
    return float((ends & abrupt).sum() / len(angles))
