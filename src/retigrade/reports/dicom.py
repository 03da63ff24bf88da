"""The PDF as a DICOM Encapsulated PDF instance (PS3.3, A.45.1) in the photographs' study."""

import datetime
import hashlib
import re
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ValidationError

from retigrade.grading.details import Details
from retigrade.reports import codes
from retigrade.reports.edition import Edition, is_uid
from retigrade.reports.report import TITLE, Report, iso_date, plain, sex_of

if TYPE_CHECKING:
    from pydicom import Dataset

_ENCAPSULATED_PDF = "1.2.840.10008.5.1.4.1.1.104.1"
_GROUP, _CREATOR, _STAMP = 0x0009, "retigrade", 0x01
_SERIES_NUMBER = 900  # after a camera's own
_LONG, _SHORT = 64, 16  # the most that LO and PN, and SH, can hold


class Stamp(BaseModel):
    """In a private element, by which a later run knows what a file replaces and rests on."""

    format_version: Literal[1] = 1
    edition: Edition
    photographs: tuple[str, ...]


def write_dicom(report: Report, edition: Edition, pdf: bytes) -> bytes:
    from pydicom.dataset import FileMetaDataset
    from pydicom.uid import ExplicitVRLittleEndian

    issued = datetime.datetime.fromisoformat(edition.issued)
    title = f"{TITLE}{_qualifier(report, edition)}"
    dataset = _dataset(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=_ENCAPSULATED_PDF,
        SOPInstanceUID=edition.instance.uid,
        **_patient(report),
        **_study(report),
        StudyInstanceUID=edition.instance.study,
        Modality="DOC",
        SeriesInstanceUID=edition.instance.series,
        SeriesNumber=_SERIES_NUMBER,
        SeriesDescription=TITLE,
        Manufacturer="retigrade",
        SoftwareVersions=version("retigrade"),
        ConversionType="WSD",
        InstanceNumber=edition.number,
        ContentDate=f"{issued:%Y%m%d}",
        ContentTime=f"{issued:%H%M%S}",
        AcquisitionDateTime=_day(report),
        BurnedInAnnotation="YES",  # the page names the patient
        DocumentTitle=title,
        ConceptNameCodeSequence=_coded(codes.IMAGING_REPORT),
        VerificationFlag="VERIFIED" if report.final else "UNVERIFIED",
        MIMETypeOfEncapsulatedDocument="application/pdf",
        EncapsulatedDocument=pdf + b"\0" * (len(pdf) % 2),
        EncapsulatedDocumentLength=len(pdf),
    )
    if sources := [each for each in report.instances if all(map(is_uid, each))]:
        dataset.SourceInstanceSequence = [_reference(*each, codes.SOURCE_IMAGE) for each in sources]
    if former := edition.replaces:
        replaced = _reference(_ENCAPSULATED_PDF, former.uid, codes.REPLACED_REPORT)
        series = _dataset(SeriesInstanceUID=former.series, ReferencedSOPSequence=[replaced])
        study = _dataset(StudyInstanceUID=former.study, ReferencedSeriesSequence=[series])
        dataset.PredecessorDocumentsSequence = [study]
    stamp = Stamp(edition=edition, photographs=report.photographs).model_dump_json()
    dataset.private_block(_GROUP, _CREATOR, create=True).add_new(_STAMP, "UT", stamp)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.save_as(content := BytesIO(), enforce_file_format=True)
    return content.getvalue()


def read_stamp(file: Path) -> Stamp | None:
    """None for a file that is no report of this version."""
    from pydicom import dcmread
    from pydicom.errors import InvalidDicomError

    try:
        block = dcmread(file, defer_size=4096).private_block(_GROUP, _CREATOR)
        return Stamp.model_validate_json(block[_STAMP].value)
    except (OSError, KeyError, InvalidDicomError, ValidationError):
        return None


def _qualifier(report: Report, edition: Edition) -> str:
    if report.outcome == "withdrawn":
        return " (withdrawn)"
    if not report.final:
        return " (preliminary)"
    return " (corrected)" if edition.replaces else ""


def _patient(report: Report) -> dict[str, str]:
    """As the photographs have it, or a PACS would take the report for another patient's."""
    details, study = report.details, report.study
    attributes = {
        "PatientName": _copied_name(study.get("PatientName")) or _name(details),
        "PatientID": _identifier(report.patient.id) if report.patient else "",
        "PatientBirthDate": (iso_date(details.birth_date) or "").replace("-", ""),
        "PatientSex": (sex_of(study.get("PatientSex") or details.sex) or "")[:1].upper(),
    }
    if report.issuer:
        attributes["IssuerOfPatientID"] = _identifier(report.issuer)
    return attributes


def _study(report: Report) -> dict[str, str]:
    study = report.study
    date, time = study.get("StudyDate", ""), study.get("StudyTime", "")
    doctor = _copied_name(study.get("ReferringPhysicianName"))
    attributes = {
        "StudyDate": date if re.fullmatch(r"[12][0-9]{7}", date) else _day(report),
        "StudyTime": time if re.fullmatch(r"([0-9]{2}){1,2}|[0-9]{6}(\.[0-9]{1,6})?", time) else "",
        "StudyID": _text(study.get("StudyID", ""), _SHORT),
        "AccessionNumber": _text(study.get("AccessionNumber", ""), _SHORT),
        "ReferringPhysicianName": doctor or _name(Details(name=report.details.doctor)),
    }
    if description := study.get("StudyDescription"):
        attributes["StudyDescription"] = _text(description, _LONG)
    return attributes


def _day(report: Report) -> str:
    return "" if report.date_guessed else (report.date or "").replace("-", "")


def _name(details: Details) -> str:
    """A name that is not given in parts goes whole into the first: their order is not known."""
    parts = (details.family, details.given) if details.family else (details.name, None)
    family, given = (re.sub(r"[\^=]", " ", part or "").strip() for part in parts)
    return _text(f"{_text(family, _LONG - 1)}^{given}", _LONG) if family else ""


def _copied_name(name: str | None) -> str:
    groups = ("^".join(group.split("^")[:5]) for group in (name or "").split("=")[:3])
    return "=".join(_text(group, _LONG) for group in groups)


def _identifier(text: str) -> str:
    """One that DICOM cannot hold gets a checksum, so that it never becomes another patient's."""
    fits = len(text.encode(errors="replace")) <= _LONG
    if fits and text.isprintable() and "\\" not in text:
        return text
    checksum = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
    return f"{_text(text, _LONG - 13)}~{checksum}"


def _text(text: str, most: int) -> str:
    """A backslash would start a second value. Many systems count the length in bytes."""
    return plain(text).replace("\\", "/").encode()[:most].decode(errors="ignore")


def _reference(sop_class: str, uid: str, purpose: codes.Code) -> "Dataset":
    return _dataset(
        ReferencedSOPClassUID=sop_class,
        ReferencedSOPInstanceUID=uid,
        PurposeOfReferenceCodeSequence=_coded(purpose),
    )


def _coded(code: codes.Code) -> list["Dataset"]:
    return [
        _dataset(CodeValue=code.value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)
    ]


def _dataset(**attributes: object) -> "Dataset":
    from pydicom import Dataset  # here, since a cold start would pay for it

    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
