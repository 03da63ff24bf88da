"""What a DICOM file says of its patient and study, for a report that joins that study."""

from dataclasses import dataclass
from pathlib import Path

from retigrade.photos.dicom import is_dicom, open_dataset
from retigrade.photos.patients import patient_id

# Copied into a report as they are, so that a PACS finds nothing that differs within the study.
STUDY_KEYWORDS = (
    *("PatientName", "PatientSex", "ReferringPhysicianName"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription"),
    "AccessionNumber",
)


@dataclass(frozen=True)
class Study:
    patient: str | None
    attributes: dict[str, str]  # by keyword, those that are not empty
    instance: tuple[str, str]  # the photograph's class and UID


def read_study(path: Path) -> Study | None:
    """None for a file that is no DICOM, and for one too damaged to tell."""
    try:
        if not is_dicom(path):
            return None
        dataset = open_dataset(path, stop_before_pixels=True)
        keywords = (*STUDY_KEYWORDS, "PatientID", "SOPClassUID", "SOPInstanceUID")
        texts = {keyword: str(dataset.get(keyword) or "").strip() for keyword in keywords}
    except Exception:  # a damaged tag can raise anything; decoding will give the reason
        return None
    return Study(
        patient_id(texts["PatientID"]),
        {keyword: texts[keyword] for keyword in STUDY_KEYWORDS if texts[keyword].strip("^= ")},
        (texts["SOPClassUID"], texts["SOPInstanceUID"]),
    )


def spoken_name(name: str) -> str:
    """`Yamada^Tarou=山田^太郎` as `Yamada, Tarou (山田 太郎)`."""
    spellings = []
    for number, group in enumerate(name.split("=")):
        family, given, middle, prefix, suffix = (*group.split("^"), "", "", "", "")[:5]
        rest = " ".join(filter(None, (prefix, given, middle, suffix)))
        spellings.append((" " if number else ", ").join(filter(None, (family, rest))))
    first, *others = [each for each in spellings if each] or [""]
    return f"{first} ({', '.join(others)})" if others else first
