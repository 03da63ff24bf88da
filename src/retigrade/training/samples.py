"""From label tables to cropped, grouped and split samples, with every check that precedes a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retigrade.datasets import (
    SPLITS,
    Example,
    LabelTable,
    assign_splits,
    audit,
    cautions,
    class_counts,
    raise_or_warn,
    single_class_tables,
)
from retigrade.errors import RetigradeError, suggestion
from retigrade.models import UNKNOWN, Task
from retigrade.reporter import Reporter
from retigrade.training.crops import CachedCrop, cache_crop
from retigrade.training.recipe import Recipe

_FEW = 30
_RARE = 5


@dataclass(frozen=True)
class Sample:
    example: Example
    crop: CachedCrop
    group: int
    split: str
    leak: str = ""  # why it does not count, though it is held out


def in_split(samples: Sequence[Sample], split: str) -> list[Sample]:
    """Those that count in it."""
    return [sample for sample in samples if sample.split == split and not sample.leak]


def true_labels(samples: Sequence[Sample]) -> np.ndarray:
    """(N,), or (N, findings)."""
    return np.array([sample.example.label for sample in samples], np.int64)


def counts_in(samples: Sequence[Sample], split: str, task: Task) -> tuple[int, ...]:
    return class_counts((sample.example for sample in in_split(samples, split)), task)


def check_tables(tables: Sequence[LabelTable], recipe: Recipe, reporter: Reporter) -> None:
    """The checks that need no photograph decoded."""
    raise_or_warn(single_class_tables(tables), reporter)
    for caution in cautions(tables):
        reporter.warn(caution)
    for table in tables:
        if table.task.multilabel:
            known = (np.array([example.label for example in table.examples]) != UNKNOWN).any(axis=0)
            if lacking := [table.task.title(i) for i in np.flatnonzero(~known).tolist()]:
                reporter.note(f"{table.path}: unknown in every row: {', '.join(lacking)}.")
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
) -> Sequence[Sample]:
    audited = audit(tables, lambda example: cache_crop(example.path, size, cache), reporter)
    raise_or_warn(audited.problems, reporter)
    examples, crops, groups = audited.examples, audited.marks, audited.groups
    splits = assign_splits(examples, groups, recipe.val_share, recipe.test_share, recipe.seed)
    samples = [Sample(*parts) for parts in zip(examples, crops, groups, splits, strict=True)]
    check_splits(samples, task)
    return samples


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


def report_splits(samples: Sequence[Sample], task: Task, reporter: Reporter) -> None:
    for split in SPLITS:
        each = [f"{task.title(i)}: {n}" for i, n in enumerate(counts_in(samples, split, task))]
        reporter.note(f"{split}: {len(in_split(samples, split))} photographs ({', '.join(each)})")
    counts = counts_in(samples, "train", task)
    if absent := [task.title(i) for i, count in enumerate(counts) if not count]:
        reporter.warn(f"No training photograph has {', '.join(absent)}: it cannot be learnt.")
    rare = [f"{task.title(i)} ({n})" for i, n in enumerate(counts) if 0 < n < _RARE]
    if rare and task.kind == "multiclass":  # where a typing error makes a class of its own
        reporter.warn(f"Few training photographs have {', '.join(rare)}. Check the spelling.")
    checked = counts_in(samples, "val", task)
    if unchecked := [task.title(i) for i, n in enumerate(counts) if n and not checked[i]]:
        reporter.warn(
            f"No val photograph has {', '.join(unchecked)}, so the calibration will make it seem "
            "rarer than it is. Add cases, or mark some as 'val' in a split column."
        )
    if not task.multilabel and not any(counts[task.refer_from :]):
        reporter.warn(
            f"The model will refer from grade {task.refer_from}, so it will refer nobody. For "
            "labels of 0 and 1 give --task binary; for another scale, --label-map or --refer-from."
        )
    if (held_out := len(in_split(samples, "val"))) < _FEW:
        reporter.warn(f"The epoch and the calibration are chosen on only {held_out} photographs.")
