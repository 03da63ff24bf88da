"""Which files lie under a path, and which of them claim to be pictures."""

import os
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from retigrade.errors import RetigradeError
from retigrade.photos.dicom import is_dicom

# Formats that are not read, such as HEIC, are here too: such a file is a photograph that went
# ungraded, which must not pass for clutter.
PICTURE_SUFFIXES = frozenset(
    {".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
    | {".j2k", ".jp2", ".jpx", ".dcm", ".dicom", ".heic", ".cr2", ".nef"}
)
RECORD_FOLDER = ".retigrade"  # the review station's own, within the folder that it serves


def find_files(path: str) -> list[str]:
    """A file itself, or every file under a folder, sorted and spelled as `path` was typed."""
    if Path(path).is_file():
        return [path]
    if not Path(path).is_dir():
        raise RetigradeError(f"{path} is neither a file nor a folder. Check the path.")
    return list(_walk(path, frozenset()))


def _walk(folder: str, ancestors: frozenset[Path]) -> Iterator[str]:
    place = Path(folder).resolve()
    if place in ancestors:  # a link back up the tree
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # it gets a row of its own, as unreadable, and the others go on
        return
    for entry in entries:
        if Path(entry).is_dir():  # which, unlike the entry's own, bears a link to itself
            if entry.name != RECORD_FOLDER:
                yield from _walk(entry.path, ancestors | {place})
        elif entry.is_symlink() or entry.is_file():
            yield entry.path


def is_picture(path: Path) -> bool:
    """Whether the name or the content says so. False for `Thumbs.db` and macOS's `._1.jpg`."""
    if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith("._"):
        return True
    if path.name.upper() == "DICOMDIR":  # a disc's table of contents
        return False
    try:
        if is_dicom(path):
            return True
        with Image.open(path):
            return True
    except UnidentifiedImageError:
        return False
    except (OSError, ValueError, Image.DecompressionBombError):
        return True  # it may be one, and reading it will give the reason
