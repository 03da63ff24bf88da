"""Whose eye a file shows, when and with what, while files and roster keep changing."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PureWindowsPath

from retigrade.errors import RetigradeError
from retigrade.grading import Dispute
from retigrade.grading.identity import Identities, identify
from retigrade.grading.pattern import read_names
from retigrade.grading.roster import read_roster
from retigrade.photos import Tags, read_tags
from retigrade.photos.find import PICTURE_SUFFIXES
from retigrade.review.entry import printable
from retigrade.review.folder import Folder, stamp_of

_DEPTHS = (1, 2, 3)  # of the endings by which files of one name are told apart


@dataclass(frozen=True)
class Filing:
    """What a file's tags say, and the roster or pattern of its path."""

    tags: Tags
    dispute: Dispute | None = None
    named: bool = False  # the roster or the pattern covers this path
    roster: str | None = None  # its stamp, if it is the roster that does


class Naming:
    """`identify`, except that its complaints become notices and never stop the station."""

    def __init__(self, folder: Folder, roster: Path | None, pattern: str | None) -> None:
        identify([], roster, pattern)  # one that could never work is refused at the start
        self._folder, self._pattern = folder, pattern
        self._table = None if pattern else roster
        self._names_files, self._looked_at = True, ""
        self._by_ending: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self.fault: str | None = None  # of the roster
        self.missing: set[str] = set()  # as the roster names them
        self.unnamed: dict[str, str] = {}  # why not, by path

    @property
    def roster(self) -> Path | None:
        """None while the table is an appointment list, which names no file."""
        if self._table and (stamp := str(stamp_of(self._table.resolve()))) != self._looked_at:
            with suppress(RetigradeError):  # it stays what it was, and the fault is told elsewhere
                self._names_files = read_roster(self._table, []).names_files
            self._looked_at = stamp
        return self._table if self._names_files else None

    def stamp(self) -> str:
        """It changes when files may have other names than before."""
        if self.roster:
            return f"roster {stamp_of(self.roster.resolve())}"
        return printable(f"pattern {self._pattern}")

    def roster_written(self) -> float:
        """In seconds since the epoch."""
        with suppress(OSError):
            return self.roster.stat().st_mtime if self.roster else 0
        return 0

    def track(self, added: Iterable[str], removed: Iterable[str] = ()) -> None:
        """Be told of the folder's files, so that no arrival needs a look at all of them."""
        for path in added if self._table else ():
            for depth in _DEPTHS:
                self._by_ending[_ending(path, depth)].add(path)
        for path in removed:
            self.unnamed.pop(path, None)
            for depth in _DEPTHS:
                self._by_ending.get(_ending(path, depth), set()).discard(path)

    def of_arrivals(self, paths: Sequence[str]) -> dict[str, Filing]:
        """By path, for those that are pictures."""
        if not self.roster:
            return self._by_pattern(paths)
        # A row that fits two files is a tie. If it fits any other, it fits one of the nearest.
        endings = {_ending(path, depth) for path in paths for depth in _DEPTHS}
        rivals = {path for ending in endings for path in islice(self._by_ending[ending], 3)}
        filings, missing = self._by_roster(sorted({*paths, *rivals}))
        self.missing &= missing
        self._note_unnamed({path: filings[path] for path in paths if path in filings})
        return {path: filings[path] for path in paths if path in filings}

    def of_all(self, paths: Collection[str]) -> dict[str, Filing]:
        """After a change of the roster or pattern, for the files that it may name."""
        if not self.roster:
            return self._by_pattern(list(paths)) if self._pattern else {}
        self.fault = None
        _, rows = self._by_roster([])
        if self.fault:
            return {}
        listed = {path for name in rows for path in self._by_ending.get(_ending(name, 1), ())}
        filings, self.missing = self._by_roster(sorted(listed))
        self._note_unnamed({path: each for path, each in filings.items() if each.named})
        return filings

    def of_drop(self, file: Path) -> Filing:
        """A dropped file has lost its folders, so a pattern with folders does not apply."""
        if self._pattern and not {"/", "\\"} & set(self._pattern):
            with suppress(RetigradeError):
                return _filing(identify([str(file)], pattern=self._pattern), str(file), named=True)
        return Filing(read_tags(file))

    def _by_roster(self, paths: Sequence[str]) -> tuple[dict[str, Filing], set[str]]:
        """With the names in the rows that fit none of these files."""
        files, stamp = self._files(paths), self.stamp()
        try:
            identities = identify(list(files), self.roster)
        except RetigradeError as error:
            self.fault = str(error)
            return {path: Filing(read_tags(Path(f))) for f, path in files.items()}, self.missing
        filings = {}
        for file in identities.tags:
            named = file in identities.listed or file in identities.disputes
            filings[files[file]] = _filing(identities, file, named, stamp if named else None)
        return filings, {name for name, _ in identities.missing if name}

    def _by_pattern(self, paths: Sequence[str]) -> dict[str, Filing]:
        files = self._files(paths)
        if not self._pattern:
            return {path: Filing(read_tags(Path(file))) for file, path in files.items()}
        try:
            named = read_names(self._pattern, list(files))
            identities = identify(list(files), pattern=self._pattern)
        except RetigradeError as error:
            if len(paths) > 1:  # one file's name must not cost the others theirs
                half = len(paths) // 2
                return self._by_pattern(paths[:half]) | self._by_pattern(paths[half:])
            filings = {path: Filing(read_tags(Path(file))) for file, path in files.items()}
            fits_none = "matches no file" in str(error)
            self._note_unnamed(filings, "" if fits_none else f": {' '.join(str(error).split())}")
            return filings
        filings = {
            files[file]: _filing(identities, file, file in named) for file in identities.tags
        }
        self._note_unnamed(filings)
        return filings

    def _files(self, paths: Sequence[str]) -> dict[str, str]:
        return {str(self._folder.file(path)): path for path in paths}

    def _note_unnamed(self, filings: dict[str, Filing], why: str = "") -> None:
        for path, filing in filings.items():
            if filing.tags.patient:
                self.unnamed.pop(path, None)
            else:
                self.unnamed[path] = why


def _filing(identities: Identities, file: str, named: bool, roster: str | None = None) -> Filing:
    tags, dispute = identities.tags.get(file, Tags()), identities.disputes.get(file)
    tags = replace(tags, patient=tags.patient and printable(tags.patient))
    dispute = dispute and replace(dispute, reason=printable(dispute.reason))
    return Filing(tags, dispute, named, roster)


def _ending(path: str, depth: int) -> tuple[str, ...]:
    """Equal for a file and for any name by which a table may mean it."""
    folded = PureWindowsPath(unicodedata.normalize("NFC", path.strip('"')).casefold())
    name = folded.stem if folded.suffix in PICTURE_SUFFIXES else folded.name
    return (*folded.parts[-depth:-1], name.lstrip("0"))
