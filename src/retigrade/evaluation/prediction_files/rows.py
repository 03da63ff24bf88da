"""The rows of a file of predictions, with their labels and classes still as they are typed."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from retigrade.datasets.vocabulary import label_key
from retigrade.errors import RetigradeError, listing
from retigrade.grading import Result
from retigrade.grading.lists import By
from retigrade.grading.policy import KINDS
from retigrade.grading.result import Status
from retigrade.photos import is_destroyed_id, parse_eye, patient_id
from retigrade.reporter import Reporter
from retigrade.tables import (
    Row,
    Table,
    columns_for,
    columns_named,
    find_roles,
    header_key,
    missing_column,
    only_column,
    read_dates,
    read_table,
    without_totals,
)

_NEEDED = "Predictions need path, status, label, decision, and a p_ column for each class."
_STATUSES = {header_key(status): status for status in get_args(Status)}
_DECISIONS = {header_key(decision): decision for decision in KINDS}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_RISKS = {"0": 0, "1": 1, "2": 2}
_OPTIONAL: dict[str, tuple[Mapping[str, int], str]] = {
    "urgent": (_FLAGS, "true or false"),
    "oedema": (_RISKS, "0, 1 or 2"),
}
_NAMED = ("status", "label", "decision", "reason", "quality", "model", "eye_seen", *_OPTIONAL)
_OVERSHOOT = 0.0101  # of a sum of rounded probabilities, or of what is left over from one


@dataclass(frozen=True)
class ModelRows:
    results: dict[int, Result]  # by row number
    keys: list[str]  # the classes that have a p_ column


def read_rows(path: Path, by: By, reporter: Reporter) -> tuple[dict[str, ModelRows], int]:
    """Each model's rows, and the number of files that `grade` skipped."""
    table = _from_json(path) if path.suffix.lower() == ".json" else read_table(path, _header_score)
    table, notes = without_totals(table)
    for note in notes:
        reporter.note(f"{path}: {note}.")
    places, chances = _columns(path, table.header)
    rows = [row for row in table.rows if header_key(row.cells[places["status"]]) != "skipped"]
    skipped = {row.cells[places["image"]] for row in table.rows}
    skipped -= {row.cells[places["image"]] for row in rows}
    if not rows:
        raise RetigradeError(f"{path} has no rows of photographs. It needs one for each.")
    for name, (words, expected) in _OPTIONAL.items():
        cells = ((row.number, row.cells[places[name]]) for row in rows if name in places)
        if odd := next(((n, c) for n, c in cells if c and label_key(c) not in words), None):
            reporter.warn(
                f"{path} row {odd[0]}: '{odd[1]}' in '{name}' is not {expected}, so that column "
                "is not scored."
            )
            del places[name]
    dates = _dates(path, rows, places, by, reporter)
    models, faults = {}, []
    for model, own in _by_model(path, rows, places).items():
        # A table of several models has the columns of them all.
        filled = {key: at for key, at in chances.items() if any(row.cells[at] for row in own)}
        columns = filled if filled.keys() - {"refer"} else chances
        models[model] = ModelRows({}, [key for key in columns if key != "refer"])
        for row in own:
            try:
                result = _result(row, len(table.header), places, columns, dates.get(row.number))
                models[model].results[row.number] = result
            except ValueError as fault:
                faults.append(f"row {row.number}: {fault}")
    raise_faults(path, faults)
    return models, len(skipped)


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def raise_faults(path: Path, faults: Sequence[str]) -> None:
    if faults:
        raise RetigradeError(f"{path} cannot be used. Mend these rows:{listing(faults)}")


def _by_model(path: Path, rows: list[Row], places: Mapping[str, int]) -> dict[str, list[Row]]:
    """Where each photograph has one row, they are all taken as one model's."""
    files = [as_path(row.cells[places["image"]]) for row in rows]
    if len(set(files)) == len(files):
        return {"": rows}
    models: dict[str, list[Row]] = {}
    first: dict[tuple[str, PurePosixPath], int] = {}
    lines = []
    for row, file in zip(rows, files, strict=True):
        model = row.cells[places["model"]] if "model" in places else ""
        models.setdefault(model, []).append(row)
        if file.name and (earlier := first.setdefault((model, file), row.number)) != row.number:
            lines.append(f"row {row.number}: '{file}' is in row {earlier} too")
    if lines:
        raise RetigradeError(
            f"{path} names a photograph twice:{listing(lines, 5)}\n"
            "Keep one row for each photograph and model, and name the model in a 'model' column."
        )
    return models


def _dates(
    path: Path, rows: Sequence[Row], places: Mapping[str, int], by: By, reporter: Reporter
) -> dict[int, str | None]:
    if "date" not in places:
        return {}
    # The labels may name patients whom this table does not, so any two dates could be one's.
    patients = [row.cells[places["patient"]] if "patient" in places else "" for row in rows]
    dates = read_dates(
        [row.cells[places["date"]] for row in rows],
        [patient or "anyone" for patient in patients],
        [f"row {row.number}" for row in rows],
    )
    if dates.matters and by != "photo":
        raise RetigradeError(f"--by {by} tells visits apart by their dates. {path} {dates.doubt}")
    if dates.doubt:
        reporter.note(f"The dates are not used. {path} {dates.doubt}")
    return {row.number: day for row, day in zip(rows, dates.days, strict=True)}


