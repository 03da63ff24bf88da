"""Anyone's predictions, in the columns that `grade` writes."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, get_args

import numpy as np

from retigrade.datasets import Labelling
from retigrade.datasets.scale import Scale, find_scale
from retigrade.errors import RetigradeError, listing
from retigrade.grading import Result
from retigrade.grading.result import Status
from retigrade.models import UNKNOWN, Task
from retigrade.photos import PhotoIndex, parse_eye
from retigrade.photos.find import PICTURE_SUFFIXES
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
_OVERALL = "abnormal"  # as a target, it is what p_refer is the probability of
_ROUNDING = 0.005  # of a probability that was written with two decimals


@dataclass(frozen=True)
class PredictionFile:
    scale: Task  # on which to read the labels
    task: Task  # the same, but referring as the file does
    results: dict[Path, Result]  # without the files that `grade` skipped
    skipped: int


class PredictionIndex(PhotoIndex):
    """Finds a label's name among predictions as it would among files, with two differences."""

    def find(self, name: str, in_its_folder: bool = False) -> list[Path]:
        typed, found = _as_path(name), super().find(name, in_its_folder)
        if not found and typed.suffix.lower() in PICTURE_SUFFIXES:  # they may be bare ids
            bare = super().find(str(typed.with_suffix("")), in_its_folder)
            found = [path for path in bare if path.suffix.lower() not in PICTURE_SUFFIXES]
        # `17/left.jpg` has no prediction. It is not a tie between all other patients' `left.jpg`.
        if len(found) > 1 and typed.parent.name and not self.has_folder_of(name):
            return []
        return found


def read_predictions(path: Path, labelling: Labelling) -> PredictionFile:
    table = _from_json(path) if path.suffix.lower() == ".json" else read_table(path, _header_score)
    places, chances = _columns(path, table.header)
    if not table.rows:
        raise RetigradeError(f"{path} has no rows. It needs one for each photograph.")
    first_rows: dict[Path, int] = {}
    faults, results, skipped = [], {}, 0
    for row in table.rows:
        try:
            result = _result(row, len(table.header), places, chances)
        except ValueError as fault:
            faults.append(f"row {row.number}: {fault}")
            continue
        file = Path(_as_path(str(result.path)))
        if result.status == "skipped":
            skipped += 1
        elif first_rows.setdefault(file, row.number) != row.number:
            faults.append(
                f"row {row.number}: '{result.path}' is in row {first_rows[file]} too; keep one row "
                "for each photograph, and give each model a file of its own"
            )
        else:
            results[file] = result
    _raise(path, faults)

    graded = {file: result for file, result in results.items() if result.status == "graded"}
    keys = [key for key in chances if key != "refer"]
    scale, cut_given = _scale(path, keys, list(graded.values()), labelling)
    outputs = {key: _output(scale, key) for key in keys}
    for file, result in results.items():
        try:
            results[file] = _on_scale(result, scale, outputs)
        except ValueError as fault:
            faults.append(f"row {first_rows[file]}: {fault}")
    _raise(path, faults)

    task = _own_rule(scale.task, [results[file] for file in graded])
    if task is None and not cut_given:
        raise RetigradeError(
            f"{path} has a scale of {len(keys)} grades. Say with --refer-from which is the lowest "
            "to refer, or give --task multiclass if they have no order."
        )
    task = task or scale.task
    for file in graded:
        if (result := results[file]).p_refer is None:
            own = [p or 0.0 for p in result.probabilities.values()]
            p_refer = max(own) if task.multilabel else min(1.0, sum(own[task.refer_from :]))
            results[file] = replace(result, p_refer=p_refer)
    return PredictionFile(scale.task if cut_given else task, task, results, skipped)


def _as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _raise(path: Path, faults: Sequence[str]) -> None:
    if faults:
        raise RetigradeError(f"{path} cannot be used. Mend these rows:{listing(faults)}")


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
        key: _probability(row.cells[place], f"p_{key}")
        for key, place in chances.items()
        if graded or (key == "refer" and header_key(row.cells[place]) not in ("", "na", "nan"))
    }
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
        if 0 <= value <= 1 + 1e-6:  # single precision overshoots
            return min(value, 1.0)
    raise ValueError(f"{column} is '{cell}', not a probability from 0 to 1")


