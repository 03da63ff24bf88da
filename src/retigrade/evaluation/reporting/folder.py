"""The tables of an evaluation's folder."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from pydantic_core import to_jsonable_python

from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.prediction_files.stored import write_cases
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.reporting.outcome import Evaluation
from retigrade.evaluation.scoring.scores import Scores
from retigrade.files import replacing, sha256
from retigrade.tables import write_table

FORMAT_VERSION = 1
METRICS_FILE, PREDICTIONS_FILE, CASES_FILE = "metrics.json", "predictions.csv", "cases.csv"


def write_json(file: Path, content: Mapping[str, object]) -> None:
    head = {"format_version": FORMAT_VERSION, "software": f"retigrade {version('retigrade')}"}
    text = json.dumps({**head, **content}, indent=1, allow_nan=False, default=_as_json)
    with replacing(file) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def write_tables(folder: Path, evaluation: Evaluation, sample: Sample, cases: Predictions) -> None:
    rows = [
        result.as_row()
        | {"group": row.group}
        | {f"true_{key}": cell for key, cell in row.example.label_cells(sample.task).items()}
        for row in sample.found
        for result in row.photograph.rows()
    ]
    write_table(folder / PREDICTIONS_FILE, rows)
    write_cases(folder / CASES_FILE, cases, sample.task)
    content = _flat(evaluation.scores) | vars(evaluation)
    del content["scores"]
    content |= {"urgency": _urgency(evaluation.scores), "cases_sha256": sha256(folder / CASES_FILE)}
    write_json(folder / METRICS_FILE, content)


def _as_json(value: object) -> object:
    return _flat(value) if isinstance(value, Scores) else to_jsonable_python(value)


def _flat(scores: Scores) -> dict[str, object]:
    names = ("cases", "graded", "referable", "classes", "confusion")
    return {**scores.metrics, **{name: getattr(scores, name) for name in names}}


def _urgency(scores: Scores) -> dict[str, object] | None:
    if "urgent_sensitivity" not in scores.metrics:
        return None
    return {
        "grade": scores.task.urgent_from,
        "cases": len(scores.denominators["urgent_sensitivity", None]),
        "sensitivity": scores.metrics["urgent_sensitivity"],
        "specificity": scores.metrics["urgent_specificity"],
    }
