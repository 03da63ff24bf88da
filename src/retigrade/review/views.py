"""A visit as the page gets it. Here the models' answer to a blinded photograph is left out."""

from typing import Any

from retigrade.grading import Photograph
from retigrade.review.entry import Entry
from retigrade.review.summary import summary_of
from retigrade.review.transaction import Event, Transaction
from retigrade.review.verdicts import other_referrals
from retigrade.review.worklist import other_visits

_ANSWER = ("label", "probabilities", "p_refer", "decision", "urgent")
_OTHER_ANSWER = ("model", "label", "p_refer", "decision", "urgent", "reason")
_TOLD = ("patient", "eye", "date", "date_guessed", "camera", "other_eye_absent", "review")
_SHOWN = (
    *("id", "revision", "file", "patient", "eye", "date", "date_guessed", "camera", "name"),
    "blinded",
)


def visit_view(record: Transaction, number: int) -> dict[str, Any]:
    recorded = record.visit(number)
    summary = summary_of(recorded)
    pairs = sorted(recorded.pairs(), key=lambda pair: pair[0].id)
    bearing = record.bearing_on(recorded.entries) if summary.held else []
    linked = {each.visit: {"id": each.visit, "patient": each.patient} for each in bearing}
    return vars(summary) | {
        "id": number,
        "items": [_item(entry, each, record.history(entry.id)) for entry, each in pairs],
        "others": [other for other in other_visits(record, summary) if other["id"] != number],
        "doubts": recorded.doubts,
        "linked": list(linked.values()),  # where the other side of a doubt is filed
    }


def _item(entry: Entry, photograph: Photograph, history: list[Event]) -> dict[str, Any]:
    events = [vars(event) | {"old": _told(event.old), "new": _told(event.new)} for event in history]
    return {key: getattr(entry, key) for key in _SHOWN} | {
        "status": entry.result.status,
        "reason": None if entry.blinded else entry.answer.decision.reason,
        "quality": entry.result.quality,
        "model": entry.result.model,
        "answer": None if entry.blinded else _answer(entry),
        "doubt": photograph.doubt,
        "review": entry.review and vars(entry.review),
        "history": [event for event in events if _is_news(event)],
    }


def _answer(entry: Entry) -> dict[str, Any]:
    """The first model's figures, with the decision of all."""
    together = entry.answer.decision
    return {key: getattr(entry.result, key) for key in _ANSWER} | {
        "decision": together.kind,
        "urgent": together.urgent,
        "others": [{key: getattr(r, key) for key in _OTHER_ANSWER} for r in entry.other_results],
        "other_referral": next((decision.reason for decision in other_referrals(entry)), None),
    }


def _told(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key in _TOLD}


def _is_news(event: dict[str, Any]) -> bool:
    """False for the server's own bookkeeping."""
    if event["kind"] == "migrated":
        reviews = [event[side].get("review") or {} for side in ("old", "new")]
        return any(reviews[0].get(key) != reviews[1].get(key) for key in ("decision", "urgent"))
    return event["kind"] != "named" or bool(event["grader"] or event["new"])
