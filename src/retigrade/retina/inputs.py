"""A crop as the two tensors that a network takes."""

import numpy as np

from retigrade.models import Preprocessing
from retigrade.retina.crop import Crop
from retigrade.retina.illumination import even_light
from retigrade.retina.mask import highlights, soft_mask
from retigrade.retina.vessels import vesselness


def network_image(crop: Crop, preprocessing: Preprocessing) -> np.ndarray:
    """(3, S, S) float32, standardised."""
    image = even_light(crop) if preprocessing.even_light else crop.pixels / np.float32(255)
    planes = np.array(image.transpose(2, 0, 1), np.float32, order="C")
    mean, std = np.array([preprocessing.mean, preprocessing.std], np.float32)[..., None, None]
    return (planes - mean) / std


def network_priors(crop: Crop, preprocessing: Preprocessing) -> np.ndarray:
    """(2, S, S) float32: the soft mask of Eq. 3, and vesselness."""
    hard = crop.inside & ~highlights(crop.pixels)
    mask = soft_mask(hard, preprocessing.mask_softness * preprocessing.size)
    return np.stack([mask, vesselness(crop)]).astype(np.float32)
