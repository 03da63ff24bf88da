"""A folder of masks, `KIND/NAME.png` or `.tif`, in which a missing file means no such lesion."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from retigrade.errors import RetigradeError
from retigrade.models.lesions import LESIONS
from retigrade.reporter import Reporter
from retigrade.tables import header_key

_ABBREVIATIONS = ("MA", "HE", "EX", "SE")  # as IDRiD has them
_KINDS = {
    header_key(name): kind for names in (LESIONS, _ABBREVIATIONS) for kind, name in enumerate(names)
} | {"hemorrhages": LESIONS.index("haemorrhages")}
_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif")
_PROPORTION_TOLERANCE = 0.02


@dataclass(frozen=True)
class MaskFolder:
    path: Path
    kinds: frozenset[int]  # those that have a folder
    files: dict[str, dict[int, Path]]  # by the photograph's `name_key`, and by kind


def name_key(photo: Path) -> str:
    return photo.stem.casefold()


def open_masks(path: Path, reporter: Reporter) -> MaskFolder:
    if not path.is_dir():
        raise RetigradeError(f"--masks {path} is not a folder. Check the path.")
    kinds: set[int] = set()
    files: dict[str, dict[int, Path]] = {}
    for folder in sorted(filter(Path.is_dir, path.glob("[!.]*"))):
        kind = _KINDS.get(header_key(folder.name))
        if kind is None:
            reporter.note(f"{folder} is not read: it is named after no kind of lesion.")
            continue
        kinds.add(kind)
        for file in sorted(folder.glob("[!.]*")):
            if file.suffix.lower() in (".jpg", ".jpeg") or file.is_dir():
                raise RetigradeError(f"{file} is no mask. Save each as {folder}/NAME.png or .tif.")
            if file.suffix.lower() in _SUFFIXES:
                name = name_key(file).removesuffix(f"_{_ABBREVIATIONS[kind].lower()}")
                if (other := files.setdefault(name, {}).setdefault(kind, file)) != file:
                    raise RetigradeError(f"{other} and {file} mark one photograph. Keep one.")
    if not files:
        raise RetigradeError(
            f"--masks {path} holds no mask. Save each as KIND/NAME.png or .tif, where KIND is "
            f"one of {', '.join(_ABBREVIATIONS)}, and NAME is the photograph's."
        )
    return MaskFolder(path, frozenset(kinds), files)


def read_mask(path: Path, photo_size: tuple[int, int]) -> np.ndarray:
    """(H, W) uint8, which is 0 where nothing is marked. It may be of any size and colour."""
    try:
        with Image.open(path) as picture:
            upright = ImageOps.exif_transpose(picture)
            layers = np.asarray(upright.convert("RGBA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise RetigradeError(f"{path} cannot be read: {error}. Save it again as PNG.") from error
    width, height = photo_size
    if abs(upright.width / upright.height * height / width - 1) > _PROPORTION_TOLERANCE:
        raise RetigradeError(
            f"{path} has {upright.width} x {upright.height} pixels, and its photograph {width} x "
            f"{height}. Save the mask in the photograph's proportions."
        )
    red, green, blue, alpha = np.moveaxis(layers, 2, 0)
    levels = np.maximum(np.maximum(red, green), blue)
    if alpha.any() and not alpha.all():  # drawn on a transparent layer, perhaps in black
        return np.minimum(levels, alpha) if levels[alpha > 0].any() else alpha
    return levels


def read_outline(path: Path, photo_size: tuple[int, int]) -> np.ndarray:
    """(H, W) bool, whether the mask was saved with 1, 255 or a colour for a lesion."""
    levels = read_mask(path, photo_size)
    marked = levels > levels.max() // 2
    if marked.mean() > 0.5:
        raise RetigradeError(f"{path} marks most of the picture. Save lesions white on black.")
    return marked
