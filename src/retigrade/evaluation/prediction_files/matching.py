"""Anyone's predictions, in the columns that `grade` writes, ready to be matched to labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retigrade.datasets import Example, Labelling, parse_split
from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.cohort.sample import Labelled
from retigrade.evaluation.prediction_files.doubts import photograph_of, without_doubt
from retigrade.evaluation.prediction_files.rows import ModelRows, as_path, raise_faults, read_rows
from retigrade.evaluation.prediction_files.scale import (
    output_of,
    own_rule,
    put_on_scale,
    rounding_of,
    scale_of,
)
from retigrade.grading import Photograph, Result
from retigrade.grading.lists import By
from retigrade.models import Task
from retigrade.photos import PhotoIndex, Tags, lookalike_key
from retigrade.photos.find import PICTURE_SUFFIXES
from retigrade.reporter import Reporter


@dataclass(frozen=True)
class PredictionFile:
    """By model, unless each photograph has one row. None has the files that `grade` skipped."""

    photographs: dict[Path, Photograph]  # their tags and doubts
    results: dict[str, dict[Path, Result]]
    scales: dict[str, Task]  # on which to read the labels
    tasks: dict[str, Task]  # the same, but referring as the file does
    skipped: int

    def tags_of(self, example: Example) -> Tags:
        """Either table may have lost an id's leading zeros, so the longer spelling is kept."""
        tags = self.photographs[example.path].tags
        if tags.patient and lookalike_key(tags.patient) == lookalike_key(example.patient):
            return replace(tags, patient=max(example.patient, tags.patient, key=len))
        return tags

    def look_up(self, row: Labelled, models: Sequence[str]) -> Labelled:
        """The row with each model's result, and with the file's doubts."""
        said = self.photographs[row.example.path]
        results = tuple(self.results[model][row.example.path] for model in models)
        dispute = row.photograph.dispute or said.dispute
        photograph = replace(row.photograph, results=results, dispute=dispute, copy=said.copy)
        return replace(row, photograph=photograph)


class PredictionIndex(PhotoIndex):
    """Finds a label's name among predictions as it would among files. They may be bare ids."""

    on_disk = False

    def __init__(self, predicted: Iterable[Path], labels: Path) -> None:
        super().__init__(Path(), map(str, predicted))
        self._tree = PhotoIndex(labels).folders if labels.is_dir() else set()

    def find(self, name: str) -> list[Path]:
        return self._by_name_or_id(name) or self._outside_class_folders(name)

    def _by_name_or_id(self, name: str) -> list[Path]:
        typed, found = as_path(name), super().find(name)
        if found or typed.suffix.lower() not in PICTURE_SUFFIXES:
            return found
        bare = super().find(str(typed.with_suffix("")))
        return [path for path in bare if path.suffix.lower() not in PICTURE_SUFFIXES]

    def _outside_class_folders(self, name: str) -> list[Path]:
        """A class's folder is a label, which the predicted photographs need not have lain in."""
        if not self._tree:
            return []
        *folders, file = as_path(name).parts
        label = next((i for i, folder in enumerate(folders) if not parse_split(folder)), 0)
        found = self._by_name_or_id("/".join([*folders[:label], *folders[label + 1 :], file]))
        others = self._tree - {folder.casefold() for folder in folders}
        return [path for path in found if path.parent.name.casefold() not in others]


def read_prediction_file(
    path: Path, labelling: Labelling, by: By, reporter: Reporter
) -> PredictionFile:
    models, skipped = read_rows(path, by, reporter)
    results, scales, tasks, errors = {}, {}, {}, {}
    for model, rows in models.items():
        try:
            scales[model], tasks[model], own = _on_scale(path, rows, labelling)
        except RetigradeError as error:
            errors[model], own = error, list(rows.results.values())
        ordinal = len(rows.keys) > 2 and all(key.isdecimal() for key in rows.keys)
        results[model] = {
            Path(as_path(str(r.path))): r if ordinal else _provisional_if_poor(r) for r in own
        }
    if not scales:
        raise next(iter(errors.values()))
    for model, reason in errors.items():
        reporter.warn(f"Of {model}, only the decisions are used. {reason}")
    _refuse_gaps(path, results)
    files = next(iter(results.values()))
    photographs = {file: photograph_of([own[file] for own in results.values()]) for file in files}
    results = {
        model: {file: without_doubt(row, photographs[file]) for file, row in own.items()}
        for model, own in results.items()
    }
    return PredictionFile(photographs, results, scales, tasks, skipped)


def _on_scale(path: Path, rows: ModelRows, labelling: Labelling) -> tuple[Task, Task, list[Result]]:
    graded = [result for result in rows.results.values() if result.status == "graded"]
    scale, cut_given = scale_of(path, rows.keys, graded, labelling)
    outputs, rounding = {key: output_of(scale, key) for key in rows.keys}, rounding_of(graded)
    faults, results = [], []
    for number, result in rows.results.items():
        try:
            results.append(put_on_scale(result, scale, outputs, rounding))
        except ValueError as fault:
            faults.append(f"row {number}: {fault}")
    raise_faults(path, faults)

    task = own_rule(scale.task, [r for r in results if r.status == "graded"], rounding)
    if task is None and not cut_given:
        raise RetigradeError(
            f"{path} has a scale of {len(rows.keys)} grades. Say with --refer-from which is the "
            "lowest to refer, or give --task multiclass if they have no order."
        )
    task = task or scale.task
    return scale.task if cut_given else task, task, [_with_p_refer(r, task) for r in results]


def _with_p_refer(result: Result, task: Task) -> Result:
    if result.status != "graded" or result.p_refer is not None:
        return result
    own = [p or 0.0 for p in result.probabilities.values()]
    p_refer = max(own) if task.multilabel else min(1.0, sum(own[task.refer_from :]))
    return replace(result, p_refer=p_refer)


def _provisional_if_poor(result: Result) -> Result:
    """As the policy marks it for a model without a scale of grades. No column carries that."""
    if result.status == "graded" or result.decision != "refer":
        return result
    return replace(result, provisional=True)


def _refuse_gaps(path: Path, results: Mapping[str, Mapping[Path, Result]]) -> None:
    """One model's word alone could clear an eye that the other would refer."""
    files = dict.fromkeys(file for own in results.values() for file in own)
    if lines := [f"{f}: none of {m}" for m, own in results.items() for f in files if f not in own]:
        raise RetigradeError(
            f"{path} has the rows of several models, but not of each for every photograph:"
            f"{listing(lines, 5)}\nGive each photograph a row of each model, or keep one model's."
        )
