"""The report as one page. Typst lays it out from page.typ, and gets every text as data."""

import datetime
import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retigrade.reports.edition import Edition
from retigrade.reports.pictures import COLOURS, Picture
from retigrade.reports.report import NO_DEVICE, OEDEMA, OUTCOMES, TITLE, EyeReport, Report, plain

if TYPE_CHECKING:
    import typst

_HERE = Path(__file__).parent
_MOST_COLUMNS = 12  # of a roster's others
_SHORT = 160  # characters


def write_pdf(report: Report, edition: Edition, pictures: Mapping[str, Picture | None]) -> bytes:
    """`pictures` are by checksum."""
    import typst  # here, since a cold start would pay for it

    issued = datetime.datetime.fromisoformat(edition.issued)
    footer = [("Model", plain("; ".join(report.models), 400))]
    if report.outcome != "withdrawn":
        footer.insert(0, ("Grader", plain(report.review, 400)))
    footer.append(("Report", edition.instance.uid))
    if edition.replaces:
        footer.append(("Replaces", edition.replaces.uid))
    page = {
        "title": TITLE,
        "status": _status(report, edition),
        "issued": f"Issued {issued:%Y-%m-%d %H:%M}",
        "patient": _patient(report),
        "outcome": report.outcome,
        "decision": OUTCOMES[report.outcome],
        "reason": plain(report.reason or "Nothing that needs a referral was found.", 1200),
        "eyes": [_eye(eye, pictures.get(eye.pictured or "")) for eye in report.eyes],
        "not_assessed": report.not_assessed,
        "footer": footer,
        "notice": f"{NO_DEVICE} Version {version('retigrade')}.",
        "fonts": _families(),
    }
    return typst.compile(
        _HERE / "page.typ",
        root=_HERE,
        font_paths=_fonts(),
        sys_inputs={"page": json.dumps(page)},
        timestamp=int(issued.timestamp()),
    )


@cache
def _fonts() -> "typst.Fonts":
    """None of the system's, so that a report looks the same wherever it is made."""
    import typst

    own = [_HERE / "fonts"]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=own)


def _families() -> list[str]:
    """A script's own font goes before those for Chinese, which have a little of everything."""
    ranks = {"Noto Sans": -1, "Droid Sans Fallback": 1, "Noto Sans CJK JP": 2}
    return sorted(_fonts().families(), key=lambda family: (ranks.get(family, 0), family))


def _status(report: Report, edition: Edition) -> str:
    if report.outcome == "withdrawn":
        return "Withdrawal"
    status = "Final" if report.final else "Preliminary"
    if not report.graders:
        status += ", not reviewed"
    return f"{status}. It replaces an earlier report" if edition.replaces else status


def _patient(report: Report) -> list[tuple[str, str]]:
    details, unknown = report.details, "Not recorded"
    taken = " to ".join(dict.fromkeys(filter(None, (report.date, report.last_date))))
    if report.date_guessed:
        taken += " (guessed: the photographs carry no date)"
    rows = [
        ("Name", details.name or unknown),
        ("Patient ID", report.patient.id if report.patient else unknown),
        ("Date of birth", details.birth_date or unknown),
        ("Photographed", taken or "Date not recorded"),
        ("ID issued by", report.issuer),
        ("Sex", details.sex),
        ("Doctor", details.doctor),
        *list(details.other.items())[:_MOST_COLUMNS],
    ]
    if (more := len(details.other) - _MOST_COLUMNS) > 0:
        rows.append(("Not shown", f"{more} more of the roster's columns"))
    return [(plain(key, 40), plain(text, _SHORT)) for key, text in rows if text]


def _eye(eye: EyeReport, picture: Picture | None) -> dict[str, Any]:
    rows = []
    for finding in eye.findings:
        rows.append((finding.title, finding.text or "Not graded"))
        if finding.overruled:
            rows.append(("The model said", finding.overruled))
    risk = "Not assessed" if eye.oedema is None else OEDEMA[eye.oedema]
    rows.append(("Oedema", f"{risk}. {eye.oedema_remark}." if eye.oedema_remark else risk))
    rows.append(("Quality", eye.quality))
    legend = []
    for kind, count in eye.lesions.items():
        words = kind.replace("_", " ")
        legend.append(
            (COLOURS[kind], f"{count} {words.removesuffix('s') if count == 1 else words}")
        )
    notes = ["As the model counts them in this picture."] if legend else []
    if picture and not picture.outlined:
        notes.append("They are not outlined, since that model is no longer in use.")
    if picture and picture.has_landmarks:
        notes.append("+ fovea, \N{MULTIPLICATION SIGN} disc.")
    return {
        "title": eye.title,
        "outcome": "absent" if eye.absent else eye.outcome,
        "decision": eye.decision,
        "picture": picture and picture.svg,
        "blank": "The photograph cannot be shown" if eye.pictured else "No photograph",
        "rows": [(plain(key, 60), plain(text, 400)) for key, text in rows],
        "legend": legend,
        "note": " ".join(notes),
    }
