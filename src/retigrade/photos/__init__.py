"""Find photographs and decode them to upright 8-bit RGB."""

from retigrade.photos.arrays import from_array
from retigrade.photos.decode import read_photo
from retigrade.photos.find import PICTURE_SUFFIXES, find_files, is_picture

__all__ = ["PICTURE_SUFFIXES", "find_files", "from_array", "is_picture", "read_photo"]
