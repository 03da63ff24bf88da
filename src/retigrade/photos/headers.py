"""What a file's DICOM tags or EXIF say of its photograph."""

import datetime
import re

from PIL import ExifTags, Image

from retigrade.photos.dicom import is_dicom, open_dataset
from retigrade.photos.patients import patient_id
from retigrade.photos.source import Source, open_source
from retigrade.photos.tags import Tags, parse_eye

_TAKEN = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "StudyDate")


def read_tags(source: Source | Image.Image) -> Tags:
    """Empty for a file that has none, and for one too damaged to tell."""
    try:
        if isinstance(source, Image.Image):
            return _exif_tags(source)
        if is_dicom(source):
            return _dicom_tags(source)
        with open_source(source) as file, Image.open(file) as picture:
            return _exif_tags(picture)
    except Exception:  # a damaged tag can raise anything; decoding will give the reason
        return Tags()


def _dicom_tags(source: Source) -> Tags:
    dataset = open_dataset(source, stop_before_pixels=True)

    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    dates = (_date(text(keyword)) for keyword in _TAKEN)
    return Tags(
        patient=patient_id(text("PatientID")),
        eye=parse_eye(text("ImageLaterality") or text("Laterality")),
        date=next(filter(None, dates), None),
        camera=f"{text('Manufacturer')} {text('ManufacturerModelName')}".strip() or None,
        issuer=text("IssuerOfPatientID") or None,
        birth_date=_date(text("PatientBirthDate")),
    )


def _exif_tags(picture: Image.Image) -> Tags:
    if picture.format == "PNG" and "exif" not in picture.info:
        return Tags()  # Pillow would decode the whole picture to look further
    exif = picture.getexif()
    taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, "")
    parts = [str(exif.get(tag, "")) for tag in (ExifTags.Base.Make, ExifTags.Base.Model)]
    camera = " ".join(part.strip("\0 ") for part in parts).strip()
    return Tags(date=_date(str(taken)), camera=camera or None)


def _date(text: str) -> str | None:
    """DICOM writes 20260131, and EXIF 2026:01:31. A camera without a clock writes zeros."""
    digits = re.sub(r"[:.-]", "", text)[:8]
    try:
        return datetime.date.fromisoformat(digits).isoformat()
    except ValueError:
        return None
