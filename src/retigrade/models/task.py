"""What a model tells apart, and what each answer means."""

from typing import Literal, Self

from pydantic import Field, model_validator

from retigrade.models.record import Record

Kind = Literal["ordinal", "binary", "multiclass", "multilabel"]

UNKNOWN = -1  # in a multilabel row, beside 0 for absent and 1 for present


class Task(Record):
    """The network's output i means `classes[i]`, and its column is `p_<keys[i]>`.

    A multilabel task has an output for each finding. In the other kinds a photograph has one
    class, and the classes from `refer_from` on are referred.
    """

    kind: Kind = "ordinal"
    classes: tuple[str, ...] = Field(min_length=1)
    names: tuple[str, ...] | None = None  # None where the classes are numbered
    refer_from: int | None = None
    urgent_from: int | None = None
    overall: str | None = None  # the multilabel output that means "abnormal in any way"

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        count = len(self.classes)
        if len(set(self.keys)) != count or len(self.keys) != count:
            raise ValueError("names needs a different name for each of the classes")
        if self.overall is not None and (not self.multilabel or self.overall not in self.keys):
            raise ValueError("overall must name an output of a multilabel task")
        if self.multilabel:
            return self
        if count < 2 or (self.kind == "binary" and count != 2):
            raise ValueError(f"a task of kind {self.kind} cannot have {count} classes")
        lowest = 0 if self.kind == "multiclass" else 1
        if self.refer_from is None or not lowest <= self.refer_from < count:
            raise ValueError(f"refer_from must be from {lowest} to {count - 1}")
        if self.urgent_from is not None and not 0 < self.urgent_from < count:
            raise ValueError(f"urgent_from must be from 1 to {count - 1}")
        return self

    @property
    def multilabel(self) -> bool:
        return self.kind == "multilabel"

    @property
    def keys(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(len(self.classes))))

    @property
    def columns(self) -> dict[str, int]:
        """The outputs that have a `p_` column, by key. `overall` is shown as `p_refer`."""
        return {key: i for i, key in enumerate(self.keys) if key != self.overall}

    def title(self, output: int) -> str:
        """An output as a message names it: `grade 2`, `class 1` or `glaucoma`."""
        if self.names:
            return self.names[output]
        return f"{'grade' if self.kind == 'ordinal' else 'class'} {output}"


# The International Clinical Diabetic Retinopathy scale.
RETINOPATHY = Task(
    classes=(
        "no retinopathy",
        "mild non-proliferative retinopathy",
        "moderate non-proliferative retinopathy",
        "severe non-proliferative retinopathy",
        "proliferative retinopathy",
    ),
    refer_from=2,
    urgent_from=3,
)
