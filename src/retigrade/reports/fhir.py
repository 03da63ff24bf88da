"""The report as a FHIR R4 Bundle: a DiagnosticReport with the PDF, and all that it refers to."""

import base64
import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from retigrade.reports import codes
from retigrade.reports.edition import Edition, derived_uuid
from retigrade.reports.report import (
    NO_DEVICE,
    OEDEMA,
    OUTCOMES,
    TITLE,
    EyeReport,
    Report,
    iso_date,
    plain,
    sex_of,
)

Json = dict[str, Any]

_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"


def write_fhir(report: Report, edition: Edition, pdf: bytes) -> bytes:
    entries: list[Json] = []

    def add(kind: str, **fields: Any) -> Json:
        """A reference to the new resource."""
        name = derived_uuid(edition.instance.uid, str(len(entries)))
        resource = {"resourceType": kind, "id": str(name), **fields}
        entries.append({"fullUrl": name.urn, "resource": resource})
        return {"reference": name.urn}

    patient = add("Patient", **_patient(report))
    device = add(
        "Device",
        deviceName=[{"name": "retigrade", "type": "manufacturer-name"}],
        modelNumber="; ".join(report.models),
        version=[{"value": version("retigrade")}],
        note=[{"text": NO_DEVICE}],
    )
    graders = [
        add("Practitioner", name=[{"text": name}]) | {"display": name} for name in report.graders
    ]
    shared = {
        "status": _status(report, edition),
        "subject": patient,
        "effectiveDateTime": None if report.date_guessed else report.date,
        "issued": edition.issued,
    }
    category = {"system": f"{_TERMINOLOGY}/observation-category", "code": "imaging"}
    observed = shared | {"category": [{"coding": [category]}], "device": device}
    results = [
        add("Observation", **observed, **fields, bodySite=_site(eye))
        for eye in report.eyes
        for fields in _observations(eye, graders)
    ]
    add(
        "DiagnosticReport",
        **shared,
        identifier=[_uid(edition.first)],
        code=_concept(TITLE, codes.IMAGING_REPORT),
        resultsInterpreter=graders,
        result=results,
        conclusion=_conclusion(report),
        conclusionCode=[{"text": OUTCOMES[report.outcome]}],
        presentedForm=[{"contentType": "application/pdf", "data": pdf, "title": TITLE}],
    )
    bundle = {
        "resourceType": "Bundle",
        "identifier": _uid(edition.instance.uid),
        "type": "collection",
        "timestamp": edition.issued,
        "entry": [entries[-1], *entries[:-1]],
    }
    return json.dumps(_tidied(bundle), ensure_ascii=False, indent=2).encode()


def _status(report: Report, edition: Edition) -> str:
    if report.outcome == "withdrawn":
        return "entered-in-error"
    if not report.final:
        return "preliminary"
    return "corrected" if edition.replaces else "final"


def _patient(report: Report) -> Json:
    details = report.details
    identifier = report.patient and {
        "value": report.patient.id,
        "assigner": {"display": report.issuer},
    }
    family, given = details.family, details.given
    tagged = report.study.get("PatientName", "").split("=")[0].split("^")
    if not family and len(tagged) > 1 and tagged[0] in (details.name or ""):
        family, given = tagged[:2]
    return {
        "identifier": [identifier],
        "name": [{"text": details.name, "family": family, "given": [given]}],
        "gender": sex_of(details.sex),
        "birthDate": iso_date(details.birth_date),
        "generalPractitioner": [{"display": details.doctor}],
    }


def _observations(eye: EyeReport, graders: list[Json]) -> Iterator[Json]:
    """Graders answer for the decision, the first finding and oedema. The rest is the model's."""
    read = {"performer": graders}
    yield {"code": {"text": "Decision"}, **_value(eye.decision), **read}
    for finding in eye.findings:
        grade = None if finding.retinopathy is None else codes.GRADES[finding.retinopathy]
        code = codes.RETINOPATHY_SCREENING if finding.is_retinopathy else None
        fields = {"code": _concept(finding.title, code), **_value(finding.text, grade)}
        if finding.overruled:
            fields["note"] = [{"text": f"The model said: {finding.overruled}"}]
        yield fields | read if finding is eye.findings[0] else fields
    risk = None if eye.oedema is None else OEDEMA[eye.oedema]
    remark = [{"text": eye.oedema_remark}]
    yield {"code": {"text": "Risk of macular oedema"}, **_value(risk), "note": remark, **read}
    yield {"code": {"text": "Quality of the photograph"}, **_value(eye.quality)}
    if eye.lesions:
        counts = [
            {"code": {"text": kind.replace("_", " ")}, "valueInteger": count}
            for kind, count in eye.lesions.items()
        ]
        yield {"code": {"text": "Lesions that the model counts"}, "component": counts}


def _value(text: str | None, code: codes.Code | None = None) -> Json:
    if text is None:
        reason = {"system": f"{_TERMINOLOGY}/data-absent-reason", "code": "unknown"}
        return {"dataAbsentReason": {"coding": [reason], "text": "Not assessed"}}
    return {"valueCodeableConcept": _concept(text, code)}


def _conclusion(report: Report) -> str:
    parts = [f"{OUTCOMES[report.outcome]}.", report.reason and f"{report.reason.rstrip('.')}."]
    if report.outcome != "withdrawn":
        parts += [report.review, "Not assessed:", *report.not_assessed]
    return " ".join(filter(None, parts))


def _site(eye: EyeReport) -> Json:
    return _concept(eye.title, codes.EYES.get(eye.side or ""))


def _concept(text: str, code: codes.Code | None) -> Json:
    if code is None:
        return {"text": text}
    coding = {"system": codes.SYSTEMS[code.scheme], "code": code.value, "display": code.meaning}
    return {"coding": [coding], "text": text}


def _uid(uid: str) -> Json:
    return {"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"}


def _tidied(value: Any) -> Any:
    """FHIR allows nothing that is null or empty, and no control character."""
    empty: tuple[object, ...] = (None, "", [], {})
    if isinstance(value, dict):
        return {key: tidy for key, each in value.items() if (tidy := _tidied(each)) not in empty}
    if isinstance(value, list):
        return [tidy for each in value if (tidy := _tidied(each)) not in empty]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return plain(value, 10_000) if isinstance(value, str) else value
