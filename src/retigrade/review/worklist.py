"""The visits in the order in which graders should see them."""

import json
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field

from retigrade.review.summary import ORDER, Outcome, Summary
from retigrade.review.transaction import Transaction
from retigrade.review.visits import patient_key


class Search(BaseModel):
    text: str = Field("", max_length=200)  # part of a patient's id, a file's name or a camera
    state: Literal["open", "done", "all"] = "open"
    outcome: Outcome | None = None
    since: date | None = None
    until: date | None = None
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(50, ge=1, le=200)


def worklist(record: Transaction, search: Search) -> dict[str, Any]:
    wanted = {
        "instr(words, ?)": search.text.strip().casefold() or None,
        "done = ?": {"open": 0, "done": 1, "all": None}[search.state],
        "outcome = ?": search.outcome,
        "last_date >= ?": search.since and search.since.isoformat(),
        "date <= ?": search.until and search.until.isoformat(),
    }
    given = {condition: value for condition, value in wanted.items() if value is not None}
    matches = f"visits INDEXED BY visits_in_order WHERE {' AND '.join(given) or 'true'}"
    values, database = list(given.values()), record.database
    rows = database.execute(
        f"SELECT id, summary FROM {matches} ORDER BY rank, p_refer DESC, date, id LIMIT ? OFFSET ?",
        (*values, search.limit, search.offset),
    ).fetchall()
    total = len(rows)
    if search.offset or total == search.limit:  # else the search has seen them all already
        (total,) = database.execute(f"SELECT count(*) FROM {matches}", values).fetchone()
    to_review = database.execute("SELECT outcome, count(*) FROM visits WHERE done = 0 GROUP BY 1")
    return {
        "visits": [{"id": visit} | json.loads(summary) for visit, summary in rows],
        "total": total,
        "open": dict.fromkeys(ORDER, 0) | dict(to_review),
    }


def other_visits(record: Transaction, summary: Summary) -> list[dict[str, Any]]:
    """All visits of the same patient, the latest first."""
    if summary.patient is None:
        return []
    query = "SELECT id, summary FROM visits WHERE filed_under = ? ORDER BY date DESC, id DESC"
    rows = record.database.execute(query, (patient_key(summary.patient),))
    visits = [{"id": visit} | json.loads(row) for visit, row in rows]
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
