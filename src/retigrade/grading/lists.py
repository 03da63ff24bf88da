"""The rows of a list of photographs, eyes or patients."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from retigrade.grading.details import Cells
from retigrade.grading.eyes import SIDES
from retigrade.grading.identity import Identities
from retigrade.grading.photograph import Photograph
from retigrade.grading.policy import KINDS, Decision
from retigrade.grading.result import Result, not_assessed_in
from retigrade.grading.visits import Visit, find_visits
from retigrade.tables import columns_for, header_key

Row = dict[str, object]
By = Literal["photo", "eye", "patient"]

_ROLES = ("image", "label", "patient", "eye", "date")


def by_priority(rows: Iterable[Row]) -> list[Row]:
    """Urgent referrals first, and within each decision the likeliest disease."""
    order: tuple[object, ...] = (*KINDS, None)

    def priority(row: Mapping[str, object]) -> tuple[int, bool, float]:
        p_refer = row["p_refer"] if isinstance(row["p_refer"], float) else 0.0
        return order.index(row["decision"]), not row["urgent"], -p_refer

    return sorted(rows, key=priority)


def list_rows(
    photographs: Sequence[Photograph],
    by: By,
    models: Sequence[str],
    identities: Identities | None = None,
) -> list[Row]:
    """A row for each file and model, or for each eye or whole of a visit.

    A file that is no picture keeps a row of its own, without a decision. `identities` add their
    roster's other columns, and a row for each missed appointment.
    """
    known = identities or Identities({})
    rows: list[tuple[Row, Cells]] = []
    if by == "photo":
        for each in photographs:
            cells = known.cells_of([each], each.tags.date)
            rows += [(row.as_row(), cells) for row in each.rows()]
        return _with_cells(rows)
    for visit in visits_of(photographs):
        cells = known.cells_of(visit.photographs, visit.date, visit.patient)
        own = _eye_rows(visit, models) if by == "eye" else [_patient_row(visit, models)]
        rows += [(row, cells) for row in own]
    names = ["eye", *_named("label", models)] if by == "eye" else _side_columns(models)
    blank: Row = dict.fromkeys(["patient", *names])
    for missed in known.missed:
        appointment = missed.appointment
        row = blank | _outcome(Decision("incomplete", missed.reason), [], [], models)
        row |= {"patient": appointment.patient, "date": appointment.date}
        rows.append((row, appointment.cells))
    for file in filter(_is_clutter, photographs):
        row = blank | _outcome(Decision("retake"), [], [file], models)
        row |= {"decision": None, "urgent": None, "reason": file.results[0].reason}
        rows.append((row, {}))
    if not any(result.cannot_rule_out for each in photographs for result in each.results):
        for row, _ in rows:
            del row["not_assessed"]
    return by_priority(_with_cells(rows))


def visits_of(photographs: Iterable[Photograph]) -> list[Visit]:
    return find_visits(each for each in photographs if not _is_clutter(each))


def highest_p_refer(photographs: Iterable[Photograph]) -> float | None:
    found = (result.p_refer for each in photographs for result in each.results)
    return max((p_refer for p_refer in found if p_refer is not None), default=None)


def worst_label(graded: Sequence[Result]) -> int | str | None:
    """The highest grade, or else each class or finding for which a photograph was referred."""
    labels = [result.label for result in graded]
    grades = [label for label in labels if isinstance(label, int)]
    if grades or not graded:
        return max(grades, default=None)
    named = {name for r in graded if r.decision == "refer" for name in str(r.label).split(";")}
    return ";".join(name for name in graded[0].probabilities if name in named) or labels[0]


def _with_cells(rows: Sequence[tuple[Row, Cells]]) -> list[Row]:
    """A roster's column that could pass for one of the list's own is marked as the roster's."""
    headers = dict.fromkeys(header for _, cells in rows for header in cells)
    if not headers:
        return [row for row, _ in rows]
    own = {header_key(column) for column in {column for row, _ in rows for column in row}}
    names = {}
    for header in headers:
        has_role = any(columns_for([header], role) for role in _ROLES)
        clashes = has_role or header_key(header) in own or header.lower().startswith("p_")
        names[header] = f"roster_{header}" if clashes else header
    return [
        row | {name: cells.get(header) or None for header, name in names.items()}
        for row, cells in rows
    ]


def _is_clutter(photograph: Photograph) -> bool:
    return any(result.status == "skipped" for result in photograph.results)


def _patient_row(visit: Visit, models: Sequence[str]) -> Row:
    labels = [_label(visit.eyes[side].photographs, model) for model in models for side in SIDES]
    counted = [each for eye in visit.eyes.values() for each in eye.photographs]
    return (
        {"patient": visit.patient.id if visit.patient else None}
        | dict(zip(_side_columns(models), labels, strict=True))
        | _outcome(visit.decision, counted, visit.photographs, models)
        | {"date": visit.date}
    )


def _eye_rows(visit: Visit, models: Sequence[str]) -> list[Row]:
    rows = []
    for side, eye in visit.eyes.items():
        if eye.photographs or eye.decision.kind == "refer":
            own = [each for each in visit.photographs if each.tags.eye == side]
            labels = [_label(eye.photographs, model) for model in models]
            rows.append(
                {"patient": visit.patient.id if visit.patient else None, "eye": side}
                | dict(zip(_named("label", models), labels, strict=True))
                | _outcome(visit.decision_for(side), eye.photographs, own, models)
                | {"date": visit.date}
            )
    return rows


def _outcome(
    decision: Decision,
    counted: Sequence[Photograph],
    photographs: Sequence[Photograph],
    models: Sequence[str],
) -> Row:
    paths = [each.path for each in photographs if each.results]
    return {
        "p_refer": highest_p_refer(counted),
        "decision": decision.kind,
        "urgent": decision.urgent,
        "reason": decision.reason,
        "photographs": len(paths),
        "path": ";".join(paths) or None,
        "model": ";".join(models),
        "date": None,
        "not_assessed": not_assessed_in([result for each in counted for result in each.results]),
    }


def _label(photographs: Iterable[Photograph], model: str) -> int | str | None:
    results = (result for each in photographs for result in each.results)
    return worst_label([r for r in results if r.model == model and r.status == "graded"])


def _side_columns(models: Sequence[str]) -> list[str]:
    by_side = [_named(side, models) for side in SIDES]
    return [column for pair in zip(*by_side, strict=True) for column in pair]


def _named(column: str, models: Sequence[str]) -> list[str]:
    """The column of each model: the first has the bare name, and the others add their own."""
    names = [model.rpartition("@")[0] for model in models]
    distinct = [name if names.count(name) == 1 else models[i] for i, name in enumerate(names)]
    return [column, *(f"{column}_{name}" for name in distinct[1:])]
