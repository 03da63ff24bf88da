"""From a label as it was typed to a class, and which task a column of labels poses."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from retigrade.errors import RetigradeError
from retigrade.models import RETINOPATHY, UNKNOWN, Kind, Task
from retigrade.tables import header_key

MAX_CLASSES = 200

_GRADE_WORDS = (
    ("0", "no DR", "no retinopathy", "no apparent retinopathy", "normal"),
    ("1", "mild", "mild DR", "mild NPDR", "mild non-proliferative"),
    ("2", "moderate", "moderate DR", "moderate NPDR", "moderate non-proliferative"),
    ("3", "severe", "severe DR", "severe NPDR", "severe non-proliferative"),
    ("4", "proliferative", "proliferative DR", "proliferate DR", "PDR"),
)
_FLAG_WORDS = (
    ("0", "no", "n", "false", "absent", "negative"),
    ("1", "yes", "y", "true", "present", "positive"),
)
_NO_LABEL = dict.fromkeys(
    ("u", "ungradable", "ungradeable", "notgradable", "n/a", "na", "unknown"), UNKNOWN
)
_HEALTHY = re.compile(
    r"normal(fundus)?|healthy|none|control|no(n|t)?refer\w*|no(dr|disease)?|negative|0"
)


@dataclass(frozen=True)
class Labelling:
    """What the caller says about the labels. The rest is read from the labels themselves."""

    targets: tuple[str, ...] = ()
    kind: Kind | None = None
    label_map: Mapping[str, int] = field(default_factory=dict)
    refer_from: int | None = None
    overall: str | None = None
    meanings: Mapping[str, str] = field(default_factory=dict)
    model: Task | None = None  # the task of a model that the labels are to test
    subgroups: tuple[str, ...] = ()  # further columns to read
    urgent_from: int | None = None


@dataclass(frozen=True)
class Scale:
    task: Task
    classes: Mapping[str, int]  # by `_label_key`
    remedy: str  # for a label that is not among them

    def read(self, label: str) -> int | None:
        """None for a label that is not on the scale, and UNKNOWN for an ungradable photograph."""
        value = self.classes.get(_label_key(label))
        if value is None and (both := re.fullmatch(r"(\d)[\s_.:(-]+([^\d)]+)\)?", label)):
            number, word = (self.classes.get(_label_key(part)) for part in both.groups())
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


def find_scale(labelling: Labelling, headers: Sequence[str], labels: Sequence[str]) -> Scale:
    """The scale of `labels`: the cells that are not blank, in the columns named `headers`."""
    if labelling.kind != "multiclass":  # where `ungradable` may be what is to be learnt
        labels = [label for label in labels if _label_key(label) not in _NO_LABEL]
    if labelling.model is None:
        scale = _scale(labelling, headers, labels)
    elif labelling.model.multilabel:
        scale = _findings_of(labelling.model, labelling, headers, labels)
    else:
        scale = _classes_of(labelling.model, labelling, headers, labels)
    task = scale.task.model_copy(update={"urgent_from": _urgent_from(labelling, scale.task)})
    return replace(scale, task=task, classes=_NO_LABEL | dict(scale.classes))


def _urgent_from(labelling: Labelling, task: Task) -> int | None:
    """What the caller asks for, or else the scale's own. Only a referral can be urgent."""
    if labelling.urgent_from is None:
        return task.urgent_from and max(task.urgent_from, task.refer_from or 0)
    if task.kind not in ("ordinal", "binary"):
        raise RetigradeError(f"A task of kind {task.kind} has no order. Leave out --urgent-from.")
    assert task.refer_from is not None
    if not task.refer_from <= labelling.urgent_from < len(task.classes):
        raise RetigradeError(
            f"--urgent-from must be a grade that is referred, from {task.refer_from} to "
            f"{len(task.classes) - 1}."
        )
    return labelling.urgent_from


def _usual_urgency(label_map: Mapping[str, int]) -> int | None:
    """The top grade. Five grades are the international scale, unless they are the UK's codes."""
    grades, top = _keyed(label_map), max(label_map.values())
    if active := [grade for key, grade in grades.items() if key.startswith("r3a") and grade]:
        return min(active)  # proliferative and active, wherever the map puts the stable kind
    if top == 4 and not any(re.match(r"r\d", key) for key in grades):
        return RETINOPATHY.urgent_from
    return top if top > 1 else None


