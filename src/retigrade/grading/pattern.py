"""Whose eye a file shows and when, from a pattern for its name."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

from retigrade.errors import RetigradeError, listing
from retigrade.photos import EYE_WORDS, Tags, is_destroyed_id, parse_eye, patient_id
from retigrade.tables import read_dates

# 2026-12-29, 29.12.2026, 20261229 or 29Dec2026, with or without a time.
_DATE = (
    r"(?:\d{4}[-_./ ]\d\d?[-_./ ]\d\d?|\d\d?[-_./ ]\d\d?[-_./ ](?:\d{4}|\d\d)|\d{8}(?:\d{6})?"
    r"|\d\d?[-_. ]?[a-z]{3,9}[-_. ]?(?:\d{4}|\d\d))"
)


def read_names(
    pattern: str, files: Sequence[str], note: Callable[[str], None] | None = None
) -> dict[str, Tags]:
    """The tags of each file that fits. A name that can be split in two ways is an error.

    `note` is told why dates were left out.
    """
    if pattern.startswith("'") and pattern.endswith("'"):
        pattern = pattern[1:-1]  # cmd.exe passes single quotes on
    fields = _split_names(pattern, files)
    if files and not fields:
        raise RetigradeError(
            f"--pattern {pattern} matches no file, such as {files[0]}. It must cover the whole "
            "name; use a field such as {shot} for any other part."
        )
    patients = {file: patient_id(own.get("patient", "")) for file, own in fields.items()}
    if destroyed := [f"{file}: '{p}'" for file, p in patients.items() if p and is_destroyed_id(p)]:
        raise RetigradeError(
            f"--pattern {pattern} finds ids that a spreadsheet destroyed, which different people "
            f"may share:{listing(destroyed)}\nRename these files with the true ids."
        )
    cells = [own.get("date", "") for own in fields.values()]
    dates = read_dates(cells, list(patients.values()), list(fields))
    if dates.matters:
        raise RetigradeError(
            f"--pattern {pattern} cannot tell a patient's visits apart. In {dates.doubt}"
        )
    if dates.doubt and note:
        note(f"--pattern {pattern}: its dates were not used. In {dates.doubt}")
    return {
        file: Tags(patients[file], parse_eye(own.get("eye", "")), day)
        for (file, own), day in zip(fields.items(), dates.days, strict=True)
    }


def _split_names(pattern: str, files: Sequence[str]) -> dict[str, dict[str, str]]:
    """The text of each field, for each file that fits."""
    # A date's own form settles where it ends. A name with something else in its place still fits.
    readings = [
        [_compile(pattern, any_text, date or any_text) for any_text in ("[^/]*?", "[^/]*")]
        for date in (_DATE, None)
    ]
    fields, twofold = {}, []
    for file in files:
        path = Path(file).absolute()
        names = (path.with_suffix("").as_posix(), path.as_posix())
        for (shortest, longest), name in product(readings, names):
            if (one := shortest.search(name)) and (other := longest.search(name)):
                ways = {_whose_eye(match) for match in (one, other)}
                if len(ways) == 1:
                    fields[file] = one.groupdict()
                else:
                    twofold.append(f"{file}: {' or '.join(sorted(ways))}")
                break
    if twofold:
        raise RetigradeError(
            f"--pattern {pattern} can read these names in two ways:{listing(twofold)}\n"
            "Give each part of the name a field of its own, or use --roster."
        )
    return fields


def _whose_eye(match: re.Match[str]) -> str:
    fields = match.groupdict()
    return ", ".join(filter(None, (fields.get("patient"), parse_eye(fields.get("eye", "")))))


def _compile(pattern: str, any_text: str, date: str) -> re.Pattern[str]:
    parts = re.split(r"\{(\w*)\}", pattern.replace("\\", "/"))
    names = [name.casefold() for name in parts[1::2]]
    counts = [names.count("patient"), names.count("eye")]
    if max(counts) != 1 or re.search("[{}]", "".join(parts[::2])):
        raise RetigradeError(
            f"--pattern {pattern} needs {{patient}}, {{eye}} or both, once each, as in "
            "'{patient}_{eye}'."
        )
    eyes = "|".join(sorted(EYE_WORDS, key=len, reverse=True))
    known = {
        "patient": f"(?P<patient>[^/]{any_text})",
        "eye": f"(?P<eye>{eyes})",
        "date": f"(?P<date>{date})",
    }
    if "eye" in names and not parts[names.index("eye") * 2 + 2]:
        known["eye"] += "(?![a-z])"  # `retake` is no right eye
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [known.pop(name, any_text) for name in names]  # of two dates the first counts
    return re.compile(f"/{''.join(parts)}$", re.IGNORECASE)
