"""DICOM files: their pixels. pydicom is slow to import, so it is imported late."""

import subprocess
import sys
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, JpegImagePlugin

from retigrade.errors import NotFundusError, UnreadablePhotoError
from retigrade.photos.arrays import to_8_bits
from retigrade.photos.limits import DAMAGED, check_pixels

if TYPE_CHECKING:
    from pydicom import Dataset

_STORAGE = "1.2.840.10008.5.1.4.1.1."
# Ophthalmic photographs, and the general classes that cameras also send.
_PHOTOGRAPHS = {_STORAGE + end for end in ("77.1.5.1", "77.1.5.2", "77.1.4", "7", "7.4")}
_BASELINE_JPEG = "1.2.840.10008.1.2.4.50"
_RLE = "1.2.840.10008.1.2.5"


def is_dicom(path: Path) -> bool:
    """By its marker, or without a preamble by a first tag from group 2 or 8."""
    with path.open("rb") as file:
        head = file.read(132)
    return head[128:] == b"DICM" or (head[:2] in (b"\x02\0", b"\x08\0") and head[3:4] == b"\0")


def read_frame(path: Path) -> bytes | np.ndarray:
    """The photograph as (H, W, 3) uint8 RGB, or as the ordinary JPEG that the file holds.

    Cameras tag YCbCr JPEGs as RGB. A JPEG decoder goes by the stream, and gets the colours right.
    """
    from pydicom.encaps import get_frame
    from pydicom.pixels import apply_color_lut

    try:
        _check_header(open_dataset(path, stop_before_pixels=True))
        dataset = open_dataset(path)
        syntax = dataset.file_meta.TransferSyntaxUID
        if syntax == _BASELINE_JPEG:
            frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
            if dataset.PhotometricInterpretation != "RGB" or _tells_its_colours(frame):
                return frame
        # Either way, YBR is RGB by now.
        pixels = (
            _decode_apart(path) if syntax.is_compressed and syntax != _RLE else dataset.pixel_array
        )
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)
        return to_8_bits(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))
    except UnreadablePhotoError:
        raise
    except Exception as error:
        raise UnreadablePhotoError(
            f"the DICOM file {DAMAGED}, uncompressed if this happens again"
        ) from error


def _tells_its_colours(jpeg: bytes) -> bool:
    """By a marker, or by subsampling, which only YCbCr has."""
    with Image.open(BytesIO(jpeg)) as header:
        return (
            bool({"jfif", "adobe"} & header.info.keys()) or JpegImagePlugin.get_sampling(header) > 0
        )


def _decode_apart(path: Path) -> np.ndarray:
    command = [sys.executable, "-P", str(Path(__file__).with_name("dicom_decoder.py")), str(path)]
    decoder = subprocess.run(command, capture_output=True, check=True, timeout=300)
    if b"Corrupt JPEG" in decoder.stderr:  # after which it carries on with wrong pixels
        raise ValueError(decoder.stderr)
    return np.load(BytesIO(decoder.stdout))


def open_dataset(path: Path, stop_before_pixels: bool = False) -> "Dataset":
    import pydicom
    from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=stop_before_pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:  # a bare data set
        implicit, _ = dataset.original_encoding
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _check_header(dataset: "Dataset") -> None:
    kind = dataset.get("SOPClassUID")
    # A name that pydicom does not know is a maker's own class, or a damaged one.
    if kind and kind not in _PHOTOGRAPHS and "Storage" in kind.name:
        raise NotFundusError(
            f"the DICOM file is of the class {kind.name}; export the colour fundus photograph"
        )
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise NotFundusError(
            f"the DICOM file holds {frames} frames; export each photograph as its own file"
        )
    check_pixels(dataset.Columns, dataset.Rows)
