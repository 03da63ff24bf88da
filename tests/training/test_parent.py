"""A run from `--init` beside the model that it started from."""

import numpy as np
import pytest
from sklearn.metrics import recall_score
from synthetic import draw_retina, read_csv, save, write_csv

import retigrade
from retigrade.evaluation import Predictions, compare_predictions
from retigrade.models import RETINOPATHY, Thresholds
from retigrade.training import ParentComparison, compare_with_parent


def test_a_model_that_got_worse_is_not_recommended(cli, small_run, tmp_path):
    rows = [("image", "grade", "split")]
    for i in range(50):
        grade, split = i % 5, "train" if i < 25 else "val" if i < 35 else "test"
        save(tmp_path / f"{i}.png", draw_retina(100 + i, grade))
        rows.append((f"{i}.png", grade if split == "test" else 4 - grade, split))
    table, run = write_csv(tmp_path / "own.csv", rows), tmp_path / "run"
    (tmp_path / "fast.toml").write_text("learning_rate = 1e-2\nbatch_size = 5\nepochs = 4")
    command = ("train", table, "--init", small_run, "--recipe", tmp_path / "fast.toml")
    result = cli(*command, "--size", 48, "-o", run)
    assert result.status == 0
    assert "On test it does worse than" in result.err
    assert "Use it with" not in result.err
    assert "test, n=15" in result.out

    # The parent sees the photographs at its own size, and decides by its own thresholds.
    kept = read_csv(run / "parent-predictions-test.csv")
    graded = retigrade.load(small_run, gate=False).grade(row["path"] for row in kept)
    assert [float(row["p_refer"]) for row in kept] == pytest.approx([r.p_refer for r in graded])
    truth = [int(row["true_label"]) >= 2 for row in kept]
    sensitivity = recall_score(truth, [r.decision == "refer" for r in graded])
    compared = compare_with_parent(run)
    assert compared.comparison.metrics["parent"]["sensitivity"].value == pytest.approx(sensitivity)
    assert "qwk" in compared.worse
    assert compare_with_parent(small_run) is None


@pytest.mark.parametrize(
    ("before", "after", "worse"),
    [
        ((3, 0), (1, 0), True),  # which three cases cannot prove
        ((3, 0), (3, 0), False),
        ((1, 9), (3, 0), False),
        ((3, 0), (3, 1), False),  # one more false alarm among a hundred
    ],
)
def test_what_counts_as_worse(before, after, worse):
    def table(found, false_alarms):
        grades = [2] * found + [0] * (3 - found) + [2] * false_alarms + [0] * (100 - false_alarms)
        truth, probabilities = np.array([2] * 3 + [0] * 100), np.eye(5)[grades]
        return Predictions.from_probabilities(
            probabilities, truth, np.arange(103), RETINOPATHY, Thresholds()
        )

    comparison = compare_predictions({"parent": table(*before), "run": table(*after)}, RETINOPATHY)
    fallen = ParentComparison("test", comparison).worse
    assert ("sensitivity" in fallen) == worse
    assert "specificity" not in fallen
