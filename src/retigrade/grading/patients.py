"""From photographs' results to one decision for each eye or patient."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from retigrade.grading.result import Result
from retigrade.photos import Tags

Row = dict[str, object]
By = Literal["photo", "eye", "patient"]

_EYES = ("left", "right")
_ORDER = ("refer", "retake", "incomplete", "no_refer", None)


def by_priority(rows: Iterable[Row]) -> list[Row]:
    """Urgent referrals first, and within each decision the likeliest disease."""

    def priority(row: Mapping[str, object]) -> tuple[int, bool, float]:
        p_refer = row["p_refer"] if isinstance(row["p_refer"], float) else 0.0
        return _ORDER.index(row["decision"]), not row["urgent"], -p_refer

    return sorted(rows, key=priority)


def summarise(results: Sequence[Result], by: By, expected: Sequence[Tags] = ()) -> list[Row]:
    """One row for each eye or patient, whatever the number of models.

    `expected` are eyes that should have had a photograph. A photograph with no patient stands
    alone, and a file that is no picture keeps its own row.
    """
    if by == "photo":
        return [result.as_row() for result in results]
    models = list(dict.fromkeys(result.model for result in results))
    units: dict[tuple[str | None, ...], list[Result]] = defaultdict(list)
    for result in results:
        alone = None if result.patient and result.status != "skipped" else result.path
        units[result.patient, result.eye if by == "eye" else None, alone].append(result)
    for tags in expected:
        if tags.patient:
            units.setdefault((tags.patient, tags.eye if by == "eye" else None, None), [])
    rows = []
    for (patient, eye, _), own in units.items():
        decision, reason = _decide_eye(own) if by == "eye" else _decide_patient(own)
        if own and all(result.status == "skipped" for result in own):
            decision, reason = None, own[0].reason
        row: Row = {"patient": patient} | ({"eye": eye} if by == "eye" else {})
        for model in models:
            graded = [r for r in own if r.model == model and r.status == "graded"]
            suffix = "" if model == models[0] else f"_{_short_name(model, models)}"
            if by == "eye":
                row[f"label{suffix}"] = _worst_label(graded)
            for side in _EYES if by == "patient" else ():
                row[side + suffix] = _worst_label([r for r in graded if r.eye == side])
        paths = list(dict.fromkeys(str(result.path) for result in own))
        row |= {
            "p_refer": max((r.p_refer for r in own if r.p_refer is not None), default=None),
            "decision": decision,
            "urgent": any(result.urgent for result in own) if decision else None,
            "reason": reason,
            "photographs": len(paths),
            "path": ";".join(paths) or None,
            "model": ";".join(models),
        }
        rows.append(row)
    return by_priority(rows)


def _short_name(model: str, models: Sequence[str]) -> str:
    names = [each.rpartition("@")[0] for each in models]
    name = names[models.index(model)]
    return name if names.count(name) == 1 else model


def _worst_label(graded: Sequence[Result]) -> int | str | None:
    """The highest grade, or else each class or finding for which a photograph was referred."""
    labels = [result.label for result in graded]
    grades = [label for label in labels if isinstance(label, int)]
    if grades or not graded:
        return max(grades, default=None)
    named = {name for r in graded if r.decision == "refer" for name in str(r.label).split(";")}
    return ";".join(name for name in graded[0].probabilities if name in named) or labels[0]


def _decide_eye(results: Sequence[Result]) -> tuple[str | None, str | None]:
    if not results:
        return "incomplete", "its photograph was not found"
    if referred := [result for result in results if result.decision == "refer"]:
        reasons = [result.reason for result in referred]
        return "refer", reasons[0] if all(reasons) else None
    # Each model must have cleared some photograph of the eye.
    cleared = {result.model for result in results if result.decision == "no_refer"}
    if cleared == {result.model for result in results}:
        return "no_refer", None
    return "retake", next((result.reason for result in results if result.reason), None)


def _decide_patient(results: Sequence[Result]) -> tuple[str | None, str | None]:
    """The worse eye decides. A photograph of an unknown eye can refer, but cannot clear."""
    eyes = {
        eye: _decide_eye(own)
        for eye in (*_EYES, None)
        if (own := [result for result in results if result.eye == eye])
    }
    missing = [eye for eye in _EYES if eye not in eyes]
    if not missing and eyes.get(None, ("", None))[0] == "retake":
        del eyes[None]  # a spare photograph that failed
    reasons = [f"{eye or 'unknown'} eye: {why}" for eye, (_, why) in eyes.items() if why]
    if missing:
        reasons.append(f"no photograph is known to show the {' or '.join(missing)} eye")
    decisions = [decision for decision, _ in eyes.values()] + ["incomplete"] * len(missing)
    return min(decisions, key=_ORDER.index), "; ".join(reasons) or None
