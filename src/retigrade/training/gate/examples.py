"""What the gate learns from: real photographs as they are, spoilt, and turned into outliers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.grading.gate import FAULTS as FAULT_NAMES
from retigrade.grading.gate import UNGRADABLE
from retigrade.retina import Crop, changes
from retigrade.tables import read_table
from retigrade.training.gate.faults import FAULTS, another_camera
from retigrade.training.gate.outliers import another_wide_field, outlier

KINDS = ("foreign", "wide_field")
TARGETS = (UNGRADABLE, *FAULT_NAMES, *KINDS)
_WIDE_FIELD_VIEWS = 10  # real ones are few


@dataclass(frozen=True)
class Photograph:
    path: Path
    ungradable: float  # from 0 to 1
    very_sick: bool


def train_photographs(table: Path) -> list[Photograph]:
    """The train rows of a table whose photographs lie beside it in `images/`."""
    content = read_table(table, lambda row: int("image" in row))
    if not {"image", "split"} <= set(content.header):
        raise RetigradeError(f"{table} needs the columns 'image' and 'split'. Add them.")
    rows = [dict(zip(content.header, row.cells, strict=False)) for row in content.rows]
    return [
        Photograph(
            table.parent / "images" / row["image"], _ungradable(row), row.get("grade") in ("3", "4")
        )
        for row in rows
        if row["split"] == "train"
    ]


def _ungradable(row: dict[str, str]) -> float:
    """Soft labels. DeepDRiD graded all its poor photographs, and a cataract hides most retinas.

    Grade 4 is also given where a bleed hides the whole retina.
    """
    if row.get("cataract") == "1":
        return 0.75
    if row.get("opacity") == "1":
        return 0.3
    usual = 0.1 if row.get("grade") == "4" else 0.02
    return {"1": 0.0, "0": 0.17}.get(row.get("good_quality", ""), usual)


def examples(
    crop: Crop, ungradable: float, rng: np.random.Generator
) -> Iterator[tuple[Crop, list[float]]]:
    """Two or three pictures from one photograph, each with a target for each of `TARGETS`."""
    unknown = [np.nan] * len(FAULTS)
    sound, retina = ungradable < 0.1, [0.0] * len(KINDS)
    plain = _saved(another_camera(crop, rng), rng) if rng.random() < 0.6 else crop
    yield plain, [ungradable, *([0.0] * len(FAULTS) if sound else unknown), *retina]
    if sound:
        spoilt, faults = another_camera(crop, rng), dict.fromkeys(FAULTS, 0.0)
        for name in rng.choice(list(FAULTS), 1 + (rng.random() < 0.25), replace=False):
            spoilt, faults[name] = FAULTS[name](spoilt, rng)
        in_all = 1 - (1 - ungradable) * np.prod([1 - share for share in faults.values()])
        yield _saved(spoilt, rng), [float(in_all), *faults.values(), *retina]
    if rng.random() < 0.25:
        yield _of_kind(*outlier(crop, rng), rng)


def wide_field_examples(crop: Crop, rng: np.random.Generator) -> Iterator[tuple[Crop, list[float]]]:
    for _ in range(_WIDE_FIELD_VIEWS):
        yield _of_kind(another_wide_field(crop, rng), "wide_field", rng)


def _of_kind(crop: Crop, kind: str, rng: np.random.Generator) -> tuple[Crop, list[float]]:
    return _saved(crop, rng), [float(name == kind) if name in KINDS else np.nan for name in TARGETS]


def _saved(crop: Crop, rng: np.random.Generator) -> Crop:
    """Last of all, so that grain and block edges cannot pass for a sharp retina."""
    if rng.random() < 0.4:
        crop = changes.add_noise(crop, rng.uniform(0.3, 3), rng)
    if rng.random() < 0.2:
        crop = changes.resample(crop, rng.uniform(0.75, 0.95))
    if rng.random() < 0.5:
        crop = changes.compress(crop, int(rng.integers(50, 96)), rng.uniform(1, 2))
    return crop
