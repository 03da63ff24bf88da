"""The graders' word as a label table."""

from pathlib import Path

from retigrade.models import Task
from retigrade.review.photograph import Photograph, Review, printable
from retigrade.review.refusals import NotFoundError
from retigrade.review.station import Station
from retigrade.review.verdicts import keys_in
from retigrade.tables import write_table

_ABOUT = (
    *("patient", "eye", "date", "camera", "decision", "urgent", "action", "blinded", "grader"),
    *("reviewed", "note", "model", "model_label", "model_decision", "remark"),
)


def export_labels(station: Station, output: Path) -> None:
    """A row for each reviewed photograph. Paths are absolute, so the table can lie anywhere."""
    with station.record.reading() as record:
        reviewed = record.photographs("json_extract(state, '$.review') IS NOT NULL")
        rows = [_row(station, each, each.review) for each in reviewed if each.review]
    write_table(output, rows, ["path", *_label_columns(station.task), *_ABOUT])


def _label_columns(task: Task) -> tuple[str, ...]:
    if task.multilabel:
        return task.keys
    return ("grade",) if task.kind == "ordinal" else ("label",)


def _labels(review: Review, task: Task) -> dict[str, object]:
    if review.label is None:
        return {}
    if not task.multilabel:
        return {_label_columns(task)[0]: review.label}
    found = keys_in(review.label, task)
    if review.decision == "refer" and task.overall:
        found.append(task.overall)
    return {key: int(key in found) for key in task.keys}


def _row(station: Station, photograph: Photograph, review: Review) -> dict[str, object]:
    """A label that would lead to no file, or to another picture, moves into the remark."""
    try:
        path = station.folder.locate(photograph).as_posix()
        fault = "" if printable(path) == path else "a table cannot spell the file's name"
    except NotFoundError:
        path, fault = f"{photograph.path} (gone)", "the file was removed or replaced"
    if fault and review.label is not None:
        fault += f"; its label was {review.label}"
    return ({} if fault else _labels(review, station.task)) | {
        "path": path,
        "patient": photograph.patient,
        "eye": photograph.eye,
        "date": photograph.date,
        "camera": photograph.camera,
        "decision": review.decision,
        "urgent": review.urgent,
        "action": review.action,
        "blinded": review.blinded,
        "grader": review.grader,
        "reviewed": review.at,
        "note": review.note or None,
        "model": photograph.result.model,
        "model_label": photograph.result.label,
        "model_decision": photograph.result.decision,
        "remark": fault or None,
    }
