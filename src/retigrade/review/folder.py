"""The served folder, and the pictures that the record keeps. No link in either is followed."""

import os
import re
import shutil
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath

from retigrade.files import replacing, sha256
from retigrade.photos.find import RECORD_FOLDER
from retigrade.review.entry import Entry, printable
from retigrade.review.refusals import NotFoundError

DROPPED, PICTURES = "dropped", "pictures"  # in the record's folder

_BETWEEN_PAUSES = 500  # files of a scan
_NOT_SERVED = "The photograph's folder is not served. Give it as PATH."
_GONE = "The photograph's file was removed or replaced. Put it back to see it."


@dataclass(frozen=True)
class Listing:
    stamps: dict[str, str] = field(default_factory=dict)  # by path under the folder
    passed_over: list[str] = field(default_factory=list)


class Folder:
    def __init__(self, served: Path | None, record: Path) -> None:
        self.served = served.resolve() if served else None
        self.record = record.resolve()

    def scan(self) -> Listing:
        """Unlike `find_files` it does not enter linked folders, which may lead anywhere."""
        listing, looked_at = Listing(), count(1)
        pending = [(str(self.served), "")] if self.served else []
        while pending:
            folder, prefix = pending.pop()
            try:
                entries = list(os.scandir(folder))
            except OSError as error:
                if not prefix:  # such as a share that is offline; its files are not gone
                    raise
                listing.passed_over.append(f"{prefix}: {error.strerror}")
                continue
            for entry in entries:
                if next(looked_at) % _BETWEEN_PAUSES == 0:
                    time.sleep(0.001)  # or a request may keep losing the race for the GIL
                try:
                    # On Windows `entry.stat()` comes from the listing, which can lag the file.
                    status = os.lstat(entry.path)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    listing.passed_over.append(f"{prefix}{entry.name}: {error.strerror}")
                    continue
                if stat.S_ISREG(status.st_mode):
                    listing.stamps[prefix + entry.name] = _stamp(status)
                elif not stat.S_ISDIR(status.st_mode) or _is_linked(Path(entry.path)):
                    listing.passed_over.append(f"{prefix}{entry.name}: a link, or not a plain file")
                elif entry.path != str(self.record) and entry.name != RECORD_FOLDER:
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
        return listing

    def file(self, path: str) -> Path:
        if self.served is None:
            raise NotFoundError(_NOT_SERVED)
        return self.served / path

    def holds(self, path: str, stamp: str, content: str) -> bool:
        """Whether a file, last seen with `stamp`, still has that content."""
        if self.served is None:
            return False
        file = self.file(path)
        try:
            present = stamp_of(file)
            return present is not None and (present == stamp or sha256(file) == content)
        except OSError:
            return False

    def locate(self, entry: Entry, files: Mapping[str, str]) -> Path:
        """The record's copy, or else one of `files`, stamps by path, that holds the same bytes."""
        if entry.kept and stamp_of(self.record / entry.kept):
            return self.record / entry.kept
        for path, stamp in files.items():
            if self.holds(path, stamp, entry.sha256):
                return self.file(path)
        raise NotFoundError(_NOT_SERVED if files and not self.served else _GONE)

    def keep(self, file: Path, entry: Entry) -> str:
        """Put the entry's picture on the record's disk. Returns its path under that folder."""
        if file.is_relative_to(self.record):
            return file.relative_to(self.record).as_posix()
        # A table must be able to spell the name.
        name = re.sub(r"[\\\x00-\x1f]", "_", printable(PurePosixPath(entry.path).name))
        name = name.encode()[-200:].decode(errors="ignore")
        kept = f"{DROPPED if entry.dropped else PICTURES}/{entry.sha256[:16]}/{name}"
        try:
            copy_to_disk(file, self.record / kept, entry.sha256)
        except FileNotFoundError as error:
            raise NotFoundError(_GONE) from error
        return kept


def copy_to_disk(source: Path, target: Path, content: str | None = None) -> None:
    """The copy outlasts a power cut. With `content`, it is made only if it has that checksum."""
    with replacing(target) as draft:
        with source.open("rb") as original, draft.open("wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
        if content and sha256(draft) != content:
            raise NotFoundError(_GONE)
    for folder in target.parents[:3]:  # those that may be new
        with suppress(OSError):  # Windows and some shares cannot, and journal their names instead
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def stamp_of(file: Path) -> str | None:
    """None unless it is a plain file, and reached without a link or `..`."""
    try:
        status = os.lstat(file)
        return _stamp(status) if stat.S_ISREG(status.st_mode) and not _is_linked(file) else None
    except OSError:
        return None


def _is_linked(path: Path) -> bool:
    """Also through a junction on Windows, which `lstat` calls a folder."""
    return path.resolve() != path


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
