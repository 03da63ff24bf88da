"""Whose eye a file shows: from its own tags, and from a roster or a pattern for its name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from retigrade.errors import RetigradeError, listing
from retigrade.grading.appointments import AppointmentList, Missed
from retigrade.grading.details import joined
from retigrade.grading.pattern import read_names
from retigrade.grading.photograph import Dispute, Photograph
from retigrade.grading.roster import read_roster
from retigrade.photos import Patient, Tags, is_picture, lookalike_key, read_tags


@dataclass(frozen=True)
class Identities:
    tags: dict[str, Tags]  # by file, for every picture
    disputes: dict[str, Dispute] = field(default_factory=dict)
    missing: list[tuple[str, Tags]] = field(default_factory=list)  # a table's rows without a file
    listed: dict[str, str] = field(default_factory=dict)  # the patients that a roster gave, by file
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cells: dict[str, dict[str, str]] = field(default_factory=dict)  # a roster's others, by file
    appointments: AppointmentList = field(default_factory=AppointmentList)
    missed: list[Missed] = field(default_factory=list)  # if the roster names no file

    def cells_of(
        self, photographs: Sequence[Photograph], day: str | None, patient: Patient | None = None
    ) -> dict[str, str]:
        """The roster's other columns. A photograph may have kept an earlier roster's patient."""
        own = [p for p in photographs if p.path in self.cells]
        if rows := [self.cells[p.path] for p in own if self.listed.get(p.path) == p.tags.patient]:
            return joined(rows)
        tags = max((each.tags for each in photographs), key=lambda each: bool(each.birth_date))
        return self.appointments.cells_for(replace(tags, date=day), patient)


def identify(
    files: Sequence[str], roster: Path | None = None, pattern: str | None = None
) -> Identities:
    """A roster or pattern names a file. Where the file's own tags differ, that is a dispute."""
    own = {file: read_tags(Path(file)) for file in files if is_picture(Path(file))}
    read = read_roster(roster, list(own)) if roster else None
    notes, warnings = (list(read.notes), list(read.warnings)) if read else ([], [])
    if read and read.names_files:
        if pattern:
            raise RetigradeError("--roster and --pattern both name the patients. Give one of them.")
        missing = [(name, tags) for name, tags in read.missing if tags.patient]
        found = file_under(own, read.tags, missing, "the roster")
        listed = {file: patient for file in read.tags if (patient := found.tags[file].patient)}
        found, source = replace(found, listed=listed, cells=read.cells), f"the roster {roster}"
    elif pattern:
        told = read_names(pattern, list(own), notes.append)
        found, source = file_under(own, told, [], "the file's name"), f"--pattern {pattern}"
    elif read:
        found, source = Identities(own), f"their tags, and {roster} names no file"
    else:
        return Identities(own)
    if read:
        appointments = AppointmentList(read.appointments)
        missed = [] if read.names_files else appointments.missed(found.tags.values())
        found = replace(found, appointments=appointments, missed=missed)
    if nameless := [file for file, tags in found.tags.items() if not tags.patient]:
        warnings.append(f"These pictures get no patient from {source}:{listing(nameless)}")
    if absent := [f"{each.appointment.patient}: {each.reason}" for each in found.missed]:
        warnings.append(f"These appointments of {roster} have no photograph:{listing(absent)}")
    if disputed := [f"{file}: {dispute.reason}" for file, dispute in found.disputes.items()]:
        warnings.append(f"These files clear nobody until they are named right:{listing(disputed)}")
    return replace(found, notes=notes, warnings=warnings)


def file_under(
    own: Mapping[str, Tags],
    told: Mapping[str, Tags],
    missing: Sequence[tuple[str, Tags]],
    source: str,
) -> Identities:
    """Join the files' `own` tags with what `source` tells of them, and of its `missing` files."""
    tagged_ids = _tagged_ids(own, told)

    def with_tagged_id(tags: Tags) -> Tags:
        return replace(tags, patient=tagged_ids.get(tags.patient, tags.patient))

    tags, disputes = dict(own), {}
    for file, given in told.items():
        tags[file], dispute = reconcile(own[file], with_tagged_id(given), source)
        if dispute:
            disputes[file] = dispute
    # A missing photograph belongs with the latest one that the same source has for its patient.
    by_date = sorted((tags[file] for file in told), key=lambda each: each.date or "")
    latest = {each.patient: each for each in by_date if each.patient}
    dated = []
    for name, given in missing:
        row = with_tagged_id(given)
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
    if own.birth_date and told.birth_date and own.birth_date != told.birth_date:
        differences.append((f"the birth date {told.birth_date}", own.birth_date))
    tags = replace(own, **{key: value for key, value in vars(told).items() if value})
    if not differences:
        return tags, None
    given, tagged = (" and ".join(side) for side in zip(*differences, strict=True))
    return tags, Dispute(f"{source} gives {given}, but the file's tags give {tagged}", other)


def _tagged_ids(own: Mapping[str, Tags], told: Mapping[str, Tags]) -> dict[str | None, str]:
    """A roster's 417 is 00417 in all its rows, if the tags of its files say so and nothing else."""
    found = defaultdict(set)
    for file, given in told.items():
        tagged = own[file].patient
        if tagged and given.patient and lookalike_key(tagged) == lookalike_key(given.patient):
            found[given.patient].add(tagged)
    return {typed: tagged.pop() for typed, tagged in found.items() if len(tagged) == 1}
