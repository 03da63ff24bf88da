"""Find photographs, decode them to upright 8-bit RGB, and read their tags."""

from retigrade.photos.arrays import from_array
from retigrade.photos.decode import read_photo, shown_size
from retigrade.photos.find import find_files, is_picture
from retigrade.photos.headers import read_tags
from retigrade.photos.locate import PhotoIndex
from retigrade.photos.patients import (
    Patient,
    is_destroyed_id,
    lookalike_key,
    patient_id,
    patients_of,
)
from retigrade.photos.pillow import snapshot
from retigrade.photos.tags import EYE_WORDS, Tags, parse_eye

__all__ = [
    "EYE_WORDS",
    "Patient",
    "PhotoIndex",
    "Tags",
    "find_files",
    "from_array",
    "is_destroyed_id",
    "is_picture",
    "lookalike_key",
    "parse_eye",
    "patient_id",
    "patients_of",
    "read_photo",
    "read_tags",
    "shown_size",
    "snapshot",
]
