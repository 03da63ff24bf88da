"""Picture formats by suffix and signature: those that are read, and the names of the others."""

import re
from pathlib import Path

import pi_heif
from PIL import Image, UnidentifiedImageError

from retigrade.photos.source import Source, open_source, read_head

pi_heif.register_heif_opener()

PILLOW_FORMATS = ("PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "HEIF")
CAMERA_RAW = "camera raw"
_HEAD = 32  # bytes, within which a signature lies

_READ_SUFFIXES = (
    ".bmp .jfif .jpe .jpeg .jpg .mpo .png .tif .tiff .webp .j2c .j2k .jp2 .jpf .jpx .dcm .dicom"
    " .heic .heif .hif"
)
# Such a file is a photograph that went ungraded, which must not pass for clutter.
_UNREAD_SUFFIXES = {
    CAMERA_RAW: ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .kdc .mrw .nef .nrw .orf .pef .raf .raw"
    " .rw2 .rwl .sr2 .srf .srw .x3f",
    "AVIF": ".avif",
    "GIF": ".gif",
    "Heidelberg E2E": ".e2e",
    "JPEG XL": ".jxl",
    "JPEG XR": ".jxr .wdp .hdp",
    "JPEG-LS": ".jls",
    "Netpbm": ".pam .pbm .pgm .pnm .ppm",
    "OpenEXR": ".exr",
    "Photoshop": ".psb .psd",
    "TGA": ".tga",
    "Topcon FDA or FDS": ".fda .fds",
}
_UNREAD_BY_SUFFIX = {
    suffix: name for name, suffixes in _UNREAD_SUFFIXES.items() for suffix in suffixes.split()
}
PICTURE_SUFFIXES = frozenset([*_READ_SUFFIXES.split(), *_UNREAD_BY_SUFFIX])

_UNREAD_SIGNATURES = {
    CAMERA_RAW: rb"II\*\0.{4}CR\x02|.{4}ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|II.{4}HEAPCCDR",
    "AVIF": rb".{4}ftyp(.{4}){0,5}avi[fs]",
    "GIF": rb"GIF8[79]a",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG XR": rb"II\xbc\x01",
    "OpenEXR": rb"v/1\x01",
    "Photoshop": rb"8BPS",
}
# A file that begins so is a picture even if it is too damaged to open.
_READ_SIGNATURES = (
    rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|\0\0\0\x0cjP  |\xff\x4f\xff\x51"
    rb"|.{4}ftyp(hei[cxms]|hev[cxms]|mif1|msf1)"
)


def has_picture_signature(path: Path) -> bool:
    head = read_head(path, _HEAD)
    return any(_begins(head, each) for each in (_READ_SIGNATURES, *_UNREAD_SIGNATURES.values()))


def unread_format(source: Source) -> str | None:
    """The name of a format that is not read. The suffix counts where the content does not tell."""
    head = read_head(source, _HEAD)
    for name, signature in _UNREAD_SIGNATURES.items():
        if _begins(head, signature):
            return name
    by_suffix = _UNREAD_BY_SUFFIX.get(source.suffix.lower()) if isinstance(source, Path) else None
    if _begins(head, _READ_SIGNATURES):
        # Most raw files are TIFF outwardly, with a thumbnail for a first page.
        return by_suffix if by_suffix == CAMERA_RAW and head[:2] in (b"II", b"MM") else None
    try:
        with open_source(source) as file, Image.open(file) as picture:
            return None if picture.format in PILLOW_FORMATS else by_suffix or picture.format
    except UnidentifiedImageError:
        return by_suffix


def _begins(head: bytes, signature: bytes) -> bool:
    return re.match(signature, head, re.DOTALL) is not None
