"""The served folder and that of dropped photographs. No link in either is followed."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from retigrade.files import sha256
from retigrade.photos.find import RECORD_FOLDER
from retigrade.review.photograph import Photograph
from retigrade.review.refusals import NotFoundError


@dataclass(frozen=True)
class Listing:
    stamps: dict[str, str] = field(default_factory=dict)  # by path under the folder
    passed_over: list[str] = field(default_factory=list)


class Folder:
    def __init__(self, served: Path | None, record: Path) -> None:
        self.served = served.resolve() if served else None
        self.dropped = record / "dropped"
        self._record = str(record)

    def scan(self) -> Listing:
        """Unlike `find_files` it does not enter linked folders, which may lead anywhere."""
        listing = Listing()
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
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    listing.passed_over.append(f"{prefix}{entry.name}: {error.strerror}")
                    continue
                if stat.S_ISREG(status.st_mode):
                    listing.stamps[prefix + entry.name] = _stamp(status)
                elif not stat.S_ISDIR(status.st_mode):
                    listing.passed_over.append(f"{prefix}{entry.name}: a link, or not a plain file")
                elif entry.path != self._record and entry.name != RECORD_FOLDER:
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
        return listing

    def file(self, path: str, dropped: bool = False) -> Path:
        root = self.dropped if dropped else self.served
        if root is None:
            raise NotFoundError("The photograph's folder is not served. Give it as PATH.")
        return root / path

    def locate(self, photograph: Photograph) -> Path:
        """Its file, if that still holds the bytes that were graded."""
        file = self.file(photograph.path, photograph.dropped)
        try:
            stamp = stamp_of(file)
            if stamp and (stamp == photograph.stamp or sha256(file) == photograph.sha256):
                return file
        except OSError:
            pass
        raise NotFoundError("The photograph's file was removed or replaced. Put it back to see it.")


def stamp_of(file: Path) -> str | None:
    """None unless it is a plain file, and reached without a link or `..`."""
    try:
        status = file.stat()
        return _stamp(status) if stat.S_ISREG(status.st_mode) and file.resolve() == file else None
    except OSError:
        return None


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
