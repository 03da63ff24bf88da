"""From version 1 of the record to version 2. Each photograph gains one event, and none is lost."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from retigrade.errors import listing
from retigrade.grading.identity import reconcile
from retigrade.models import Task
from retigrade.photos import Tags, read_tags
from retigrade.review.entry import Entry, Review
from retigrade.review.folder import DROPPED, Folder
from retigrade.review.refusals import NotFoundError
from retigrade.review.transaction import Transaction
from retigrade.review.verdicts import decided
from retigrade.review.visits import filed_under

SET_ASIDE_VERSION_1 = "ALTER TABLE photographs RENAME TO photographs_1; DROP TABLE visits;"


def upgrade(record: Transaction, folder: Folder, task: Task) -> list[str]:
    """Returns notes for whoever starts the server."""
    database, graver, unkept = record.database, [], 0
    files: dict[str, dict[str, str]] = defaultdict(dict)  # by content, as one may have been copied
    visits = defaultdict(list)
    query = "SELECT id, visit, stamp, sha256, state FROM photographs_1"
    for number, visit, stamp, content, state in database.execute(query):
        visits[visit].append(number)
        if (was := json.loads(state))["file"] == "present" and not was["dropped"]:
            files[content][was["path"]] = stamp
    for visit, numbers in visits.items():
        found = []
        for number in numbers:
            _, _, stamp, content, state = database.execute(
                f"{query} WHERE id = ?", (number,)
            ).fetchone()
            entry = _entry(record, number, visit, was := json.loads(state), task)
            if entry.file == "present" and not entry.dropped:
                record.note_file(entry.path, stamp, entry)
            own = None
            with suppress(NotFoundError):
                own = read_tags(file := folder.locate(entry, files[content]))
                entry = _with_picture(entry, file, folder)
            found.append((entry, own, was, stamp))
        # The dates of a visit's files most likely came the same way, also for those now gone.
        guesses = [own.date != entry.date for entry, own, _, _ in found if own]
        for entry, own, was, stamp in found:
            guessed = own.date is None if own else _was_undated(entry, stamp, guesses)
            entry = replace(entry, date_guessed=guessed and not _was_redated(record, entry))
            entry = record.put("migrated", _with_tags(entry, own) if own else entry, was)
            if entry.visit:
                row = (visit, filed_under(entry))
                database.execute("REPLACE INTO visits (id, filed_under) VALUES (?, ?)", row)
            if review := entry.review:
                unkept += entry.kept is None
                if any(
                    was["review"][key] != getattr(review, key) for key in ("decision", "urgent")
                ):
                    graver.append(f"#/visit/{visit}")
    record.find_visits_again()
    database.execute("DROP TABLE photographs_1")
    notes = ["The record has been upgraded to version 2."]
    if unkept:
        notes.append(f"The pictures of {unkept} reviews were not found, so they are not kept.")
    if graver:
        notes.append(
            "In these visits a confirmed grade was graver than its decision, which now follows the "
            f"grade. Open each under the page's address and check its letter:{listing(graver)}"
        )
    return notes


def _entry(
    record: Transaction, number: int, visit: int | None, was: dict[str, Any], task: Task
) -> Entry:
    query = "SELECT id, at, kind, new FROM events WHERE photograph = ? ORDER BY id"
    events = record.database.execute(query, (number,)).fetchall()
    reviews = [
        (event, Review(**said))
        for event, _, kind, new in events
        if kind == "reviewed" and (said := json.loads(new).get("review"))
    ]
    arrival, received, _, _ = events[0]
    entry = Entry.from_fields(
        {key: value for key, value in was.items() if key != "blind_decision"}
        | {"id": number, "arrival": arrival, "visit": visit}
        | {"received": datetime.fromisoformat(received).astimezone().date().isoformat()}
    )
    review = entry.review and decided(entry.review, entry, task)
    return replace(
        entry,
        kept=f"{DROPPED}/{entry.path}" if entry.dropped else None,
        listed="version 1" if entry.patient else None,
        # Referrals were never withheld, so their answers may have been seen.
        sampled=entry.sampled and entry.result.decision == "no_refer",
        review=review,
        retake_asked=reviews[-1][0] if review and review.action == "retake" else None,
        blind_read=next((said for _, said in reviews if said.blinded), None),
    )


def _with_picture(entry: Entry, file: Path, folder: Folder) -> Entry:
    if entry.kept or not entry.review:
        return entry
    return replace(entry, kept=folder.keep(file, entry))


def _with_tags(entry: Entry, own: Tags) -> Entry:
    tags, dispute = reconcile(own, Tags(entry.patient, entry.eye), "the roster or the file's name")
    dispute = None if entry.named_by else dispute
    return replace(entry, issuer=tags.issuer, birth_date=tags.birth_date, dispute=dispute)


def _was_undated(entry: Entry, stamp: str, guesses: list[bool]) -> bool:
    """For a file that is gone. Version 1 gave an undated one the day of its modification."""
    if guesses and entry.visit:
        return all(guesses)
    modified = date.fromtimestamp(int(stamp.split()[1]) / 1e9)
    return entry.camera is None and modified.isoformat() == entry.date


def _was_redated(record: Transaction, entry: Entry) -> bool:
    return any(event.kind == "named" and "date" in event.new for event in record.history(entry.id))
