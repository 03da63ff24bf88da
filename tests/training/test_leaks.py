"""A given split in which a patient or a copy crosses."""

import shutil
from pathlib import Path

import pytest
from synthetic import ROOT, draw_clinic, read_csv, write_csv

from retigrade import RetigradeError
from retigrade.datasets import Labelling, read_labels
from retigrade.models import RETINOPATHY, open_model
from retigrade.reporter import LogReporter
from retigrade.training import load_recipe, train
from retigrade.training.folds import split_into_folds
from retigrade.training.samples import in_split, prepare_samples
from retigrade.training.splits import mark_known_to

RECIPE = {"arch": "test_resnet", "pretrained": False, "size": 32, "epochs": 1}
SOUND = [
    (f"photo{i}.png", i // 2 % 5, f"P{i // 2}", "train" if i < 20 else "val" if i < 30 else "test")
    for i in range(40)
]
LEAKING = [
    ("photo40.png", 0, "P0", "val"),
    ("copy.png", 0, "Q", "val"),
    ("photo41.png", 0, "P1", "test"),
    ("photo42.png", 1, "P10", "test"),  # whose other photographs choose the epoch
]


@pytest.fixture
def table(tmp_path):
    draw_clinic(tmp_path, patients=22)
    shutil.copy(tmp_path / "images" / "photo1.png", tmp_path / "images" / "copy.png")
    header = ("image", "grade", "patient", "split")
    return lambda rows: write_csv(tmp_path / "labels.csv", [header, *rows])


def test_a_run_is_that_of_the_table_without_its_leaking_rows(table, train_only, tmp_path, caplog):
    sound = train_only(table(SOUND), tmp_path / "sound", recipe=load_recipe(**RECIPE))
    assert not (tmp_path / "sound" / "leaks.csv").exists()
    run = tmp_path / "leaking"
    leaking = train(table(SOUND + LEAKING), run, recipe=load_recipe(**RECIPE)).description
    for figures in leaking.provenance.figures:
        scored = [row["path"] for row in read_csv(run / f"predictions-{figures.split}.csv")]
        assert [Path(path).name for path in scored] == [
            r[0] for r in SOUND if r[3] == figures.split
        ]
        assert figures.photographs == 10
    assert leaking.calibration.model_dump() == sound["best"]["calibration"]
    assert read_csv(run / "history.csv") == read_csv(tmp_path / "sound" / "history.csv")
    assert "choice of epoch (4)" in caplog.text
    for (name, *_), row in zip(LEAKING, read_csv(run / "leaks.csv"), strict=True):
        assert row["path"].endswith(name)
        assert f"{name} (" in caplog.text


def samples_of(labels, cache, size):
    tables = read_labels([labels], Labelling())
    return prepare_samples(tables, tables[0].task, load_recipe(), size, cache, LogReporter())


def test_no_fold_is_scored_on_a_patient_that_it_has_met(table, tmp_path):
    samples = samples_of(table(SOUND + LEAKING), tmp_path / "crops", 32)
    folds = split_into_folds(samples, RETINOPATHY, load_recipe(folds=2))
    for fold in folds:
        places = {(sample.example.patient.replace("Q", "P0"), sample.split) for sample in fold}
        assert len(places) == len(dict(places))
    # All but the patients who have a photograph in `test`: P1, P10 and P15 to P19.
    assert sum(len(in_split(fold, "test")) for fold in folds) == 44 - 16


def test_a_val_that_leaks_wholly_is_refused(table, tmp_path):
    with pytest.raises(RetigradeError, match=r"(?s)Every val photograph.*photo40\.png"):
        train(table(SOUND[:20] + LEAKING), tmp_path / "run", recipe=load_recipe(**RECIPE))


def test_the_test_split_leaves_out_what_the_starting_model_learnt_from(tmp_path):
    site = shutil.copytree(ROOT / "tests" / "released" / "run", tmp_path / "site")
    parent, before = open_model(site / "finished"), read_csv(site / "clinic.csv")
    splits = ["test"] * 4 + ["train"] * 12 + ["val"] * 4 + ["test"] * 4
    rows = [(r["image"], r["grade"][1], split) for r, split in zip(before, splits, strict=True)]
    labels = write_csv(site / "moved.csv", [("image", "grade", "split"), *rows])
    samples = mark_known_to(parent, samples_of(labels, tmp_path / "crops", 32))
    assert [s.example.name for s in in_split(samples, "test")] == [r["image"] for r in before[-4:]]
