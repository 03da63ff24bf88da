"""From a name in a table to a file on disk."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from retigrade.photos.find import PICTURE_SUFFIXES, find_files, is_picture


class PhotoIndex:
    """The photographs under one folder, or just the given `files`."""

    def __init__(self, folder: Path, files: Iterable[str] | None = None) -> None:
        self.folder = folder
        self._given = None if files is None else [Path(file) for file in files]

    def find(self, name: str, in_its_folder: bool = False) -> list[Path]:
        """The files that `name` may mean; more than one is a tie.

        A path that exists, here or in `images`, is taken as it is. Otherwise the name may lack
        folders or the extension, differ in letter case, or have lost its leading zeros to a
        spreadsheet. A folder that exists here must match: train/1.jpg is never test/1.jpg. Others
        are another computer's and say nothing, unless `in_its_folder` insists on the last one.
        """
        typed = _as_path(name)
        try:
            for path in (self.folder / typed, self.folder / "images" / typed):
                if self._given is None and path.is_file():
                    return [path]
        except OSError:  # too long for a file name
            return []
        wanted, folders = _folded(typed.name), [_folded(part) for part in typed.parent.parts]
        places = folders[-1:] if in_its_folder and folders else [*folders[-1:], ""]
        keys = [(key, place) for place in places for key in (wanted, _without_zeros(wanted))]
        found = next(filter(None, map(self._by_name.get, keys)), []) if wanted else []
        for folder in self.folders.intersection(folders):
            found = [path for path in found if folder in self.folders_of(path)]
        # Of `a.jpg` and `A.JPG`, or of `1/2/a.jpg` and `2/1/a.jpg`, the one spelt as typed.
        tail = typed.parts[-3:]
        ends = ((p.parts[-len(tail) :], (*p.parts[-len(tail) : -1], p.stem)) for p in found)
        return [path for path, own in zip(found, ends, strict=True) if tail in own] or found

    def has_folder_of(self, name: str) -> bool:
        return _folded(_as_path(name).parent.name) in self.folders

    def folders_of(self, path: Path) -> set[str]:
        """The folders between this index's and a file, in lower case."""
        inner = path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
        return set(map(_folded, inner.parent.parts))

    @cached_property
    def files(self) -> list[Path]:
        files = map(Path, find_files(str(self.folder))) if self._given is None else self._given
        return [path for path in files if is_picture(path)]

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self.files for folder in self.folders_of(path)}

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Path]]:
        """By name and folder, and by name alone."""
        index = defaultdict(list)
        for path in self.files:
            has_suffix = path.suffix.lower() in PICTURE_SUFFIXES
            names = {_folded(name) for name in (path.name, path.stem if has_suffix else path.name)}
            for name in names | set(map(_without_zeros, names)):
                for place in {_folded(path.parent.name), ""}:
                    index[name, place].append(path)
        return index


def _as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _without_zeros(name: str) -> str:
    """Marked with a slash, which no file's own name has."""
    return "/" + name.lstrip("0")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
