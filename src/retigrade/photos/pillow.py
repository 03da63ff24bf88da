"""A caller's Pillow image, in a form that is read as its file would be."""

import numpy as np
from PIL import Image, ImageFile, ImageOps

from retigrade.errors import RetigradeError
from retigrade.photos.depth import to_8_bits
from retigrade.photos.formats import PILLOW_FORMATS
from retigrade.photos.limits import check_pixels
from retigrade.photos.raster import hidden_pixels, rgb_pixels


def snapshot(picture: Image.Image) -> bytes | Image.Image:
    """What `picture` shows now, whatever its owner does to it afterwards.

    Until Pillow has decoded a file, that is the file's bytes: Pillow would keep only 8 of 16 bits,
    and overlook a JPEG's damage. After that it is an upright copy.
    """
    try:
        if (
            isinstance(picture, ImageFile.ImageFile)
            and picture.format in ("JPEG", "MPO", *PILLOW_FORMATS)
            and picture.tile  # the parts that are still to be decoded
            and picture.fp
            and picture.tell() == 0
        ):
            picture.fp.seek(0)
            return picture.fp.read()
        check_pixels(*picture.size)
        return ImageOps.exif_transpose(picture)
    except Exception as error:  # a closed or damaged image can raise anything
        raise RetigradeError(
            f"This Pillow image cannot be read: {str(error) or 'its file is closed'}. "
            "Pass it while it is open, or pass its file's path or bytes."
        ) from error


def read_pillow(picture: Image.Image) -> np.ndarray:
    """An upright image of any mode to (H, W, 3) uint8 RGB."""
    if picture.mode.startswith(("I", "F")):  # one channel of 16 or 32 bits
        return to_8_bits(np.dstack([np.asarray(picture)] * 3))
    pixels = rgb_pixels(picture)
    if (hidden := hidden_pixels(picture)) is not None:
        pixels[hidden] = 0
    return pixels
