"""The predictions that a run keeps, and their comparison."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

from retigrade import RetigradeError
from retigrade.datasets import Example
from retigrade.evaluation import (
    Predictions,
    compare,
    compare_predictions,
    evaluate,
    read_predictions,
    score,
    write_predictions,
)
from retigrade.models import RETINOPATHY, UNKNOWN, Task, Thresholds, open_model
from retigrade.tables import write_table

RELEASED_RUN = Path(__file__).parents[1] / "released" / "run" / "finished"
CLASSES, FINDINGS = ("normal", "amd", "glaucoma"), ("abnormal", "amd", "dr")
TASKS = [
    RETINOPATHY,
    Task(kind="multiclass", classes=CLASSES, names=CLASSES, refer_from=1),
    Task(kind="multilabel", classes=FINDINGS, names=FINDINGS, overall="abnormal"),
]


def drawn(task, skill=2.0, count=40):
    """Predictions for two photographs of each patient, and their examples."""
    rng, outputs = np.random.default_rng(0), len(task.classes)
    noise = rng.normal(size=(count, outputs))
    if task.multilabel:
        truth = rng.binomial(1, 0.3, noise.shape)
        truth[:, 0], truth[0, 1] = truth.max(axis=1), UNKNOWN
        p, labels = expit(skill * truth - 2 + noise), list(map(tuple, truth.tolist()))
    else:
        truth = rng.integers(outputs, size=count)
        p, labels = softmax(skill * np.eye(outputs)[truth] + noise, axis=1), truth.tolist()
    table = Predictions.from_probabilities(p, truth, np.arange(count) // 2, task, Thresholds())
    return table, [
        Example(Path(f"{i}.png"), label, "clinic", i, f"P{i // 2}")
        for i, label in enumerate(labels)
    ]


def evaluated(file, task, examples, folder):
    manifest = [each.manifest_row(task, each.row // 2, "test") for each in examples]
    write_table(folder.with_suffix(".csv"), manifest)
    target = task.keys if task.multilabel else ()
    return evaluate(folder.with_suffix(".csv"), folder, predictions=file, target=target)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_written_predictions_score_the_same_when_read_back_or_evaluated(task, tmp_path):
    (table, examples), file = drawn(task), tmp_path / "predictions-test.csv"
    write_predictions(file, table, task, examples, "mine")
    expected = score(table, task)
    read = score(read_predictions(file, task), task)
    assert (read.metrics, read.classes) == (expected.metrics, expected.classes)
    found = evaluated(file, task, examples, tmp_path / "out")
    assert found.model["name"] == "mine"
    assert found.metrics.keys() == expected.metrics.keys()
    for name, estimate in expected.metrics.items():
        assert found.metrics[name].model_dump() == pytest.approx(estimate.model_dump()), name


def test_two_tables_are_compared_in_pairs():
    (before, _), (after, _) = drawn(RETINOPATHY, 3), drawn(RETINOPATHY, 1)
    found = compare_predictions({"parent": before, "run": after}, RETINOPATHY)
    lost = (after.labels == after.truth).mean() - (before.labels == before.truth).mean()
    change = found.differences["run"]["accuracy"]
    assert change.value == pytest.approx(lost)
    assert lost - 0.2 < change.low < lost < change.high < 0
    for other, message in [(np.arange(39), "same cases"), (np.arange(40)[::-1], "true labels")]:
        with pytest.raises(RetigradeError, match=message):
            compare_predictions({"parent": before, "run": after.take(other)}, RETINOPATHY)


def test_compare_takes_runs_beside_evaluations(cli, tmp_path):
    task, (a, b) = open_model(RELEASED_RUN).description.task, (tmp_path / name for name in "ab")
    for folder, skill in [(a, 1), (b, 3)]:
        shutil.copytree(RELEASED_RUN, folder, ignore=shutil.ignore_patterns("*.ckpt"))
        for split, count in [("val", 20), ("test", 40)]:
            table, examples = drawn(task, skill, count)
            write_predictions(folder / f"predictions-{split}.csv", table, task, examples)
    own = evaluated(b / "predictions-test.csv", task, examples, tmp_path / "own")
    assert cli("compare", a, b, tmp_path / "own", "-o", tmp_path).status == 0
    found = json.loads((tmp_path / "comparison.json").read_text())
    assert (found["cases"], found["models"]["a"]) == (40, open_model(a).identity)
    assert found["metrics"]["b"]["qwk"] == own.metrics["qwk"].model_dump()
    assert found["differences"]["b"]["qwk"] == found["differences"]["own"]["qwk"]
    assert compare([a, b], split="val").cases == 20
    (b / "predictions-test.csv").unlink()
    assert compare([a, b]).cases == 20
    (b / "predictions-val.csv").write_text("path,label\n1.png,2\n")
    refusals = {
        r"predictions-val\.csv is not as retigrade wrote it": ([a, b], None),
        r"predictions-test\.csv is missing.*retigrade evaluate": ([a, RELEASED_RUN], None),
        "Give --split one of": ([a, a], "train"),
    }
    for message, (folders, split) in refusals.items():
        with pytest.raises(RetigradeError, match=message):
            compare(folders, split=split)
