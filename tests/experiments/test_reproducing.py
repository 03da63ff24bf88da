"""A small experiment from its data to its tables."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, cohen_kappa_score
from synthetic import draw_clinic, read_csv, write_csv

import retigrade
from retigrade.experiments.estimates import verdict
from retigrade.grading import Pipeline
from retigrade.models import Estimate

EXPERIMENT = """
format_version = 1
title = "Learning helps"
recipe = "paper"
protocols = ["balanced"]
conditions.light = ["exposure"]
datasets.aptos = { task = "ordinal", metrics = ["accuracy", "qwk"] }
claims = [{ text = "It helps", row = "learns", beats = ["idles"], metrics = ["qwk"] }]
rows = [
    { name = "learns", title = "L", recipe.learning_rate = 5e-3, paper.aptos.qwk = 0.5 },
    { name = "idles", title = "I", recipe.learning_rate = 1e-9, paper.aptos.qwk = 0.2 },
    { name = "broken", title = "B", recipe.network.no_such_option = 1 },
    { name = "quoted", title = "Q", paper.aptos.qwk = 0.9 },
]

[settings]
keep_best = "argmax_accuracy"
arch = "test_resnet"
pretrained = false
size = 32
batch_size = 8
"""


def test_an_experiment_goes_on_row_by_row_and_scores_as_scikit_learn_does(cli, tmp_path):
    draw_clinic(tmp_path / "aptos", patients=50).rename(tmp_path / "aptos" / "labels.csv")
    (tmp_path / "own.toml").write_text(EXPERIMENT)
    out = tmp_path / "out"
    command = ["reproduce", tmp_path / "own.toml", "--data", tmp_path, "--epochs", 6, "-o", out]

    def figures():
        rows = read_csv(out / "own" / "table.csv")
        return {(r["row"], r["metric"]): r for r in rows if r["condition"] == "clean"}

    assert "Runs to train: 3" in cli(*command, "--plan").out
    assert not out.exists()
    first = cli(*command, "--row", "learns")
    assert first.status == 0, first.err
    assert figures()["idles", "qwk"]["status"] == "not run"
    (run,) = (out / "runs").iterdir()
    made = (run / "model" / "model.onnx").stat().st_mtime_ns

    assert cli(*command).status == 1
    assert (run / "model" / "model.onnx").stat().st_mtime_ns == made
    table = figures()
    statuses = {row: cells["status"] for (row, _), cells in table.items()}
    assert statuses == {"learns": "done", "idles": "done", "broken": "failed", "quoted": "quoted"}

    held_out = [row for row in read_csv(run / "split.csv") if row["split"] == "val"]
    model, truth = retigrade.load(run, gate=False), [int(row["label"]) for row in held_out]
    labels = [np.argmax(Pipeline([model]).read(row["path"])[0].logits) for row in held_out]
    qwk = cohen_kappa_score(truth, labels, weights="quadratic", labels=range(5))
    assert float(table["learns", "qwk"]["value"]) == pytest.approx(qwk, abs=1e-3)
    accuracy = float(table["learns", "accuracy"]["value"])
    assert accuracy == pytest.approx(accuracy_score(truth, labels), abs=1e-3)

    (claim,) = read_csv(out / "own" / "claims.csv")
    gain = qwk - float(table["idles", "qwk"]["value"])
    assert (float(claim["value"]), float(claim["paper"])) == pytest.approx((gain, 0.3), abs=1e-3)
    assert "reduced, by --epochs 6" in (out / "own" / "report.md").read_text(encoding="utf-8")
    assert {file.name for file in (out / "own").glob("*.png")} == {
        "curves-aptos.png",
        "grad-cam-aptos.png",
    }

    # Without their weights, runs give the same tables elsewhere.
    elsewhere = tmp_path / "elsewhere"
    for pattern in ("answers*.npz", "history.csv", "recipe.toml"):
        for file in out.glob(f"runs/*/{pattern}"):
            copy = elsewhere / file.relative_to(out)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    again = [*command[:-1], elsewhere, "--row", "learns", "--row", "idles"]
    assert cli(*again).status == 0
    assert read_csv(elsewhere / "own" / "claims.csv") == [claim]
    assert not list(elsewhere.rglob("*.onnx"))

    # A rival that calls every photograph healthy loses by far, which shows nothing.
    kept = elsewhere / run.relative_to(out)
    (idle,) = (file for file in elsewhere.glob("runs/*/answers.npz") if file.parent != kept)
    for wrong, expected in ((1, ("holds", "")), (0, ("cannot be told", "idles"))):
        for file, classes in (
            (kept / "answers.npz", truth),
            (idle, [0] * (len(truth) - 1) + [wrong]),
        ):
            np.savez(file, **dict(np.load(file)) | {"logits": np.eye(5)[classes]})
        assert cli(*again).status == 0
        (claim,) = read_csv(elsewhere / "own" / "claims.csv")
        assert float(claim["low"]) > 0
        assert (claim["verdict"], claim["collapsed"]) == expected

    (kept / "answers-exposure.npz").unlink()
    assert "has no model" in " ".join(cli(*again).err.split())
    (kept / "history.csv").unlink()
    assert "lacks history.csv" in " ".join(cli(*again, "--plan").err.split())


@pytest.mark.parametrize(
    ("low", "high", "metric", "word"),
    [
        (0.01, 0.2, "qwk", "holds"),
        (0.01, 0.2, "ece", "does not hold"),
        (-0.2, -0.01, "mae", "holds"),
        (-0.2, -0.01, "auc", "does not hold"),
        (0.0, 0.2, "qwk", "cannot be told"),
    ],
)
def test_a_verdict_needs_an_interval_on_one_side_of_zero(low, high, metric, word):
    assert verdict(Estimate(value=(low + high) / 2, low=low, high=high), metric) == word


def test_rows_that_leak_in_a_published_split_count_in_no_figure(cli, tmp_path):
    rows = read_csv(draw_clinic(tmp_path / "aptos", patients=20))
    splits = ["train"] * 20 + ["val"] * 10 + ["test"] * 10
    splits[0] = splits[2] = "test"  # and their patients' other eyes train
    labels = [(*row.values(), split) for row, split in zip(rows, splits, strict=True)]
    write_csv(tmp_path / "aptos" / "labels.csv", [(*rows[0], "split"), *labels])
    (tmp_path / "own.toml").write_text(EXPERIMENT.replace("balanced", "published"))
    out = tmp_path / "out"
    options = ("--data", tmp_path, "--epochs", 1, "--row", "learns", "-o", out)
    result = cli("reproduce", tmp_path / "own.toml", *options)
    assert result.status == 0, result.err
    assert "choice of epoch (2)" in " ".join(result.err.split())

    # Answers that are right just where the rows leak.
    (run,) = (out / "runs").iterdir()
    test = [row for row in read_csv(run / "split.csv") if row["split"] == "test"]
    leaks = [row["patient"] in ("MRN-0000", "MRN-0001") for row in test]
    classes = [(int(r["label"]) + (not leak)) % 5 for r, leak in zip(test, leaks, strict=True)]
    answers = dict(np.load(run / "answers.npz"))
    np.savez(run / "answers.npz", **answers | {"logits": np.eye(5)[classes]})
    assert cli("reproduce", tmp_path / "own.toml", *options).status == 0
    table = {
        (r["row"], r["metric"], r["condition"]): r for r in read_csv(out / "own" / "table.csv")
    }
    assert float(table["learns", "accuracy", "clean"]["value"]) == 0
