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
        # Where a name recurs, as in train/1.jpg and test/1.jpg, its folders must tell them apart.
        for depth in range(2, len(typed.parts) + 1):
            folder = _folded(typed.parts[-depth])
            nearer = [
                p for p in found if len(p.parts) >= depth and _folded(p.parts[-depth]) == folder
            ]
            found = nearer or found
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in map(Path, find_files(str(self.folder))):
            if path.suffix.lower() in PICTURE_SUFFIXES:
                index[_folded(path.name)].append(path)
                index[_folded(path.stem)].append(path)
        return index

    @cached_property
    def _by_number(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for name, paths in self._by_name.items():
            if name.isdecimal():
                index[name.lstrip("0")] += paths
        return index


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
