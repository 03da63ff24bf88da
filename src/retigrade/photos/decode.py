"""File to pixels. A damaged file is refused, never filled in."""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from retigrade.errors import UnreadablePhotoError
from retigrade.photos.arrays import to_8_bits

MAX_PIXELS = 150_000_000
MAX_BYTES = 1_000_000_000
_TOO_LARGE = "is past the limit of {}; export it at the camera's own size"
_DAMAGED = "is cut short or damaged; copy or export it again"


def read_photo(path: Path, shortest_side: int | None = None) -> np.ndarray:
    """Decode to upright (H, W, 3) uint8 RGB.

    With `shortest_side`, a large JPEG is decoded at a reduced scale of at least that many pixels.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadablePhotoError("the file " + _TOO_LARGE.format(f"{MAX_BYTES:,} bytes"))
        content = path.read_bytes()
    except OSError as error:
        raise UnreadablePhotoError(f"the file cannot be opened: {error.strerror}") from error
    if not content:
        raise UnreadablePhotoError("the file is empty; copy or export it again")
    try:
        with Image.open(BytesIO(content)) as header:
            if header.width * header.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if header.format in ("JPEG", "MPO"):
                orientation = header.getexif().get(ExifTags.Base.Orientation, 1)
                return _upright(_decode_jpeg(content, shortest_side), orientation)
        pixels = cv2.imdecode(
            np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        )
        if pixels is None:
            raise UnreadablePhotoError(f"the file {_DAMAGED}")
        return to_8_bits(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
    except Image.DecompressionBombError as error:
        limit = _TOO_LARGE.format(f"{MAX_PIXELS // 1_000_000} megapixels")
        raise UnreadablePhotoError(f"the picture {limit}") from error
    except UnidentifiedImageError as error:
        raise UnreadablePhotoError(
            "the file is damaged or in an unknown format; export it as JPEG, PNG or TIFF"
        ) from error
    except (OSError, ValueError, SyntaxError, cv2.error) as error:
        raise UnreadablePhotoError(f"the file {_DAMAGED}") from error


def _decode_jpeg(content: bytes, shortest_side: int | None) -> np.ndarray:
    # OpenCV would paint the missing part of a truncated JPEG grey and say nothing.
    side = shortest_side or 0
    return simplejpeg.decode_jpeg(content, min_height=side, min_width=side, strict=True)


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Apply an EXIF orientation: each of the eight is a transposition and two flips, or fewer."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
