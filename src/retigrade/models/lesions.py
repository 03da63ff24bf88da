"""A lesion model: what it looks for, and the content of its `model.json`."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from retigrade.models.description import Estimate
from retigrade.models.record import Record

# In the order of the networks' outputs.
LESIONS = ("microaneurysms", "haemorrhages", "hard_exudates", "soft_exudates")
MICROANEURYSMS, HAEMORRHAGES, HARD_EXUDATES, SOFT_EXUDATES = range(len(LESIONS))
LANDMARKS = ("disc", "fovea")
DISC, FOVEA = range(len(LANDMARKS))

LANDMARKS_FILE = "landmarks.onnx"
INT8_FILE = "int8.onnx"
OUTLINE_LEVEL = 0.3  # the probability at which a lesion's outline is drawn

Threshold = Annotated[float, Field(ge=OUTLINE_LEVEL, le=1)]


class Counting(Record):
    """How strong an outline must be to count."""

    # None for a kind of which the model was shown no outline.
    lesions: tuple[Threshold | None, ...] = Field(min_length=len(LESIONS), max_length=len(LESIONS))
    oedema: Threshold = 0.5
    oedema_slope: PositiveFloat = 1.0


class Measure(Record):
    """One figure, on one split of one source."""

    source: str
    split: str
    name: str
    photographs: int
    estimate: Estimate


class LesionProvenance(Record):
    software: str
    starting_weights: str
    data: dict[str, dict[str, int]]  # photographs by source and split
    recipe: dict[str, Any]
    thresholds_from: tuple[str, ...]  # the sources whose healthy eyes chose them
    figures: tuple[Measure, ...]
    terms: str
    fingerprints: dict[str, tuple[str, ...]]  # of the photographs it learnt from, by split


class LesionDescription(Record):
    format_version: Literal[1] = 1
    kind: Literal["lesions"] = "lesions"
    name: str
    counting: Counting
    checksums: dict[str, str]  # SHA-256 by file name
    provenance: LesionProvenance
