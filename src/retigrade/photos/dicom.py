"""DICOM files: their pixels. pydicom is slow to import, so it is imported late."""

import subprocess
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from retigrade.errors import NotFundusError, UnreadablePhotoError
from retigrade.photos.depth import WHITES, to_8_bits
from retigrade.photos.dicom_colours import to_rgb
from retigrade.photos.jpeg import decode_jpeg
from retigrade.photos.jpeg_stream import marked_as_rgb, tells_its_colours, without_quirks
from retigrade.photos.limits import check_pixels
from retigrade.photos.memory import decoding, names_memory
from retigrade.photos.source import Source, read_head

if TYPE_CHECKING:
    from pydicom import Dataset

_STORAGE = "1.2.840.10008.5.1.4.1.1."
# Ophthalmic photographs, and the general classes that cameras also send.
PHOTOGRAPH_CLASSES = {_STORAGE + end for end in ("77.1.5.1", "77.1.5.2", "77.1.4", "7", "7.4")}
_LOSSY_JPEG = ("1.2.840.10008.1.2.4.50", "1.2.840.10008.1.2.4.51")
_RLE = "1.2.840.10008.1.2.5"
_IN_COLOUR = ("RGB", "YBR")
_KILLED = -9  # as Linux ends a process when memory runs out


def is_dicom(source: Source) -> bool:
    """By its marker, or without a preamble by a first tag from group 2 or 8."""
    head = read_head(source, 132)
    return head[128:] == b"DICM" or (head[:2] in (b"\x02\0", b"\x08\0") and head[3:4] == b"\0")


def read_dicom(source: Source, shortest_side: int | None) -> np.ndarray:
    """The photograph as (H, W, 3) uint8 RGB."""
    from pydicom.pixels import apply_color_lut

    _check_header(open_dataset(source, stop_before_pixels=True))
    dataset = open_dataset(source)
    if dataset.file_meta.TransferSyntaxUID in _LOSSY_JPEG and dataset.BitsAllocated == 8:
        return _decode_jpeg_frame(dataset, shortest_side)
    whites = WHITES if dataset.PixelRepresentation else (2**dataset.BitsStored - 1,)
    if dataset.SamplesPerPixel == 1 and dataset.PhotometricInterpretation.startswith(_IN_COLOUR):
        _mend_samples(dataset)
        whites = WHITES  # such a header's depth is no more to be trusted
    with decoding(dataset.Columns, dataset.Rows):
        samples, colours = _decode(dataset)
    if colours == "PALETTE COLOR":
        return to_8_bits(apply_color_lut(samples, dataset))
    if samples.ndim == 2:
        return to_8_bits(np.dstack([samples] * 3), whites)
    return to_rgb(to_8_bits(samples, whites), tagged_ycbcr=colours.startswith("YBR_FULL"))


def _mend_samples(dataset: "Dataset") -> None:
    """Some converters state one sample to a pixel, and store the three of a colour picture."""
    one_sample = dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    is_raw = not dataset.file_meta.TransferSyntaxUID.is_compressed
    if is_raw and len(dataset.PixelData) in (one_sample, one_sample + 1):  # padded to even
        raise UnreadablePhotoError(
            f"the DICOM header contradicts itself, with {dataset.PhotometricInterpretation} and "
            "one sample to a pixel; export the photograph again, or as JPEG"
        )
    dataset.SamplesPerPixel = 3
    dataset.PlanarConfiguration = dataset.get("PlanarConfiguration") or 0


def _only_frame(dataset: "Dataset") -> bytes:
    from pydicom.encaps import get_frame

    return get_frame(dataset.PixelData, 0, number_of_frames=1)


def _decode_jpeg_frame(dataset: "Dataset", shortest_side: int | None) -> np.ndarray:
    """Cameras tag YCbCr JPEGs as RGB, so the tag counts only where the stream does not tell."""
    jpeg = _only_frame(dataset)
    if dataset.PhotometricInterpretation != "RGB" or tells_its_colours(jpeg):
        return decode_jpeg(jpeg, shortest_side)
    return to_rgb(decode_jpeg(marked_as_rgb(jpeg), shortest_side), tagged_ycbcr=False)


def _decode(dataset: "Dataset") -> tuple[np.ndarray, str]:
    """The samples, and their photometric interpretation."""
    from pydicom.encaps import encapsulate
    from pydicom.pixels import get_decoder
    from pydicom.uid import JPEGTransferSyntaxes

    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == _RLE:
        samples, described = get_decoder(syntax).as_array(dataset, raw=True)
        return samples, str(described["photometric_interpretation"])
    try:
        return _decode_apart(dataset)
    except ValueError:
        if syntax in JPEGTransferSyntaxes:
            for jpeg in without_quirks(_only_frame(dataset)):
                dataset.PixelData = encapsulate([jpeg])
                with suppress(ValueError):
                    return _decode_apart(dataset)
        raise


def _decode_apart(dataset: "Dataset") -> tuple[np.ndarray, str]:
    from pydicom import Dataset

    pixels_alone = Dataset(dataset.group_dataset(0x0028))  # other tags may not bear being written
    pixels_alone.add(dataset["PixelData"])
    pixels_alone.file_meta = dataset.file_meta
    pixels_alone.save_as(content := BytesIO())
    command = [sys.executable, "-P", str(Path(__file__).with_name("dicom_decoder.py"))]
    decoder = subprocess.run(command, input=content.getvalue(), capture_output=True, timeout=300)
    complaint = decoder.stderr.decode(errors="replace")
    if decoder.returncode == _KILLED or (decoder.returncode and names_memory(complaint)):
        raise MemoryError(complaint)
    if decoder.returncode or "Corrupt JPEG" in complaint:  # after which it gives wrong pixels
        raise ValueError(complaint)
    with np.load(BytesIO(decoder.stdout)) as answer:
        return answer["samples"], str(answer["colours"])


def open_dataset(source: Source, stop_before_pixels: bool = False) -> "Dataset":
    import pydicom
    from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

    file = source if isinstance(source, Path) else BytesIO(source)
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=stop_before_pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:  # a bare data set
        implicit, _ = dataset.original_encoding
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _check_header(dataset: "Dataset") -> None:
    kind = dataset.get("SOPClassUID")
    # A name that pydicom does not know is a maker's own class, or a damaged one.
    if kind and kind not in PHOTOGRAPH_CLASSES and "Storage" in kind.name:
        raise NotFundusError(
            f"the DICOM file is of the class {kind.name}; export the colour fundus photograph"
        )
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise NotFundusError(
            f"the DICOM file holds {frames} frames; export each photograph as its own file"
        )
    check_pixels(dataset.Columns, dataset.Rows)
