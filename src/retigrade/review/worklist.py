"""The visits in the order in which graders should see them."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field

from retigrade.review.readings import reader_key
from retigrade.review.summary import ORDER, Outcome, Summary, shown_to
from retigrade.review.transaction import Transaction
from retigrade.review.visits import patient_key

_IN_ORDER = "ORDER BY rank, p_refer DESC, date, id"
_STATES = {
    "open": "done = 0",
    "done": "done = 1",
    "owed": "owed = 1",
    "letters": "letter != coalesce((SELECT letter FROM printed WHERE visit = id), '')",
    "all": "true",
}


class Search(BaseModel):
    text: str = Field("", max_length=200)  # part of a patient's id or name, a file or a camera
    state: Literal["open", "done", "owed", "letters", "all"] = "open"
    outcome: Outcome | None = None
    since: date | None = None
    until: date | None = None
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=200)


def worklist(
    record: Transaction, search: Search, viewer: str | None = None, named: Sequence[str] = ()
) -> dict[str, Any]:
    """`named` are the patients whose name holds the search's text."""
    (matches, values), database = _matches(search, search.state, named), record.database
    rows = database.execute(
        f"SELECT id, summary FROM {matches} {_IN_ORDER} LIMIT ? OFFSET ?",
        (*values, search.limit, search.offset),
    ).fetchall()
    total = len(rows)
    if search.offset or total == search.limit:  # else the search has seen them all already
        (total,) = database.execute(f"SELECT count(*) FROM {matches}", values).fetchone()
    to_review = database.execute("SELECT outcome, count(*) FROM visits WHERE done = 0 GROUP BY 1")
    return {
        "visits": [_row(visit, summary, viewer) for visit, summary in rows],
        "total": total,
        "open": dict.fromkeys(ORDER, 0) | dict(to_review),
        "owed": database.execute("SELECT count(*) FROM visits WHERE owed").fetchone()[0],
    }


def next_visit(
    record: Transaction,
    search: Search,
    grader: str | None,
    passed: Collection[int],
    named: Sequence[str],
) -> int | None:
    """The most pressing one in which this grader has something to do."""
    matches, values = _matches(search, "open", named)
    query = f"SELECT id, done_for FROM {matches} {_IN_ORDER}"
    for visit, done_for in record.database.execute(query, values):
        if visit not in passed and reader_key(grader) not in json.loads(done_for):
            return visit
    return None


def other_visits(record: Transaction, summary: Summary, viewer: str | None) -> list[dict[str, Any]]:
    """All visits of the same patient, the latest first."""
    if summary.patient is None:
        return []
    query = "SELECT id, summary FROM visits WHERE filed_under = ? ORDER BY date DESC, id DESC"
    rows = record.database.execute(query, (patient_key(summary.patient),))
    visits = [_row(visit, stored, viewer) for visit, stored in rows]
    same = ("patient", "issuer", "birth_date")
    return [visit for visit in visits if all(visit[key] == getattr(summary, key) for key in same)]


def namesakes(record: Transaction) -> dict[int | None, dict[str, object]]:
    """By visit, what tells its patient from another with the same id."""
    query = "SELECT id, json_extract(summary, '$.issuer'), json_extract(summary, '$.birth_date')"
    return {
        visit: {"issuer": issuer, "birth_date": birth_date}
        for visit, issuer, birth_date in record.database.execute(f"{query} FROM visits")
        if issuer or birth_date
    }


def note_printed(record: Transaction, letters: Mapping[int, str]) -> None:
    """`Summary.letter` by visit. A letter that has changed since is still to be printed."""
    record.database.executemany("REPLACE INTO printed VALUES (?, ?)", letters.items())


def _matches(search: Search, state: str, named: Sequence[str]) -> tuple[str, list[object]]:
    wanted = {
        "outcome = ?": search.outcome,
        "last_date >= ?": search.since and search.since.isoformat(),
        "date <= ?": search.until and search.until.isoformat(),
    }
    given = {condition: value for condition, value in wanted.items() if value is not None}
    conditions: list[str] = [_STATES[state], *given]
    values: list[object] = list(given.values())
    if text := search.text.strip().casefold():
        of_named = f"SELECT id FROM visits WHERE filed_under IN ({', '.join('?' * len(named))})"
        conditions.append(f"(instr(words, ?) OR id IN ({of_named}))")
        values += [text, *map(patient_key, named)]
    return f"visits INDEXED BY visits_in_order WHERE {' AND '.join(conditions)}", values


def _row(visit: int, stored: str, viewer: str | None) -> dict[str, Any]:
    return {"id": visit} | vars(shown_to(Summary(**json.loads(stored)), viewer))
