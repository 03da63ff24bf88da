"""Whose eye a file shows: from a roster, from a pattern for its name, or from its own tags."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from retigrade.errors import RetigradeError, listing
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
    tags: dict[str, Tags]  # by file
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    expected: list[Tags] = field(default_factory=list)  # roster rows whose file was not found


def identify(
    files: Sequence[str], roster: Path | None = None, pattern: str | None = None
) -> Identities:
    """What a roster or pattern says goes before a file's own tags."""
    if roster and pattern:
        raise RetigradeError("--roster and --pattern both name the patients. Give one of them.")
    pictures = [file for file in files if is_picture(Path(file))]
    own = {file: read_tags(Path(file)) for file in pictures}
    told, source = Identities({}), f"the roster {roster}" if roster else f"--pattern {pattern}"
    if roster:
        told = _from_roster(pictures, roster)
    elif pattern:
        told = _from_pattern(pictures, pattern)
    disputed = []
    for file, tags in told.tags.items():
        given = {key: value for key, value in vars(tags).items() if value}
        if (tagged := own[file].patient) and lookalike_key(tagged) == lookalike_key(
            tags.patient or "?"
        ):
            given["patient"] = tagged  # which has kept its leading zeros
        if any(getattr(own[file], key) not in (None, value) for key, value in given.items()):
            disputed.append(f"{file}: its tags say {own[file].patient}, {own[file].eye}")
        own[file] = replace(own[file], **given)
    spellings = defaultdict(set)
    for tags in own.values():
        if tags.patient:
            spellings[lookalike_key(tags.patient)].add(tags.patient)
    doubts = {
        f"These pictures get no patient from {source}": [
            file for file in pictures if (roster or pattern) and not own[file].patient
        ],
        f"These files disagree with {source}, which was followed": disputed,
        "These ids are listed as different patients. If they are one, spell them alike": [
            " and ".join(sorted(alike)) for alike in spellings.values() if len(alike) > 1
        ],
    }
    told.warnings.extend(f"{doubt}:{listing(lines)}" for doubt, lines in doubts.items() if lines)
    return replace(told, tags=own)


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
    with_folders = any(index.has_folder_of(row.cells[columns["image"]]) for row in table.rows)
    for row in table.rows:
        cells = {role: row.cells[place] for role, place in columns.items()}
        tags = Tags(cells["patient"] or None, parse_eye(cells.get("eye", "")))
        # `P2/left.jpg` must never be taken for `P1/left.jpg`.
        *folders, name = PureWindowsPath(cells["image"]).parts or [""]
        by_folder = cells["patient"] in folders and cells["patient"] not in name
        found = [as_typed[file] for file in index.find(cells["image"], with_folders or by_folder)]
        if any(row.cells[len(table.header) :]):
            faults.append(f"row {row.number}: it has more cells than the header")
        elif cells.get("eye") and not tags.eye:
            faults.append(f"row {row.number}: '{cells['eye']}' is not left, right, L, R, OS or OD")
        elif len(found) > 1:
            faults.append(f"row {row.number}: '{cells['image']}' could be {found[0]} or {found[1]}")
        elif not found:
            absent.append(f"row {row.number}: '{cells['image']}'")
            told.expected.append(tags)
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
