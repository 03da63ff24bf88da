import shutil
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, cohen_kappa_score
from synthetic import read_csv

import retigrade
from retigrade.models import open_model
from retigrade.training import load_recipe, train


def weights(run):
    return load_file(run / "model" / "weights.safetensors")


def test_the_exported_model_has_learnt_and_scores_what_the_run_reported(run):
    grader, rows = retigrade.load(run / "model", gate=False), read_csv(run / "split.csv")
    provenance = grader.folder.description.provenance
    assert [figures.split for figures in provenance.figures] == ["val", "test"]
    for figures in provenance.figures:
        held_out = [row for row in rows if row["split"] == figures.split]
        truth = [int(row["label"]) for row in held_out]
        labels = [result.label for result in grader.grade(row["path"] for row in held_out)]
        qwk = cohen_kappa_score(truth, labels, labels=range(5), weights="quadratic")
        assert qwk > 0.6
        assert figures.metrics["qwk"].value == pytest.approx(qwk)
        assert figures.metrics["accuracy"].value == pytest.approx(accuracy_score(truth, labels))
    history = [float(epoch["val_qwk"]) for epoch in read_csv(run / "history.csv")]
    assert history[provenance.epoch - 1] == max(history)
    assert max(history) == pytest.approx(provenance.figures[0].metrics["qwk"].value)


def test_the_run_keeps_patients_together_and_the_model_names_none(run):
    rows = read_csv(run / "split.csv")
    assert [row["split"] for row in rows[::2]] == [row["split"] for row in rows[1::2]]
    text = (run / "model" / "model.json").read_text()
    for private in ("MRN-", "photo1", str(run.parent)):
        assert private not in text
    fingerprints = open_model(run).description.provenance.fingerprints
    assert len(fingerprints["train"]) == sum(row["split"] == "train" for row in rows)
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_run_resumes_and_ends_as_an_uninterrupted_one(run, clinic, quick_recipe, tmp_path):
    folder = tmp_path / run.name
    command = [sys.executable, "-m", "retigrade", "train", clinic, "--recipe", quick_recipe]

    def stop_after(epochs, stop):
        history = folder / "history.csv"
        with subprocess.Popen([*command, "-o", folder], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (
                history.exists() and read_csv(history)[epochs - 1 :]
            ):
                time.sleep(0.02)
            stop(process)
        return process.returncode, len(read_csv(history))

    status, done = stop_after(1, subprocess.Popen.terminate)
    assert status == 143
    _, done = stop_after(done + 1, subprocess.Popen.kill)
    assert done < len(read_csv(run / "history.csv"))

    resumed = subprocess.run([*command, "-o", folder], capture_output=True, text=True, check=True)
    assert "Resuming after epoch" in resumed.stderr
    assert f"Epoch {done} of" not in resumed.stderr
    assert read_csv(folder / "history.csv") == read_csv(run / "history.csv")
    torch.testing.assert_close(weights(folder), weights(run), atol=0, rtol=0)
    assert open_model(folder).description == open_model(run).description


def test_the_resolved_recipe_finds_the_run_finished_and_can_export_it_anew(
    cli, run, clinic, tmp_path
):
    copy = shutil.copytree(run, tmp_path / run.name)
    command = ("train", clinic, "--recipe", run / "recipe.toml", "-o", copy)
    result = cli(*command)
    assert result.status == 0
    assert "finished already" in result.err
    assert "recall of grade 4" in result.out
    shutil.rmtree(copy / "model")
    assert cli(*command).status == 0
    assert open_model(copy).description == open_model(run).description


def test_a_frozen_backbone_stays_as_init_gave_it_on_another_scale(run, clinic, tmp_path):
    model = train(
        clinic,
        tmp_path,
        init=run,
        recipe=load_recipe(epochs=1, freeze_backbone=True, seed=1),
        label_map={"0": 0, "1": 0, "2": 1, "3": 2, "4": 2},
        refer_from=1,
    )
    before, after = weights(run), weights(tmp_path)
    for key in before:
        assert torch.equal(before[key], after[key]) == key.startswith("stem.backbone"), key
    (result,) = retigrade.load(model.path, gate=False).grade(
        clinic.parent / "images" / "photo0.png"
    )
    assert result.p_refer == pytest.approx(result.p_1 + result.p_2)
    assert "p_3" not in result.as_row()
    provenance, parent = model.description.provenance, open_model(run)
    assert parent.identity in provenance.starting_weights
    assert set(provenance.fingerprints["train"]) > set(
        parent.description.provenance.fingerprints["train"]
    )


def test_a_plain_timm_model_trains_on_two_tables(cli, clinic, tmp_path):
    header, *lines = clinic.read_text().splitlines()
    (tmp_path / "north.csv").write_text("\n".join([header, *lines[:40]]))
    (tmp_path / "south.csv").write_text("\n".join([header, *lines[40:], "photo0.png,,MRN-0"]))
    (tmp_path / "recipe.toml").write_text("pretrained = false")
    result = cli(
        *("train", tmp_path / "north.csv", tmp_path / "south.csv", "--images", clinic.parent),
        *("--arch", "test_resnet", "--size", 64, "--epochs", 1),
        *("--recipe", tmp_path / "recipe.toml", "-o", tmp_path / "run"),
    )
    assert result.status == 0
    assert "row 42: 'photo0.png' has a blank label" in result.err
    assert "south, n=" in result.out
    assert retigrade.load(tmp_path / "run").embed(clinic.parent / "images").shape[0] == 80


def test_the_paper_s_recipe_trains_the_plain_stem_on_80_percent(clinic, tmp_path):
    described = train(clinic, tmp_path, recipe=load_recipe("paper", size=48, epochs=1)).description
    counts = described.provenance.data[0].counts
    assert {split: sum(n) for split, n in counts.items()} == {"train": 64, "val": 16, "test": 0}
    assert described.provenance.starting_weights == "random"
    assert weights(tmp_path)["stem.project.weight"].shape == (192, 3, 16, 16)
