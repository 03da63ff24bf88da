"""Anyone's predictions, in the columns that `grade` writes, ready to be matched to labels."""

from dataclasses import dataclass, replace
from pathlib import Path

from retigrade.datasets import Labelling
from retigrade.errors import RetigradeError
from retigrade.evaluation.prediction_rows import as_path, raise_faults, read_rows
from retigrade.evaluation.prediction_scale import (
    output_of,
    own_rule,
    put_on_scale,
    rounding_of,
    scale_of,
)
from retigrade.grading import Result
from retigrade.models import Task
from retigrade.photos import PhotoIndex
from retigrade.photos.find import PICTURE_SUFFIXES


@dataclass(frozen=True)
class PredictionFile:
    scale: Task  # on which to read the labels
    task: Task  # the same, but referring as the file does
    results: dict[Path, Result]  # without the files that `grade` skipped
    skipped: int


class PredictionIndex(PhotoIndex):
    """Finds a label's name among predictions as it would among files. They may be bare ids."""

    on_disk = False

    def find(self, name: str) -> list[Path]:
        typed, found = as_path(name), super().find(name)
        if found or typed.suffix.lower() not in PICTURE_SUFFIXES:
            return found
        bare = super().find(str(typed.with_suffix("")))
        return [path for path in bare if path.suffix.lower() not in PICTURE_SUFFIXES]


def read_predictions(path: Path, labelling: Labelling) -> PredictionFile:
    rows, keys = read_rows(path)
    graded = [result for result in rows.values() if result.status == "graded"]
    scale, cut_given = scale_of(path, keys, graded, labelling)
    outputs, rounding = {key: output_of(scale, key) for key in keys}, rounding_of(graded)
    faults, results = [], []
    for number, result in rows.items():
        try:
            if result.status != "skipped":
                results.append(put_on_scale(result, scale, outputs, rounding))
        except ValueError as fault:
            faults.append(f"row {number}: {fault}")
    raise_faults(path, faults)

    task = own_rule(scale.task, [r for r in results if r.status == "graded"], rounding)
    if task is None and not cut_given:
        raise RetigradeError(
            f"{path} has a scale of {len(keys)} grades. Say with --refer-from which is the lowest "
            "to refer, or give --task multiclass if they have no order."
        )
    task = task or scale.task
    by_path = {Path(as_path(str(result.path))): _with_p_refer(result, task) for result in results}
    return PredictionFile(
        scale.task if cut_given else task, task, by_path, len(rows) - len(results)
    )


def _with_p_refer(result: Result, task: Task) -> Result:
    if result.status != "graded" or result.p_refer is not None:
        return result
    own = [p or 0.0 for p in result.probabilities.values()]
    p_refer = max(own) if task.multilabel else min(1.0, sum(own[task.refer_from :]))
    return replace(result, p_refer=p_refer)
