"""Which files lie under a path, and which of them claim to be pictures."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from retigrade.errors import RetigradeError
from retigrade.photos.dicom import is_dicom
from retigrade.photos.formats import PICTURE_SUFFIXES, has_picture_signature

RECORD_FOLDER = ".retigrade"  # the review station's own, within the folder that it serves


def find_files(path: str) -> list[str]:
    """A file itself, or every file under a folder, sorted and spelled as `path` was typed."""
    try:
        mode = Path(path).stat().st_mode
    except PermissionError:
        return [path]  # reading it will give the reason
    except OSError:
        mode = 0
    if stat.S_ISREG(mode):
        return [path]
    if not stat.S_ISDIR(mode):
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
        try:
            mode = Path(entry).stat().st_mode
        except FileNotFoundError:
            if entry.is_symlink():
                yield entry.path
            continue
        except OSError:  # as in a folder that may be listed, but not entered
            yield entry.path
            continue
        if stat.S_ISREG(mode):
            yield entry.path
        elif stat.S_ISDIR(mode) and entry.name != RECORD_FOLDER:
            yield from _walk(entry.path, ancestors | {place})


def is_picture(path: Path) -> bool:
    """Whether the name or the content says so. False for `Thumbs.db` and macOS's `._1.jpg`."""
    if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith("._"):
        return True
    if path.name.upper() == "DICOMDIR":  # a disc's table of contents
        return False
    try:
        if is_dicom(path) or has_picture_signature(path):
            return True
        with Image.open(path):
            return True
    except UnidentifiedImageError:
        return False
    except (OSError, ValueError, MemoryError, Image.DecompressionBombError):
        return True  # it may be one, and reading it will give the reason