def _scale(labelling: Labelling, headers: Sequence[str], labels: Sequence[str]) -> Scale:
    kind = labelling.kind or _kind(labelling, headers, labels)
    if len(labelling.targets) > 1 and kind != "multilabel":
        raise RetigradeError(f"A task of kind {kind} has one column. Give --target once.")
    if kind == "multilabel":
        return _findings(labelling, labelling.targets or (headers[0],))
    if labelling.label_map:
        return _mapped(labelling, kind)
    if kind == "ordinal":
        task = RETINOPATHY.model_copy(update={"refer_from": _cut(labelling, len(_GRADE_WORDS))})
        remedy = (
            "Use grades 0 to 4, or leave a label blank if it is unknown. List every label of "
            "another scale in --label-map, as in R0=0,R1=1,R2=2, or give --task multiclass for "
            "classes that have no order."
        )
        return Scale(task, _lookup(_GRADE_WORDS), remedy)
    if kind == "binary" and _mostly(labels, _lookup(_FLAG_WORDS)):
        classes = (f"{headers[0]} is 0 or no", f"{headers[0]} is 1 or yes")
        task = Task(kind=kind, classes=classes, refer_from=_cut(labelling, 2))
        return Scale(task, _lookup(_FLAG_WORDS), _FLAG_REMEDY)
    return _named(labelling, kind, labels)


def _classes_of(
    model: Task, labelling: Labelling, headers: Sequence[str], labels: Sequence[str]
) -> Scale:
    """The model's own classes, however few of them occur, or else just referable and not."""
    if len(labelling.targets) > 1 or labelling.kind == "multilabel":
        raise RetigradeError(
            "The labels are findings, but the model gives one class for each photograph. Give "
            "--target once, or choose another model."
        )
    count, keys = len(model.classes), set(map(_label_key, labels))
    words = _lookup([meaning.split(" or ") for meaning in model.classes])
    words |= _lookup(_GRADE_WORDS) if model.kind == "ordinal" and count == 5 else {}
    words |= _lookup(_FLAG_WORDS) if count == 2 and model.refer_from == 1 else {}
    words |= _lookup([[key] for key in model.keys])
    # A lone 0, or two of the model's own names, is a part of its scale and not a scale of two.
    part = keys <= words.keys() and keys != {"0", "1"} and not labelling.label_map
    kind = labelling.kind or (model.kind if part else _kind(labelling, headers, labels))
    if kind == "binary" and count > 2:
        return _scale(replace(labelling, kind="binary"), headers, labels)
    if any(number >= count for number in labelling.label_map.values()):
        raise RetigradeError(f"--label-map can only give the model's classes, 0 to {count - 1}.")
    if labelling.refer_from is not None:
        model = model.model_copy(update={"refer_from": _cut(labelling, count)})
    remedy = (
        f"The model's classes are {', '.join(model.keys)}. Give each label of another scale one "
        f"of their numbers, 0 to {count - 1}, in --label-map, or leave it blank if it is unknown."
    )
    return Scale(model, _keyed(labelling.label_map) or words, remedy)


def _findings_of(
    model: Task, labelling: Labelling, headers: Sequence[str], labels: Sequence[str]
) -> Scale:
    """Those of the model's findings that are labelled, or else just referable and not."""
    known = {header_key(key): key for key in model.keys}
    unknown = [name for name in labelling.targets or headers if header_key(name) not in known]
    if not unknown:
        meanings = dict(zip(model.keys, model.classes, strict=True))
        targets = [known[header_key(name)] for name in labelling.targets or headers]
        return _findings(replace(labelling, overall=model.overall, meanings=meanings), targets)
    if (labelling.kind or _kind(labelling, headers, labels)) != "binary":
        raise RetigradeError(
            f"The model finds {', '.join(model.keys)}, and not '{unknown[0]}'. Give a column of 0 "
            "and 1 for each finding, or a single one for whether to refer, and name it in --target."
        )
    return _scale(replace(labelling, kind="binary"), headers, labels)


_FLAG_REMEDY = (
    "Use 0 and 1 or no and yes, a blank if it is unknown, or --label-map for other words."
)


def _kind(labelling: Labelling, headers: Sequence[str], labels: Sequence[str]) -> Kind:
    """Whatever may be a grade is read as one, so that a typing error never becomes a class."""
    if len(labelling.targets) > 1:
        return "multilabel"
    if labelling.label_map:
        return "binary" if len(set(labelling.label_map.values())) == 2 else "ordinal"
    keys = [_label_key(label) for label in labels]
    if not keys or any(re.search("grade|level|severity|stage", header_key(h)) for h in headers):
        return "ordinal"
    flags, grades = _lookup(_FLAG_WORDS), _lookup(_GRADE_WORDS)
    if _mostly(labels, flags) and all(key in flags or not key.isdecimal() for key in keys):
        return "binary"
    healthy = _healthy(set(keys))
    ill = [key for key in keys if key not in healthy]
    if 2 * sum(key in grades or bool(re.search(r"\d", key)) for key in ill) >= len(ill):
        return "ordinal"
    if several := next((label for label in labels if re.search("[;|]", label)), None):
        raise RetigradeError(
            f"The label '{several}' could be one class or several findings. Give each finding a "
            "column of 0 and 1 and a --target of its own, or give --task multiclass."
        )
    return "binary" if len(set(keys)) == 2 and len(set(ill)) == 1 else "multiclass"


