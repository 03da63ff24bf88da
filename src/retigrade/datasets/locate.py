"""From a name in a table to a file on disk."""

import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from retigrade.photos import PICTURE_SUFFIXES, find_files


class PhotoIndex:
    """The photographs under one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, name: str) -> list[Path]:
        """The files that `name` may mean; more than one is a tie.

        A path that exists is taken as it is. Otherwise the name may lack folders or the extension,
        differ in letter case, or have lost its leading zeros to a spreadsheet.
        """
        typed = PurePosixPath(name.replace("\\", "/"))
        try:
            if (self.folder / typed).is_file():
                return [self.folder / typed]
        except OSError:  # too long for a file name
            return []
        wanted = _folded(typed.name)
        found = self._by_name.get(wanted) or self._by_number.get(wanted.lstrip("0"), [])
        # A folder that exists here must match: train/1.jpg is never test/1.jpg. Others are
        # another computer's, and say nothing.
        for folder in self._folders.intersection(map(_folded, typed.parent.parts)):
            found = [path for path in found if folder in self._folders_of(path)]
        return found

    def _folders_of(self, path: Path) -> set[str]:
        return set(map(_folded, path.relative_to(self.folder).parent.parts))

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for path in self._files for folder in self._folders_of(path)}

    @cached_property
    def _files(self) -> list[Path]:
        files = map(Path, find_files(str(self.folder)))
        return [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self._files:
            index[_folded(path.name)].append(path)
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
