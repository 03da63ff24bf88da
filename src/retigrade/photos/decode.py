"""File to pixels. A file that is cut short or fails a check is refused, never filled in."""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from retigrade.errors import UnreadablePhotoError
from retigrade.photos.arrays import to_8_bits
from retigrade.photos.dicom import is_dicom, read_frame
from retigrade.photos.limits import DAMAGED, check_bytes, check_pixels, too_many_pixels

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000")


def read_photo(path: Path, shortest_side: int | None = None) -> np.ndarray:
    """Decode to upright (H, W, 3) uint8 RGB.

    With `shortest_side`, a large JPEG is decoded at a reduced scale of at least that many pixels.
    """
    try:
        check_bytes(path.stat().st_size)
        content = read_frame(path) if is_dicom(path) else path.read_bytes()
    except OSError as error:
        raise UnreadablePhotoError(f"the file cannot be opened: {error.strerror}") from error
    if isinstance(content, np.ndarray):
        return content
    try:
        return _decode(content, shortest_side)
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    except UnidentifiedImageError as error:
        raise UnreadablePhotoError(
            "the file is damaged or in a format that is not read; export it as JPEG, PNG or TIFF"
        ) from error
    except UnreadablePhotoError:
        raise
    except Exception as error:  # a damaged tag can make Pillow raise anything
        raise UnreadablePhotoError(f"the file {DAMAGED}") from error


def _decode(content: bytes, shortest_side: int | None) -> np.ndarray:
    with Image.open(BytesIO(content), formats=_FORMATS) as picture:
        check_pixels(*picture.size)
        if picture.format in ("JPEG", "MPO"):
            orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
            return _upright(_decode_jpeg(content, shortest_side), orientation)
        # Pillow keeps only the top 8 of 16 bits, and OpenCV overlooks damage and transparency.
        layers = np.asarray(ImageOps.exif_transpose(picture).convert("RGBA"))
    if picture.format == "PNG":
        Image.open(BytesIO(content)).verify()  # its checksums, which decoding skips
    if picture.format == "WEBP" and content.endswith(bytes(64)):
        raise ValueError("a copy that was interrupted")
    pixels = layers[..., :3]
    if _is_deep(picture, content):
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        deep = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
        if deep is None or deep.shape != pixels.shape:
            raise ValueError("OpenCV cannot read it")
        pixels = to_8_bits(deep[..., ::-1])
    # What is transparent is surround, whatever colour hides there. Some exports leave alpha all 0.
    hidden = layers[..., 3:] == 0
    return np.ascontiguousarray(pixels if hidden.all() or not hidden.any() else pixels * ~hidden)


def _is_deep(picture: Image.Image, content: bytes) -> bool:
    """Whether it may have more than 8 bits to a channel."""
    if picture.format == "PNG":
        return content[24] == 16  # in the header, which always comes first
    if picture.format == "TIFF":
        return np.max(picture.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8
    return picture.format == "JPEG2000"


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
