"""Crops cached as files, so that a photograph is decoded once and no data set sits in memory."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retigrade.errors import UnreadablePhotoError
from retigrade.files import replacing, sha256
from retigrade.retina import Crop, fingerprint, read_crop


@dataclass(frozen=True)
class CachedCrop:
    """A lossless picture whose alpha channel is the field of view."""

    file: Path
    photo_sha256: str
    fingerprint: str

    def read(self) -> Crop:
        return _read(self.file)


def cache_crop(photo: Path, size: int, folder: Path) -> CachedCrop:
    """Crop a photograph unless that was done before. The cache goes by content, not by name."""
    try:
        checksum = sha256(photo)
    except OSError as error:
        raise UnreadablePhotoError(f"the file cannot be opened: {error.strerror}") from error
    file = folder / f"{checksum[:32]}-{size}.png"
    if file.exists():
        crop = _read(file)
    else:
        crop = read_crop(photo, size)
        layers = np.dstack([crop.pixels[..., ::-1], crop.inside * np.uint8(255)])
        with replacing(file) as draft:
            cv2.imencode(".png", layers)[1].tofile(draft)
    return CachedCrop(file, checksum, fingerprint(crop))


def _read(file: Path) -> Crop:
    content = np.fromfile(file, np.uint8)
    layers = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
    if layers is None:
        raise UnreadablePhotoError(f"the cached crop {file} is damaged; delete it")
    return Crop(cv2.cvtColor(layers, cv2.COLOR_BGRA2RGB), layers[..., 3] > 0)
