"""Which entry a file is. A photograph is its content, and a path is only where it lies.

One picture has two entries only while it is filed in two ways. Both visits then show it, and
neither is cleared by it.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import Any, Literal

from retigrade.grading import Result
from retigrade.photos import Tags
from retigrade.review.entry import Claim, Entry, printable
from retigrade.review.folder import Folder
from retigrade.review.naming import Filing
from retigrade.review.transaction import Transaction

# What a changed roster is to the photographs that an earlier one named.
Edition = Literal["correction", "another day", "unclear"]

_NAMES = ("patient", "eye", "date")


@dataclass(frozen=True)
class Arrival:
    """A file as it was just read."""

    path: str
    sha256: str
    filing: Filing
    results: tuple[Result, ...]
    settings: str


def today() -> str:
    return date.today().isoformat()


class Filer:
    def __init__(self, record: Transaction, folder: Folder, sample: float) -> None:
        self._record, self._folder, self._sample = record, folder, sample

    def found(self, arrival: Arrival, stamp: str, roster_written: float = 0) -> Entry:
        """A file of the served folder is new, or has been touched or overwritten."""
        path, record = arrival.path, self._record
        former = record.entry_at(path)
        if former and former.sha256 == arrival.sha256:
            record.note_file(path, stamp, former)
            return self._follow(former, path, arrival.filing, "unclear")
        self.lost([path], "replaced")
        earlier = [e for e in record.last_seen_at(path) if e.sha256 != arrival.sha256]
        for each in earlier:
            if each.claim and each.claim.lapses and each.claim.path == path:
                record.change(each, "named", claim=None, told=None)
        known = record.of_content(arrival.sha256)
        entry = _filed_alike(known, arrival.filing) or self._moved(known)
        if entry is None:
            entry = _new_entry(arrival)
            if earlier and arrival.filing.roster:
                entry = _if_row_is_used(entry, earlier[0], roster_written)
            entry = record.add(replace(entry, sampled=self._draw(entry)))
        elif not entry.dropped and not self._files_that_hold(entry):
            entry = record.change(entry, "found", file="present", path=path)
            entry = self._follow(entry, path, arrival.filing, "unclear")
        elif not _conflicts(entry, arrival.filing.tags):
            entry = self._follow(entry, path, arrival.filing, "unclear")
        record.note_file(path, stamp, entry)
        return entry

    def dropped(self, arrival: Arrival, kept: str) -> Entry:
        """A file was dropped or sent. `kept` is where the record would put its copy."""
        record = self._record
        if entry := _filed_alike(record.of_content(arrival.sha256), arrival.filing):
            entry = record.change(entry, "found", kept=entry.kept or kept)
            if _conflicts(entry, arrival.filing.tags):
                return entry
            return self._follow(entry, arrival.path, arrival.filing, "unclear")
        entry = replace(_new_entry(arrival), dropped=True, kept=kept)
        original = next((each for each in record.copies(entry) if _repeats(entry, each)), None)
        sampled = self._draw(entry) if self._sample else any(record.copies(entry, "blinded"))
        entry = record.add(replace(entry, sampled=sampled))
        if original and (original.kept or self._files_that_hold(original)):
            return record.change(entry, "aside", set_aside=f"a copy of {original.name}")
        return entry

    def lost(self, paths: Sequence[str], how: Literal["removed", "replaced"]) -> None:
        """These paths no longer hold what they did."""
        record = self._record
        numbers = {entry.id: None for path in paths if (entry := record.entry_at(path))}
        for path in paths:
            record.forget_file(path)
        for entry in map(record.entry, numbers):
            files = record.files_of(entry)
            if entry.dropped or entry.merged or entry.path in files:
                continue
            if files:
                record.change(entry, "found", path=min(files))
            else:
                self._merge(record.change(entry, how, file=how))

    def renamed(self, filings: Mapping[str, Filing]) -> None:
        """The roster or the pattern has changed, and says this of files that are on record."""
        record = self._record
        listed = [
            (entry, filing)
            for path, filing in filings.items()
            if filing.roster and (entry := record.entry_at(path)) and entry.listed
        ]
        editions = _editions(listed)
        for path, filing in filings.items():
            if (entry := record.entry_at(path)) is None:
                continue
            differing = _conflicts(entry, filing.tags) if filing.named else []
            # A second file of one picture may get a filing of its own, but not from a new day's
            # roster, which would hand the picture to another patient.
            second = differing and not entry.named_by and self._files_that_hold(entry) - {path}
            if second and (not filing.roster or differing == ["eye"]):
                self._file_apart(entry, path, filing)
            else:
                self._follow(entry, path, filing, editions[entry.received == today()])

    def _files_that_hold(self, entry: Entry) -> set[str]:
        files = self._record.files_of(entry).items()
        return {path for path, stamp in files if self._folder.holds(path, stamp, entry.sha256)}

    def _moved(self, known: Sequence[Entry]) -> Entry | None:
        """The entry that lies nowhere else, so that this is its file under a new name."""
        gone = (each for each in known if not each.dropped and not self._files_that_hold(each))
        return next((each for each in gone if not each.set_aside), None)

    def _file_apart(self, entry: Entry, path: str, filing: Filing) -> None:
        stamp = self._record.files_of(entry)[path]
        self.lost([path], "removed")
        if (apart := _filed_alike(self._record.of_content(entry.sha256), filing, False)) is None:
            arrival = Arrival(path, entry.sha256, filing, entry.results, entry.settings)
            apart = self._record.add(replace(_new_entry(arrival), sampled=entry.blinded))
        elif apart.file != "present":
            apart = self._record.change(apart, "found", file="present", path=path)
        self._record.note_file(path, stamp, apart)

    def _merge(self, gone: Entry) -> None:
        """A picture that was copied to a new name and then deleted has been renamed."""
        record = self._record
        others = (e for e in record.of_content(gone.sha256) if e.id != gone.id and not e.set_aside)
        twins = [each for each in others if record.files_of(each)]
        if gone.set_aside or not twins:
            return
        if not _is_worked_on(gone):
            record.change(gone, "merged", merged=True)
        elif twin := next((e for e in twins if not _is_worked_on(e) and not e.dropped), None):
            for path, stamp in record.files_of(twin).items():
                record.note_file(path, stamp, gone)
            record.change(twin, "merged", merged=True, file="removed")
            entry = record.change(gone, "found", file="present", path=twin.path)
            filing = Filing(twin.told or Tags(), twin.dispute, bool(twin.told), twin.listed)
            self._follow(entry, twin.path, filing, "unclear")

    def _follow(self, entry: Entry, path: str, filing: Filing, edition: Edition) -> Entry:
        """No name is taken away. Where an entry must not follow, the doubt holds its visit."""
        tags = filing.tags
        if entry.named_by:
            return entry
        if edition == "another day" and filing.roster:
            return entry
        differing = _conflicts(entry, tags)
        if differing and not filing.named:
            return entry
        if differing and (entry.review or not _may_follow(entry, filing, differing, edition)):
            claim = _claim(entry, path, filing, differing)
            return self._record.change(entry, "named", told=tags, claim=claim)
        fields: dict[str, Any] = {key: value for key, value in vars(tags).items() if value}
        if tags.date:
            fields["date_guessed"] = False
        if "patient" in differing:
            fields |= {"issuer": tags.issuer, "birth_date": tags.birth_date}
        if differing:
            fields["other_eye_absent"] = False
        if filing.named:
            fields |= {"told": tags, "dispute": filing.dispute}
            fields["listed"] = filing.roster if differing else entry.listed or filing.roster
            claimed = entry.claim and entry.claim.path
            if claimed == path or claimed not in self._files_that_hold(entry):
                fields["claim"] = None
        return self._record.change(entry, "named", **fields)

    def _draw(self, entry: Entry) -> bool:
        """By visit, and before anyone can have seen the answer, also that of a copy."""
        if any(self._record.copies(entry, "blinded")):
            return True
        if any(copy.answer.graded for copy in islice(self._record.copies(entry), 8)):
            return False
        own = self._record.of_patient(entry.patient) if entry.patient else []
        if same_day := [each for each in own if each.date == entry.date]:
            return same_day[0].sampled
        return random.SystemRandom().random() < self._sample


def _new_entry(arrival: Arrival) -> Entry:
    filing = arrival.filing
    fields: dict[str, Any] = vars(filing.tags) | {"date": filing.tags.date or today()}
    return Entry(
        sha256=arrival.sha256,
        path=arrival.path,
        received=today(),
        date_guessed=filing.tags.date is None,
        told=filing.tags if filing.named else None,
        listed=filing.roster,
        dispute=filing.dispute,
        settings=arrival.settings,
        result=arrival.results[0],
        other_results=arrival.results[1:],
        **fields,
    )


def _conflicts(entry: Entry, tags: Tags) -> list[str]:
    """The names that both give, and in which they differ."""
    own = replace(entry.tags, date=None) if entry.date_guessed else entry.tags
    pairs = {name: (getattr(own, name), getattr(tags, name)) for name in _NAMES}
    return [name for name, (one, other) in pairs.items() if one and other and one != other]


def _filed_alike(known: Sequence[Entry], filing: Filing, as_told: bool = True) -> Entry | None:
    """A file whose path says nothing new of a known picture is that picture."""
    agreeing = [entry for entry in known if not _conflicts(entry, filing.tags)]
    told = [entry for entry in known if as_told and entry.told == filing.tags]
    return next(iter(agreeing or told or ([] if filing.named else known)), None)


def _repeats(copy: Entry, original: Entry) -> bool:
    """Whether a picture that was saved anew is filed and decided as its original is."""

    def said(entry: Entry) -> tuple[object, ...]:
        decision = entry.answer.decision
        return entry.patient, entry.eye, entry.date, decision.kind, decision.urgent

    return copy.answer.graded and said(copy) == said(original)


def _is_worked_on(entry: Entry) -> bool:
    return bool(entry.review or entry.named_by or entry.other_eye_absent)


def _editions(listed: Sequence[tuple[Entry, Filing]]) -> dict[bool, Edition]:
    """For the photographs of today (True), and for older ones.

    A correction still agrees on most photographs. Another day's roster agrees on none, as cameras
    restart their counters. With a single patient the two look alike.
    """

    def agrees(entry: Entry, filing: Filing) -> bool:
        return not {"patient", "date"} & set(_conflicts(entry, filing.tags))

    recent = [agrees(entry, filing) for entry, filing in listed if entry.received == today()]
    older = [(entry, filing) for entry, filing in listed if entry.received != today()]
    patients = {entry.patient for entry, _ in older}
    is_new = len(patients) > 1 and not any(agrees(entry, filing) for entry, filing in older)
    return {
        True: "correction" if 2 * sum(recent) > len(recent) else "unclear",
        False: "another day" if is_new else "unclear",
    }


def _may_follow(entry: Entry, filing: Filing, differing: Sequence[str], edition: Edition) -> bool:
    """A file's new name is about this picture. A roster's row may be about another of its name."""
    if not filing.roster or differing == ["eye"] or edition == "correction":
        return True
    return not entry.listed and (entry.received == today() or not filing.dispute)


def _claim(entry: Entry, path: str, filing: Filing, differing: Sequence[str]) -> Claim:
    def in_words(tags: Tags) -> str:
        words = {"patient": f"patient {tags.patient}", "eye": f"the {tags.eye} eye"}
        return " and ".join(words.get(name, str(tags.date)) for name in differing)

    source = "the roster" if filing.roster else "its name"
    reason = (
        f"{printable(path)} is on record for {in_words(entry.tags)}, but {source} now gives "
        f"{in_words(filing.tags)}"
    )
    other = filing.tags.patient if "patient" in differing else None
    return Claim(path, reason, other, lapses=bool(filing.roster))


def _if_row_is_used(entry: Entry, earlier: Entry, roster_written: float) -> Entry:
    """The camera may have restarted its counter before the new day's roster is there.

    The photograph then follows the next roster freely. If it is of another day, it clears nobody
    until then.
    """
    if earlier.patient != entry.patient:
        return entry
    is_old = earlier.listed == entry.listed or str(date.fromtimestamp(roster_written)) < today()
    claim = None
    if is_old and earlier.date != entry.date:
        claim = Claim(
            entry.path,
            f"the roster is older than {entry.name}, and its row for patient {entry.patient} was "
            f"written for the picture of {earlier.date}",
        )
    return replace(entry, listed=None, claim=claim)
