"""A given split in which a patient or a copy crosses."""

import shutil

import pytest
from synthetic import draw_clinic, read_csv, write_csv

from retigrade import RetigradeError
from retigrade.models import open_model
from retigrade.training import load_recipe, out_of_fold_figures, train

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


def test_a_run_is_that_of_the_table_without_its_leaking_rows(table, tmp_path, caplog):
    sound = train(table(SOUND), tmp_path / "sound", recipe=load_recipe(**RECIPE))
    assert not (tmp_path / "sound" / "leaks.csv").exists()
    run = tmp_path / "leaking"
    leaking = train(table(SOUND + LEAKING), run, recipe=load_recipe(**RECIPE))
    assert leaking.description.provenance.figures == sound.description.provenance.figures
    assert leaking.description.calibration == sound.description.calibration
    assert read_csv(run / "history.csv") == read_csv(tmp_path / "sound" / "history.csv")
    assert "choice of epoch (4)" in caplog.text
    for (name, *_), row in zip(LEAKING, read_csv(run / "leaks.csv"), strict=True):
        assert row["path"].endswith(name)
        assert f"{name} (" in caplog.text


def test_no_fold_is_scored_on_a_patient_that_it_has_met(table, tmp_path):
    train(table(SOUND + LEAKING), tmp_path / "run", recipe=load_recipe(**RECIPE, folds=2))
    for fold in (tmp_path / "run" / "folds").iterdir():
        rows = read_csv(fold / "split.csv")
        assert len({(r["patient"], r["split"]) for r in rows}) == len({r["patient"] for r in rows})
    # All but the patients who have a photograph in `test`: P1, P10 and P15 to P19.
    assert len(read_csv(tmp_path / "run" / "out_of_fold.csv")) == 44 - 16
    assert out_of_fold_figures(tmp_path / "run")


def test_a_val_that_leaks_wholly_is_refused(table, tmp_path):
    with pytest.raises(RetigradeError, match=r"(?s)Every val photograph.*photo40\.png"):
        train(table(SOUND[:20] + LEAKING), tmp_path / "run", recipe=load_recipe(**RECIPE))


def test_the_test_split_leaves_out_what_the_starting_model_learnt_from(run, clinic, tmp_path):
    rows = read_csv(run / "split.csv")
    moved = [row for row in rows if row["split"] == "train"][:2]  # one patient
    for row in moved:
        row["split"] = "test"
    labels = write_csv(tmp_path / "moved.csv", [rows[0], *(row.values() for row in rows)])
    model = train(labels, tmp_path / "run", init=run, recipe=load_recipe(epochs=1))
    leaks = read_csv(tmp_path / "run" / "leaks.csv")
    assert [row["path"] for row in leaks] == [row["path"] for row in moved]
    now, before = (m.description.provenance.data[0].photographs for m in (model, open_model(run)))
    assert now["test"] == before["test"]
