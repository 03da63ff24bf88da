"""What a model tells apart, and what each answer means."""

from typing import Literal, Self

from pydantic import Field, model_validator

from retigrade.models.record import Record


class Task(Record):
    """An ordered scale. Grade i is the network's output i, and means `classes[i]`."""

    kind: Literal["ordinal"] = "ordinal"
    classes: tuple[str, ...] = Field(min_length=2)
    refer_from: int
    urgent_from: int | None = None

    @model_validator(mode="after")
    def _cuts_lie_on_the_scale(self) -> Self:
        for cut in (self.refer_from, self.urgent_from):
            if cut is not None and not 0 < cut < len(self.classes):
                raise ValueError(f"grade {cut} is not between 1 and {len(self.classes) - 1}")
        return self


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
