"""File to pixels. A file that is cut short or fails a check is refused, never filled in."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from retigrade.errors import UnreadablePhotoError
from retigrade.photos.dicom import is_dicom, open_dataset, read_dicom
from retigrade.photos.formats import unread_format
from retigrade.photos.jpeg import decode_jpeg
from retigrade.photos.jpeg_stream import START_OF_IMAGE, frame_header
from retigrade.photos.limits import DAMAGED, check_bytes, not_read, too_many_pixels
from retigrade.photos.memory import is_out_of_memory
from retigrade.photos.pillow import read_pillow
from retigrade.photos.raster import read_raster
from retigrade.photos.source import Source, open_source


def read_photo(source: Source | Image.Image, shortest_side: int | None = None) -> np.ndarray:
    """Decode to upright (H, W, 3) uint8 RGB.

    With `shortest_side`, a large JPEG is decoded at a reduced scale of at least that many pixels.
    A Pillow image must be a `snapshot`.
    """
    if isinstance(source, Image.Image):
        try:
            return read_pillow(source)
        except ValueError as error:
            raise UnreadablePhotoError(f"the image cannot be read: {error}; pass RGB") from error
    try:
        check_bytes(source.stat().st_size if isinstance(source, Path) else len(source))
        dicom = is_dicom(source)
    except OSError as error:
        raise UnreadablePhotoError(f"the file cannot be opened: {error.strerror}") from error
    try:
        return read_dicom(source, shortest_side) if dicom else _read_picture(source, shortest_side)
    except UnreadablePhotoError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    except Exception as error:  # a damaged tag can make a decoder raise anything
        raise UnreadablePhotoError(_reason(error, dicom)) from error


def shown_size(source: Source | Image.Image, pixels: np.ndarray) -> tuple[int, int]:
    """The photograph's own width and height, given its `pixels` at a scale that may be reduced."""
    height, width = pixels.shape[:2]
    sides = (width, height)
    if isinstance(source, Image.Image):
        return sides
    try:
        if is_dicom(source):
            header = open_dataset(source, stop_before_pixels=True)
            sides = (header.Columns, header.Rows)
        else:
            with open_source(source) as file:
                if file.peek().startswith(START_OF_IMAGE):
                    sides = struct.unpack_from(">xHH", frame_header(file.read()).body)
    except Exception as error:  # it has been decoded, so it has changed since
        raise UnreadablePhotoError(f"the file {DAMAGED}") from error
    return (max(sides), min(sides)) if width >= height else (min(sides), max(sides))


def _read_picture(source: Source, shortest_side: int | None) -> np.ndarray:
    if name := unread_format(source):
        raise not_read(name)
    with open_source(source) as file:
        if file.peek().startswith(START_OF_IMAGE):
            return decode_jpeg(file.read(), shortest_side)
    return read_raster(source)


def _reason(error: Exception, dicom: bool) -> str:
    if is_out_of_memory(error):
        return (
            "there is not enough memory to decode the picture; "
            "close other programs, or export it at a smaller size"
        )
    if dicom:
        return f"the DICOM file {DAMAGED}, uncompressed if this happens again"
    if isinstance(error, UnidentifiedImageError):
        return "the file is damaged or in a format that is not read; export it as JPEG, PNG or TIFF"
    return f"the file {DAMAGED}"
