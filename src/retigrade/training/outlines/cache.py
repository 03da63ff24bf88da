"""Crops and their masks as files, from which a patch is read without the rest."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retigrade.datasets.masks import read_mask, read_outline
from retigrade.files import replacing, sha256
from retigrade.photos import read_photo
from retigrade.retina import Crop, find_retina, fingerprint
from retigrade.retina.frame import Frame
from retigrade.retina.illumination import background

_LIGHT_SIDE = 64
_SMALL_SIDE = 288
_FINGERPRINT_SIDE = 256


@dataclass(frozen=True)
class Cached:
    """One photograph's crop, at the network's size or at its own if that is smaller."""

    file: Path  # (S, S, 4) uint8: RGB, and 255 within the field of view
    sha256: str
    fingerprint: str
    side: int
    frame: Frame
    photo_size: tuple[int, int]  # width and height

    def layers(self) -> np.ndarray:
        return np.load(self.file, mmap_mode="r")

    def light(self) -> np.ndarray:
        """The crop's background, small."""
        return np.load(self.file.with_suffix(".light.npy"))

    def small(self) -> np.ndarray:
        """As `layers`, at a size that is enough for the landmarks."""
        file = self.file.with_suffix(".small.npy")
        if not file.exists():
            shape = (_SMALL_SIDE, _SMALL_SIDE)
            _save(file, cv2.resize(self.layers(), shape, interpolation=cv2.INTER_AREA))
        return np.load(file)

    def crop(self, size: int) -> Crop:
        source = self.small() if size < _FINGERPRINT_SIDE else self.layers()
        method = cv2.INTER_AREA if size < len(source) else cv2.INTER_CUBIC
        layers = cv2.resize(source, (size, size), interpolation=method)
        inside = cv2.erode(layers[..., 3], np.ones((3, 3), np.uint8)) == 255
        return Crop(cv2.copyTo(layers[..., :3], inside.astype(np.uint8)), inside)


def cache_photo(path: Path, size: int, folder: Path) -> Cached:
    """Crop a photograph unless that was done before. The cache goes by content, not by name."""
    checksum = sha256(path)
    file = folder / f"{checksum[:32]}-{size}.npy"
    record = file.with_suffix(".npz")
    if not record.exists():
        retina = find_retina(read_photo(path))
        left, top, right, bottom = retina.field.box
        side = min(size, round(max(right - left, bottom - top)))
        crop, frame = retina.crop(side), Frame.of(retina, side)
        _save(file, np.dstack([crop.pixels, crop.inside * np.uint8(255)]))
        small = Cached(file, checksum, "", side, frame, (0, 0)).crop(_FINGERPRINT_SIDE)
        light = cv2.resize(background(crop), (_LIGHT_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        _save(file.with_suffix(".light.npy"), light)
        with replacing(record) as draft:
            np.savez(
                draft,
                fingerprint=fingerprint(small),
                sizes=(side, *retina.photo.shape[1::-1]),
                frame=(frame.corner, frame.extent),
            )
    with np.load(record) as stored:
        side, width, height = map(int, stored["sizes"])
        frame = Frame(*stored["frame"])
        return Cached(file, checksum, str(stored["fingerprint"]), side, frame, (width, height))


def cache_masks(masks: Sequence[Path | None], cached: Cached, coarse: bool) -> Path:
    """The file of (S, S, kinds) uint8 in the crop's frame. Coarse masks keep their grey levels."""
    content = " ".join([str(coarse), *(sha256(mask) if mask else "none" for mask in masks)])
    file = cached.file.with_suffix(f".{hashlib.sha256(content.encode()).hexdigest()[:16]}.npy")
    if not file.exists():
        layers = np.zeros((cached.side, cached.side, len(masks)), np.uint8)
        for kind, path in enumerate(masks):
            if path and coarse:
                levels = read_mask(path, cached.photo_size)
            elif path:
                levels = read_outline(path, cached.photo_size) * np.uint8(255)
            else:
                continue
            layers[..., kind] = cached.frame.crop_mask(levels, cached.side)
        _save(file, layers)
    return file


def _save(file: Path, array: np.ndarray) -> None:
    with replacing(file) as draft:
        np.save(draft, array)
