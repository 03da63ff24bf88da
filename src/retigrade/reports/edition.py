"""A report's ids. They follow from what it says, so that one report never gets two."""

import datetime
import re
import uuid
from dataclasses import dataclass

from retigrade.reports.report import Report

_NAMESPACE = uuid.UUID("8f0c7d52-3b1e-4c6a-9d47-5e2a61b0c9f3")
_UID = re.compile(r"(?=.{1,64}$)[012](\.(0|[1-9][0-9]*))+")


@dataclass(frozen=True)
class Instance:
    """Where a report lies in a PACS."""

    study: str
    series: str
    uid: str


@dataclass(frozen=True, kw_only=True)
class Edition:
    instance: Instance
    number: int  # from 1
    first: str  # the UID of edition 1, which stands for all of them
    issued: str  # local time, with its offset
    digest: str  # of what it says
    replaces: Instance | None = None


def next_edition(report: Report, former: Edition | None = None, salt: str = "") -> Edition:
    """`salt` tells apart first editions that say the same."""
    uid = derived_uid(report.digest, former.instance.uid if former else salt)
    first = former.first if former else uid
    study = report.study.get("StudyInstanceUID", "")
    if not is_uid(study):
        study = former.instance.study if former else derived_uid(first, "study")
    return Edition(
        instance=Instance(study, derived_uid(first, study), uid),
        number=former.number + 1 if former else 1,
        first=first,
        issued=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        digest=report.digest,
        replaces=former.instance if former else None,
    )


def derived_uuid(*parts: str) -> uuid.UUID:
    return uuid.uuid5(_NAMESPACE, " ".join(parts))


def derived_uid(*parts: str) -> str:
    """Under the root that DICOM gives to UUIDs (PS3.5, B.2)."""
    return f"2.25.{derived_uuid(*parts).int}"


def is_uid(text: str) -> bool:
    return _UID.fullmatch(text) is not None
