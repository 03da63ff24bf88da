"""From a photograph to what a network sees. Training and grading share every step."""

from retigrade.retina.crop import Crop, Retina, crop_retina, find_retina, read_crop, read_retina
from retigrade.retina.field_of_view import FieldOfView, NoFieldOfViewError, find_field_of_view
from retigrade.retina.fingerprint import find_copies, fingerprint
from retigrade.retina.fourier import perturb_low_frequencies
from retigrade.retina.inputs import network_image, network_priors
from retigrade.retina.mask import highlights, soft_mask
from retigrade.retina.vessels import frangi, vesselness

__all__ = [
    "Crop",
    "FieldOfView",
    "NoFieldOfViewError",
    "Retina",
    "crop_retina",
    "find_copies",
    "find_field_of_view",
    "find_retina",
    "fingerprint",
    "frangi",
    "highlights",
    "network_image",
    "network_priors",
    "perturb_low_frequencies",
    "read_crop",
    "read_retina",
    "soft_mask",
    "vesselness",
]
