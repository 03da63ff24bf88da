"""Train, validation and test splits that no patient, group or copy crosses."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from retigrade.datasets.example import Example
from retigrade.photos import lookalike_key
from retigrade.tables import header_key

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.15  # by default, for val and for test each

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def parse_split(text: str) -> str | None:
    return _SPLIT_NAMES.get(header_key(text))


def split_named_in(name: str) -> str:
    """`a. Training Set` and `trainLabels` name one."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    found = {split for word in words if (split := parse_split(word))}
    return found.pop() if len(found) == 1 else ""


def link_groups(examples: Sequence[Example], copies: Iterable[Iterable[int]]) -> list[int]:
    """Number the examples so that those of one patient, group or photograph share a number.

    `copies` gives for each example the positions of its copies.
    Patient 1 of one source is not patient 1 of another.
    """
    leaders = list(range(len(examples)))

    def leader(i: int) -> int:
        while leaders[i] != i:
            leaders[i] = leaders[leaders[i]]
            i = leaders[i]
        return i

    first: dict[tuple[str, str, str], int] = {}
    for i, (example, same) in enumerate(zip(examples, copies, strict=True)):
        related = [
            first.setdefault((kind, example.source, lookalike_key(name)), i)
            for kind, name in (("patient", example.patient), ("group", example.group))
            if name
        ]
        for other in (*same, *related):
            earlier, later = sorted((leader(int(other)), leader(i)))
            leaders[later] = earlier
    return [leader(i) for i in range(len(examples))]


def find_leaks(groups: Sequence[int], splits: Sequence[str]) -> dict[int, int]:
    """The position of each held-out row that leaks, to that of a row that gives it away.

    A `val` row leaks if its group is in `train` too, and a `test` row if it is in either.
    """
    first: dict[tuple[int, str], int] = {}
    for i, place in enumerate(zip(groups, splits, strict=True)):
        first.setdefault(place, i)
    leaks = {}
    for i, (group, split) in enumerate(zip(groups, splits, strict=True)):
        earlier = SPLITS[: SPLITS.index(split)] if split else ()
        if seen := [first[group, each] for each in earlier if (group, each) in first]:
            leaks[i] = seen[0]
    return leaks


def assign_splits(
    examples: Sequence[Example],
    groups: Sequence[int],
    val_share: float,
    test_share: float,
    seed: int,
) -> list[str]:
    """The split of each example, stratified by source and by each group's highest label.

    A split that a table gives is obeyed, and passed on to the rest of its group. A table that
    gives splits but no `val` has it taken out of its `train`, unless another table is all `val`.
    """
    given = {group: e.split for e, group in zip(examples, groups, strict=True) if e.split}
    splits = [e.split or given.get(group, "") for e, group in zip(examples, groups, strict=True)]
    rng = np.random.default_rng(seed)

    def deal(pool: str, shares: dict[str, float], sources: Iterable[str]) -> None:
        free = [
            group
            for group in _members(groups)
            if all(splits[i] == pool and examples[i].source in sources for i in group)
        ]
        for i, split in _deal(examples, free, shares, rng):
            splits[i] = split

    has = defaultdict(set)
    for example, split in zip(examples, splits, strict=True):
        has[example.source].add(split)
    if {"val"} not in has.values():
        lacking = {source for source in has if "val" not in has[source]}
        deal("train", {"train": 1 - val_share, "val": val_share}, lacking)
    deal("", {"train": 1 - val_share - test_share, "val": val_share, "test": test_share}, has)
    return splits


def assign_folds(
    examples: Sequence[Example], groups: Sequence[int], folds: int, seed: int
) -> list[int]:
    """The fold of each example, from 0, stratified as the splits are."""
    shares = {str(fold): 1 / folds for fold in range(folds)}
    dealt = dict(_deal(examples, _members(groups), shares, np.random.default_rng(seed)))
    return [int(dealt[i]) for i in range(len(examples))]


def _members(groups: Sequence[int]) -> list[list[int]]:
    members = defaultdict(list)
    for i, group in enumerate(groups):
        members[group].append(i)
    return list(members.values())


def _deal(
    examples: Sequence[Example],
    groups: Sequence[list[int]],
    shares: dict[str, float],
    rng: np.random.Generator,
) -> Iterator[tuple[int, str]]:
    """Line the groups up by source and label. Each goes to the part furthest below its share."""
    groups = [groups[i] for i in rng.permutation(len(groups))]
    groups.sort(key=lambda g: (examples[g[0]].source, max(examples[i].label for i in g)))
    dealt, total = dict.fromkeys(shares, 0), 0
    for group in groups:
        total += len(group)
        _, neediest = max((shares[part] * total - dealt[part], part) for part in shares)
        dealt[neediest] += len(group)
        yield from ((i, neediest) for i in group)
