import io
import json
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict

import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, cohen_kappa_score
from synthetic import read_csv
from tensorboardX.proto.event_pb2 import Event

import retigrade
from retigrade.evaluation import compare, evaluate
from retigrade.models import open_model
from retigrade.reporter import LogReporter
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


@pytest.mark.parametrize("split", ["val", "test"])
def test_evaluate_scores_what_the_run_reported_and_kept(run, tmp_path, split):
    model = open_model(run).description.provenance
    (figures,) = (each for each in model.figures if each.split == split)
    labels, kept = run / "split.csv", run / f"predictions-{split}.csv"
    options = {"model": run, "gate": False, "lesions": False, "keep_leaks": True}
    graded = evaluate(labels, tmp_path / "graded", split=split, **options)
    read = evaluate(labels, tmp_path / "read", split=split, predictions=kept)
    for name, estimate in figures.metrics.items():
        assert graded.metrics[name].value == pytest.approx(estimate.value), name
        assert read.metrics[name].value == pytest.approx(estimate.value), name
    (differences,) = compare([tmp_path / "graded", run]).differences.values()
    for name in figures.metrics:
        assert tuple(differences[name].model_dump().values()) == pytest.approx((0, 0, 0)), name


def test_tensorboard_gets_the_history(run):
    (file,) = (run / "tensorboard").glob("events.out.tfevents.*")
    content, scalars = io.BytesIO(file.read_bytes()), defaultdict(dict)
    while header := content.read(12):  # a record is its length, a checksum, an event, a checksum
        event = Event.FromString(content.read(int.from_bytes(header[:8], "little") + 4)[:-4])
        for value in event.summary.value:
            scalars[value.tag][event.step] = value.simple_value
    history = read_csv(run / "history.csv")
    for name in ("train_loss", "val_qwk"):
        assert scalars[name] == pytest.approx({int(r["epoch"]): float(r[name]) for r in history})
    assert len(scalars["step_loss"]) == len(scalars["learning_rate"]) > 1


class Terminating(LogReporter):
    def progress(self, stage, done, total):
        if stage == "Training" and done == total - 3:
            signal.raise_signal(signal.SIGTERM)


def test_a_killed_run_resumes_and_ends_as_an_uninterrupted_one(
    run, clinic, quick_recipe, train_only, tmp_path, caplog
):
    command = [sys.executable, "-m", "retigrade", "train", clinic, "--recipe", quick_recipe]
    with subprocess.Popen([*command, "-o", tmp_path], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "history.csv").exists():
            time.sleep(0.01)
        process.kill()
    recipe = load_recipe(quick_recipe)
    with pytest.raises(SystemExit, match="143"):
        train(clinic, tmp_path, recipe=recipe, reporter=Terminating())

    caplog.set_level("INFO", "retigrade")
    resumed = train_only(clinic, tmp_path, recipe=recipe)
    assert "Resuming after epoch 7" in caplog.text
    assert "Epoch 7 of" not in caplog.text
    assert read_csv(tmp_path / "history.csv") == read_csv(run / "history.csv")
    torch.testing.assert_close(resumed["best"]["weights"], weights(run), atol=0, rtol=0)
    last = [torch.load(folder / "checkpoint.ckpt")["state_dict"] for folder in (tmp_path, run)]
    torch.testing.assert_close(*last, atol=0, rtol=0)


def test_the_resolved_recipe_finds_the_run_finished_and_can_export_it_anew(
    cli, small_run, clinic, tmp_path
):
    copy = shutil.copytree(small_run, tmp_path / small_run.name)
    command = ("train", clinic, "--recipe", small_run / "recipe.toml", "-o", copy)
    (copy / "predictions-val.csv").unlink()
    result = cli(*command)
    assert result.status == 0
    assert "finished already" in result.err
    assert "Use it with" in result.err
    assert "recall of grade 4" in result.out
    assert read_csv(copy / "predictions-val.csv") == read_csv(small_run / "predictions-val.csv")
    shutil.rmtree(copy / "model")
    assert cli(*command).status == 0
    assert open_model(copy).description == open_model(small_run).description


def test_a_frozen_backbone_stays_as_init_gave_it(run, clinic, train_only, tmp_path):
    recipe = load_recipe(epochs=1, freeze_backbone=True)
    after = train_only(clinic, tmp_path, init=run, recipe=recipe)["best"]["weights"]
    for key, before in weights(run).items():
        assert torch.equal(before, after[key]) == key.startswith("stem.backbone"), key


def test_init_goes_on_to_another_scale_and_two_tables(cli, small_run, clinic, tmp_path):
    header, *lines = clinic.read_text().splitlines()
    (tmp_path / "north.csv").write_text("\n".join([header, *lines[:40]]))
    (tmp_path / "south.csv").write_text("\n".join([header, *lines[40:], "photo0.png,,MRN-0"]))
    result = cli(
        *("train", tmp_path / "north.csv", tmp_path / "south.csv", "--images", clinic.parent),
        *("--init", small_run, "--epochs", 1, "--seed", 1, "-o", tmp_path / "run"),
        *("--label-map", "0=0,1=0,2=1,3=2,4=2", "--refer-from", 1),
    )
    assert result.status == 0
    assert "row 42: 'photo0.png' has a blank label" in result.err
    assert "south, n=" in result.out
    assert "is not compared with small@" in result.err
    grader = retigrade.load(tmp_path / "run", gate=False)
    (row,) = grader.grade(clinic.parent / "images" / "photo0.png")
    assert row.p_refer == pytest.approx(row.p_1 + row.p_2)
    assert "p_3" not in row.as_row()
    provenance, parent = grader.folder.description.provenance, open_model(small_run)
    assert parent.identity in provenance.starting_weights
    inherited = parent.description.provenance.fingerprints["train"]
    assert set(provenance.fingerprints["train"]) > set(inherited)


def test_the_paper_s_recipe_trains_the_plain_stem_on_80_percent(clinic, train_only, tmp_path):
    kept = train_only(clinic, tmp_path, recipe=load_recipe("paper", size=48, epochs=1))
    splits = Counter(row["split"] for row in read_csv(tmp_path / "split.csv"))
    assert splits == {"train": 64, "val": 16}
    assert json.loads((tmp_path / "run.json").read_text())["starting_weights"] == "random"
    assert kept["best"]["weights"]["stem.project.weight"].shape == (192, 3, 16, 16)


def test_a_satformer_goes_on_with_the_head_that_it_began_with(clinic, train_only, tmp_path):
    """Release 0.1 gave it a plain head, which is no longer the default."""
    network = {"width": 16, "depths": [1], "heads": [1], "expansions": [1], "kernel_widths": [2]}
    settings = {"arch": "satformer_t", "network": network, "size": 32, "epochs": 1}
    begun = train_only(clinic, tmp_path, recipe=load_recipe(**settings, standardise_head=False))
    resumed = train_only(clinic, tmp_path, recipe=load_recipe(**settings))
    torch.testing.assert_close(resumed["best"]["weights"], begun["best"]["weights"])
    assert load_recipe(tmp_path / "recipe.toml").standardise_head is False