def _findings(labelling: Labelling, targets: Sequence[str]) -> Scale:
    if labelling.refer_from is not None:
        raise RetigradeError("Every finding is referred. Leave out --refer-from.")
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
    return Scale(task, _lookup(_FLAG_WORDS) | _keyed(labelling.label_map), _FLAG_REMEDY)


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
        refer_from=_cut(labelling, count, 2 if five else 1),
        urgent_from=_usual_urgency(label_map) if kind == "ordinal" else None,
    )
    return Scale(
        task,
        _keyed(label_map),
        "Add it to --label-map, or leave it blank if unknown.",
    )


def _named(labelling: Labelling, kind: Kind, labels: Sequence[str]) -> Scale:
    """Each label is a class, spelt as it most often is. Healthy ones come first."""
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        key = _label_key(label)
        spellings.setdefault(key, key if key.isdecimal() else label)
    if len(spellings) < 2:
        raise RetigradeError("The labels have a single class. A model cannot learn from that.")
    if len(spellings) > MAX_CLASSES:
        raise RetigradeError(
            f"The labels have {len(spellings)} classes, past the limit of {MAX_CLASSES}. "
            "Check --target."
        )
    if labelling.refer_from is not None:
        raise RetigradeError("--refer-from needs numbered classes. Number them with --label-map.")
    healthy = _healthy(set(spellings))
    keys = sorted(spellings, key=lambda k: (k not in healthy, len(k) * k.isdecimal(), k))
    names = [spellings[key] for key in keys]
    if len(healthy) == len(keys) or (kind == "binary" and (len(keys), len(healthy)) != (2, 1)):
        raise RetigradeError(
            f"It is not clear which of {', '.join(map(repr, names))} are to be referred. "
            f"Say so with --label-map, as in {names[0]}=0,{names[1]}=1."
        )
    task = Task(
        kind=kind,
        classes=tuple(labelling.meanings.get(name, name) for name in names),
        names=_class_names(names),
        refer_from=len(healthy),
    )
    return Scale(task, {key: i for i, key in enumerate(keys)}, "")


def _healthy(keys: set[str]) -> set[str]:
    """`normal` and its kin, or of two classes the one that denies the other."""
    denials = (
        {prefix + key for key in keys for prefix in ("no", "non", "not")} if len(keys) == 2 else ()
    )
    return {key for key in keys if _HEALTHY.fullmatch(key) or key in denials}


def _class_names(names: Sequence[str]) -> tuple[str, ...] | None:
    # As the second of two classes, it has the probability that p_refer has anyway.
    if "refer" in names and list(names[1:]) != ["refer"]:
        raise RetigradeError("A class called 'refer' would share p_refer's column. Rename it.")
    return None if list(names) == list(map(str, range(len(names)))) else tuple(names)


def _cut(labelling: Labelling, count: int, default: int = 2) -> int:
    refer_from = min(default, count - 1) if labelling.refer_from is None else labelling.refer_from
    if not 0 < refer_from < count:
        raise RetigradeError(f"--refer-from must be from 1 to {count - 1}.")
    return refer_from


def _mostly(labels: Sequence[str], known: Mapping[str, int]) -> bool:
    return 2 * sum(_label_key(label) in known for label in labels) > len(labels)


def _lookup(words: Sequence[Sequence[str]]) -> dict[str, int]:
    return {_label_key(word): i for i, alike in enumerate(words) for word in alike}


def _keyed(label_map: Mapping[str, int]) -> dict[str, int]:
    keyed = {_label_key(label): number for label, number in label_map.items()}
    for label, number in label_map.items():
        if keyed[_label_key(label)] != number:
            raise RetigradeError(f"--label-map gives '{label}' two grades. Give it one.")
    return keyed


def _label_key(label: str) -> str:
    label = unicodedata.normalize("NFKC", label)  # full-width digits
    if whole := re.fullmatch(r"0*(\d+)([.,]0*)?([eE]\+00)?", label):  # as numpy.savetxt
        return whole[1]
    # Only what parts two words is ignored: -1 is not 1, and DR+ is not DR++.
    return re.sub(r"(?<=[a-z])[\s_-]+(?=[a-z])", "", label.casefold())


def parse_label_map(text: str) -> dict[str, int]:
    """`R0=0,R1=1` as a dictionary."""
    label_map: dict[str, int] = {}
    for pair in text.split(","):
        label, _, grade = (part.strip() for part in pair.rpartition("="))
        if not label or not grade.isdecimal() or label in label_map:
            raise RetigradeError(
                f"--label-map cannot use '{pair}'. Give each label once, as in R0=0,R1=1,R2=2."
            )
        label_map[label] = int(grade)
    return label_map
