"""What a trained run says of the reported photographs, kept in its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.evaluation.shifts import SHIFTS
from retigrade.experiments.definition import Cost
from retigrade.experiments.inspection import inspect
from retigrade.experiments.runs import Run
from retigrade.files import checksum, replacing
from retigrade.grading import Runtime
from retigrade.models import GRAPH_FILE, Preprocessing
from retigrade.reporter import Reporter
from retigrade.retina import Crop
from retigrade.training.crops import cache_crop
from retigrade.training.samples import Sample

FORMAT_VERSION = 1
_BATCH = 8
_SHOWN = 4

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Outputs:
    logits: np.ndarray  # (N, classes)
    shifted: dict[str, Arrays]  # logits by shift, then by level
    maps: np.ndarray  # Grad-CAM of the shown photographs
    cost: Cost


def reported(samples: Sequence[Sample]) -> list[Sample]:
    """Those that a run answers. Any that leak are among them, and count in no figure."""
    split = "test" if any(sample.split == "test" for sample in samples) else "val"
    return [sample for sample in samples if sample.split == split]


def shown(samples: Sequence[Sample]) -> list[int]:
    """Places among the reported photographs: the first of each diseased class, in turn."""
    labels = [sample.example.label for sample in reported(samples)]
    turns = [np.flatnonzero(np.equal(labels, label))[:_SHOWN] for label in sorted(set(labels))]
    ranked = [(turn, int(i)) for own in turns[1:] or turns for turn, i in enumerate(own)]
    return [i for _, i in sorted(ranked, key=lambda each: each[0])[:_SHOWN]]


def run_outputs(
    run: Run,
    samples: Sequence[Sample],
    shifts: Sequence[str],
    crops: Path,
    reporter: Reporter,
) -> Outputs:
    """Run the model on whatever it has not answered before."""
    model, chosen = cache(run.model), reported(samples)
    data = checksum([(sample.crop.photo_sha256, sample.split) for sample in samples])

    def preprocessing() -> Preprocessing:
        return model().description.preprocessing

    def crop(i: int) -> Crop:
        return cache_crop(chosen[i].example.path, preprocessing().size, crops).read()

    def logits(stage: str, changes: dict[str, Callable[[Crop, int], Crop]]) -> Arrays:
        runtime = Runtime(model().path / GRAPH_FILE, preprocessing())
        parts: dict[str, list[np.ndarray]] = {name: [] for name in changes}
        for start in range(0, len(chosen), _BATCH):
            batch = {i: crop(i) for i in range(start, min(start + _BATCH, len(chosen)))}
            for name, change in changes.items():
                changed = [change(clean, i) for i, clean in batch.items()]
                parts[name].append(runtime.run(changed).logits)
            reporter.progress(stage, start + len(batch), len(chosen))
        return {name: np.concatenate(own) for name, own in parts.items()}

    def clean() -> Arrays:
        maps, cost = inspect(model(), [crop(i) for i in shown(samples)])
        costs = np.array([cost.million_parameters, cost.giga_flops])
        return logits("Answering", {"logits": lambda c, _: c}) | {"maps": maps, "cost": costs}

    def under(name: str) -> Arrays:
        shift = SHIFTS[name]

        def at(level: float) -> Callable[[Crop, int], Crop]:
            return lambda crop, seed: shift.change(crop, level, seed)

        changes = {f"{level:g}": at(level) for level in shift.levels if level != shift.unchanged}
        return _cached(run.answers(name), data, lambda: logits(f"Answering under {name}", changes))

    own = _cached(run.answers(), data, clean)
    cost = Cost(million_parameters=own["cost"][0], giga_flops=own["cost"][1])
    return Outputs(own["logits"], {name: under(name) for name in shifts}, own["maps"], cost)


def _cached(file: Path, data: str, compute: Callable[[], Arrays]) -> Arrays:
    if not file.exists():
        arrays: dict[str, Any] = compute() | {
            "format_version": np.array(FORMAT_VERSION),
            "data": np.array(data),
        }
        with replacing(file) as draft:
            np.savez(draft, **arrays)
    try:
        with file.open("rb") as opened:
            arrays = dict(np.load(opened))
        version, before = arrays.pop("format_version"), arrays.pop("data")
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise RetigradeError(f"{file} is damaged. Delete it, and repeat the command.") from error
    if version > FORMAT_VERSION:
        raise RetigradeError(f"{file} is from a newer retigrade. Upgrade, or delete the file.")
    if before != data:
        raise RetigradeError(
            f"The photographs have changed since {file.parent} was trained. Restore them, or "
            "choose another folder with -o."
        )
    return arrays
