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
from retigrade.photos.raster import read_raster


def read_photo(path: Path, shortest_side: int | None = None) -> np.ndarray:
    """Decode to upright (H, W, 3) uint8 RGB.

    With `shortest_side`, a large JPEG is decoded at a reduced scale of at least that many pixels.
    """
    try:
        check_bytes(path.stat().st_size)
        dicom = is_dicom(path)
    except OSError as error:
        raise UnreadablePhotoError(f"the file cannot be opened: {error.strerror}") from error
    try:
        return read_dicom(path, shortest_side) if dicom else _read_picture(path, shortest_side)
    except UnreadablePhotoError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    except Exception as error:  # a damaged tag can make a decoder raise anything
        raise UnreadablePhotoError(_reason(error, dicom)) from error


def shown_size(path: Path, pixels: np.ndarray) -> tuple[int, int]:
    """The photograph's own width and height, given its `pixels` at a scale that may be reduced."""
    height, width = pixels.shape[:2]
    sides = (width, height)
    try:
        if is_dicom(path):
            header = open_dataset(path, stop_before_pixels=True)
            sides = (header.Columns, header.Rows)
        else:
            with path.open("rb") as file:
                if file.peek().startswith(START_OF_IMAGE):
                    sides = struct.unpack_from(">xHH", frame_header(file.read()).body)
    except Exception as error:  # it has been decoded, so it has changed since
        raise UnreadablePhotoError(f"the file {DAMAGED}") from error
    return (max(sides), min(sides)) if width >= height else (min(sides), max(sides))


def _read_picture(path: Path, shortest_side: int | None) -> np.ndarray:
    if name := unread_format(path):
        raise not_read(name)
    with path.open("rb") as file:
        if file.peek().startswith(START_OF_IMAGE):
            return decode_jpeg(file.read(), shortest_side)
    return read_raster(path)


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