def _header_score(row: Sequence[str]) -> int:
    named = [columns_for(row, "image"), *(columns_named(row, n) for n in ("status", "decision"))]
    return sum(map(bool, named)) if len(row) > 1 else 0


def _from_json(path: Path) -> Table:
    try:
        rows = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise RetigradeError(f"{path} cannot be read: {error}. Check the file.") from error
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise RetigradeError(f"{path} is not a list of rows. Give what `grade -o` writes.")
    header = tuple(dict.fromkeys(key for row in rows for key in row))
    cells = (tuple("" if row.get(key) is None else str(row[key]) for key in header) for row in rows)
    return Table(header, tuple(Row(number, own) for number, own in enumerate(cells, start=1)))


def _columns(path: Path, header: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The place of each column by its role, and of each probability by its class."""
    places = find_roles(path, header, ("image", "patient", "eye", "date"))
    chances: dict[str, int] = {}
    for name in _NAMED:
        found = columns_named(header, name)
        if (place := only_column(path, header, found, name, "Keep one of them.")) is not None:
            places[name] = place
    for place, cell in enumerate(header):
        if match := re.fullmatch(r"[pP][_ -](.+)", cell):
            key = "refer" if match[1].casefold() == "refer" else match[1]
            if chances.setdefault(key, place) != place:
                raise RetigradeError(f"{path} has two columns '{cell}'. Keep one of them.")
    # Beside a lesion model's columns or numbered grades, oedema is a sign and not a class.
    if "eye_seen" not in places and "0" not in chances:
        places.pop("oedema", None)
    elif sign := next((key for key in chances if key.casefold() == "oedema"), None):
        places["p_oedema"] = chances.pop(sign)
    for role in ("image", "status", "label", "decision"):
        if role not in places:
            raise missing_column(path, header, ["path" if role == "image" else role], _NEEDED)
    if not chances:
        raise missing_column(path, header, ["p_<class>"], _NEEDED)
    return places, chances


def _result(
    row: Row, width: int, places: Mapping[str, int], chances: Mapping[str, int], date: str | None
) -> Result:
    """With the label and the classes still as they are typed."""
    if any(row.cells[width:]):
        raise ValueError("it has more cells than the header; quote a cell that holds the separator")
    cells = {role: row.cells[place] for role, place in places.items()}
    if not cells["image"]:
        raise ValueError("it has no path")
    if is_destroyed_id(patient := cells.get("patient", "")):
        raise ValueError(f"a spreadsheet has put '{patient}' in place of the patient's id")
    status = _one_of(_STATUSES, cells["status"], "status")
    graded, quality = status == "graded", None
    decision = _one_of(_DECISIONS, cells["decision"] or ("" if graded else "retake"), "decision")
    probabilities = {
        key: _probability(row.cells[place], f"p_{key}") for key, place in chances.items() if graded
    }
    if not graded and "refer" in chances:
        with suppress(ValueError):  # it is not scored, and tools spell "none" in many ways
            probabilities["refer"] = _probability(row.cells[chances["refer"]], "p_refer")
    with suppress(ValueError):  # another tool's may be a word
        quality = _probability(cells.get("quality", ""), "quality")
    return Result(
        path=cells["image"],
        patient=patient_id(patient),
        eye=parse_eye(cells.get("eye", "")),
        status=status,
        reason=cells.get("reason") or ("none was given" if decision == "retake" else None),
        quality=quality,
        label=cells["label"] if graded else None,
        p_refer=probabilities.pop("refer", None),
        probabilities={**probabilities},
        decision=decision,
        urgent=_FLAGS.get(label_key(cells.get("urgent", ""))),
        model=cells.get("model", ""),
        date=date,
        signs=_signs(cells),
    )


def _signs(cells: Mapping[str, str]) -> dict[str, object]:
    signs: dict[str, object] = {}
    if "eye_seen" in cells:
        signs["eye_seen"] = parse_eye(cells["eye_seen"])
    if "oedema" in cells:
        signs["oedema"] = _RISKS.get(label_key(cells["oedema"]))
    if signs.get("oedema") is not None and cells.get("p_oedema"):
        signs["p_oedema"] = _probability(cells["p_oedema"], "p_oedema")
    return signs


def _one_of(words: Mapping[str, str], cell: str, column: str) -> Any:
    if (word := words.get(header_key(cell))) is None:
        raise ValueError(f"the {column} '{cell}' is none of {', '.join(words.values())}")
    return word


def _probability(cell: str, column: str) -> float:
    with suppress(ValueError):
        value = float(cell.removesuffix("%").replace(",", ".")) / (100 if "%" in cell else 1)
        if -_OVERSHOOT <= value <= 1 + _OVERSHOOT:
            return min(max(0.0, value), 1.0)
    raise ValueError(f"{column} is '{cell}', not a probability from 0 to 1")
