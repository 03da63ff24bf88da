"""The graders' word as a label table."""

from pathlib import Path

from retigrade.grading.policy import keys_in
from retigrade.models import Task
from retigrade.review.entry import Entry, Review, printable
from retigrade.review.folder import Folder
from retigrade.review.readings import fit_for_validation
from retigrade.review.refusals import NotFoundError
from retigrade.review.station import Station
from retigrade.review.worklist import namesakes
from retigrade.tables import write_table

_ABOUT = (
    *("patient", "eye", "date", "camera", "decision", "urgent", "action", "blinded", "grader"),
    *("reviewed", "note", "model", "model_label", "model_decision", "remark", "date_guessed"),
    *("blind_label", "blind_decision", "blind_grader", "reason", "issuer", "birth_date"),
    *("arrived_as", "oedema_risk", "fit_for_validation", "second_drawn"),
    *(f"{place}_{key}" for place in ("first", "second", "arbiter") for key in ("label", "grader")),
)


def export_labels(station: Station, output: Path, unreviewed: bool = False) -> None:
    """A row for each reviewed photograph. Paths are absolute, so the table can lie anywhere."""
    wanted = "+visit IS NOT NULL"
    if not unreviewed:
        wanted += " AND json_extract(state, '$.review') IS NOT NULL"
    with station.record.reading() as record:
        bearers = namesakes(record)
        rows = [
            _row(entry, record.files_of(entry), station.folder, station.task)
            | bearers.get(entry.visit, {})
            for entry in record.entries(wanted)
        ]
    columns = ["path", *_label_columns(station.task), *_ABOUT]
    write_table(output, rows, columns, byte_order_mark=True)


def _label_columns(task: Task) -> tuple[str, ...]:
    if task.multilabel:
        return task.keys
    return ("grade",) if task.kind == "ordinal" else ("label",)


def _labels(review: Review | None, task: Task) -> dict[str, object]:
    if review is None or review.label is None:
        return {}
    if not task.multilabel:
        return {_label_columns(task)[0]: review.label}
    found = keys_in(review.label, task)
    if review.decision == "refer" and task.overall:
        found.append(task.overall)
    return {key: int(key in found) for key in task.keys}


def _row(entry: Entry, files: dict[str, str], folder: Folder, task: Task) -> dict[str, object]:
    """A label that would lead to no file, or to another picture, moves into the remark."""
    try:
        path = folder.locate(entry, files).as_posix()
        fault = "" if printable(path) == path else "a table cannot spell the file's name"
    except NotFoundError:
        path, fault = f"{entry.path} (gone)", "the file was removed or replaced"
    review, blind = entry.review, entry.blind_read
    if fault and review and review.label is not None:
        fault += f"; its label was {review.label}"
    row: dict[str, object] = {
        "path": path,
        **({} if fault else _labels(review, task)),
        **{
            key: getattr(entry, key) for key in ("patient", "eye", "date", "date_guessed", "camera")
        },
        "model": ";".join(result.model for result in entry.results),
        "remark": fault or (entry.doubt and entry.doubt.reason),
        "arrived_as": entry.name,
    }
    if not entry.blinded:
        row |= {"model_label": entry.result.label, "model_decision": entry.answer.decision.kind}
    if review:
        said = ("decision", "urgent", "action", "blinded", "grader", "reason")
        row |= {key: getattr(review, key) for key in said}
        row |= {"reviewed": review.at, "note": review.note or None, "oedema_risk": review.oedema}
        row["fit_for_validation"] = fit_for_validation(entry) and not fault
        row["second_drawn"] = entry.second_reading == "drawn"
    for place, reading in zip(("first", "second", "arbiter"), entry.reviews, strict=False):
        row |= {f"{place}_label": reading.label, f"{place}_grader": reading.grader}
    if blind:
        row |= {f"blind_{key}": getattr(blind, key) for key in ("label", "decision", "grader")}
    return row
