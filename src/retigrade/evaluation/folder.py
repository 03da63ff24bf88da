"""The tables of an evaluation's folder: writing them, and reading them back to compare."""

import csv
import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic_core import to_jsonable_python

from retigrade.errors import RetigradeError
from retigrade.evaluation.answers import Answers
from retigrade.evaluation.bootstrap import Scores
from retigrade.evaluation.cases import Cases
from retigrade.evaluation.outcome import Evaluation
from retigrade.evaluation.predictions import Predictions, counts_as_referred
from retigrade.files import replacing, sha256
from retigrade.models import UNKNOWN, Task
from retigrade.tables import unguarded, write_table

FORMAT_VERSION = 1
METRICS_FILE, PREDICTIONS_FILE, CASES_FILE = "metrics.json", "predictions.csv", "cases.csv"


@dataclass(frozen=True)
class Stored:
    path: Path
    model: str
    by: str
    task: Task
    names: list[str]
    predictions: Predictions
    leaked: int  # rows of the labels that were left out as leaks


def write_json(file: Path, content: Mapping[str, object]) -> None:
    head = {"format_version": FORMAT_VERSION, "software": f"retigrade {version('retigrade')}"}
    text = json.dumps({**head, **content}, indent=1, allow_nan=False, default=_as_json)
    with replacing(file) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def _as_json(value: object) -> object:
    if isinstance(value, Scores):
        return {**value.metrics, **{k: v for k, v in vars(value).items() if k != "metrics"}}
    return to_jsonable_python(value)


def write_tables(folder: Path, evaluation: Evaluation, answers: Answers, cases: Cases) -> None:
    task = evaluation.task
    rows = [
        result.as_row()
        | {"group": row.group}
        | {f"true_{key}": cell for key, cell in row.example.label_cells(task).items()}
        for row in answers.found
        for result in row.photograph.rows()
    ]
    write_table(folder / PREDICTIONS_FILE, rows)
    write_table(folder / CASES_FILE, _case_rows(cases, task))
    scores = evaluation.scores
    rest = {key: value for key, value in vars(evaluation).items() if key != "scores"}
    counts = {"cases": scores.cases, "graded": scores.graded, "referable": scores.referable}
    write_json(
        folder / METRICS_FILE,
        {
            **scores.metrics,
            **counts,
            "classes": scores.classes,
            "confusion": scores.confusion,
            **rest,
            "cases_sha256": sha256(folder / CASES_FILE),
        },
    )


def _label_columns(task: Task) -> tuple[list[str], list[str]]:
    if task.multilabel:
        return [f"true_{key}" for key in task.keys], [f"label_{key}" for key in task.keys]
    return ["true_label"], ["label"]


def _case_rows(cases: Cases, task: Task) -> list[dict[str, object]]:
    own, (true, called) = cases.predictions, _label_columns(task)
    columns: dict[str, list] = {"case": cases.names, "group": own.groups.tolist()}
    truth, labels = (each.reshape(len(each), -1).T for each in (own.truth, own.labels))
    for name, values in zip(true, truth, strict=True):
        columns[name] = np.ma.masked_equal(values, UNKNOWN).tolist()
    names = [*called, *(f"p_{key}" for key in task.keys), "p_refer"]
    for name, values in zip(names, [*labels, *own.probabilities.T, own.p_refer], strict=True):
        columns[name] = np.ma.masked_where(~own.graded, values).tolist()
    columns["decision"] = [decision.kind for decision in cases.decisions]
    columns["urgent"] = [decision.urgent for decision in cases.decisions]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def read_folder(path: Path) -> Stored:
    remedy = "Name a folder that `retigrade evaluate` wrote, or run that again."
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
        leaked = content["counts"].get("leaked", 0)
    except OSError as error:
        raise RetigradeError(f"{error.filename} cannot be opened. {remedy}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise RetigradeError(f"{path / METRICS_FILE} is damaged. {remedy}") from error
    with (path / CASES_FILE).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    def numbers(names: list[str], blank: float) -> np.ndarray:
        return np.array([[float(row[name] or blank) for name in names] for row in rows])

    true, called = _label_columns(task)
    truth, labels = numbers(true, UNKNOWN).astype(int), numbers(called, 0).astype(int)
    p_refer = numbers(["p_refer"], np.nan)[:, 0]
    predictions = Predictions(
        truth=truth if task.multilabel else truth[:, 0],
        labels=labels if task.multilabel else labels[:, 0],
        probabilities=numbers([f"p_{key}" for key in task.keys], np.nan),
        p_refer=p_refer,
        refer=counts_as_referred([row["decision"] for row in rows], ~np.isnan(p_refer)),
        groups=np.array([int(row["group"]) for row in rows]),
    )
    return Stored(
        path, model, by, task, [unguarded(row["case"]) for row in rows], predictions, leaked
    )
