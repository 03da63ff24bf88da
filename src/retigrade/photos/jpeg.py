"""JPEG to pixels, strictly: OpenCV and Pillow would paint over damage and say nothing."""

import struct
from contextlib import suppress
from io import BytesIO

import numpy as np
import simplejpeg
from PIL import ExifTags, JpegImagePlugin

from retigrade.photos.jpeg_stream import SEQUENTIAL, frame_header, without_quirks
from retigrade.photos.limits import check_pixels, not_read
from retigrade.photos.memory import is_out_of_memory

_PROGRESSIVE = (0xC2, 0xCA)
_JPEG_LS = 0xF7


def decode_jpeg(jpeg: bytes, shortest_side: int | None) -> np.ndarray:
    """Upright (H, W, 3) uint8 RGB, at a reduced scale if that leaves `shortest_side` pixels."""
    frame = frame_header(jpeg)
    bits, height, width = struct.unpack_from(">BHH", frame.body)
    check_pixels(width, height)
    if frame.marker not in (*SEQUENTIAL, *_PROGRESSIVE):
        raise not_read("JPEG-LS" if frame.marker == _JPEG_LS else "lossless JPEG")
    if bits == 12:
        raise not_read("JPEG of 12 bits")
    return _upright(_decode_whole(jpeg, shortest_side or 0), _orientation(jpeg))


def _decode_whole(jpeg: bytes, side: int) -> np.ndarray:
    def decode(stream: bytes) -> np.ndarray:
        return simplejpeg.decode_jpeg(stream, min_height=side, min_width=side, strict=True)

    try:
        return decode(jpeg)
    except ValueError:
        for stream in without_quirks(jpeg):
            try:
                return decode(stream)
            except ValueError as error:
                if is_out_of_memory(error):
                    raise
        raise


def _orientation(jpeg: bytes) -> object:
    """From EXIF or XMP. A picture whose tags are malformed is still whole, and stays as it lies."""
    with suppress(OSError, SyntaxError, ValueError, struct.error):
        return JpegImagePlugin.JpegImageFile(BytesIO(jpeg)).getexif().get(ExifTags.Base.Orientation)
    return None


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Apply an EXIF orientation: each of the eight is a transposition and two flips, or fewer."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
