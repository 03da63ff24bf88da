"""The content of `model.json`. docs/formats.md explains each key."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from retigrade.models.record import Record
from retigrade.models.task import Task

# Version 2 adds `reweightings`, `alongside`, `held_out`, `not_assessed` and `close_call`, and keeps
# the fingerprints in a file of their own.
FORMAT_VERSION = 2

Probability = Annotated[float, Field(ge=0, le=1)]
Uncertain = Annotated[float, Field(gt=0, lt=1)]


class Network(Record):
    """How to build the eager network again: `timm.create_model(arch, **options)`."""

    arch: str
    options: dict[str, Any] = Field(default_factory=dict)


class Preprocessing(Record):
    size: int = Field(ge=32, le=4096)
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    even_light: bool
    mask_softness: PositiveFloat  # sigma_e of Eq. 3, as a share of the width


class Calibration(Record):
    """Probabilities are softmax(logits / temperature + offsets); for findings, its sigmoid."""

    temperature: PositiveFloat
    offsets: tuple[float, ...]
    # Then, for each of these in turn, the classes that have a number share their probability anew,
    # weighted by its exponential. A class with None keeps its own.
    reweightings: tuple[tuple[float | None, ...], ...] = ()

    @model_serializer(mode="wrap")
    def _as_in_version_1(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a model of version 1 keeps its checksum."""
        return {k: v for k, v in dump(self).items() if k != "reweightings" or v}


class Thresholds(Record):
    refer: Probability = 0.5
    urgent: Probability = 0.5
    findings: dict[str, Probability] = Field(default_factory=dict)  # `refer` for one left out
    not_assessed: tuple[str, ...] = ()  # findings that it may name, and cannot rule out
    # Uncalibrated p_refer: where close calls begin, where they are closest, and where they end.
    close_call: tuple[Uncertain, Uncertain, Uncertain] | None = None

    @model_serializer(mode="wrap")
    def _as_in_version_1(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {k: v for k, v in dump(self).items() if k not in ("not_assessed", "close_call") or v}


class Estimate(Record):
    """A figure and its 95% interval. None stands for undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def text(self, sign: str = "", between: str = " to ") -> str:
        """`0.912 (0.887 to 0.934)`, or `undefined`. A `sign` of + is for differences."""
        if self.value is None:
            return "undefined"
        if self.low is None or self.high is None:
            return f"{self.value:{sign}z.3f}"
        value, low, high = (f"{x:{sign}z.3f}" for x in (self.value, self.low, self.high))
        return f"{value} ({low}{between}{high})"


class SplitMetrics(Record):
    """What a model scored on one split of one source, or of all of them (`source` is None)."""

    source: str | None
    split: str
    photographs: int
    metrics: dict[str, Estimate]
    recall: tuple[Estimate, ...]
    # A row for each true class. For findings, a row for each: TN, FP, FN and TP.
    confusion: tuple[tuple[int, ...], ...]


class Source(Record):
    """One label table."""

    name: str
    sha256: str | None  # None for class folders
    photographs: dict[str, int]  # by split
    counts: dict[str, tuple[int, ...]]  # photographs of each class or finding, by split


class Calibrated(Record):
    """What `calibrate` fitted a model to. Only `held_out` is of cases that a fit has not seen."""

    parent: str  # as in the `model` column
    alongside: tuple[str, ...] = ()  # the models whose referrals counted towards the sensitivity
    software: str
    data: str
    sha256: str | None  # None for class folders
    split: str | None
    by: str
    photographs: int
    cases: int  # graded photographs, eyes or visits
    referable: int
    sensitivity_asked: Probability
    threshold: Estimate
    sensitivity: Estimate
    specificity: Estimate
    held_out: dict[str, Estimate] = Field(default_factory=dict)  # cross-validated, by metric


class Provenance(Record):
    software: str
    starting_weights: str
    data: tuple[Source, ...]
    recipe: dict[str, Any]
    seed: int
    epoch: int
    figures: tuple[SplitMetrics, ...]
    terms: str
    fingerprints: dict[str, tuple[str, ...]]  # of the photographs it learnt from, by split
    calibrated: Calibrated | None = None


class Description(Record):
    format_version: Literal[1, 2] = 1
    name: str
    task: Task
    network: Network
    preprocessing: Preprocessing
    calibration: Calibration
    thresholds: Thresholds
    checksums: dict[str, str]  # SHA-256 by file name
    provenance: Provenance

    @model_validator(mode="after")
    def _parts_fit_the_task(self) -> Self:
        if len(self.calibration.offsets) != len(self.task.classes):
            raise ValueError("calibration.offsets needs one number for each of task.classes")
        for weights in self.calibration.reweightings:
            if self.task.multilabel or len(weights) != len(self.task.classes):
                raise ValueError("calibration.reweightings needs one entry for each class")
        findings = self.task.columns if self.task.multilabel else {}
        for key in ("findings", "not_assessed"):
            if unknown := sorted(set(getattr(self.thresholds, key)) - findings.keys()):
                raise ValueError(f"thresholds.{key} has {unknown}, which the model does not find")
        if band := self.thresholds.close_call:
            if self.is_gate:
                raise ValueError("thresholds.close_call is for graders: the gate takes one view")
            if not self.task.multilabel and not self.task.refer_from:
                raise ValueError("thresholds.close_call needs healthy classes and referable ones")
            if not band[0] < band[1] < band[2]:
                raise ValueError("thresholds.close_call needs its numbers in rising order")
        return self

    @property
    def is_gate(self) -> bool:
        return self.network.arch == "quality_gate"

    @property
    def not_assessed(self) -> list[str]:
        """In words."""
        return [self.task.classes[self.task.columns[key]] for key in self.thresholds.not_assessed]
