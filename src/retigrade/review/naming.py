"""Whose eye a file shows, when and with what, while files and roster keep changing."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from PIL import ExifTags, Image

from retigrade.errors import RetigradeError
from retigrade.grading import Grader, Result
from retigrade.grading.identity import identify
from retigrade.photos import Tags, read_tags
from retigrade.review.folder import stamp_of
from retigrade.review.photograph import Photograph, printable

_KEPT_NOTICES = 10


class Naming:
    """`identify`, except that its complaints become notices and never stop the station."""

    def __init__(self, roster: Path | None, pattern: str | None) -> None:
        identify([], roster, pattern)  # one that could never work is refused at the start
        self.roster, self.pattern = roster, pattern
        self.notices: list[str] = []
        self.sound = True  # false while the roster, which may correct the files' tags, is faulty

    def stamp(self) -> str | None:
        """It changes when files may have other names than before."""
        return stamp_of(self.roster.resolve()) if self.roster else self.pattern

    def tags(self, files: Sequence[str]) -> dict[str, Tags]:
        """With a roster, pass all the files there are: only then can a tie be seen."""
        try:
            identities = identify(files, self.roster, self.pattern)
            tags, notices = identities.tags, identities.warnings
            self.sound = True
        except RetigradeError as error:
            tags, notices = {file: self.by_name(file) for file in files}, [str(error)]
            self.sound = not self.roster
        earlier = [] if self.roster else self.notices
        self.notices = list(dict.fromkeys([*notices, *earlier]))[:_KEPT_NOTICES]
        return tags

    def by_name(self, file: str, dropped: bool = False) -> Tags:
        """A dropped file has lost its folders, so a pattern with folders does not apply."""
        if self.pattern and not (dropped and {"/", "\\"} & set(self.pattern)):
            with suppress(RetigradeError):
                return identify([file], pattern=self.pattern).tags.get(file, Tags())
        return read_tags(Path(file))


def new_photograph(
    file: Path, path: str, stamp: str, content: str, tags: Tags, grader: Grader, result: Result
) -> Photograph:
    """Where DICOM tags give no date or camera, EXIF may; the last resort is the file's date."""
    exif = _exif_tags(file)
    return Photograph(
        path=path,
        stamp=stamp,
        sha256=content,
        patient=tags.patient and printable(tags.patient),
        eye=tags.eye,
        date=tags.date or exif.date or date.fromtimestamp(file.stat().st_mtime).isoformat(),
        camera=tags.camera or exif.camera,
        settings=grader.settings,
        result=result,
    )


def _exif_tags(file: Path) -> Tags:
    taken = camera = None
    with suppress(Exception), Image.open(file) as picture:  # a damaged tag can raise anything
        if picture.format == "PNG" and "exif" not in picture.info:
            return Tags()  # Pillow would decode the whole picture to look further
        exif = picture.getexif()
        parts = (exif.get(tag, "") for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
        camera = " ".join(part.strip("\0 ") for part in parts).strip() or None
        moment = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        taken = datetime.strptime(moment[:10], "%Y:%m:%d").date().isoformat()
    return Tags(date=taken, camera=camera)
