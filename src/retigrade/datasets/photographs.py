"""From the name in a row of labels to its one photograph."""

from functools import cached_property
from pathlib import Path, PureWindowsPath

from retigrade.datasets.problems import RowError
from retigrade.datasets.splits import split_named_in
from retigrade.photos import PhotoIndex, is_destroyed_id


class Photographs:
    """Of one table. Sets such as IDRiD and RFMiD use the same names in each split's folder."""

    def __init__(self, table: Path, photos: PhotoIndex) -> None:
        self._photos = photos
        self._table_split = split_named_in(table.stem)
        self._first_named: dict[Path, PureWindowsPath] = {}  # which reads both kinds of slash
        self._by_split: dict[tuple[str, str], list[Path]] = {}

    def candidates(self, name: str, split: str) -> list[Path]:
        """`split` is the row's own, or empty."""
        if (name, split) not in self._by_split:
            self._by_split[name, split] = self._in_split(name, split)
        return self._by_split[name, split]

    def find(self, name: str, split: str) -> Path:
        found = self.candidates(name, split)
        if not found and is_destroyed_id(name):
            raise RowError.destroyed("photograph's name", name)
        if not found:
            raise RowError(
                "missing",
                f"the photograph '{name}' is missing",
                f"Put the photographs under {self._photos.folder}, or name their folder with "
                "--images. A folder that a row names must be there too.",
            )
        if len(found) > 1:
            raise RowError(
                "ambiguous",
                f"'{name}' could be {found[0]} or {found[1]}",
                "Give the folder and extension of a name that several files share.",
            )
        self._claim(found[0], name)
        return found[0]

    def _in_split(self, name: str, row_split: str) -> list[Path]:
        found = self._photos.find(name) if name else []
        split = row_split or self._table_split
        # A bare name in `test.csv` is never the file in `train/`, if there is a `test/`.
        by_table = bool(split) and not row_split and name == PureWindowsPath(name).name
        if not (split and len(found) > 1) and not (by_table and split in self._split_folders):
            return found
        places = {path: set(map(split_named_in, self._photos.folders_of(path))) for path in found}
        own = [path for path in found if split in places[path]]
        return own or [path for path in found if not any(places[path]) or not by_table]

    @cached_property
    def _split_folders(self) -> set[str]:
        return set(map(split_named_in, self._photos.folders))

    def _claim(self, path: Path, name: str) -> None:
        """Names in different folders are different photographs, whatever their roots."""
        typed = PureWindowsPath(name)
        first = self._first_named.setdefault(path, typed)
        folders = zip(reversed(first.parent.parts), reversed(typed.parent.parts), strict=False)
        if any(one.casefold() != other.casefold() for one, other in folders):
            raise RowError(
                "ambiguous",
                f"'{name}' and '{first.as_posix()}' both lead to {path}",
                "Give --images the folder that holds all the folders which the table names.",
            )
