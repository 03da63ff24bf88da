"""The one way from a name in a table to a file.

A name may leave out its leading folders and its extension, differ in letter case, or have lost
its leading zeros to a spreadsheet. It never differs in a folder that it names: cameras use the
same file names for each day and each patient. Only the root of an absolute path may be another
computer's, and that root ends above the photograph's own folder.
"""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from retigrade.photos.find import PICTURE_SUFFIXES, find_files, is_picture

Folders = tuple[str, ...]  # from the top down, in lower case

_DAY = re.compile(r"\d{6}|\d\d?[-_. ]\d\d?[-_. ]\d\d|\d\d?[-_. ]?[a-z]{3,9}[-_. ]?\d{4}")


@dataclass(frozen=True)
class _Place:
    """A path of any operating system."""

    text: str  # with forward slashes
    folders: Folders
    name: str
    absolute: bool


class PhotoIndex:
    """The photographs under one folder, or just the given `files`."""

    # False where `files` are rows of another table, whose paths are all that is known of them.
    on_disk = True

    def __init__(self, folder: Path, files: Iterable[str] | None = None) -> None:
        self.folder = folder
        self._given = None if files is None else [Path(file) for file in files]
        self._old_root: Folders | None = None
        self._by_ending: dict[int, dict[tuple[Folders, str], list[Path]]] = {}
        self._found: dict[str, list[Path]] = {}

    def find(self, name: str) -> list[Path]:
        """The files that `name` may mean; more than one is a tie."""
        if name not in self._found:  # or a name that all patients share would cost each row a scan
            self._found[name] = self._search(_place(name))
        return self._found[name]

    def copied_from(self, names: Iterable[str]) -> Self:
        """An index whose folder may be a copy, under another name, of a table's root.

        A table of absolute paths has one such root: the one under which most of its `names` are
        found. Where two do equally well there is none.
        """
        absolute = [typed for typed in map(_place, names) if typed.absolute]
        if not self.on_disk or not absolute or all(map(_exists, (p.text for p in absolute))):
            return self
        votes = Counter(
            typed.folders[:depth]
            for typed in absolute
            for depth in range(1, len(typed.folders) + 1)
            if self._in_folder(typed.folders[depth:], typed.name)
        )
        ranks = {root: (root[-1:] == self._home[-1:], count) for root, count in votes.items()}
        top = max(ranks.values(), default=None)
        best = [root for root in ranks if ranks[root] == top]
        if len(best) != 1 or not self._may_stand_for(best[0], self._home):
            return self
        index = copy(self)
        index._old_root, index._found = best[0], {}
        return index

    def folders_of(self, path: Path) -> set[str]:
        """The folders between this index's and a file, in lower case."""
        inner = path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
        return set(map(_folded, inner.parent.parts))

    @cached_property
    def files(self) -> list[Path]:
        files = map(Path, find_files(str(self.folder))) if self._given is None else self._given
        return [path for path in dict.fromkeys(files) if not self.on_disk or is_picture(path)]

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self.files for folder in self.folders_of(path)}

    def _search(self, typed: _Place) -> list[Path]:
        if not typed.name:
            return []
        if self._given is None:
            for path in (self.folder / typed.text, self.folder / "images" / typed.text):
                if _exists(path):
                    return [path]
        elif self.on_disk and typed.absolute and _exists(typed.text):
            # It is on this computer, so no other file is meant.
            return self._by_real_path.get(os.path.realpath(typed.text), [])
        for key in self._keys_for(typed.name):
            found = self._ending_in(typed.folders, key) or self._under_another_root(typed, key)
            if found:
                return self._in_typed_case(typed, found)
        return self._in_the_copy(typed)

    def _keys_for(self, name: str) -> list[str]:
        """`417` may be `00417.jpg`. `00417` is `417` only where that is a table's cell too."""
        key = _folded(name)
        if not key.startswith("0") or key == "0":
            return [key, _without_zeros(key)]
        return [key] if self.on_disk else [key, key.lstrip("0")]

    def _ending_in(self, folders: Folders, key: str) -> list[Path]:
        depth = len(folders)
        if depth > self._deepest:
            return []
        if depth not in self._by_ending:
            self._by_ending[depth] = _by_key(
                (path, place.folders[len(place.folders) - depth :], place.name)
                for path, place in self._places.items()
                if len(place.folders) >= depth
            )
        return self._by_ending[depth].get((folders, key), [])

    def _under_another_root(self, typed: _Place, key: str) -> list[Path]:
        if self.on_disk and not typed.absolute:
            return []
        for depth in range(len(typed.folders) + 1):  # the longest ending first
            files = self._by_own_folders.get((typed.folders[depth:], key), [])
            if found := [path for path in files if self._same_but_for_root(typed, path)]:
                return found
        return []

    def _same_but_for_root(self, typed: _Place, path: Path) -> bool:
        place = self._places[path]
        shared = len(_common_start([typed.folders[::-1], place.folders[::-1]]))
        if shared == len(place.folders):
            # A relative path in another table says nothing of the folders above it.
            return typed.absolute or not place.absolute
        theirs, ours = typed.folders[:-shared], place.folders[:-shared]
        return typed.absolute and bool(shared) and self._may_stand_for(theirs, ours)

    def _may_stand_for(self, theirs: Folders, ours: Folders) -> bool:
        """Whether two roots can be one, and are not two days, patients or splits of one tree."""
        if not theirs or not ours or theirs[-1] == ours[-1]:
            return True
        start = len(_common_start([theirs, ours]))
        return not (
            _DAY.search(theirs[-1])
            or re.sub(r"\d+", "0", theirs[-1]) == re.sub(r"\d+", "0", ours[-1])
            or theirs[-1] in self._inner_folders
            or ours[-1] in theirs[start:]
            or theirs[start:][-2:-1] == ours[start:][-2:-1] != ()
        )

    def _in_the_copy(self, typed: _Place) -> list[Path]:
        root = self._old_root
        if root is None or not typed.absolute or typed.folders[: len(root)] != root:
            return []
        return self._in_typed_case(typed, self._in_folder(typed.folders[len(root) :], typed.name))

    def _in_folder(self, folders: Folders, name: str) -> list[Path]:
        """The files at just this place under the index's folder, or under its `images`."""
        for key in self._keys_for(name):
            for base in (self._home, (*self._home, "images")):
                if found := self._ending_in((*base, *folders), key):
                    return found
        return []

    def _in_typed_case(self, typed: _Place, found: list[Path]) -> list[Path]:
        """Of `a.jpg` and `A.JPG`, or of `p1/a.jpg` and `P1/a.jpg`, the one in the typed case."""
        if len(found) < 2:
            return found
        ending = "/" + "/".join(typed.text.split("/")[-2:])

        def is_exact(path: Path) -> bool:
            text = "/" + self._places[path].text
            return text.endswith(ending) or _stem(text).endswith(ending)

        exact = list(filter(is_exact, found))
        # Letter case does not choose between files in different folders.
        folders = {self._places[path].folders for path in found}
        return exact if exact and len(folders) == 1 else found

    @cached_property
    def _home(self) -> Folders:
        return _place(str(self.folder.absolute() / "any")).folders

    @cached_property
    def _places(self) -> dict[Path, _Place]:
        here = str(Path.cwd()) if self.on_disk else ""
        return {path: _place(os.path.join(here, path)) for path in self.files}  # noqa: PTH118

    @cached_property
    def _deepest(self) -> int:
        return max((len(place.folders) for place in self._places.values()), default=0)

    @cached_property
    def _root_depth(self) -> int:
        """The number of folders that all files share."""
        return len(_common_start([place.folders for place in self._places.values()]))

    @cached_property
    def _inner_folders(self) -> set[str]:
        places = self._places.values()
        return {folder for place in places for folder in place.folders[self._root_depth :]}

    @cached_property
    def _by_own_folders(self) -> dict[tuple[Folders, str], list[Path]]:
        """By the folders that tell a file from the others, or else by the one that it lies in."""
        return _by_key(
            (path, place.folders[self._root_depth :] or place.folders[-1:], place.name)
            for path, place in self._places.items()
        )

    @cached_property
    def _by_real_path(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.files:
            index[os.path.realpath(path)].append(path)
        return index


def _place(path: str) -> _Place:
    # Windows puts quotation marks around a path that is copied.
    text = posixpath.normpath(path.strip('"').replace("\\", "/"))
    *folders, name = text.split("/")
    absolute = bool(folders) and (folders[0] in ("", "~") or folders[0].endswith(":"))
    named = folders[1:] if absolute else folders
    kept = tuple(_folded(folder) for folder in named if folder not in ("", ".."))
    return _Place(text, kept, "" if name in (".", "..") else name, absolute)


def _by_key(files: Iterable[tuple[Path, Folders, str]]) -> dict[tuple[Folders, str], list[Path]]:
    index = defaultdict(list)
    for path, folders, name in files:
        keys = {_folded(name), _folded(_stem(name))}
        for key in keys | {_without_zeros(key) for key in keys if key.startswith("0")}:
            index[folders, key].append(path)
    return index


def _common_start(paths: Sequence[Folders]) -> Folders:
    first, last = min(paths, default=()), max(paths, default=())
    differing = (i for i, (one, other) in enumerate(zip(first, last, strict=False)) if one != other)
    return first[: next(differing, len(first))]


def _exists(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, as pathlib raises on a name that is too long


def _stem(name: str) -> str:
    stem, suffix = posixpath.splitext(name)
    return stem if suffix.lower() in PICTURE_SUFFIXES else name


def _without_zeros(name: str) -> str:
    """Marked with a slash, which no file's own name has."""
    return "/" + name.lstrip("0")


def _folded(name: str) -> str:
    """Alike for what looks alike in a cell, such as a space and a no-break space."""
    return unicodedata.normalize("NFKC", name).casefold().strip()
