"""PNG, TIFF, BMP, WebP, JPEG 2000 and HEIF to pixels.

Pillow keeps only the top 8 of 16 bits, and OpenCV overlooks damage and transparency. So Pillow
reads every file, and OpenCV reads a deep one again once Pillow's copy has been freed.
"""

import os
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from retigrade.photos.depth import WHITES, to_8_bits
from retigrade.photos.formats import CAMERA_RAW, PILLOW_FORMATS
from retigrade.photos.limits import check_pixels, not_read
from retigrade.photos.memory import decoding
from retigrade.photos.source import Source, open_source

_STRIP = 256  # rows at a time, which spares two copies of the picture
_HEAD = 65536  # bytes, within which a file states its depth
_LOST_TAIL = bytes(64)


def read_raster(source: Source) -> np.ndarray:
    """Upright (H, W, 3) uint8 RGB."""
    with open_source(source) as file:
        head = file.read(_HEAD)
        with decoding(*_webp_size(head)):
            opened = Image.open(file, formats=PILLOW_FORMATS)
        with closing(opened) as picture:
            check_pixels(*picture.size)
            _check_file(source, picture)
            whites = _whites(picture, head)
            with decoding(*picture.size):
                ImageOps.exif_transpose(picture, in_place=True)
            width, height = picture.size
            hidden = hidden_pixels(picture)
            pixels = None if whites else rgb_pixels(picture)
    if pixels is None:
        with decoding(width, height):
            deep = _read_deep(source, width, height)
        pixels = to_8_bits(deep, _unless_scaled(deep, whites))
    if hidden is not None:
        pixels[hidden] = 0
    return pixels


def _webp_size(head: bytes) -> tuple[int, int]:
    """Of a WebP, for which Pillow takes memory as soon as it is opened. Else (0, 0)."""

    def number(start: int, length: int) -> int:
        return int.from_bytes(head[start : start + length], "little")

    match head[8:16]:
        case b"WEBPVP8X":
            return number(24, 3) + 1, number(27, 3) + 1
        case b"WEBPVP8L":
            return (number(21, 4) & 0x3FFF) + 1, (number(21, 4) >> 14 & 0x3FFF) + 1
        case b"WEBPVP8 ":
            return number(26, 2) & 0x3FFF, number(28, 2) & 0x3FFF
    return 0, 0


def _check_file(source: Source, picture: Image.Image) -> None:
    """What decoding would overlook."""
    if picture.format == "PNG":
        with open_source(source) as file, Image.open(file) as again:
            again.verify()  # its checksums
    elif picture.format == "TIFF" and ExifTags.Base.DNGVersion in picture.getexif():
        raise not_read(CAMERA_RAW)
    elif picture.format in ("WEBP", "HEIF"):
        with open_source(source) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(_LOST_TAIL)))
            if file.read() == _LOST_TAIL:
                raise ValueError("a copy that was interrupted")


def rgb_pixels(picture: Image.Image) -> np.ndarray:
    width, height = picture.size
    pixels = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, _STRIP):
        strip = picture.crop((0, top, width, min(top + _STRIP, height)))
        pixels[top : top + _STRIP] = np.asarray(strip.convert("RGBA"))[..., :3]
    return pixels


def hidden_pixels(picture: Image.Image) -> np.ndarray | None:
    """What is transparent is surround, whatever colour hides there. Some exports are all so."""
    if not picture.has_transparency_data:
        return None
    layers = picture if picture.mode == "RGBA" else picture.convert("RGBA")
    hidden = np.asarray(layers.getchannel("A")) == 0
    return None if hidden.all() else hidden


def _whites(picture: Image.Image, head: bytes) -> tuple[int, ...]:
    """The values that may stand for white, or none if Pillow's 8 bits are all that there is."""
    if picture.format == "PNG" and head[24] == 16:  # in the header, which always comes first
        _, stated, rest = head.partition(b"IDAT")[0].partition(b"sBIT")
        return (2 ** rest[0] - 1, 65535) if stated and 8 <= rest[0] <= 16 else WHITES
    if picture.format == "TIFF":
        return WHITES if np.max(picture.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8 else ()
    if picture.format == "JPEG2000":
        _, stated, rest = head.partition(b"\xff\x4f\xff\x51")  # SIZ, with each component's depth
        bits = rest[38] + 1 if stated else 16
        return (2**bits - 1,) if 8 < bits < 16 else WHITES
    return ()


def _unless_scaled(deep: np.ndarray, whites: tuple[int, ...]) -> tuple[int, ...]:
    """A PNG with sBIT should be scaled up to 16 bits, which leaves a dark one's low bits empty."""
    match whites:
        case (unscaled, scaled) if np.max(deep[::8, ::8] % (65536 // (unscaled + 1))) <= 1:
            return (scaled,)
    return whites


def _read_deep(source: Source, width: int, height: int) -> np.ndarray:
    content = source.read_bytes() if isinstance(source, Path) else source
    deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if deep is None or deep.shape != (height, width, 3):
        raise ValueError("OpenCV cannot read it")
    return cv2.cvtColor(deep, cv2.COLOR_BGR2RGB, dst=deep)
