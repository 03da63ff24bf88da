import json

import cv2
import numpy as np
import pytest
from synthetic import draw_retina, read_csv, save, write_csv

import retigrade
from retigrade.evaluation import compare, evaluate
from retigrade.evaluation.shifts import SHIFTS
from retigrade.grading import Pipeline, Runtime
from retigrade.models import open_model
from retigrade.retina import crop_retina


def test_a_saved_model_scores_what_training_reported_and_so_do_its_predictions(run, tmp_path):
    reported = open_model(run).description.provenance.figures[-1]
    found = evaluate(run / "split.csv", tmp_path / "a", model=run, split="test", gate=False)
    assert {name: found.metrics[name] for name in reported.metrics} == reported.metrics
    assert found.seen == {"train": [], "val": []}
    rows = tmp_path / "a" / "predictions.csv"
    again = evaluate(run / "split.csv", tmp_path / "b", predictions=rows, split="test")
    assert again.metrics == found.metrics
    with pytest.raises(retigrade.RetigradeError, match="would be overwritten"):
        evaluate(run / "split.csv", tmp_path / "a", predictions=rows)


def test_no_evidence_map_is_computed(run, tmp_path, monkeypatch):
    asked, unwatched = [], Runtime.run

    def watched(runtime, crops, **options):
        outputs = unwatched(runtime, crops, **options)
        asked.append(outputs.evidence is not None)
        return outputs

    monkeypatch.setattr(Runtime, "run", watched)
    save(tmp_path / "new.png", draw_retina(999, 0))
    table = write_csv(tmp_path / "t.csv", [("image", "grade"), ("new", 0)])
    evaluate(table, tmp_path / "out", model=run, gate=False)
    assert asked == [False]


def test_missing_and_unreadable_photographs_are_named(cli, run, tmp_path):
    save(tmp_path / "=new.png", draw_retina(999, 0))
    save(tmp_path / "black.png", np.zeros((64, 64, 3), np.uint8))
    (tmp_path / "cut.png").write_bytes(b"")
    names = ["=new", "black", "cut", "gone"]
    table = write_csv(tmp_path / "t.csv", [("image", "grade"), *((name, 4) for name in names)])
    options = ("--model", run, "--no-gate", "--refer-from", 1, "-o", tmp_path / "out")
    done = cli("evaluate", table, *options)
    assert done.status == 0
    for text in ("'gone'", "cut.png", "The rules differ"):
        assert text in done.err
    counts = json.loads((tmp_path / "out" / "metrics.json").read_text())["counts"]
    expected = {"rows": 4, "missing": 1, "graded": 1, "ungradable": 1, "unreadable": 1, "retake": 2}
    assert expected.items() <= counts.items()
    assert "data:image/jpeg" in (tmp_path / "out" / "report.html").read_text()
    assert read_csv(tmp_path / "out" / "cases.csv")[0]["case"] == "'=new"


def test_what_the_gate_refuses_is_named_and_counts_as_referred(cli, run, demo, tmp_path):
    pictures = {
        "sharp": demo,
        "blurred": cv2.blur(demo, (len(demo) // 10,) * 2),
        "grey": demo[..., [1, 1, 1]],
    }
    for name, pixels in pictures.items():
        save(tmp_path / "images" / f"{name}.jpg", pixels)
    # Predictions cannot tell that the grey one is a copy, so its group says so.
    rows = [("image", "grade", "group"), ("sharp", 0, "a"), ("blurred", 2, "b"), ("grey", 2, "a")]
    table, graded = write_csv(tmp_path / "t.csv", rows), tmp_path / "graded.csv"
    gated = evaluate(table, tmp_path / "gated", model=run)
    assert {"graded": 1, "ungradable": 1, "not_fundus": 1}.items() <= gated.counts.items()
    values = [gated.metrics[key].value for key in ("coverage", "sensitivity", "sensitivity_graded")]
    assert values == pytest.approx([1 / 3, 1, None])
    for text in ("refused 2 of 3", "--no-gate", "blurred.jpg", "grey.jpg"):
        assert text in gated.warnings[0]

    assert cli("grade", tmp_path / "images", "--model", run, "-o", graded).status == 0
    fed = evaluate(table, tmp_path / "fed", predictions=graded)
    assert fed.metrics.keys() == gated.metrics.keys()
    for key, estimate in gated.metrics.items():
        assert fed.metrics[key].model_dump() == pytest.approx(estimate.model_dump()), key
    evaluate(table, tmp_path / "all", model=run, gate=False)
    both = compare([tmp_path / "gated", tmp_path / "all"])
    assert both.differences["all"]["coverage"].value == pytest.approx(2 / 3)
    assert "whether to grade 2 photographs" in both.warnings[0]


def test_each_shift_grows_with_its_level(demo):
    crop = crop_retina(demo, 224)
    for shift in SHIFTS.values():
        middle = shift.levels.index(shift.unchanged)
        for levels in (shift.levels[middle + 1 :], shift.levels[:middle][::-1]):
            changed = [shift.change(crop, level, 0).pixels.astype(int) for level in levels]
            sizes = [np.abs(pixels - crop.pixels).mean() for pixels in changed]
            assert (np.diff([0, *sizes]) > 0).all()


def test_shifts_are_scored_on_the_changed_photographs(run, tmp_path):
    found = evaluate(run / "split.csv", tmp_path, model=run, split="test", gate=False, shifts=True)
    rows = [row for row in read_csv(run / "split.csv") if row["split"] == "test"]
    grader, darken = retigrade.load(run, gate=False), SHIFTS["exposure"].change
    dark = [Pipeline([grader]).grade(row["path"], lambda c: darken(c, -4, 0))[0] for row in rows]
    errors = [
        (r.p_refer - (int(row["label"]) >= 2)) ** 2 for r, row in zip(dark, rows, strict=True)
    ]
    curve = json.loads((tmp_path / "metrics.json").read_text())["shifts"]["exposure"]
    assert curve["-4"]["referable_brier"]["value"] == pytest.approx(np.mean(errors))
    assert curve["0"]["referable_brier"]["value"] == found.metrics["referable_brier"].value
    assert curve["0"]["referable_brier"] != curve["-4"]["referable_brier"]
    assert (tmp_path / "report.html").read_text().count("Figures under shifts") == 2
