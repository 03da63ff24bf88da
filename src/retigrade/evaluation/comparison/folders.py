"""The predictions that a folder of `evaluate` or of `train` holds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from retigrade.datasets import parse_split
from retigrade.errors import RetigradeError
from retigrade.evaluation.prediction_files.stored import read_predictions
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.reporting.folder import CASES_FILE, FORMAT_VERSION, METRICS_FILE
from retigrade.files import sha256
from retigrade.models import Task, open_model
from retigrade.reporter import Reporter

_RUN_FILE = "run.json"


@dataclass(frozen=True)
class Folder:
    path: Path
    model: str
    by: str
    task: Task
    predictions: Predictions
    split: str | None
    leaked: int = 0  # rows of the labels that were left out as leaks

    @cached_property
    def names(self) -> list[str]:
        return self.predictions.names.tolist()


def read_folders(paths: Sequence[Path], split: str | None, reporter: Reporter) -> list[Folder]:
    """Without a `split`, runs give that of the evaluations, or else `test`, or else `val`."""
    runs = [p for p in paths if (p / _RUN_FILE).exists() and not (p / METRICS_FILE).exists()]
    folders = {path: _read_evaluation(path) for path in paths if path not in runs}
    if split is None:
        on_val = any(folder.split == "val" for folder in folders.values())
        on_val |= any(_file(r, "val").exists() and not _file(r, "test").exists() for r in runs)
        split = "val" if on_val else "test"
    elif not runs:
        raise RetigradeError("--split chooses among a run's predictions, and no folder is a run.")
    elif (split := parse_split(split) or "") not in ("val", "test"):
        raise RetigradeError("A run keeps predictions for val and test. Give --split one of these.")
    for run in runs:
        folders[run] = _read_run(run, split)
        reporter.note(f"{run}: its {split} predictions, made without the gate or a lesion model.")
    return [folders[path] for path in paths]


def _file(run: Path, split: str) -> Path:
    return run / f"predictions-{split}.csv"


def _read_run(run: Path, split: str) -> Folder:
    if not _file(run, split).exists():
        raise RetigradeError(
            f"{_file(run, split)} is missing. If the run is finished and has that split, compare "
            f"the folder that this writes: retigrade evaluate {run / 'split.csv'} --model {run} "
            f"--split {split} --no-gate --no-lesions -o DIR"
        )
    model = open_model(run)
    task = model.description.task
    predictions = read_predictions(_file(run, split), task)
    return Folder(run, model.identity, "photo", task, predictions, split)


def _read_evaluation(path: Path) -> Folder:
    remedy = "Name a folder that `retigrade evaluate` or `train` wrote, or run that again."
    try:
        content = json.loads((path / METRICS_FILE).read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise RetigradeError(
                f"{path / METRICS_FILE} has format version {content['format_version']}, and this "
                f"retigrade reads up to {FORMAT_VERSION}. Upgrade retigrade."
            )
        if sha256(path / CASES_FILE) != content["cases_sha256"]:
            raise RetigradeError(f"{path / CASES_FILE} has changed since it was written. {remedy}")
        task, model, by = Task(**content["task"]), content["model"]["name"], content["by"]
        split, leaked = content["labels"]["split"], content["counts"].get("leaked", 0)
    except OSError as error:
        raise RetigradeError(f"{error.filename} cannot be opened. {remedy}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise RetigradeError(f"{path / METRICS_FILE} is damaged. {remedy}") from error
    predictions = read_predictions(path / CASES_FILE, task)
    return Folder(path, model, by, task, predictions, split, leaked)
