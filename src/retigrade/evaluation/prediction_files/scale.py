"""Which task a file of predictions poses, to judge by its columns and its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from retigrade.datasets import Labelling, Scale, find_scale
from retigrade.errors import RetigradeError
from retigrade.grading import Result
from retigrade.models import UNKNOWN, Task
from retigrade.tables import columns_named

_OVERALL = "abnormal"  # as a target, it is what p_refer is the probability of


def rounding_of(graded: Sequence[Result]) -> float:
    """How far a probability may be off: half the last of two decimals, or of one throughout."""
    tenths = 10 * np.array([list(result.probabilities.values()) for result in graded], float)
    return 0.05 if np.allclose(tenths, tenths.round(), 0, 1e-6) else 0.005


def scale_of(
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
        labelling = Labelling(
            kind="multiclass" if labelling.kind == "multiclass" else None,
            refer_from=0 if labelling.refer_from == 0 else None,  # every class is a disease
        )
    scale = find_scale(replace(labelling, targets=()), ["label"], keys)
    if sorted(output_of(scale, key) for key in keys) != list(range(len(scale.task.classes))):
        raise RetigradeError(
            f"{path} has probabilities of {', '.join(keys)}, which is not one for each class of a "
            "scale. Number the columns from p_0 on, or give --task multiclass."
        )
    return scale, True


def _are_findings(keys: Sequence[str], graded: Sequence[Result], labelling: Labelling) -> bool:
    if len(keys) == 1 or labelling.kind == "multilabel" or len(labelling.targets) > 1:
        return True
    if any(columns_named([*keys, _OVERALL], target) for target in labelling.targets):
        return not graded or not _mostly_add_up(graded)
    no_class = {"", "none"} - {key.casefold() for key in keys}
    labels = {str(result.label).casefold() for result in graded}
    several = any(label in no_class or ";" in label for label in labels)
    return several and not _mostly_add_up(graded)


def _mostly_add_up(graded: Sequence[Result]) -> bool:
    """A few faulty rows are faults, and no other kind of task."""
    return 2 * sum(_adds_up(result.probabilities, 0.005) for result in graded) >= len(graded)


def _adds_up(probabilities: Mapping[str, float | None], rounding: float) -> bool:
    total = sum(p or 0 for p in probabilities.values())
    return abs(total - 1) <= rounding * len(probabilities) + 1e-6


def output_of(scale: Scale, name: str) -> int:
    """The class or finding that a column or a label names, or UNKNOWN."""
    if scale.task.multilabel:
        return next(iter(columns_named(scale.task.keys, name)), UNKNOWN)
    return UNKNOWN if (output := scale.read(name)) is None else output


def put_on_scale(
    result: Result, scale: Scale, outputs: Mapping[str, int], rounding: float
) -> Result:
    task, typed = scale.task, str(result.label)
    if result.status != "graded":
        return replace(result, probabilities=dict.fromkeys(task.columns))
    given = {outputs[key]: p or 0.0 for key, p in result.probabilities.items()}
    if not task.multilabel and len(given) < 2:  # one of two classes says it all
        known, p = next(iter(given.items()), (1, result.p_refer or 0.0))
        given = {known: p, 1 - known: 1 - p}
    probabilities: dict[str, float | None] = {key: given[i] for key, i in task.columns.items()}
    if not task.multilabel and not _adds_up(probabilities, rounding):
        raise ValueError(
            f"its probabilities add up to {sum(given.values()):.3g}, not 1; if they are of "
            "separate findings, give --task multilabel"
        )
    names = [typed]
    if task.multilabel:
        names = [] if typed.casefold() in ("", "none") else typed.split(";")
    found = [output_of(scale, name) for name in names]
    if not set(found) <= given.keys():
        columns = ", ".join(f"p_{key}" for key in outputs) or "p_refer, which is for 0 and 1"
        raise ValueError(f"it is graded, but its label '{typed}' has no column among {columns}")
    label = ";".join(task.keys[i] for i in found) or "none"
    return replace(result, label=label if task.names else found[0], probabilities=probabilities)


def own_rule(task: Task, graded: Sequence[Result], rounding: float) -> Task | None:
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
        p_refer, slack = np.array([result.p_refer for result in graded]), rounding * len(cuts)
        fitting = [c for c in cuts if np.allclose(chances[:, c:].sum(axis=1), p_refer, 0, slack)]
    return task.model_copy(update={"refer_from": fitting[0]}) if len(fitting) == 1 else None
