"""Find photographs, decode them to upright 8-bit RGB, and read their tags."""

from retigrade.photos.arrays import from_array
from retigrade.photos.decode import read_photo
from retigrade.photos.dicom import read_tags
from retigrade.photos.find import find_files, is_picture
from retigrade.photos.locate import PhotoIndex
from retigrade.photos.tags import EYE_WORDS, Tags, parse_eye, patient_key

__all__ = [
    "EYE_WORDS",
    "PhotoIndex",
    "Tags",
    "find_files",
    "from_array",
    "is_picture",
    "parse_eye",
    "patient_key",
    "read_photo",
    "read_tags",
]
