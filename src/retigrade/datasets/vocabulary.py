"""The words that labels are typed in, each under a key that ignores case and spacing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from retigrade.errors import RetigradeError
from retigrade.models import UNKNOWN


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    label = unicodedata.normalize("NFKC", label)  # full-width digits
    if whole := re.fullmatch(r"0*(\d+)([.,]0*)?([eE]\+00)?", label):  # as numpy.savetxt
        return whole[1]
    # Only what parts two words or ends a sentence is ignored: -1 is not 1, and DR+ is not DR++.
    return re.sub(r"(?<=[a-z])(?:[\s_-]+(?=[a-z])|\.$)", "", label.casefold())


def numbered(words: Iterable[Iterable[str]]) -> dict[str, int]:
    """From the words for each class in turn, to each key's class."""
    return {label_key(word): i for i, alike in enumerate(words) for word in alike}


GRADES = numbered(
    (
        ("0", "no DR", "no retinopathy", "no apparent retinopathy", "normal"),
        ("1", "mild", "mild DR", "mild NPDR", "mild non-proliferative"),
        ("2", "moderate", "moderate DR", "moderate NPDR", "moderate non-proliferative"),
        ("3", "severe", "severe DR", "severe NPDR", "severe non-proliferative"),
        ("4", "proliferative", "proliferative DR", "proliferate DR", "pro DR", "PDR"),
    )
)
FLAGS = numbered(
    (
        ("0", "no", "n", "false", "absent", "negative"),
        ("1", "yes", "y", "true", "present", "positive"),
    )
)
NO_LABEL = dict.fromkeys(
    ("u", "ungradable", "ungradeable", "notgradable", "n/a", "na", "nan", "null", "unknown"),
    UNKNOWN,
)
_HEALTHY = re.compile(
    r"normal(fundus)?|healthy|none|control|no(n|t)?refer\w*|no(dr|disease)?|negative|0"
)
_LETTERED_GRADES = {
    f"{'abcde'[grade]}{joint}{key}": grade
    for key, grade in GRADES.items()
    for joint in ("", ".", ". ", ") ")
    if not key.isdecimal()
}


def grades_for(labels: Iterable[str]) -> dict[str, int]:
    """The five grades, with a letter that sorts them if all labels have one, as in `bmilddr`."""
    keys = set(map(label_key, labels))
    # `anormal` beside `normal`, or alone, is French and Spanish for abnormal.
    if keys <= _LETTERED_GRADES.keys() and keys - {"anormal"}:
        return GRADES | _LETTERED_GRADES
    return GRADES


def healthy_among(keys: set[str]) -> set[str]:
    """`normal` and its kin, or of two classes the one that denies the other."""
    healthy = {key for key in keys if _HEALTHY.fullmatch(key)}
    if len(keys) == 2:
        healthy |= keys & {prefix + key for key in keys for prefix in ("no", "non", "not")}
    return healthy


def mostly_in(known: Mapping[str, int], labels: Sequence[str]) -> bool:
    return 2 * sum(label_key(label) in known for label in labels) > len(labels)


def keyed(label_map: Mapping[str, int]) -> dict[str, int]:
    by_key = {label_key(label): number for label, number in label_map.items()}
    for label, number in label_map.items():
        if by_key[label_key(label)] != number:
            raise RetigradeError(f"--label-map gives '{label}' two grades. Give it one.")
    return by_key
