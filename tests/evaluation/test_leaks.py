import shutil

import pytest
from synthetic import draw_retina, read_csv, save, write_csv

from retigrade import RetigradeError
from retigrade.evaluation import calibrate, compare, evaluate
from retigrade.models import open_model


def rows_of(run, split):
    return [row for row in read_csv(run / "split.csv") if row["split"] == split]


def test_a_run_s_whole_table_gives_the_figures_of_its_test_split(run, tmp_path):
    reported = open_model(run).description.provenance.figures[-1]
    found = evaluate(run / "split.csv", tmp_path / "a", model=run, gate=False)
    for name, estimate in reported.metrics.items():
        assert found.metrics[name].value == pytest.approx(estimate.value)
    leaked = len(rows_of(run, "train") + rows_of(run, "val"))
    assert found.counts["leaked"] == len(found.left_out["leaked"]) == leaked
    assert found.counts["rows"] == 80

    kept = evaluate(run / "split.csv", tmp_path / "b", model=run, gate=False, keep_leaks=True)
    assert kept.counts["photographs"] == 80
    assert any("flatters" in warning for warning in kept.warnings)
    for order in ("ab", "ba"):
        both = compare([tmp_path / name for name in order])
        assert both.cases == 80 - leaked
        assert both.differences[order[1]]["accuracy"].value == 0
        assert f"{leaked} photographs of b are left out" in both.warnings[0]


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_split_that_is_asked_for_by_name_is_scored_with_a_warning(run, tmp_path, split):
    found = evaluate(run / "split.csv", tmp_path, model=run, gate=False, split=split)
    assert found.counts["photographs"] == len(found.seen[split]) == len(rows_of(run, split))
    assert "flatters" in found.warnings[0]


def test_renamed_training_photographs_are_left_out_with_their_patients(cli, run, tmp_path):
    for i, row in enumerate(rows_of(run, "train")[:2]):
        shutil.copy(row["path"], tmp_path / f"renamed{i}.png")
    for i, name in enumerate(["fellow", "new"]):
        save(tmp_path / f"{name}.png", draw_retina(990 + i))
    (tmp_path / "cut.png").write_bytes(b"")
    rows = [("renamed0", 2, "A"), ("renamed1", 2, "B"), ("fellow", 2, "A"), ("cut", 2, "D")]
    header, options = ("image", "grade", "patient"), ("--model", run, "--no-gate")
    table = write_csv(tmp_path / "t.csv", [header, *rows, ("new", 2, "C")])
    done = cli("evaluate", table, *options, "-o", tmp_path / "a")
    assert [row["case"] for row in read_csv(tmp_path / "a" / "cases.csv")] == ["cut", "new"]
    assert "3 leaked" in done.out
    assert "row 4: 'fellow': a model has seen its patient or group, in row 2" in done.err
    for count in (3, 4):  # a file that nobody can grade is no result either
        write_csv(table, [header, *rows[:count]])
        done = cli("evaluate", table, *options, "-o", tmp_path / "b")
        assert done.status == 2
        assert "Nothing is left to measure" in done.err
        assert not (tmp_path / "b").exists()


@pytest.mark.parametrize(("split", "left"), [("test", "e"), (None, "abe")])
def test_a_patient_or_copy_in_an_earlier_split_is_left_out(run, tmp_path, split, left):
    for name, seed in zip("abcde", (1, 2, 3, 2, 4), strict=True):
        save(tmp_path / f"{name}.png", draw_retina(980 + seed))
    splits = ["train", "val", "test", "test", "test"]
    rows = zip("abcde", [2] * 5, "ABADE", splits, strict=True)
    table = write_csv(tmp_path / "t.csv", [("image", "grade", "patient", "split"), *rows])
    found = evaluate(table, tmp_path / "out", model=run, gate=False, split=split)
    assert [row["case"] for row in read_csv(tmp_path / "out" / "cases.csv")] == list(left)
    assert [line[-5:] for line in found.left_out["leaked"]] == ["row 2", "row 3"]


def test_predictions_of_training_rows_count_only_when_asked_for(study, scored):
    s = study(20)
    labels = [row | {"split": "train" if i < 11 else "test"} for i, row in enumerate(s.labels)]
    counts = {(): (8, 12), ("--split", "test"): (8, 1), ("--split", "train"): (11, 0)}
    for options, expected in (counts | {("--keep-leaks",): (20, 0)}).items():
        found = scored(labels, s.rows, *options).json["counts"]
        assert (found["photographs"], found["leaked"]) == expected


def test_calibrate_does_not_fit_to_training_rows(run, tmp_path):
    with pytest.raises(RetigradeError, match=r"Nothing is left.*\n.*was trained on it"):
        calibrate(run / "split.csv", tmp_path / "new", model=run, gate=False, split="train")
