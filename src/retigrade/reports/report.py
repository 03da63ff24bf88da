"""All that a report says, in the words that each of its forms uses."""

import datetime
import re
import unicodedata
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from retigrade.files import checksum
from retigrade.grading.details import Details
from retigrade.grading.policy import OEDEMA_SIGN
from retigrade.photos import Patient

TITLE = "Retinal screening report"
NO_DEVICE = "retigrade is research software, not a medical device."

Outcome = Literal["urgent", "refer", "retake", "incomplete", "no_refer", "withdrawn"]
OUTCOMES: dict[Outcome, str] = {
    "urgent": "Refer urgently",
    "refer": "Refer",
    "retake": "No result: photograph again",
    "incomplete": "No result: incomplete",
    "no_refer": "No referral",
    "withdrawn": "The earlier report is withdrawn",
}
OEDEMA = (
    "Risk 0: no hard exudates",
    "Risk 1: hard exudates, but none within a disc's diameter of the fovea",
    f"Risk 2: {OEDEMA_SIGN}",
)

# Control characters, halves of a pair, and marks that would reverse the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Finding:
    """An eye's label on one model's scale."""

    title: str
    text: str | None  # None if the eye has none
    is_retinopathy: bool = False  # on the international scale
    retinopathy: int | None = None  # the grade on that scale
    overruled: str | None = None  # what the model said, where a grader says otherwise


@dataclass(frozen=True, kw_only=True)
class EyeReport:
    side: str | None
    outcome: Outcome
    absent: bool
    findings: tuple[Finding, ...]
    oedema: int | None
    oedema_remark: str | None  # whose word it is, where grader and model do not share it
    quality: str
    pictured: str | None  # the checksum of the photograph that decides
    lesions: dict[str, int]  # that the model counts in it, by kind

    @property
    def title(self) -> str:
        return f"{self.side.capitalize()} eye" if self.side else "Side not recorded"

    @property
    def decision(self) -> str:
        return "Recorded as absent" if self.absent else OUTCOMES[self.outcome]


@dataclass(frozen=True, kw_only=True)
class Report:
    patient: Patient | None  # with the issuer and birth date only where they tell namesakes apart
    issuer: str | None = None
    details: Details
    date: str | None
    last_date: str | None  # of its latest retake
    date_guessed: bool = False
    outcome: Outcome
    reason: str | None
    eyes: tuple[EyeReport, ...] = ()
    not_assessed: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    graders: tuple[str, ...] = ()
    final: bool = False  # its review is finished
    photographs: tuple[str, ...] = ()  # their checksums
    study: dict[str, str] = field(default_factory=dict)  # DICOM attributes, by keyword
    instances: tuple[tuple[str, str], ...] = ()  # the DICOM photographs' classes and UIDs

    @property
    def digest(self) -> str:
        return checksum(asdict(self))

    @property
    def review(self) -> str:
        if not self.graders:
            return "Nobody has reviewed this report. It is the model's answer alone."
        names = ", ".join(self.graders)
        if self.final:
            return f"Reviewed by {names}."
        return f"The review is not finished. Read so far by {names}."

    def withdrawn(self) -> "Report":
        """To take this one's place in a record that it has reached."""
        reason = (
            "Its photographs have been filed anew, set aside or called into question. This is no "
            "result, and it does not clear the patient. Look for a newer report, or ask the "
            "screening service."
        )
        blank = replace(self, eyes=(), not_assessed=(), graders=(), photographs=(), instances=())
        return replace(blank, outcome="withdrawn", reason=reason)


def plain(text: str, most: int = 2000) -> str:
    """One line that every form can hold. An ellipsis shows where it was cut."""
    line = " ".join(_UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", text)).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def iso_date(text: str | None) -> str | None:
    """None for a date that stands as it was typed."""
    try:
        return text if text and datetime.date.fromisoformat(text).isoformat() == text else None
    except ValueError:
        return None


def sex_of(text: str | None) -> str | None:
    """As FHIR spells it, from that word or from its first letter."""
    words = {"f": "female", "m": "male", "o": "other"}
    word = (text or "").casefold()
    return word if word in words.values() else words.get(word)
