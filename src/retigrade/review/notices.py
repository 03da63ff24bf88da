"""What needs attention. Each line is found anew from how things stand, so a mended one is gone."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from retigrade.review.entry import printable
from retigrade.review.transaction import Transaction, now

CLUTTER = "These files are no pictures, and were skipped"
REFUSED = "These files were refused"

_OF_VISITS = {
    "These visits are held until a grader says whose photographs they are": "held",
    "These photographs have no patient": "filed_under GLOB 'photograph *'",
}


@dataclass(frozen=True)
class Notice:
    heading: str
    name: str = ""  # of a file
    why: str = ""


def note_refusal(record: Transaction, name: str, why: str) -> None:
    row = (printable(name), printable(why), now())
    record.database.execute("REPLACE INTO refusals VALUES (?, ?, ?)", row)


def dismiss(record: Transaction, heading: str, names: Sequence[str]) -> None:
    """Only for the two kinds of line that nothing else would end."""
    rows = [(printable(name),) for name in names]
    if heading == REFUSED:
        record.database.executemany("DELETE FROM refusals WHERE name = ?", rows)
    elif heading == CLUTTER:
        record.database.executemany("REPLACE INTO known_clutter VALUES (?)", rows)


def attention(
    record: Transaction, live: Iterable[Notice], why_unnamed: Mapping[str, str], most: int
) -> list[dict[str, Any]]:
    """For each heading, the count and the first `most` lines."""
    database = record.database
    known = {name for (name,) in database.execute("SELECT name FROM known_clutter")}
    refusals = database.execute("SELECT name, why FROM refusals ORDER BY at DESC, name")
    notices = defaultdict(list)
    for notice in (*live, *(Notice(REFUSED, *row) for row in refusals)):
        if notice.heading != CLUTTER or printable(notice.name) not in known:
            notices[notice.heading].append(notice)
    groups = [
        _group(heading, len(own), [_line(each.name, each.why) for each in own[:most]])
        for heading, own in notices.items()
    ]
    for heading, condition in _OF_VISITS.items():
        (count,) = database.execute(f"SELECT count(*) FROM visits WHERE {condition}").fetchone()
        lines = []
        query = f"SELECT id, summary FROM visits WHERE {condition} LIMIT ?"
        for visit, stored in database.execute(query, (most,)):
            summary = json.loads(stored)
            why = "; ".join(summary["doubts"]) or why_unnamed.get(summary["name"], "")
            lines.append(_line(summary["patient"] or summary["name"], why, visit))
        if count:
            groups.append(_group(heading, count, lines))
    return groups


def _group(heading: str, count: int, lines: list[dict[str, Any]]) -> dict[str, Any]:
    dismissible = heading in (CLUTTER, REFUSED)
    return {"heading": heading, "count": count, "lines": lines, "dismissible": dismissible}


def _line(name: str, why: str, visit: int | None = None) -> dict[str, Any]:
    return {"name": printable(name), "why": printable(why), "visit": visit}
