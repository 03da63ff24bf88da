"""The upright ellipse of which an outline shows a part."""

import numpy as np

_RIM_TOLERANCE = 0.012  # as a share of the radius
_MAX_SQUASH = 2.0


def fit_ellipse(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and radii by consensus, so that shadows and the camera's notch have no say.

    `outline` is (N, 2) pixel centres. One without a curve gets the circle around its box.
    """
    low, high = outline.min(axis=0) - 0.5, outline.max(axis=0) + 0.5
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
