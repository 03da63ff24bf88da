"""From label tables to cropped, grouped and split samples, with every check that precedes a run."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retigrade.datasets import SPLITS, Example, LabelTable, assign_splits, link_groups
from retigrade.errors import RetigradeError, UnreadablePhotoError, listing, suggestion
from retigrade.models import UNKNOWN, Task
from retigrade.retina import NoFieldOfViewError, find_copies
from retigrade.training.crops import CachedCrop, cache_crop
from retigrade.training.recipe import Recipe
from retigrade.training.reporter import Reporter

_FEW = 30
_RARE = 5


@dataclass(frozen=True)
class Sample:
    example: Example
    crop: CachedCrop
    group: int
    split: str


def in_split(samples: Sequence[Sample], split: str) -> list[Sample]:
    return [sample for sample in samples if sample.split == split]


def true_labels(samples: Sequence[Sample]) -> np.ndarray:
    """(N,), or (N, findings)."""
    return np.array([sample.example.label for sample in samples], np.int64)


def class_counts(samples: Sequence[Sample], task: Task) -> tuple[int, ...]:
    """The photographs of each class, or with each finding."""
    labels, classes = true_labels(samples), len(task.classes)
    if task.multilabel:
        return tuple((labels.reshape(-1, classes) == 1).sum(axis=0).tolist())
    return tuple(np.bincount(labels, minlength=classes).tolist())


def check_tables(tables: Sequence[LabelTable], recipe: Recipe, reporter: Reporter) -> None:
    """The checks that need no photograph decoded."""
    for table in tables:
        taken = ", ".join(f"'{header}' as {role}" for header, role in table.columns.items())
        reporter.note(f"{table.path}: {len(table.examples)} labelled rows; took {taken}.")
        if not any(e.patient or e.group or e.split for e in table.examples):
            reporter.warn(
                f"{table.path} names no 'patient' or 'group', so two photographs of one "
                "patient may fall into different splits. Add such a column if patients recur."
            )
        if table.unlabelled:
            rows = ", ".join(map(str, table.unlabelled[:10]))
            reporter.warn(
                f"{table.path}: left out {len(table.unlabelled)} with a blank label: "
                f"row {rows}{', ...' if len(table.unlabelled) > 10 else '.'}"
            )
        labels = {example.label for example in table.examples}
        if len(labels) == 1:
            raise RetigradeError(
                f"{table.path} has a single class: every row has the same label. A model cannot "
                "learn from it. Give a table of real labels, not a sample submission."
            )
        if table.task.multilabel:
            known = (np.array(list(labels)) != UNKNOWN).any(axis=0)
            if lacking := [table.task.title(i) for i in np.flatnonzero(~known).tolist()]:
                reporter.note(f"{table.path}: unknown in every row: {', '.join(lacking)}.")
    task = tables[0].task
    if task.kind == "ordinal":
        reporter.note(
            f"Task: ordinal, from '{task.classes[0]}' to '{task.classes[-1]}'. "
            "For classes without an order, give --task multiclass."
        )
    else:
        reporter.note(f"Task: {task.kind}, with the outputs {', '.join(task.keys)}.")
    sources = [table.source for table in tables]
    for name in recipe.source_passes:
        if name not in sources:
            raise RetigradeError(
                f"The recipe's source_passes names '{name}', but the tables are "
                f"{', '.join(sources)}.{suggestion(name, sources)} Add that table or drop the key."
            )


def prepare_samples(
    tables: Sequence[LabelTable],
    task: Task,
    recipe: Recipe,
    size: int,
    cache: Path,
    reporter: Reporter,
) -> list[Sample]:
    examples, crops = _crop_all(tables, size, cache, reporter)
    fingerprints = [crop.fingerprint for crop in crops]
    groups = link_groups(examples, find_copies(fingerprints, fingerprints))
    splits = assign_splits(examples, groups, recipe.val_share, recipe.test_share, recipe.seed)
    samples = [Sample(*parts) for parts in zip(examples, crops, groups, splits, strict=True)]
    for split in SPLITS:
        members = in_split(samples, split)
        counts = [f"{task.title(i)}: {n}" for i, n in enumerate(class_counts(members, task))]
        reporter.note(f"{split}: {len(members)} photographs ({', '.join(counts)})")
    check_splits(samples, task)
    _warn_of_splits(samples, task, reporter)
    return samples


def _crop_all(
    tables: Sequence[LabelTable], size: int, cache: Path, reporter: Reporter
) -> tuple[list[Example], list[CachedCrop]]:
    examples, crops, unreadable, blank = [], [], [], []
    pool = ThreadPoolExecutor(cv2.getNumberOfCPUs())
    try:
        jobs = [
            (table, example, pool.submit(cache_crop, example.path, size, cache))
            for table in tables
            for example in table.examples
        ]
        for done, (table, example, job) in enumerate(jobs, start=1):
            place = f"{table.path} row {example.row}, {example.path}"
            try:
                crops.append(job.result())
                examples.append(example)
            except UnreadablePhotoError as error:
                unreadable.append(f"{place}: {error}")
            except NoFieldOfViewError as error:
                blank.append(f"{place}: {error}")
            reporter.progress("Cropping", done, len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    if unreadable:
        raise RetigradeError(
            f"These photographs are unreadable:{listing(unreadable)}\n"
            "Replace them, or remove their rows."
        )
    if blank:
        reporter.warn(f"Left out {len(blank)} with no field of view:{listing(blank)}")
    return examples, crops


def check_splits(samples: Sequence[Sample], task: Task) -> None:
    labels = true_labels(in_split(samples, "train"))
    if len(np.unique(labels, axis=0)) < 2:
        raise RetigradeError(
            "The train split has a single class, or none. Add photographs of other classes to it, "
            "and check the split, patient and group columns."
        )
    if task.multilabel:
        both = (labels == 0).any(axis=0) & (labels == 1).any(axis=0)
        if lacking := [task.title(i) for i in np.flatnonzero(~both).tolist()]:
            raise RetigradeError(
                f"The train split does not have both a 0 and a 1 for {', '.join(lacking)}. A blank "
                "is unknown, not 0. Fill in both kinds, or leave the column out of --target."
            )
    if not in_split(samples, "val"):
        raise RetigradeError(
            "There are too few patients or groups to hold any out for validation. Add some, or "
            "mark rows as 'val' in a split column."
        )


def _warn_of_splits(samples: Sequence[Sample], task: Task, reporter: Reporter) -> None:
    counts = class_counts(in_split(samples, "train"), task)
    if absent := [task.title(i) for i, count in enumerate(counts) if not count]:
        reporter.warn(f"No training photograph has {', '.join(absent)}: it cannot be learnt.")
    rare = [f"{task.title(i)} ({n})" for i, n in enumerate(counts) if 0 < n < _RARE]
    if rare and task.kind == "multiclass":  # where a typing error makes a class of its own
        reporter.warn(f"Few training photographs have {', '.join(rare)}. Check the spelling.")
    if task.refer_from == 0:
        reporter.warn(
            "No class is called normal, healthy or none, so the model will refer everybody. Give "
            "the healthy class 0 in --label-map, with --task multiclass."
        )
    if not task.multilabel and not any(counts[task.refer_from :]):
        reporter.warn(
            f"The model will refer from grade {task.refer_from}, so it will refer nobody. For "
            "labels of 0 and 1 give --task binary; for another scale, --label-map or --refer-from."
        )
    if (held_out := len(in_split(samples, "val"))) < _FEW:
        reporter.warn(f"The epoch and the calibration are chosen on only {held_out} photographs.")
    groups: dict[int, dict[str, Example]] = defaultdict(dict)
    for sample in samples:
        groups[sample.group].setdefault(sample.split, sample.example)
    crossing = [
        ", ".join(f"{e.source} row {e.row} ({split})" for split, e in group.items())
        for group in groups.values()
        if len(group) > 1
    ]
    if crossing:
        reporter.warn(
            f"The split column is obeyed, but it divides {len(crossing)} patients, groups or "
            f"likely copies, which flatters the figures:{listing(crossing)}"
        )
