from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from retigrade.datasets import Example, assign_folds, assign_splits, find_leaks, link_groups


def example(grade=0, source="a", **columns):
    return Example(Path("x"), grade, source, 0, **columns)


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_the_connected_components_and_never_cross_splits(seed):
    rng = np.random.default_rng(seed)
    examples = [
        example(rng.integers(5), rng.choice(["a", "b"]), patient=str(rng.integers(80) or ""))
        for _ in range(150)
    ]
    contents = rng.integers(900, size=150)
    tied = [
        [
            c == d or (bool(e.patient) and (e.source, e.patient) == (f.source, f.patient))
            for f, d in zip(examples, contents, strict=True)
        ]
        for e, c in zip(examples, contents, strict=True)
    ]
    count, expected = connected_components(np.array(tied))
    groups = link_groups(examples, (np.flatnonzero(contents == c) for c in contents))
    assert len(set(groups)) == len(set(zip(groups, expected, strict=True))) == count
    splits = assign_splits(examples, groups, 0.2, 0.2, seed)
    assert len(set(zip(groups, splits, strict=True))) == count
    assert Counter(splits) == pytest.approx({"train": 90, "val": 30, "test": 30}, abs=8)
    folds = assign_folds(examples, groups, 3, seed)
    assert len(set(zip(groups, folds, strict=True))) == count
    assert Counter(folds) == pytest.approx({0: 50, 1: 50, 2: 50}, abs=8)


def test_each_grade_is_shared_out_and_the_seed_decides_how():
    examples = [example(0)] * 200 + [example(3)] * 10
    splits = assign_splits(examples, range(210), 0.2, 0, seed=1)
    assert Counter(splits[200:]) == {"train": 8, "val": 2}
    assert splits == assign_splits(examples, range(210), 0.2, 0, seed=1)
    assert splits != assign_splits(examples, range(210), 0.2, 0, seed=2)


def test_a_split_column_is_obeyed_and_passed_on_within_a_group():
    examples = [example(split=split) for split in ("test", "train", "val", "")]
    assert assign_splits(examples, [0, 0, 1, 1], 0.2, 0.2, 0) == ["test", "train", "val", "val"]


def test_a_missing_val_comes_out_of_train_and_never_out_of_test():
    examples = [example(split="train")] * 20 + [example(split="test")] * 5
    splits = assign_splits(examples, range(25), 0.2, 0.2, 0)
    assert Counter(splits[:20]) == {"train": 16, "val": 4}
    assert splits[20:] == ["test"] * 5


def test_each_pooled_table_gets_a_val_unless_one_table_is_the_val():
    north, south = [example(split="train")] * 10, [example(source="b", split="train")] * 10
    for val, expected in ((example(split="val"), 2), (example(source="c", split="val"), 0)):
        assert (
            assign_splits([*south, *north, val], range(21), 0.2, 0, 0)[:10].count("val") == expected
        )


def test_a_few_blank_splits_do_not_stand_in_for_val():
    splits = assign_splits([example(split="train")] * 50 + [example()] * 4, range(54), 0.2, 0.2, 0)
    assert splits[:50].count("val") == 10


def test_a_patient_s_leading_zeros_do_not_matter():
    examples = [example(patient=name) for name in ("00417", "417", "4170")]
    assert link_groups(examples, [()] * 3) == [0, 0, 2]


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from(["train", "val", "test", ""]))))
def test_a_row_leaks_if_its_group_is_in_a_split_that_the_model_met_before(rows):
    before = {"val": {"train"}, "test": {"train", "val"}}
    witnesses = {
        i: [j for j, (g, s) in enumerate(rows) if g == group and s in before.get(split, ())]
        for i, (group, split) in enumerate(rows)
    }
    leaks = find_leaks([group for group, _ in rows], [split for _, split in rows])
    assert leaks.keys() == {i for i, own in witnesses.items() if own}
    assert all(j in witnesses[i] for i, j in leaks.items())
