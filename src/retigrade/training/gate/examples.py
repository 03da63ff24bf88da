"""What the gate learns from: real photographs as they are, spoilt, and turned into strangers."""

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
from retigrade.training.gate.strangers import stranger

TAUGHT = (UNGRADABLE, *FAULT_NAMES, "foreign")


@dataclass(frozen=True)
class Photograph:
    path: Path
    ungradable: float  # from 0 to 1


def train_photographs(table: Path) -> list[Photograph]:
    """The train rows of a table whose photographs lie beside it in `images/`."""
    content = read_table(table, lambda row: int("image" in row))
    if not {"image", "split"} <= set(content.header):
        raise RetigradeError(f"{table} needs the columns 'image' and 'split'. Add them.")
    rows = [dict(zip(content.header, row.cells, strict=False)) for row in content.rows]
    return [
        Photograph(table.parent / "images" / row["image"], _ungradable(row))
        for row in rows
        if row["split"] == "train"
    ]


def _ungradable(row: dict[str, str]) -> float:
    """Soft labels. DeepDRiD graded all its poor photographs, and a cataract hides most retinas."""
    if row.get("cataract") == "1":
        return 0.75
    if row.get("opacity") == "1":
        return 0.3
    return {"1": 0.0, "0": 0.3}.get(row.get("good_quality", ""), 0.02)


def examples(
    crop: Crop, ungradable: float, rng: np.random.Generator
) -> Iterator[tuple[Crop, list[float]]]:
    """Two or three pictures from one photograph, each with a target for each of `TAUGHT`."""
    unknown = [np.nan] * len(FAULTS)
    sound = ungradable < 0.1
    plain = _saved(another_camera(crop, rng), rng) if rng.random() < 0.6 else crop
    yield plain, [ungradable, *([0.0] * len(FAULTS) if sound else unknown), 0.0]
    if sound:
        spoilt, faults = another_camera(crop, rng), dict.fromkeys(FAULTS, 0.0)
        for name in rng.choice(list(FAULTS), 1 + (rng.random() < 0.25), replace=False):
            spoilt, faults[name] = FAULTS[name](spoilt, rng)
        in_all = 1 - (1 - ungradable) * np.prod([1 - share for share in faults.values()])
        yield _saved(spoilt, rng), [float(in_all), *faults.values(), 0.0]
    if rng.random() < 0.25:
        yield _saved(stranger(crop, rng), rng), [np.nan, *unknown, 1.0]


def _saved(crop: Crop, rng: np.random.Generator) -> Crop:
    """Last of all, so that grain and block edges cannot pass for a sharp retina."""
    if rng.random() < 0.4:
        crop = changes.add_noise(crop, rng.uniform(0.3, 3), rng)
    if rng.random() < 0.2:
        crop = changes.resample(crop, rng.uniform(0.75, 0.95))
    if rng.random() < 0.5:
        crop = changes.compress(crop, int(rng.integers(50, 96)), rng.uniform(1, 2))
    return crop
