"""What is wrong with a call to `train` is named before any training."""

import shutil

import numpy as np
import pytest
from synthetic import draw_clinic, save, write_csv

from retigrade.training.run_folder import RunFolder


@pytest.fixture
def table(tmp_path):
    return draw_clinic(tmp_path, patients=10)


@pytest.fixture
def refusal(cli, quick_recipe, tmp_path):
    def call(*arguments):
        result = cli("train", "--recipe", quick_recipe, "-o", tmp_path / "run", *arguments)
        assert result.status == 2
        assert "Training on" not in result.err
        return result.err

    return call


def test_a_missing_photograph(refusal, table):
    (table.parent / "images" / "photo3.png").unlink()
    assert "row 5: the photograph 'photo3.png' is missing" in refusal(table)


def test_an_unreadable_photograph(refusal, table):
    (table.parent / "images" / "photo3.png").write_bytes(b"\x89PNG")
    assert f"row 5: {table.parent / 'images' / 'photo3.png'}" in refusal(table)


def test_a_sample_submission_even_beside_real_labels(refusal, table):
    rows = [("id_code", "diagnosis"), ("photo0", 0), ("photo1", 0)]
    assert "sample.csv: sample has a single class" in refusal(
        table, write_csv(table.parent / "sample.csv", rows)
    )


def test_a_blank_photograph_is_named_and_can_leave_a_single_class(refusal, table):
    save(table.parent / "images" / "photo2.png", np.zeros((99, 99, 3), np.uint8))
    write_csv(table, [("image", "grade"), ("photo0", 0), ("photo1", 0), ("photo2", 1)])
    message = refusal(table)
    assert "no field of view (1)" in message
    assert "train split has a single class" in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arch", "pytsrod"], "Did you mean 'pytsord'?"),
        (["--stem", "resnet_18"], "Did you mean 'resnet18'?"),
        (["--arch", "resnet18"], "--stem belongs to pytsord"),
        (["--epochs", "0"], "epochs: Input should be greater than 0"),
        (["--recipe", "papre"], "Did you mean 'paper'?"),
        (["--target", "grades"], "Did you mean 'grade'?"),
        (["--refer-from", "5"], "--refer-from"),
        (["--folds", "1"], "folds: Input should be greater than or equal to 2"),
        (["--folds", "6"], "--folds 6 is too many for 10 patients"),
        (["--task", "multi"], "--task"),
        (["--init", "dr"], "--init dr has stem"),
    ],
)
def test_a_wrong_option(refusal, table, options, message):
    assert message in refusal(table, *options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", "Did you mean 'epochs'?"),
        ("epochs = ", "not TOML"),
        ("[network]\ngate = false", "cannot set 'gate'"),
        ("stem = 'plain'\n[network]\nheads = 5", "heads divide width"),
        ("stem = 'plain'\nfreeze_backbone = true", "needs a pretrained backbone"),
        ("stem = 'plain'\nkeep_best = 'auc'", "does not suit a task of kind ordinal"),
        ("arch = 'satformer_vit'\nstem = 'resnet18'\npretrained = false", "cannot be built"),
        ("[source_passes]\nclinik = 2", "Did you mean 'clinic'?"),
    ],
)
def test_a_wrong_recipe(refusal, table, text, message):
    (table.parent / "recipe.toml").write_text(text)
    assert message in refusal(table, "--recipe", table.parent / "recipe.toml")


def test_a_run_is_not_resumed_with_other_settings_or_labels(refusal, run, clinic, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    assert "epochs: 8 before, 9 now" in refusal(clinic, "--epochs", 9)
    changed = tmp_path / clinic.name
    changed.write_text(clinic.read_text().replace("photo0.png,0", "photo0.png,1"))
    assert "labels or photographs have changed" in refusal(changed, "--images", clinic.parent)
    assert (copy / "split.csv").read_bytes() == (run / "split.csv").read_bytes()

    shutil.rmtree(copy / "model")
    (copy / "checkpoint.ckpt").write_bytes((run / "checkpoint.ckpt").read_bytes()[:5000])
    assert "checkpoint.ckpt is damaged" in refusal(clinic)


def test_a_folder_in_other_use_is_left_alone(refusal, table, tmp_path):
    with RunFolder(tmp_path / "run").claimed():
        assert "Another process" in refusal(table)
    (tmp_path / "run" / "model").mkdir()
    assert "is not a run" in refusal(table)
