"""Which task a column of labels poses, and which class each of its labels is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from retigrade.datasets.labelling import Labelling
from retigrade.datasets.referral import usual_urgent_from
from retigrade.datasets.vocabulary import (
    FLAGS,
    grades_for,
    healthy_among,
    keyed,
    label_key,
    mostly_in,
)
from retigrade.errors import RetigradeError
from retigrade.models import RETINOPATHY, Kind, Task
from retigrade.photos import is_destroyed_id
from retigrade.tables import header_key

MAX_CLASSES = 200

_FLAG_REMEDY = (
    "Use 0 and 1 or no and yes, a blank if it is unknown, or --label-map for other words."
)
_GRADE_REMEDY = (
    "Use grades 0 to 4, or leave a label blank if it is unknown. List every label of another scale "
    "in --label-map, as in R0=0,R1=1,R2=2, or give --task multiclass for classes without an order."
)


@dataclass(frozen=True)
class Scale:
    task: Task
    classes: Mapping[str, int]  # by `label_key`
    remedy: str  # for a label that is not among them

    def read(self, label: str) -> int | None:
        """None for a label that is not on the scale, and UNKNOWN for an ungradable photograph."""
        value = self.classes.get(label_key(label))
        if value is None and (both := re.fullmatch(r"(\d)[\s_.:(-]+([^\d)]+)\)?", label)):
            number, word = (self.classes.get(label_key(part)) for part in both.groups())
            return number if number == word else None  # as in `2 - Moderate`
        return value

    def summary(self) -> str:
        task = self.task
        if task.kind != "ordinal":
            outputs, referred = ", ".join(task.keys), ", ".join(task.keys[task.refer_from :])
            return f"Task: {task.kind}, with the outputs {outputs}. Referred: {referred}."
        urgent = f", urgently from grade {task.urgent_from}" if task.urgent_from else ""
        return (
            f"Task: ordinal, from '{task.classes[0]}' to '{task.classes[-1]}', referred from grade "
            f"{task.refer_from}{urgent}. For classes without an order, give --task multiclass."
        )


def scale_of_labels(labelling: Labelling, headers: Sequence[str], labels: Sequence[str]) -> Scale:
    kind = labelling.kind or kind_of_labels(labelling, headers, labels)
    if len(labelling.targets) > 1 and kind != "multilabel":
        raise RetigradeError(f"A task of kind {kind} has one column. Give --target once.")
    if kind == "multilabel":
        return scale_of_findings(labelling, labelling.targets or (headers[0],))
    if labelling.label_map:
        return _mapped(labelling, kind)
    if kind == "ordinal":
        return Scale(RETINOPATHY, grades_for(labels), _GRADE_REMEDY)
    if kind == "binary" and mostly_in(FLAGS, labels):
        classes = (f"{headers[0]} is 0 or no", f"{headers[0]} is 1 or yes")
        return Scale(Task(kind=kind, classes=classes, refer_from=1), FLAGS, _FLAG_REMEDY)
    return _named(labelling, kind, labels)


def kind_of_labels(labelling: Labelling, headers: Sequence[str], labels: Sequence[str]) -> Kind:
    """Whatever may be a grade is read as one, so that a typing error never becomes a class."""
    if len(labelling.targets) > 1:
        return "multilabel"
    if labelling.label_map:
        return "binary" if len(set(labelling.label_map.values())) == 2 else "ordinal"
    keys = [label_key(label) for label in labels]
    if not keys or any(re.search("grade|level|severity|stage", header_key(h)) for h in headers):
        return "ordinal"
    if mostly_in(FLAGS, labels) and all(key in FLAGS or not key.isdecimal() for key in keys):
        return "binary"
    healthy, grades = healthy_among(set(keys)), grades_for(labels)
    ill = [key for key in keys if key not in healthy]
    if 2 * sum(key in grades or bool(re.search(r"\d", key)) for key in ill) >= len(ill):
        return "ordinal"
    if several := next((label for label in labels if re.search("[;|]", label)), None):
        raise RetigradeError(
            f"The label '{several}' could be one class or several findings. Give each finding a "
            "column of 0 and 1 and a --target of its own, or give --task multiclass."
        )
    return "binary" if len(set(keys)) == 2 and len(set(ill)) == 1 else "multiclass"


def scale_of_findings(labelling: Labelling, targets: Sequence[str]) -> Scale:
    if not set(labelling.label_map.values()) <= {0, 1}:
        raise RetigradeError("For findings, --label-map can only give 0 (absent) and 1 (present).")
    if len(set(map(header_key, targets))) < len(targets):
        raise RetigradeError("--target names a column twice. Give each once.")
    by_key = dict(zip(map(header_key, targets), targets, strict=True))
    overall = by_key.get(header_key(labelling.overall)) if labelling.overall else None
    for name in targets:
        if name != overall and (name in ("refer", "none") or ";" in name):
            raise RetigradeError(
                f"A finding called '{name}' would be ambiguous in the results. Rename its column."
            )
    told = {header_key(name): meaning for name, meaning in labelling.meanings.items()}
    meanings = tuple(told.get(key, name) for key, name in by_key.items())
    task = Task(kind="multilabel", classes=meanings, names=tuple(targets), overall=overall)
    return Scale(task, FLAGS | keyed(labelling.label_map), _FLAG_REMEDY)


def _mapped(labelling: Labelling, kind: Kind) -> Scale:
    label_map = labelling.label_map
    count = len(set(label_map.values()))
    if count < 2 or set(label_map.values()) != set(range(count)):
        raise RetigradeError("--label-map must give grades 0, 1, ... without a gap.")
    if kind == "binary" and count != 2:
        raise RetigradeError(f"--label-map gives {count} classes, and a binary task has two.")
    five = kind == "ordinal" and count == len(RETINOPATHY.classes)
    if labelling.refer_from is None and kind == "ordinal" and count != 2 and not five:
        raise RetigradeError(
            f"--label-map gives a scale of {count} grades. "
            "Say with --refer-from which is the lowest to refer."
        )
    words = [[label for label in label_map if label_map[label] == i] for i in range(count)]
    task = Task(
        kind=kind,
        classes=tuple(" or ".join(labels) for labels in words),
        names=_class_names([labels[0] for labels in words]) if kind == "multiclass" else None,
        refer_from=RETINOPATHY.refer_from if five else 1,
        urgent_from=usual_urgent_from(label_map) if kind == "ordinal" else None,
    )
    return Scale(task, keyed(label_map), "Add it to --label-map, or leave it blank if unknown.")


def _named(labelling: Labelling, kind: Kind, labels: Sequence[str]) -> Scale:
    """Each label is a class, in its commonest spelling. Healthy ones come first."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        key = label_key(label)
        if key not in ("?", "--") and not is_destroyed_id(label):  # `#N/A` is no disease
            spellings.setdefault(key, key if key.isdecimal() else label)
    if len(spellings) < 2:
        raise RetigradeError("The labels have a single class. A model cannot learn from that.")
    if len(spellings) > MAX_CLASSES:
        raise RetigradeError(
            f"The labels have {len(spellings)} classes, past the limit of {MAX_CLASSES}. "
            "Check --target."
        )
    if labelling.refer_from:
        raise RetigradeError("--refer-from needs numbered classes. Number them with --label-map.")
    healthy = healthy_among(set(spellings))
    keys = sorted(
        spellings, key=lambda key: (key not in healthy, len(key) if key.isdecimal() else 0, key)
    )
    names = [spellings[key] for key in keys]
    listed = ", ".join(map(repr, names))
    if len(healthy) == len(keys) or (kind == "binary" and (len(keys), len(healthy)) != (2, 1)):
        raise RetigradeError(
            f"It is not clear which of {listed} are to be referred. "
            f"Say so with --label-map, as in {names[0]}=0,{names[1]}=1."
        )
    if not healthy and labelling.refer_from is None:
        raise RetigradeError(
            f"None of the classes {listed} is known to be healthy, so every eye would be referred. "
            "Number them in --label-map, with 0 for the healthy one, and add --task multiclass if "
            "they have no order. If every class is a disease, give --refer-from 0."
        )
    task = Task(
        kind=kind,
        classes=tuple(labelling.meanings.get(name, name) for name in names),
        names=_class_names(names),
        refer_from=len(healthy),
    )
    return Scale(task, {key: i for i, key in enumerate(keys)}, "Leave it blank if it is unknown.")


def _class_names(names: Sequence[str]) -> tuple[str, ...] | None:
    # As the second of two classes, it has the probability that p_refer has anyway.
    if "refer" in names and list(names[1:]) != ["refer"]:
        raise RetigradeError("A class called 'refer' would share p_refer's column. Rename it.")
    return None if list(names) == list(map(str, range(len(names)))) else tuple(names)
