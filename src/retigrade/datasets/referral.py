"""From which grade of a scale an eye is referred, and from which urgently."""

from collections.abc import Mapping

from retigrade.datasets.labelling import Labelling
from retigrade.datasets.vocabulary import keyed
from retigrade.errors import RetigradeError
from retigrade.models import RETINOPATHY, Task


def with_referral(task: Task, labelling: Labelling) -> Task:
    """The task with the caller's grades in place of its own. Only a referral can be urgent."""
    refer_from, urgent_from = labelling.refer_from, labelling.urgent_from
    if task.refer_from is None:
        if refer_from is not None or urgent_from is not None:
            raise RetigradeError(
                "Every finding is referred alike. Leave out --refer-from and --urgent-from."
            )
        return task
    lowest, top = 0 if task.kind == "multiclass" else 1, len(task.classes) - 1
    if refer_from is None:
        refer_from = task.refer_from
    elif not lowest <= refer_from <= top:
        raise RetigradeError(f"--refer-from must be from {lowest} to {top}.")
    if urgent_from is None:
        urgent_from = max(task.urgent_from, refer_from) if task.urgent_from else None
    elif task.kind == "multiclass":
        raise RetigradeError("These classes have no order. Leave out --urgent-from.")
    elif not refer_from <= urgent_from <= top:
        raise RetigradeError(
            f"--urgent-from must be a grade that is referred, from {refer_from} to {top}."
        )
    return task.model_copy(update={"refer_from": refer_from, "urgent_from": urgent_from})


def usual_urgent_from(label_map: Mapping[str, int]) -> int | None:
    """The top grade. Five grades are the international scale, unless they are the UK's codes."""
    grades, top = keyed(label_map), max(label_map.values())
    if top < 2:
        return None
    if active := [grade for key, grade in grades.items() if key.startswith("r3a") and grade]:
        return min(active)  # active proliferative disease, wherever the stable kind is put
    if top == len(RETINOPATHY.classes) - 1 and "r0" not in {key[:2] for key in grades}:
        return RETINOPATHY.urgent_from
    return top
