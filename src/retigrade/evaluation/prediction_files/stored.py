"""A table of predictions as retigrade writes it: an evaluation's cases, or a run's photographs."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from retigrade.datasets import Example
from retigrade.errors import RetigradeError
from retigrade.evaluation.predictions import Predictions, counts_as_referred
from retigrade.grading.decisions import format_label
from retigrade.models import UNKNOWN, Task
from retigrade.tables import unguarded, write_table


def write_predictions(
    path: str | Path,
    predictions: Predictions,
    task: Task,
    examples: Sequence[Example],
    model: str = "",
) -> None:
    """Write a CSV file with a row for each photograph, in the columns of `grade`, with the truth.

    `examples` are the photographs in the order of the `predictions`, and `model` fills the column
    of that name. `evaluate --predictions` and `read_predictions` read the file. `compare` reads it
    as `predictions-val.csv` or `predictions-test.csv` in a run's folder.
    """
    rows = _rows(predictions, task)
    for i, (row, example) in enumerate(zip(rows, examples, strict=True)):
        del row["case"]
        row.pop(f"p_{task.overall}", None)  # `grade` shows it as p_refer
        graded = row["p_refer"] is not None
        row |= {
            "path": str(example.path.absolute()),
            "patient": example.patient,
            "eye": example.eye,
            "status": "graded" if graded else "ungradable",
            "label": format_label(predictions.labels[i], task) if graded else None,
            "model": model,
            "date": example.date,
        }
        if not task.multilabel:
            row["true_label"] = task.keys[predictions.truth[i]]
    write_table(Path(path), rows, first=("path", "patient", "eye", "status", "label"))


def write_cases(path: Path, predictions: Predictions, task: Task) -> None:
    write_table(path, _rows(predictions, task))


def read_predictions(path: str | Path, task: Task) -> Predictions:
    """The table in a file of `write_predictions`, or in the `cases.csv` of an evaluation."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            rows = [{k: unguarded(cell) for k, cell in row.items()} for row in csv.DictReader(file)]
        return _table(rows, task)
    except OSError as error:
        raise RetigradeError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise RetigradeError(
            f"{path} is not as retigrade wrote it for this model. Restore it, or score it with "
            "`retigrade evaluate LABELS --predictions FILE`."
        ) from error


def _label_columns(task: Task) -> tuple[list[str], list[str]]:
    if task.multilabel:
        return [f"true_{key}" for key in task.keys], [f"label_{key}" for key in task.keys]
    return ["true_label"], ["label"]


def _rows(table: Predictions, task: Task) -> list[dict[str, object]]:
    true, called = _label_columns(task)
    columns: dict[str, list] = {"case": table.names.tolist(), "group": table.groups.tolist()}
    truth, labels = (own.astype(int).reshape(len(own), -1).T for own in (table.truth, table.labels))
    for name, values in zip(true, truth, strict=True):
        columns[name] = np.ma.masked_equal(values, UNKNOWN).tolist()
    names = [*called, *(f"p_{key}" for key in task.keys), "p_refer"]
    for name, values in zip(names, [*labels, *table.probabilities.T, table.p_refer], strict=True):
        columns[name] = np.ma.masked_where(~table.graded, values).tolist()
    columns["decision"] = table.decisions.tolist()
    columns["urgent"] = np.ma.masked_where(table.urgent == UNKNOWN, table.urgent == 1).tolist()
    if table.has_oedema:
        columns["oedema_true"] = np.ma.masked_equal(table.true_oedema, UNKNOWN).tolist()
        columns["oedema_found"] = table.oedema.tolist()
        columns["oedema_probability"] = table.p_oedema.tolist()
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _table(rows: Sequence[Mapping[str, str]], task: Task) -> Predictions:
    def numbers(name: str, blank: float) -> np.ndarray:
        return np.array([float(row[name] or blank) for row in rows], type(blank))

    def classes(names: list[str], blank: int) -> np.ndarray:
        if task.multilabel:
            return np.stack([numbers(name, blank) for name in names], axis=1)
        if "case" in rows[0]:
            return numbers(names[0], blank)
        return np.array([task.keys.index(row[names[0]] or task.keys[0]) for row in rows])

    true, called = _label_columns(task)
    chances = [f"p_{key}" for key in task.keys]
    if task.overall and "case" not in rows[0]:
        chances[task.keys.index(task.overall)] = "p_refer"
    p_refer, decisions = numbers("p_refer", np.nan), np.array([row["decision"] for row in rows])
    flags = {"true": 1, "false": 0}
    table = Predictions(
        truth=classes(true, UNKNOWN),
        labels=classes(called, 0),
        probabilities=np.stack([numbers(name, np.nan) for name in chances], axis=1),
        p_refer=p_refer,
        refer=counts_as_referred(decisions, ~np.isnan(p_refer)),
        groups=np.array([int(row["group"]) for row in rows]),
        names=np.array([row.get("case") or row["path"] for row in rows], object),
        decisions=decisions,
        urgent=np.array([flags.get(row.get("urgent", "").lower(), UNKNOWN) for row in rows]),
    )
    if "oedema_true" in rows[0]:
        table.true_oedema = numbers("oedema_true", UNKNOWN)
        table.oedema = numbers("oedema_found", UNKNOWN)
        table.p_oedema = numbers("oedema_probability", 0.0)
    return table