def _scale(
    path: Path, keys: Sequence[str], graded: Sequence[Result], labelling: Labelling
) -> tuple[Scale, bool]:
    """What the p_ columns pose, and whether it is settled from where the labels refer."""
    if not keys or keys == ["1"]:
        return find_scale(Labelling(kind="binary"), ["label"], ["0", "1"]), True
    if all(key.isdecimal() for key in keys) and labelling.kind != "multilabel":
        if sorted(map(int, keys)) != list(range(max(2, len(keys)))):
            raise RetigradeError(
                f"{path} has probabilities of the classes {', '.join(keys)}. Number them from p_0 "
                "on, without a gap."
            )
        if labelling.kind == "multiclass" or len(keys) == 2:
            kind = Labelling(kind="binary" if len(keys) == 2 else "multiclass")
            return find_scale(kind, ["label"], keys), True
        if len(keys) == 5:
            return find_scale(Labelling(refer_from=labelling.refer_from), ["grade"], keys), True
        cut = 1 if labelling.refer_from is None else labelling.refer_from
        grades = Labelling(label_map={str(i): i for i in range(len(keys))}, refer_from=cut)
        return find_scale(grades, ["grade"], keys), labelling.refer_from is not None
    if len(keys) == 1 and any(str(result.label).casefold() == "refer" for result in graded):
        keys = [*keys, "refer"]  # a second class, whose column is p_refer
    elif _are_findings(keys, graded, labelling):
        overall = None if _OVERALL in keys else _OVERALL
        targets = (*keys, *filter(None, [overall]))
        return find_scale(Labelling(targets, "multilabel", overall=overall), targets, []), True
    if labelling.label_map.keys() >= set(keys) and labelling.kind != "binary":
        labelling = replace(labelling, label_map={key: labelling.label_map[key] for key in keys})
    else:
        labelling = Labelling(kind="multiclass" if labelling.kind == "multiclass" else None)
    scale = find_scale(replace(labelling, targets=()), ["label"], keys)
    if sorted(_output(scale, key) for key in keys) != list(range(len(scale.task.classes))):
        raise RetigradeError(
            f"{path} has probabilities of {', '.join(keys)}, which is not one for each class of a "
            "scale. Number the columns from p_0 on, or give --task multiclass."
        )
    return scale, True


def _are_findings(keys: Sequence[str], graded: Sequence[Result], labelling: Labelling) -> bool:
    if len(keys) == 1 or labelling.kind == "multilabel" or len(labelling.targets) > 1:
        return True
    no_class = {"", "none"} - {key.casefold() for key in keys}
    labels = {str(result.label).casefold() for result in graded}
    several = any(label in no_class or ";" in label for label in labels)
    # A few faulty rows are faults, and no other kind of task.
    return several and 2 * sum(not _adds_up(r.probabilities) for r in graded) > len(graded)


def _adds_up(probabilities: Mapping[str, float | None]) -> bool:
    total = sum(p or 0 for p in probabilities.values())
    return abs(total - 1) <= _ROUNDING * len(probabilities) + 1e-6


def _output(scale: Scale, name: str) -> int:
    """The class or finding that a column or a label names, or UNKNOWN."""
    if scale.task.multilabel:
        return next(iter(columns_named(scale.task.keys, name)), UNKNOWN)
    return UNKNOWN if (output := scale.read(name)) is None else output


def _on_scale(result: Result, scale: Scale, outputs: Mapping[str, int]) -> Result:
    task, typed = scale.task, str(result.label)
    if result.status != "graded":
        return replace(result, probabilities=dict.fromkeys(task.columns))
    given = {outputs[key]: p or 0.0 for key, p in result.probabilities.items()}
    if not task.multilabel and len(given) < 2:  # one of two classes says it all
        known, p = next(iter(given.items()), (1, result.p_refer or 0.0))
        given = {known: p, 1 - known: 1 - p}
    probabilities: dict[str, float | None] = {key: given[i] for key, i in task.columns.items()}
    if not task.multilabel and not _adds_up(probabilities):
        raise ValueError(f"its probabilities add up to {sum(given.values()):.3g}, not 1")
    names = [typed]
    if task.multilabel:
        names = [] if typed.casefold() in ("", "none") else typed.split(";")
    found = [_output(scale, name) for name in names]
    if not set(found) <= given.keys():
        columns = ", ".join(f"p_{key}" for key in outputs) or "p_refer, which is for 0 and 1"
        raise ValueError(f"it is graded, but its label '{typed}' has no column among {columns}")
    label = ";".join(task.keys[i] for i in found) or "none"
    return replace(result, label=label if task.names else found[0], probabilities=probabilities)


def _own_rule(task: Task, graded: Sequence[Result]) -> Task | None:
    """The task with the grade from which the file refers, if p_refer or the decisions tell."""
    if task.kind != "ordinal" or not graded:
        return None
    cuts = range(1, len(task.classes))
    if graded[0].p_refer is None:
        labels = np.array([result.label for result in graded])
        refer = np.array([result.decision != "no_refer" for result in graded])
        fitting = [cut for cut in cuts if ((labels >= cut) == refer).all()]
    else:
        chances = np.array([list(result.probabilities.values()) for result in graded])
        p_refer, slack = np.array([result.p_refer for result in graded]), _ROUNDING * len(cuts)
        fitting = [c for c in cuts if np.allclose(chances[:, c:].sum(axis=1), p_refer, 0, slack)]
    return task.model_copy(update={"refer_from": fitting[0]}) if len(fitting) == 1 else None
