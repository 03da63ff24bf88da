"""One labelled photograph."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from retigrade.models import UNKNOWN, Task


@dataclass(frozen=True)
class Example:
    path: Path
    label: int | tuple[int, ...]  # a class, or for each finding 0, 1 or UNKNOWN
    source: str
    row: int
    patient: str = ""
    eye: str = ""
    group: str = ""
    split: str = ""
    table: Path = Path()
    name: str = field(default="", compare=False)  # as the table spells it
    subgroups: tuple[str, ...] = ()  # its cells in the columns of `Labelling.subgroups`
    date: str | None = field(default=None, compare=False)  # of the examination, as YYYY-MM-DD
    covariates: dict[str, str] = field(default_factory=dict, compare=False)  # such as the age

    def classes(self) -> list[int]:
        """Its class, or its findings."""
        if isinstance(self.label, int):
            return [self.label]
        return [i for i, flag in enumerate(self.label) if flag == 1]

    def label_cells(self, task: Task) -> dict[str, object]:
        """For a table: a `label` column, or one for each finding."""
        if isinstance(self.label, int):
            return {"label": task.keys[self.label]}
        flags = (None if flag == UNKNOWN else flag for flag in self.label)
        return dict(zip(task.keys, flags, strict=True))

    def manifest_row(self, task: Task, group: int, split: str) -> dict[str, object]:
        return {
            "path": str(self.path.absolute()),
            **self.label_cells(task),
            "patient": self.patient,
            "eye": self.eye,
            "source": self.source,
            "group": group,
            "split": split,
        }


def class_counts(examples: Iterable[Example], task: Task) -> tuple[int, ...]:
    """The photographs of each class, or with each finding."""
    counts = Counter(i for example in examples for i in example.classes())
    return tuple(counts[i] for i in range(len(task.classes)))
