"""Whose eye a file shows: from its own tags, and from a roster or a pattern for its name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from retigrade.errors import RetigradeError, listing
from retigrade.grading.photograph import Dispute
from retigrade.photos import (
    EYE_WORDS,
    PhotoIndex,
    Tags,
    is_picture,
    lookalike_key,
    parse_eye,
    read_tags,
)
from retigrade.tables import columns_for, find_roles, missing_column, read_table


@dataclass(frozen=True)
class Identities:
    tags: dict[str, Tags]  # by file, for every picture
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    missing: list[tuple[str, Tags]] = field(default_factory=list)  # roster rows without a file
    disputes: dict[str, Dispute] = field(default_factory=dict)
    listed: dict[str, str] = field(default_factory=dict)  # the patients that a roster gave, by file


def identify(
    files: Sequence[str], roster: Path | None = None, pattern: str | None = None
) -> Identities:
    """A roster or pattern names a file. Where the file's own tags differ, that is a dispute."""
    if roster and pattern:
        raise RetigradeError("--roster and --pattern both name the patients. Give one of them.")
    own = {file: read_tags(Path(file)) for file in files if is_picture(Path(file))}
    if roster:
        told, source = _from_roster(list(own), roster), "the roster"
    elif pattern:
        told, source = _from_pattern(list(own), pattern), "the file's name"
    else:
        return Identities(own)
    spellings = _spellings(own, told.tags)

    def respelt(tags: Tags) -> Tags:
        return replace(tags, patient=spellings.get(tags.patient, tags.patient))

    tags, disputes = dict(own), {}
    for file, given in told.tags.items():
        tags[file], dispute = reconcile(own[file], respelt(given), source)
        if dispute:
            disputes[file] = dispute
    warnings = list(told.warnings)
    if nameless := [file for file in tags if not tags[file].patient]:
        giver = f"the roster {roster}" if roster else f"--pattern {pattern}"
        warnings.append(f"These pictures get no patient from {giver}:{listing(nameless)}")
    if disputes:
        lines = [f"{file}: {dispute.reason}" for file, dispute in disputes.items()]
        warnings.append(f"These files clear nobody until their names are mended:{listing(lines)}")
    listed = {file: patient for file in told.tags if roster and (patient := tags[file].patient)}
    missing = _dated([(name, respelt(row)) for name, row in told.missing], tags, listed)
    return Identities(tags, told.notes, warnings, missing, disputes, listed)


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


def _dated(
    missing: Sequence[tuple[str, Tags]], tags: Mapping[str, Tags], listed: Mapping[str, str]
) -> list[tuple[str, Tags]]:
    """A missing photograph belongs with the latest that the roster lists for its patient."""
    latest = {listed[file]: tags[file] for file in sorted(listed, key=lambda f: tags[f].date or "")}
    dated = []
    for name, row in missing:
        if row.patient:
            fellow = latest.get(row.patient, row)
            dated.append((name, replace(fellow, eye=row.eye, date=row.date or fellow.date)))
    return dated


def _from_roster(files: Sequence[str], path: Path) -> Identities:
    roles = ("image", "patient", "eye")
    table = read_table(path, lambda row: sum(bool(columns_for(row, role)) for role in roles))
    columns = find_roles(path, table.header, roles)
    for role in roles[:2]:
        if role not in columns:
            raise missing_column(path, table.header, [role], f"Name that column '{role}'.")
    taken = ", ".join(f"'{table.header[place]}' as {role}" for role, place in columns.items())
    index, as_typed = PhotoIndex(Path(), files), {Path(file): file for file in files}
    told, faults, absent = Identities({}, [f"{path}: took {taken}."]), [], []
    for row in table.rows:
        cells = {role: row.cells[place] for role, place in columns.items()}
        tags = Tags(cells["patient"] or None, parse_eye(cells.get("eye", "")))
        # `P2/left.jpg` must never be taken for `P1/left.jpg`.
        *folders, name = PureWindowsPath(cells["image"]).parts or [""]
        by_folder = cells["patient"] in folders and cells["patient"] not in name
        found = [as_typed[file] for file in index.find(cells["image"])]
        if any(row.cells[len(table.header) :]):
            faults.append(f"row {row.number}: it has more cells than the header")
        elif cells.get("eye") and not tags.eye:
            faults.append(f"row {row.number}: '{cells['eye']}' is not left, right, L, R, OS or OD")
        elif len(found) > 1:
            faults.append(f"row {row.number}: '{cells['image']}' could be {found[0]} or {found[1]}")
        elif not found:
            absent.append(f"row {row.number}: '{cells['image']}'")
            told.missing.append((cells["image"], tags))
        elif told.tags.setdefault(found[0], tags) != tags:
            faults.append(
                f"row {row.number}: an earlier row gives {found[0]} another patient or eye"
            )
    if faults:
        raise RetigradeError(
            f"{path} cannot be used:{listing(faults)}\n"
            "Give each photograph one row, with its folder and extension if its name recurs."
        )
    if absent:
        told.warnings.append(
            f"{path} lists {len(absent)} photographs that were not found:{listing(absent)}"
        )
    return told


def _from_pattern(files: Sequence[str], pattern: str) -> Identities:
    """A name that the pattern can split in two ways is an error."""
    readings = [_compile(pattern, any_text) for any_text in ("[^/]+?", "[^/]+")]
    told, twofold = Identities({}), []
    for file in files:
        path = Path(file).absolute()
        names = (path.with_suffix("").as_posix(), path.as_posix())
        for name in names:
            if matches := [match for reading in readings if (match := reading.search(name))]:
                fields = [match.groupdict() for match in matches]
                found = {Tags(f.get("patient"), parse_eye(f.get("eye", ""))) for f in fields}
                if len(found) == 1:
                    told.tags[file] = found.pop()
                else:
                    twofold.append(f"{file}: {' or '.join(sorted(str(t.patient) for t in found))}")
                break
    if twofold:
        raise RetigradeError(
            f"--pattern {pattern} can read these names in two ways:{listing(twofold)}\n"
            "Give each part of the name a field of its own, or use --roster."
        )
    if files and not told.tags:
        raise RetigradeError(
            f"--pattern {pattern} matches no file, such as {files[0]}. It must cover the whole "
            "name; use a field such as {shot} for any other part."
        )
    return told


def _compile(pattern: str, any_text: str) -> re.Pattern[str]:
    parts = re.split(r"\{(\w*)\}", pattern.replace("\\", "/"))
    names = [name.casefold() for name in parts[1::2]]
    counts = [names.count("patient"), names.count("eye")]
    if max(counts) != 1 or re.search("[{}]", "".join(parts[::2])):
        raise RetigradeError(
            f"--pattern {pattern} needs {{patient}}, {{eye}} or both, once each, as in "
            "'{patient}_{eye}'."
        )
    eyes = "|".join(sorted(EYE_WORDS, key=len, reverse=True))
    known = {"patient": f"(?P<patient>{any_text})", "eye": f"(?P<eye>{eyes})"}
    after = names.index("eye") * 2 + 2 if "eye" in names else None
    if after and not parts[after]:
        known["eye"] += "(?![a-z])"  # `retake` is no right eye
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [known.get(name, any_text.replace("+", "*")) for name in names]
    return re.compile(f"/{''.join(parts)}$", re.IGNORECASE)
