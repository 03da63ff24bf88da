"""Frangi vesselness on the green channel: V of PyT-SORD++, Section 3.3."""

from collections.abc import Iterable

import cv2
import numpy as np

from retigrade.retina.crop import Crop
from retigrade.retina.illumination import local_contrast
from retigrade.retina.mask import soft_mask

_SCALES = (0.004, 0.008)  # of the width: small branches and the arcades
_FINEST_SCALE = 0.8  # pixels; a narrower Gaussian cannot be sampled
_GAMMA = 0.04  # constant, or one bright spot would rescale the whole picture
_RIM_WIDTH = 0.03
_PERCENTILE = 99
_FAINTEST_PEAK = 0.02  # so that the noise of a photograph without vessels is not scaled up to 1


def frangi(
    image: np.ndarray, sigmas: Iterable[float], gamma: float, beta: float = 0.5
) -> np.ndarray:
    """The response of (H, W) floats to dark ridges: the best over scale-normalised Hessians."""
    image = image.astype(np.float32)
    best = np.zeros_like(image)
    for sigma in sigmas:
        xx, xy, yy = _hessian(image, sigma)
        mean, spread = (xx + yy) / 2, np.sqrt(((xx - yy) / 2) ** 2 + xy**2)
        across, along = mean + spread, mean - spread
        # Capped where it is no ridge anyway: the exponential of a huge number is slow.
        blobness = np.minimum((along / np.maximum(across, 1e-10)) ** 2, 1)
        structure = across**2 + along**2
        response = np.exp(-blobness / (2 * beta**2)) * (1 - np.exp(-structure / (2 * gamma**2)))
        best = np.maximum(best, response * (mean > 0))
    return best


def _hessian(image: np.ndarray, sigma: float) -> list[np.ndarray]:
    reach = int(np.ceil(4 * sigma))
    t = np.arange(-reach, reach + 1) / sigma
    gauss = np.exp(-(t**2) / 2)
    gauss /= gauss.sum()
    first, second = t * gauss, (t**2 - 1) * gauss
    second -= second.sum() * gauss  # no response to a constant
    return [
        cv2.sepFilter2D(image, cv2.CV_32F, along_x, along_y, borderType=cv2.BORDER_REFLECT)
        for along_x, along_y in ((second, gauss), (first, first), (gauss, second))
    ]


def vesselness(crop: Crop) -> np.ndarray:
    """(S, S) floats from 0 to 1, near 0 on the rim, which would be the strongest ridge of all."""
    width = crop.inside.shape[1]
    sigmas = [max(_FINEST_SCALE, scale * width) for scale in _SCALES]
    response = frangi(local_contrast(crop, channel=1), sigmas, _GAMMA)
    response *= soft_mask(crop.inside, _RIM_WIDTH * width) ** 2
    peak = max(float(np.percentile(response, _PERCENTILE)), _FAINTEST_PEAK)
    return np.minimum(response / peak, 1)
