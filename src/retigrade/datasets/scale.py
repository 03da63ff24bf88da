"""The scale that labels are read on: their own, their publisher's, or that of a model to test."""

from collections.abc import Sequence
from dataclasses import replace

from retigrade.datasets.labelling import Labelling
from retigrade.datasets.referral import with_referral
from retigrade.datasets.tasks import Scale, kind_of_labels, scale_of_findings, scale_of_labels
from retigrade.datasets.vocabulary import FLAGS, NO_LABEL, grades_for, keyed, label_key, numbered
from retigrade.errors import RetigradeError
from retigrade.models import Task
from retigrade.tables import header_key


def find_scale(
    labelling: Labelling,
    headers: Sequence[str],
    labels: Sequence[str],
    published: Task | None = None,
) -> Scale:
    """The scale of `labels`: the cells that are not blank, in the columns named `headers`.

    `published` is the scale of a public set whose grades are not the international ones.
    """
    if labelling.kind != "multiclass":  # where `ungradable` may be what is to be learnt
        labels = [label for label in labels if label_key(label) not in NO_LABEL]
    model = labelling.model
    if model and model.multilabel:
        scale = _findings_of(model, labelling, headers, labels)
    elif model:
        scale = _classes_of(model, labelling, headers, labels)
    elif published:
        remedy = f"This set's grades go from 0 to {published.keys[-1]}. Correct the label."
        scale = Scale(published, numbered([key] for key in published.keys), remedy)
    else:
        scale = scale_of_labels(labelling, headers, labels)
    return Scale(with_referral(scale.task, labelling), NO_LABEL | dict(scale.classes), scale.remedy)


def _classes_of(
    model: Task, labelling: Labelling, headers: Sequence[str], labels: Sequence[str]
) -> Scale:
    """The model's own classes, however few of them occur, or else just referable and not."""
    if len(labelling.targets) > 1 or labelling.kind == "multilabel":
        raise RetigradeError(
            "The labels are findings, but the model gives one class for each photograph. Give "
            "--target once, or choose another model."
        )
    count, keys = len(model.classes), set(map(label_key, labels))
    words = numbered(meaning.split(" or ") for meaning in model.classes)
    if model.kind == "ordinal" and count == 5:
        words |= grades_for(labels)
    if count == 2 and model.refer_from == 1:
        words |= FLAGS
    words |= numbered([key] for key in model.keys)
    # A lone 0, or two of the model's own names, is a part of its scale and not a scale of two.
    part = keys <= words.keys() and keys != {"0", "1"} and not labelling.label_map
    kind = labelling.kind or (model.kind if part else kind_of_labels(labelling, headers, labels))
    if kind == "binary" and count > 2:
        return scale_of_labels(replace(labelling, kind="binary"), headers, labels)
    if any(number >= count for number in labelling.label_map.values()):
        raise RetigradeError(f"--label-map can only give the model's classes, 0 to {count - 1}.")
    remedy = (
        f"The model's classes are {', '.join(model.keys)}. Give each label of another scale one "
        f"of their numbers, 0 to {count - 1}, in --label-map, or leave it blank if it is unknown."
    )
    return Scale(model, keyed(labelling.label_map) or words, remedy)


def _findings_of(
    model: Task, labelling: Labelling, headers: Sequence[str], labels: Sequence[str]
) -> Scale:
    """Those of the model's findings that are labelled, or else just referable and not."""
    known = {header_key(key): key for key in model.keys}
    unknown = [name for name in labelling.targets or headers if header_key(name) not in known]
    if not unknown:
        meanings = dict(zip(model.keys, model.classes, strict=True))
        targets = [known[header_key(name)] for name in labelling.targets or headers]
        as_the_model = replace(labelling, overall=model.overall, meanings=meanings)
        return scale_of_findings(as_the_model, targets)
    if (labelling.kind or kind_of_labels(labelling, headers, labels)) != "binary":
        raise RetigradeError(
            f"The model finds {', '.join(model.keys)}, and not '{unknown[0]}'. Give a column of 0 "
            "and 1 for each finding, or a single one for whether to refer, and name it in --target."
        )
    return scale_of_labels(replace(labelling, kind="binary"), headers, labels)
