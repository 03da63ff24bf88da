"""Which photographs train and which are reported. Every row and seed gets the same ones.

They are drawn from the labels alone, and settled once the photographs have shown their copies.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from retigrade.datasets import (
    SPLITS,
    Example,
    LabelTable,
    assign_splits,
    audit,
    link_groups,
    raise_or_warn,
)
from retigrade.errors import RetigradeError
from retigrade.experiments.definition import Protocol
from retigrade.experiments.scale import Scale
from retigrade.files import checksum
from retigrade.reporter import Reporter
from retigrade.training.crops import cache_crop
from retigrade.training.recipe import Recipe
from retigrade.training.samples import Sample, check_splits, in_split
from retigrade.training.splits import mark_crossings, warn_of_leaks

# Every accuracy of PyT-SORD++'s tables is a multiple of 1/150, and it holds out a fifth.
_BALANCED = {"val": 150, "train": 600}
_SEED = 0
_AUDIT_SIZE = 224  # whatever the rows' sizes, so that all have the same groups


@dataclass(frozen=True)
class Draw:
    table: LabelTable  # in the order drawn; an example without a split is a spare
    protocol: Protocol
    split_here: bool  # whether the splits were made here, and may still change

    @property
    def counts(self) -> dict[str, int]:
        tally = Counter(example.split for example in self.table.examples)
        return {split: tally[split] for split in SPLITS if tally[split]}

    @cached_property
    def key(self) -> str:
        """The same wherever the data lies."""
        rows = [(e.path.name, e.label, e.patient, e.group, e.split) for e in self.table.examples]
        return checksum([self.table.source, self.protocol, rows])


def draw(table: LabelTable, protocol: Protocol, recipe: Recipe, scale: Scale) -> Draw:
    limits = {"train": scale.photographs, "val": scale.held_out, "test": scale.held_out}
    order = np.random.default_rng(_SEED).permutation(len(table.examples))
    examples = [table.examples[i] for i in order]
    given = {example.split for example in examples}
    if protocol == "published" and not given & {"", "train"}:
        raise RetigradeError(
            f"{table.path} has no train split. Give the whole of {table.source}, or let another "
            "set take its place with --stand-in."
        )
    split_here = protocol != "published" or given <= {"", "train"}
    if split_here:
        examples = [replace(example, split="") for example in examples]
    if protocol == "balanced":
        examples = _balanced(table, examples, limits)
    else:
        groups = link_groups(examples, [()] * len(examples))
        splits = assign_splits(examples, groups, recipe.val_share, recipe.test_share, _SEED)
        examples = [replace(e, split=split) for e, split in zip(examples, splits, strict=True)]
        examples = [
            example
            for split, limit in limits.items()
            for example in _thinned([e for e in examples if e.split == split], limit)
        ]
    return Draw(replace(table, examples=tuple(examples)), protocol, split_here)


def _thinned(examples: Sequence[Example], limit: int | None) -> Sequence[Example]:
    """Evenly spaced picks from the examples lined up by label, which keeps each label's share."""
    if limit is None or limit >= len(examples):
        return examples
    lined_up = sorted(examples, key=lambda example: example.label)
    return [lined_up[(2 * i + 1) * len(examples) // (2 * limit)] for i in range(limit)]


def _balanced(
    table: LabelTable, examples: Sequence[Example], limits: dict[str, int | None]
) -> list[Example]:
    """As many of each class, and as many spares again to replace copies."""
    classes = [[e for e in examples if e.label == i] for i in range(len(table.task.classes))]
    wanted = {s: min(n, limits[s] or n) // len(classes) for s, n in _BALANCED.items()}
    total, rarest = sum(wanted.values()), min(map(len, classes))
    if rarest < 2:
        raise RetigradeError(
            f"{table.path} has {rarest} photographs of some class, too few for a balanced subset. "
            "Add some, or give --protocol whole."
        )
    if rarest < total:
        held_out = max(1, wanted["val"] * rarest // total)
        wanted = {"val": held_out, "train": rarest - held_out}
    places = [split for split, count in wanted.items() for _ in range(count)]
    places += [""] * len(places)
    return [
        replace(e, split=split) for own in classes for e, split in zip(own, places, strict=False)
    ]


def draw_samples(drawn: Draw, crops: Path, reporter: Reporter) -> list[Sample]:
    """The drawn photographs, with those marked that leak in the publisher's split."""
    examples = drawn.table.examples
    if drawn.split_here:
        examples = tuple(replace(example, split="") for example in examples)
    tables = [replace(drawn.table, examples=examples)]
    found = audit(tables, lambda example: cache_crop(example.path, _AUDIT_SIZE, crops), reporter)
    raise_or_warn(found.problems, reporter)
    if drawn.protocol == "balanced":
        splits = _one_of_each_group(drawn, found.examples, found.groups)
    else:
        val, test = (drawn.counts.get(split, 0) / len(examples) for split in ("val", "test"))
        splits = assign_splits(found.examples, found.groups, val, test, _SEED)
    parts = zip(found.examples, found.marks, found.groups, splits, strict=True)
    samples = [Sample(*each) for each in parts if each[-1]]
    check_splits(samples, drawn.table.task)
    samples = mark_crossings(samples, {sample.example: sample.group for sample in samples})
    warn_of_leaks(samples, reporter)
    for split in ("val", "test"):
        if split in splits and not in_split(samples, split):
            raise RetigradeError(
                f"Every {split} photograph of {drawn.table.path} has its patient, group or copy in "
                "another split too, so none can be scored. Keep each in one split."
            )
    return samples


def _one_of_each_group(
    drawn: Draw, examples: Sequence[Example], groups: Sequence[int]
) -> list[str]:
    """Fill each class's places in the drawn order, `val` first, passing over copies."""
    free = Counter((example.label, example.split) for example in drawn.table.examples)
    splits, taken = [], set()
    for example, group in zip(examples, groups, strict=True):
        split = next((s for s in _BALANCED if free[example.label, s] and group not in taken), "")
        splits.append(split)
        if split:
            free[example.label, split] -= 1
            taken.add(group)
    return splits
