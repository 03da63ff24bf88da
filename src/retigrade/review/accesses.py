"""The record of who signed in, and who opened or exported what."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from retigrade.review.callers import Caller
from retigrade.review.entry import Entry
from retigrade.review.transaction import Transaction, now
from retigrade.tables import write_table

_COLUMNS = ("at", "who", "means", "what", "visit", "patient")
# An open page asks for these again and again, and gets one row in so much time.
_WATCHED = {"worklist", "visit", "picture", "appointments", "set aside"}
_AGAIN_AFTER = timedelta(minutes=10)


def is_noted(record: Transaction, who: Caller, what: str, visit: int | None) -> bool:
    """Not if the visit has gained a photograph since."""
    if what not in _WATCHED:
        return False
    since = (datetime.now(UTC) - _AGAIN_AFTER).isoformat(timespec="seconds")
    found = record.database.execute(
        "SELECT 1 FROM accesses WHERE visit IS :visit AND who IS :who AND at > :since "
        "AND means = :means AND what = :what "
        "AND event >= (SELECT coalesce(max(arrival), 0) FROM photographs WHERE visit = :visit)",
        {"visit": visit, "who": who.name, "since": since, "means": who.means, "what": what},
    )
    return found.fetchone() is not None


def note(record: Transaction, who: Caller, what: str, visit: int | None) -> None:
    record.database.execute(
        "INSERT INTO accesses VALUES (NULL, ?, ?, ?, ?, ?, "
        "(SELECT json_extract(summary, '$.patient') FROM visits WHERE id = ?), ?)",
        (now(), who.name, who.means, what, visit, visit, record.last_event()),
    )


def has_seen_answer(record: Transaction, grader: str, entry: Entry) -> bool:
    """Whether a further reader had the visit open before it was withheld, or read its result."""
    found = record.database.execute(
        """
        SELECT 1 FROM accesses WHERE visit = :visit AND who = :who AND event >= :arrival AND (
            what IN ('letter', 'report') OR what = 'visit' AND event < (
                SELECT max(first) FROM (
                    SELECT min(events.id) AS first
                    FROM photographs JOIN events ON photograph = photographs.id
                    WHERE visit = :visit AND kind = 'reviewed' GROUP BY photograph
                )
            )
        )
        """,
        {"visit": entry.visit, "who": grader, "arrival": entry.arrival},
    )
    return found.fetchone() is not None


def export_accesses(record: Transaction, output: Path) -> None:
    rows = record.database.execute(f"SELECT {', '.join(_COLUMNS)} FROM accesses ORDER BY id")
    table = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    write_table(output, table, list(_COLUMNS), byte_order_mark=True)
