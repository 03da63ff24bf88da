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

    def find(self, name: str) -> list[Path]:
        """The files that `name` may mean; more than one is a tie.

        A path that exists is taken as it is. Otherwise the name may lack folders or the extension,
        differ in letter case, or have lost its leading zeros to a spreadsheet.
        """
        typed = PurePosixPath(name.replace("\\", "/"))
        try:
            if self._given is None and (self.folder / typed).is_file():
                return [self.folder / typed]
        except OSError:  # too long for a file name
            return []
        wanted = _folded(typed.name)
        found = self._by_name.get(wanted) or self._by_number.get(wanted.lstrip("0"), [])
        # A folder that exists here must match: train/1.jpg is never test/1.jpg. Others are
        # another computer's, and say nothing.
        for folder in self._folders.intersection(map(_folded, typed.parent.parts)):
            found = [path for path in found if folder in self.folders_of(path)]
        # Of `a.jpg` and `A.JPG`, the one that is spelt as typed.
        return [path for path in found if typed.name in (path.name, path.stem)] or found

    def folders_of(self, path: Path) -> set[str]:
        """The folders between this index's and a file, in lower case."""
        inner = path if self._given is not None else path.relative_to(self.folder)
        return set(map(_folded, inner.parent.parts))

    @cached_property
    def files(self) -> list[Path]:
        files = map(Path, find_files(str(self.folder))) if self._given is None else self._given
        return [path for path in files if is_picture(path)]

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for path in self.files for folder in self.folders_of(path)}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.files:
            index[_folded(path.name)].append(path)
            if path.suffix.lower() in PICTURE_SUFFIXES:
                index[_folded(path.stem)].append(path)
        return index

    @cached_property
    def _by_number(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = defaultdict(list)
        for name, paths in self._by_name.items():
            if name.isdecimal():
                index[name.lstrip("0")] += paths
        return index


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
