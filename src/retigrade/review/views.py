"""A visit as one grader's page gets it. What is withheld from that grader is left out here."""

from typing import Any

from retigrade.grading import Photograph
from retigrade.retina.fingerprint import is_copy
from retigrade.review.entry import Entry
from retigrade.review.readings import Stage, awaited, is_withheld, place_of
from retigrade.review.summary import shown_to, summary_of
from retigrade.review.transaction import Event, Transaction
from retigrade.review.verdicts import other_referrals
from retigrade.review.visits import RecordedVisit, patient_key
from retigrade.review.worklist import other_visits

_ANSWER = ("label", "probabilities", "p_refer", "decision", "urgent")
_OTHER_ANSWER = ("model", "label", "p_refer", "decision", "urgent", "reason")
_TOLD = (
    *("patient", "eye", "date", "date_guessed", "camera", "other_eye_absent", "review"),
    *("reviews", "set_aside"),
)
_SHOWN = ("id", "revision", "file", "patient", "eye", "date", "date_guessed", "camera", "name")
_EARLIER_VISITS = 5


def visit_view(record: Transaction, number: int, viewer: str | None = None) -> dict[str, Any]:
    recorded = record.visit(number)
    summary, stages = summary_of(recorded), awaited(recorded)
    items = [
        _item(entry, photograph, stages.get(entry.id), viewer, record.history(entry.id))
        | {"copy_of": _original(entry, recorded)}
        for entry, photograph in sorted(recorded.pairs(), key=lambda pair: pair[0].id)
    ]
    bearing = record.bearing_on(recorded.entries) if summary.held else []
    linked = {each.visit: {"id": each.visit, "patient": each.patient} for each in bearing}
    others = [other for other in other_visits(record, summary, viewer) if other["id"] != number]
    earlier = [other for other in others if other["date"] <= summary.date][:_EARLIER_VISITS]
    aside = record.entries("aside_under = ?", summary.patient and patient_key(summary.patient))
    shown = shown_to(summary, viewer)
    return vars(shown) | {
        "id": number,
        "unfinished": shown.unfinished,
        "items": items,
        "others": others,
        "earlier": [each for other in earlier for each in _earlier(record, other)],
        "aside": [aside_view(record, each) for each in aside if each.patient == summary.patient],
        "linked": list(linked.values()),  # where the other side of a doubt is filed
    }


def aside_view(record: Transaction, entry: Entry) -> dict[str, Any]:
    event = next(each for each in reversed(record.history(entry.id)) if each.kind == "aside")
    told = {"reason": entry.set_aside, "grader": event.grader, "at": event.at}
    return {key: getattr(entry, key) for key in _SHOWN} | told


def _item(
    entry: Entry, photograph: Photograph, stage: Stage | None, viewer: str | None, past: list[Event]
) -> dict[str, Any]:
    """An arbiter sees both readings, and a second reader none."""
    withheld, place = is_withheld(entry, stage, viewer), place_of(entry, viewer)
    past = [event for event in past if not (withheld and {"review", "reviews"} & set(event.new))]
    events = [vars(event) | {"old": _told(event.old), "new": _told(event.new)} for event in past]
    readings = () if withheld and stage == "second" else entry.readings
    return {key: getattr(entry, key) for key in _SHOWN} | {
        "blinded": withheld,
        "awaits": stage,
        "status": entry.result.status,
        "reason": None if withheld else entry.answer.decision.reason,
        "quality": entry.result.quality,
        "model": entry.result.model,
        "answer": None if withheld else _answer(entry),
        "doubt": photograph.doubt,
        "review": vars(entry.review) if entry.review and not withheld else None,
        "readings": [vars(each) for each in readings],
        "own": None if place is None else vars(entry.readings[place]),
        "history": [event for event in events if _is_news(event)],
    }


def _answer(entry: Entry) -> dict[str, Any]:
    """The first model's figures, with the decision of all."""
    together = entry.answer.decision
    return {key: getattr(entry.result, key) for key in _ANSWER} | {
        "decision": together.kind,
        "urgent": together.urgent,
        "signs": entry.signs,
        "others": [{key: getattr(r, key) for key in _OTHER_ANSWER} for r in entry.other_results],
        "other_referral": next((decision.reason for decision in other_referrals(entry)), None),
    }


def _original(entry: Entry, recorded: RecordedVisit) -> str | None:
    """The name of an earlier photograph of this visit that shows the same picture."""
    earlier = (each for each in recorded.entries if each.id < entry.id and each.answer.graded)
    return next((e.name for e in earlier if is_copy(e.fingerprint, entry.fingerprint)), None)


def _earlier(record: Transaction, visit: dict[str, Any]) -> list[dict[str, Any]]:
    """A visit's photographs with the graders' word, those that were graded first."""
    withheld = visit["outcome"] == visit["awaits"]
    entries = record.entries("visit = ?", visit["id"])
    return [
        {key: getattr(entry, key) for key in _SHOWN}
        | {"review": vars(entry.review) if entry.review and not withheld else None}
        for entry in sorted(entries, key=lambda each: (not each.photograph().graded, -each.id))
    ]


def _told(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key in _TOLD}


def _is_news(event: dict[str, Any]) -> bool:
    """False for the server's own bookkeeping."""
    if event["kind"] == "migrated":
        reviews = [event[side].get("review") or {} for side in ("old", "new")]
        return any(reviews[0].get(key) != reviews[1].get(key) for key in ("decision", "urgent"))
    return event["kind"] != "named" or bool(event["grader"] or event["new"])
