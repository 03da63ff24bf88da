"""The forms in which a caller gives photographs, and the way from each to its crops."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.photos import find_files, from_array, snapshot
from retigrade.retina import Crop, NoFieldOfViewError, Retina, find_retina, read_retina
from retigrade.retina.colour import MAX_BLUE

Single = str | bytes | Image.Image | np.ndarray  # one photograph, as `each_photo` gives it
Photo = Single | os.PathLike[str] | bytearray | memoryview | BinaryIO


def each_photo(photos: Photo | Iterable[Photo]) -> Iterator[Single]:
    """Folders and lists unpacked. Pixels are copied, as a camera may fill the same buffer again."""
    if isinstance(photos, str | os.PathLike):
        path = os.fspath(photos)
        yield from find_files(path) if Path(path).is_dir() else [path]
    elif isinstance(photos, bytes | bytearray | memoryview):
        yield bytes(photos)
    elif isinstance(photos, io.TextIOBase):
        raise RetigradeError('This file is open as text. Open it with "rb", or pass its path.')
    elif isinstance(photos, Image.Image):
        yield snapshot(photos)
    elif isinstance(photos, np.ndarray) and photos.ndim != 4 and photos.dtype.kind not in "OU":
        yield photos.copy()
    elif hasattr(photos, "read"):
        yield photos.read()
    elif isinstance(photos, Iterable):
        for photo in photos:
            yield from each_photo(photo)
    else:
        raise RetigradeError(
            f"{type(photos).__name__} is not a photograph. Pass a path, a file's bytes, a Pillow "
            "image or an RGB NumPy array."
        )


def source_of(photo: str | bytes | Image.Image) -> Path | bytes | Image.Image:
    """As the readers of `retigrade.photos` take it."""
    return Path(photo) if isinstance(photo, str) else photo


def cropped(
    photo: Single, sizes: Sequence[int], shortest_side: int = 0
) -> tuple[Retina, dict[int, Crop]]:
    if isinstance(photo, np.ndarray):
        retina = find_retina(from_array(photo))
    else:
        retina = read_retina(source_of(photo), max(sizes), shortest_side)
    crops = {size: retina.crop(size) for size in sizes}
    if isinstance(photo, np.ndarray):
        red, _, blue = crops[min(sizes)].pixels.sum(axis=(0, 1))
        if blue > MAX_BLUE * red:
            raise RetigradeError(
                "This array is far more blue than red, so it seems to be in OpenCV's BGR order. "
                "Pass array[..., ::-1], or the file's path."
            )
    return retina, crops


def each_crop(
    photos: Photo | Iterable[Photo], size: int, purpose: str, shortest_side: int = 0
) -> Iterator[tuple[Retina, Crop]]:
    """With no gate. A photograph without a retina is an error: it has no `purpose`."""
    for i, photo in enumerate(each_photo(photos)):
        try:
            retina, crops = cropped(photo, [size], shortest_side)
        except (UnreadablePhotoError, NoFieldOfViewError) as error:
            name = photo if isinstance(photo, str) else f"The photograph at index {i}"
            raise RetigradeError(f"{name} has no {purpose}: {error}.") from error
        yield retina, crops[size]
