"""From a label as it was typed to a grade."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from retigrade.errors import RetigradeError
from retigrade.models import RETINOPATHY, Task

_WORDS = (
    ("no DR", "no retinopathy", "normal"),
    ("mild", "mild DR", "mild NPDR"),
    ("moderate", "moderate DR", "moderate NPDR"),
    ("severe", "severe DR", "severe NPDR"),
    ("proliferative", "proliferative DR", "proliferate DR", "PDR"),
)


@dataclass(frozen=True)
class Scale:
    task: Task
    grades: Mapping[str, int]  # by `_label_key`

    @classmethod
    def of(cls, label_map: Mapping[str, int], refer_from: int | None = None) -> "Scale":
        """The scale that `label_map` spans, or without one the five grades of retinopathy."""
        if label_map:
            steps = sorted(set(label_map.values()))
            if len(steps) < 2 or steps != list(range(len(steps))):
                raise RetigradeError("--label-map must give grades 0, 1, ... without a gap.")
            if refer_from is None and len(steps) not in (2, len(RETINOPATHY.classes)):
                raise RetigradeError(
                    f"--label-map gives a scale of {len(steps)} grades. "
                    "Say with --refer-from which is the lowest to refer."
                )
            classes = tuple(
                " or ".join(label for label, grade in label_map.items() if grade == step)
                for step in steps
            )
        else:
            classes = RETINOPATHY.classes
            label_map = {
                word: grade for grade, words in enumerate(_WORDS) for word in (str(grade), *words)
            }
        if refer_from is None:
            refer_from = min(RETINOPATHY.refer_from, len(classes) - 1)
        if not 0 < refer_from < len(classes):
            raise RetigradeError(f"--refer-from must be a grade from 1 to {len(classes) - 1}.")
        urgent_from = RETINOPATHY.urgent_from if len(classes) == len(RETINOPATHY.classes) else None
        task = Task(classes=classes, refer_from=refer_from, urgent_from=urgent_from)
        grades = {_label_key(label): grade for label, grade in label_map.items()}
        for label, grade in label_map.items():
            if grades[_label_key(label)] != grade:
                raise RetigradeError(f"--label-map gives '{label}' two grades. Give it one.")
        return cls(task, grades)

    def grade(self, label: str) -> int | None:
        """None for a label that is not on the scale."""
        return self.grades.get(_label_key(label))


def _label_key(label: str) -> str:
    label = unicodedata.normalize("NFKC", label)  # full-width digits
    if whole := re.fullmatch(r"0*(\d+)([.,]0*)?", label):
        return whole[1]
    # Only what parts two words is ignored: -1 is not 1, and DR+ is not DR++.
    return re.sub(r"(?<=[a-z])[\s_-]+(?=[a-z])", "", label.casefold())


def parse_label_map(text: str) -> dict[str, int]:
    """`R0=0,R1=1` as a dictionary."""
    label_map: dict[str, int] = {}
    for pair in text.split(","):
        label, _, grade = (part.strip() for part in pair.rpartition("="))
        if not label or not grade.isdecimal() or label in label_map:
            raise RetigradeError(
                f"--label-map cannot use '{pair}'. Give each label once, as in R0=0,R1=1,R2=2."
            )
        label_map[label] = int(grade)
    return label_map
