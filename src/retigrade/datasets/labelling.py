"""What a caller says about the labels. The rest is read from the labels themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from retigrade.errors import RetigradeError
from retigrade.models import Kind, Task


@dataclass(frozen=True)
class Labelling:
    targets: tuple[str, ...] = ()
    kind: Kind | None = None
    label_map: Mapping[str, int] = field(default_factory=dict)
    refer_from: int | None = None
    overall: str | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)
    model: Task | None = None  # the task of a model that the labels are to test
    subgroups: tuple[str, ...] = ()  # further columns to read
    urgent_from: int | None = None

    @property
    def label_column(self) -> str:
        """What to call the labels of a layout that has no header."""
        return self.targets[0] if self.targets else "label"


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
