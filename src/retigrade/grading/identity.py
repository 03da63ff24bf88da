"""Whose eye a file shows: from its own tags, and from a roster or a pattern for its name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from retigrade.errors import RetigradeError, listing
from retigrade.grading.pattern import read_names
from retigrade.grading.photograph import Dispute
from retigrade.grading.roster import read_roster
from retigrade.photos import Tags, is_picture, lookalike_key, read_tags


@dataclass(frozen=True)
class Identities:
    tags: dict[str, Tags]  # by file, for every picture
    disputes: dict[str, Dispute] = field(default_factory=dict)
    missing: list[tuple[str, Tags]] = field(default_factory=list)  # a table's rows without a file
    listed: dict[str, str] = field(default_factory=dict)  # the patients that a roster gave, by file
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def identify(
    files: Sequence[str], roster: Path | None = None, pattern: str | None = None
) -> Identities:
    """A roster or pattern names a file. Where the file's own tags differ, that is a dispute."""
    if roster and pattern:
        raise RetigradeError("--roster and --pattern both name the patients. Give one of them.")
    own = {file: read_tags(Path(file)) for file in files if is_picture(Path(file))}
    notes: list[str] = []
    if roster:
        read = read_roster(roster, list(own))
        missing = [(name, tags) for name, tags in read.missing if tags.patient]
        found = file_under(own, read.tags, missing, "the roster")
        listed = {file: patient for file in read.tags if (patient := found.tags[file].patient)}
        found = replace(found, listed=listed, notes=read.notes, warnings=read.warnings)
    elif pattern:
        told = read_names(pattern, list(own), notes.append)
        found = replace(file_under(own, told, [], "the file's name"), notes=notes)
    else:
        return Identities(own)
    warnings = list(found.warnings)
    if nameless := [file for file, tags in found.tags.items() if not tags.patient]:
        source = f"the roster {roster}" if roster else f"--pattern {pattern}"
        warnings.append(f"These pictures get no patient from {source}:{listing(nameless)}")
    if disputed := [f"{file}: {dispute.reason}" for file, dispute in found.disputes.items()]:
        warnings.append(f"These files clear nobody until they are named right:{listing(disputed)}")
    return replace(found, warnings=warnings)


def file_under(
    own: Mapping[str, Tags],
    told: Mapping[str, Tags],
    missing: Sequence[tuple[str, Tags]],
    source: str,
) -> Identities:
    """Join the files' `own` tags with what `source` tells of them, and of its `missing` files."""
    spellings = _spellings(own, told)

    def respelt(tags: Tags) -> Tags:
        return replace(tags, patient=spellings.get(tags.patient, tags.patient))

    tags, disputes = dict(own), {}
    for file, given in told.items():
        tags[file], dispute = reconcile(own[file], respelt(given), source)
        if dispute:
            disputes[file] = dispute
    # A missing photograph belongs with the latest one that the same source has for its patient.
    by_date = sorted((tags[file] for file in told), key=lambda each: each.date or "")
    latest = {each.patient: each for each in by_date if each.patient}
    dated = []
    for name, given in missing:
        row = respelt(given)
        fellow = latest.get(row.patient or "", row)
        dated.append((name, replace(fellow, eye=row.eye, date=row.date or fellow.date)))
    return Identities(tags, disputes, dated)


def reconcile(own: Tags, told: Tags, source: str) -> tuple[Tags, Dispute | None]:
    """The file is filed as `source` tells, but it clears nobody if its own tags say otherwise."""
    other = None
    differences = []
    if own.patient and told.patient:
        if lookalike_key(own.patient) == lookalike_key(told.patient):
            told = replace(told, patient=own.patient)  # no spreadsheet has touched that one
        else:
            other = own.patient
            differences.append((f"patient {told.patient}", f"patient {other}"))
            own = replace(own, issuer=None, birth_date=None)
    if own.eye and told.eye and own.eye != told.eye:
        differences.append((f"the {told.eye} eye", f"the {own.eye} eye"))
    if own.date and told.date and own.date != told.date:
        differences.append((told.date, own.date))
    tags = replace(own, **{key: value for key, value in vars(told).items() if value})
    if not differences:
        return tags, None
    given, tagged = (" and ".join(side) for side in zip(*differences, strict=True))
    return tags, Dispute(f"{source} gives {given}, but the file's tags give {tagged}", other)


def _spellings(own: Mapping[str, Tags], told: Mapping[str, Tags]) -> dict[str | None, str]:
    """A roster's 417 is 00417 in all its rows, if the tags of its files say so and nothing else."""
    found = defaultdict(set)
    for file, given in told.items():
        tagged = own[file].patient
        if tagged and given.patient and lookalike_key(tagged) == lookalike_key(given.patient):
            found[given.patient].add(tagged)
    return {typed: tagged.pop() for typed, tagged in found.items() if len(tagged) == 1}
