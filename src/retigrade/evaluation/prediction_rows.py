"""The rows of a file of predictions, with their labels and classes still as they are typed."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from retigrade.errors import RetigradeError, listing
from retigrade.grading import Result
from retigrade.grading.result import Status
from retigrade.photos import parse_eye
from retigrade.tables import (
    Row,
    Table,
    columns_for,
    columns_named,
    find_roles,
    header_key,
    missing_column,
    only_column,
    read_table,
)

_NEEDED = "Predictions need path, status, label, decision, and a p_ column for each class."
_STATUSES = {header_key(status): status for status in get_args(Status)}
_DECISIONS = {header_key(decision): decision for decision in ("refer", "no_refer", "retake")}
_OVERSHOOT = 0.0101  # of a sum of rounded probabilities, or of what is left over from one


def read_rows(path: Path) -> tuple[dict[int, Result], list[str]]:
    """Each row's result by its number, and the classes that have a p_ column."""
    table = _from_json(path) if path.suffix.lower() == ".json" else read_table(path, _header_score)
    places, chances = _columns(path, table.header)
    if not table.rows:
        raise RetigradeError(f"{path} has no rows. It needs one for each photograph.")
    _refuse_repeats(path, table.rows, places)
    # One model's rows, taken from a table of several, leave the others' columns empty.
    filled = {key: at for key, at in chances.items() if any(row.cells[at] for row in table.rows)}
    chances = filled if filled.keys() - {"refer"} else chances
    results, faults = {}, []
    for row in table.rows:
        try:
            results[row.number] = _result(row, len(table.header), places, chances)
        except ValueError as fault:
            faults.append(f"row {row.number}: {fault}")
    raise_faults(path, faults)
    return results, [key for key in chances if key != "refer"]


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def raise_faults(path: Path, faults: Sequence[str]) -> None:
    if faults:
        raise RetigradeError(f"{path} cannot be used. Mend these rows:{listing(faults)}")


def _refuse_repeats(path: Path, rows: Sequence[Row], places: Mapping[str, int]) -> None:
    first: dict[PurePosixPath, int] = {}
    if lines := [
        f"row {row.number}: '{name}' is in row {earlier} too"
        for row in rows
        if (name := row.cells[places["image"]])
        and header_key(row.cells[places["status"]]) != "skipped"
        and (earlier := first.setdefault(as_path(name), row.number)) != row.number
    ]:
        raise RetigradeError(
            f"{path} names a photograph twice:{listing(lines, 5)}\n"
            "Keep one row for each photograph, and give each model a file of its own."
        )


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
    places = find_roles(path, header, ("image", "patient", "eye"))
    chances: dict[str, int] = {}
    for name in ("status", "label", "decision", "reason", "quality", "model"):
        found = columns_named(header, name)
        if (place := only_column(path, header, found, name, "Keep one of them.")) is not None:
            places[name] = place
    for place, cell in enumerate(header):
        if match := re.fullmatch(r"[pP][_ -](.+)", cell):
            key = "refer" if match[1].casefold() == "refer" else match[1]
            if chances.setdefault(key, place) != place:
                raise RetigradeError(f"{path} has two columns '{cell}'. Keep one of them.")
    for role in ("image", "status", "label", "decision"):
        if role not in places:
            raise missing_column(path, header, ["path" if role == "image" else role], _NEEDED)
    if not chances:
        raise missing_column(path, header, ["p_<class>"], _NEEDED)
    return places, chances


def _result(row: Row, width: int, places: Mapping[str, int], chances: Mapping[str, int]) -> Result:
    """With the label and the classes still as they are typed."""
    if any(row.cells[width:]):
        raise ValueError("it has more cells than the header; quote a cell that holds the separator")
    cells = {role: _unguarded(row.cells[place]) for role, place in places.items()}
    if not cells["image"]:
        raise ValueError("it has no path")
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
        patient=cells.get("patient") or None,
        eye=parse_eye(cells.get("eye", "")),
        status=status,
        reason=cells.get("reason") or ("none was given" if decision == "retake" else None),
        quality=quality,
        label=cells["label"] if graded else None,
        p_refer=probabilities.pop("refer", None),
        probabilities={**probabilities},
        decision=decision,
        model=cells.get("model", ""),
    )


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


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
