"""Each kind of task, from a table through `train` and the model folder to `grade`."""

from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, roc_auc_score
from synthetic import draw_retina, read_csv, save, write_csv

import retigrade
from retigrade.models import Task, open_model
from retigrade.nn import recorded_groups
from retigrade.retina import network_image, read_crop
from retigrade.training import Recipe, load_recipe, out_of_fold_figures, train
from retigrade.training.start import start_network

SMALL_SATFORMER = {"width": 32, "depths": [1, 1], "heads": [1, 2], "expansions": [1, 1]}
SMALL_SATFORMER |= {"kernel_widths": [4, 16]}


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    """Yellow `spots` and a pale `scar`, in every combination."""
    folder, rows = tmp_path_factory.mktemp("eyes"), []
    for i in range(96):
        spots, scar = i % 2, i // 2 % 2
        photo = draw_retina(i, 3 * spots)
        if scar:
            photo[36 + i % 20 :, 32 + i % 30 :][:34, :34] = (150, 160, 170)
        save(folder / f"{i}.png", photo)
        disease = ["normal", "spots", "scar", ""][i % 4]
        rows.append([f"{i}.png", i // 4, spots, scar, spots | scar, disease])
    write_csv(folder / "all.csv", [["image", "patient", "spots", "scar", "ill", "disease"], *rows])
    north = [[*row[:3], "" if i % 5 == 0 else row[3], row[4]] for i, row in enumerate(rows[:64])]
    write_csv(folder / "north.csv", [["image", "patient", "spots", "scar", "ill"], *north])
    write_csv(folder / "south.csv", [["image", "patient", "spots"], *(r[:3] for r in rows[64:])])
    return folder


@pytest.fixture(scope="module")
def findings(eyes):
    recipe = Recipe(
        arch="satformer_t",
        network=SMALL_SATFORMER,
        size=48,
        even_light=False,
        epochs=20,
        batch_size=8,
        learning_rate=1e-3,
        augmentation={"exposure": 0, "contrast": 0, "colour": 0, "warp_share": 0},
        loss={"fourier_weight": 0},
        overall="ill",
    )
    tables = [eyes / "north.csv", eyes / "south.csv"]
    return train(tables, eyes / "findings", recipe=recipe, target=["ill", "spots", "scar"])


def test_a_satformer_learns_findings_from_tables_that_know_only_some(findings, eyes):
    truth = read_csv(eyes / "all.csv")
    results = retigrade.load(findings.path, gate=False).grade(eyes / row["image"] for row in truth)
    for column, target in (("p_spots", "spots"), ("p_scar", "scar"), ("p_refer", "ill")):
        scores = [getattr(result, column) for result in results]
        assert roc_auc_score([row[target] == "1" for row in truth], scores) > 0.9, column
    assert {result.label for result in results} == {"none", "spots", "scar", "spots;scar"}
    assert [key for key in results[0].as_row() if key.startswith("p_")] == [
        *("p_spots", "p_scar", "p_refer")
    ]
    rows = [row for row in read_csv(eyes / "findings" / "split.csv") if row["split"] == "test"]
    known = [row for row in rows if row["scar"]]
    assert 0 < len(known) < len(rows)
    scores = [
        r.p_scar
        for r in retigrade.load(findings.path, gate=False).grade(row["path"] for row in known)
    ]
    reported = next(f for f in findings.description.provenance.figures if f.split == "test")
    expected = roc_auc_score([row["scar"] == "1" for row in known], scores)
    assert reported.metrics["auc_scar"].value == pytest.approx(expected)


def test_trained_groups_differ_from_image_to_image_and_their_share_is_logged(findings, eyes):
    start = start_network(Recipe(), findings.description.task, findings, resuming=False)
    rows = read_csv(eyes / "findings" / "predictions-val.csv")
    crops = [read_crop(Path(row["path"]), 48) for row in rows]
    images = np.stack([network_image(crop, start.preprocessing) for crop in crops])
    with recorded_groups(start.readout) as groups:
        start.readout(torch.from_numpy(images))
    kept = read_csv(eyes / "findings" / "history.csv")[findings.description.provenance.epoch - 1]
    assert len(groups) == 2
    for block, z in enumerate(groups, start=1):
        assert len((z > 0).unique(dim=0)) > len(rows) / 2
        share = (z > 0).float().mean().item()
        assert float(kept[f"lesion_share_{block}"]) == pytest.approx(share, abs=1e-3)


def test_init_keeps_the_outputs_that_the_new_task_shares(findings):
    def head(**task):
        start = start_network(Recipe(), Task(classes=tuple("abc"), **task), findings, False)
        return start.readout.network.head.weight

    before = head(kind="multilabel", names=("ill", "spots", "scar"))
    moved = head(kind="multilabel", names=("scar", "new", "spots"))
    assert torch.equal(moved[[0, 2]], before[[2, 1]])
    assert not torch.equal(moved[1], before[0])
    assert not torch.equal(head(kind="ordinal", refer_from=1), before)
    binary = Task(kind="binary", classes=("no", "yes"), refer_from=1)
    start = start_network(Recipe(targets=("Scar",)), binary, findings, resuming=False)
    assert torch.equal(start.readout.network.head.weight, torch.stack([0 * before[2], before[2]]))


@pytest.mark.parametrize("arch", ["efficientnet_b0", "mobilenetv3_large_100", "inception_v3"])
def test_a_new_network_starts_undecided(arch):
    task = Task(kind="binary", classes=("no", "yes"), refer_from=1)
    start = start_network(Recipe(arch=arch, size=96, pretrained=False), task, None, False)
    head = start.readout.network.get_classifier()
    logits = head(torch.randn(500, head.in_features))
    loss = torch.nn.functional.cross_entropy(logits, torch.arange(500) % 2)
    assert loss.item() == pytest.approx(np.log(2), abs=0.15)


def test_models_explains_each_finding(cli, findings):
    out = cli("models", findings.path).out
    for text in ("multilabel", "p_scar", "threshold", "auc_spots", "south: 2"):
        assert text in out


def test_classes_are_called_by_their_names(cli, eyes, small_recipe, tmp_path):
    run = tmp_path / "run"
    result = cli(
        "train", eyes / "all.csv", "--target", "disease", "--recipe", small_recipe, "-o", run
    )
    assert "Task: multiclass" in result.err
    assert "recall of scar" in result.out
    truth = [row for row in read_csv(eyes / "all.csv") if row["disease"]]
    files = [eyes / row["image"] for row in truth]
    assert (
        cli("grade", *files, "--model", run, "--no-gate", "-o", tmp_path / "rows.csv").status == 0
    )
    rows = read_csv(tmp_path / "rows.csv")
    assert accuracy_score([row["disease"] for row in truth], [row["label"] for row in rows]) > 0.8
    for row in rows:
        assert float(row["p_refer"]) == pytest.approx(1 - float(row["p_normal"]))


def test_folds_grade_each_photograph_once_with_a_model_that_never_saw_its_patient(
    cli, eyes, tmp_path
):
    (tmp_path / "recipe.toml").write_text(
        "pretrained = false\nbatch_size = 8\nstandardise_head = true"
    )
    run = tmp_path / "run"
    command = (
        *("train", eyes / "all.csv", "--target", "spots", "--folds", 2, "--epochs", 3),
        *("--arch", "test_resnet", "--size", 48, "--recipe", tmp_path / "recipe.toml", "-o", run),
    )
    assert "out of fold" in cli(*command).out
    assert open_model(run).description.task.kind == "binary"
    rows = read_csv(run / "out_of_fold.csv")
    assert sorted(row["path"] for row in rows) == sorted(map(str, eyes.glob("*.png")))
    patient = {row["path"]: row["patient"] for row in rows}
    for fold in "12":
        own = [row for row in rows if row["fold"] == fold]
        split = read_csv(run / "folds" / fold / "split.csv")
        seen = {patient[row["path"]] for row in split if row["split"] != "test"}
        assert not seen & {row["patient"] for row in own}
        (again,) = retigrade.load(run / "folds" / fold, gate=False).grade(own[0]["path"])
        assert again.p_1 == pytest.approx(float(own[0]["p_1"]))
    (figures,) = out_of_fold_figures(run)
    auc = roc_auc_score([int(r["true_label"]) for r in rows], [float(r["p_1"]) for r in rows])
    assert figures.metrics["auc"].value == pytest.approx(auc)
    assert auc > 0.9

    (run / "out_of_fold.json").unlink()  # as if killed after the last fold
    assert "Training on" not in cli(*command).err
    assert read_csv(run / "out_of_fold.csv") == rows


def test_a_finding_that_is_only_ever_marked_is_refused(cli, eyes, tmp_path):
    rows = [(f"{i}.png", i % 2, "1" if i % 3 else "") for i in range(20)]
    table = write_csv(tmp_path / "t.csv", [("image", "a", "b"), *rows])
    options = ("--arch", "satformer_t", "--size", 32, "--images", eyes, "-o", tmp_path / "run")
    result = cli("train", table, "--target", "a", "--target", "b", *options)
    assert result.status == 2
    assert "both a 0 and a 1 for b" in result.err


def test_the_paper_recipe_of_a_satformer_is_its_section_4_1():
    recipe = load_recipe("paper", arch="satformer_b")
    assert (recipe.epochs, recipe.epochs * recipe.warmup_share, recipe.batch_size) == (500, 20, 128)
    assert (recipe.learning_rate, recipe.weight_decay, recipe.gradient_clip) == (1e-3, 0.05, 1)
    assert recipe.augmentation.blur_share > 0
