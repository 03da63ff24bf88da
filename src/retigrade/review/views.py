"""A visit as the page gets it. Here the model's answer to a blinded photograph is left out."""

from typing import Any

from retigrade.review.photograph import Photograph
from retigrade.review.record import Event, Transaction
from retigrade.review.visits import summary_of
from retigrade.review.worklist import visits_of

_ANSWER = ("label", "probabilities", "p_refer", "decision", "urgent")
_SHOWN = ("id", "revision", "file", "patient", "eye", "date", "camera", "name", "blinded")
_TOLD = ("patient", "eye", "date", "camera", "review")


def visit_view(record: Transaction, visit: int) -> dict[str, Any]:
    photographs = record.of_visit(visit)
    summary = summary_of(photographs)
    return vars(summary) | {
        "id": visit,
        "items": [_photograph(each, record.history(each.id)) for each in photographs],
        "others": [other for other in visits_of(record, summary.patient) if other["id"] != visit],
    }


def _photograph(photograph: Photograph, history: list[Event]) -> dict[str, Any]:
    result = photograph.result
    return {key: getattr(photograph, key) for key in _SHOWN} | {
        "status": result.status,
        "reason": result.reason,
        "quality": result.quality,
        "model": result.model,
        "answer": None if photograph.blinded else {key: getattr(result, key) for key in _ANSWER},
        "review": photograph.review and vars(photograph.review),
        "history": [
            vars(event) | {"old": _told(event.old), "new": _told(event.new)} for event in history
        ],
    }


def _told(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key in _TOLD}
