import json
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sklearn.metrics import log_loss, recall_score
from synthetic import draw_retina, read_csv, save, write_csv

import retigrade
from retigrade.evaluation import calibrate, compare, evaluate
from retigrade.evaluation.answers import Answers
from retigrade.evaluation.cautions import of_threshold
from retigrade.evaluation.fitting import answered_by, fit
from retigrade.evaluation.shifts import SHIFTS
from retigrade.grading import Pipeline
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


def test_trained_on_missing_and_unreadable_photographs_are_named(cli, run, tmp_path):
    trained = [row for row in read_csv(run / "split.csv") if row["split"] == "train"][:3]
    for i, row in enumerate(trained):
        shutil.copy(row["path"], tmp_path / f"renamed{i}.png")
    save(tmp_path / "=new.png", draw_retina(999, 0))
    save(tmp_path / "black.png", np.zeros((64, 64, 3), np.uint8))
    (tmp_path / "cut.png").write_bytes(b"")
    names = ["renamed0", "renamed1", "renamed2", "=new", "black", "cut", "gone"]
    table = write_csv(tmp_path / "t.csv", [("image", "grade"), *((name, 4) for name in names)])
    options = ("--model", run, "--no-gate", "--refer-from", 1, "-o", tmp_path / "out")
    done = cli("evaluate", table, *options)
    assert done.status == 0
    for text in ("was trained on 3 of these 6", "'gone'", "cut.png", "The rules differ"):
        assert text in done.err
    counts = json.loads((tmp_path / "out" / "metrics.json").read_text())["counts"]
    expected = {"rows": 7, "missing": 1, "graded": 4, "ungradable": 1, "unreadable": 1, "retake": 2}
    assert expected.items() <= counts.items()
    assert "data:image/jpeg" in (tmp_path / "out" / "report.html").read_text()
    assert read_csv(tmp_path / "out" / "cases.csv")[3]["case"] == "'=new"


def test_what_the_gate_refuses_is_named_and_counts_as_referred(cli, run, demo, tmp_path):
    pictures = {
        "sharp": demo,
        "blurred": cv2.blur(demo, (len(demo) // 10,) * 2),
        "grey": demo[..., [1, 1, 1]],
    }
    for name, pixels in pictures.items():
        save(tmp_path / "images" / f"{name}.jpg", pixels)
    rows = [("image", "grade"), ("sharp", 0), ("blurred", 2), ("grey", 2)]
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
    done = cli("calibrate", table, "--model", run, "-o", tmp_path / "new")
    assert "blurred.jpg: ungradable" in done.err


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


@pytest.mark.parametrize(("by", "refer_from"), [("photo", 1), ("patient", 2)])
def test_calibrate_writes_a_whole_model_that_reaches_the_sensitivity(
    cli, run, clinic, tmp_path, by, refer_from
):
    options = ("--by", by, "--refer-from", refer_from, "--sensitivity", 0.8, "--no-gate")
    done = cli("calibrate", clinic, "--model", run, *options, "-o", tmp_path / "new")
    assert done.status == 0, done.err
    old, new = (retigrade.load(model, gate=False) for model in (run, tmp_path / "new"))
    labels = read_csv(clinic)
    photos = [clinic.parent / "images" / row["image"] for row in labels]
    truth, before, after = (
        [int(row["grade"]) for row in labels],
        old.grade(photos),
        new.grade(photos),
    )
    losses = [
        log_loss(truth, [list(r.probabilities.values()) for r in own]) for own in (before, after)
    ]
    assert losses[1] < losses[0]
    assert after[0].model != before[0].model

    size = 2 if by == "patient" else 1
    ill = np.reshape(truth, (-1, size)).max(axis=1) >= refer_from
    refer = np.reshape([r.decision == "refer" for r in after], (-1, size)).any(axis=1)
    record = new.folder.description.provenance.calibrated
    assert 0.8 <= recall_score(ill, refer) < 0.8 + 1 / ill.sum()
    assert record.sensitivity.value == pytest.approx(recall_score(ill, refer))
    assert record.threshold.low < new.folder.description.thresholds.refer < record.threshold.high
    assert f"({record.threshold.low:.3f} to" in done.out
    assert new.folder.verified("weights.safetensors")
    text = (tmp_path / "new" / "model.json").read_text()
    assert not any(mark in text for mark in ("MRN-", "photo1", str(clinic.parent)))
    seen = evaluate(clinic, tmp_path / "out", model=tmp_path / "new", gate=False).seen
    assert len(seen["calibration"]) == 80


def test_calibrate_takes_val_and_refuses_too_few_positives(run, tmp_path):
    val = [row for row in read_csv(run / "split.csv") if row["split"] == "val"]
    with pytest.raises(
        retigrade.RetigradeError, match=rf"Too few positives: \d+ of the {len(val)} "
    ):
        calibrate(run / "split.csv", tmp_path / "new", model=run, gate=False)
    assert not list(tmp_path.iterdir())
    with pytest.raises(retigrade.RetigradeError, match="--sensitivity cannot be 90"):
        calibrate(run / "split.csv", tmp_path / "new", sensitivity=90)
    with pytest.raises(retigrade.RetigradeError, match="not empty"):
        calibrate(run / "split.csv", run / "model", model=run)


def test_calibrating_one_finding_leaves_the_others_as_they_were():
    parent, rng = open_model("diseases").description, np.random.default_rng(0)
    task, place = parent.task, parent.task.keys.index("glaucoma")
    logits = rng.normal(-4, 1, (400, len(task.keys)))
    logits[:, place] = rng.normal(-3, 2, 400)
    truth = rng.random(400) < 1 / (1 + np.exp(-logits[:, place] - 2))
    blank = retigrade.Result(path=None, status="graded", probabilities={}, model="")
    examples = [SimpleNamespace(name="", label=(int(flag),)) for flag in truth]
    answers = Answers(examples, [blank] * 400, list(range(400)), task, dict(enumerate(logits)))
    labels = type(task)(kind="multilabel", classes=("glaucoma",), names=("glaucoma",))
    before = answered_by(parent, answers)
    strict, lax = (fit(parent, before, labels, "photo", asked).described for asked in (0.95, 0.5))
    assert not list(of_threshold(strict))
    assert "no longer referred" in next(of_threshold(lax))
    after = answered_by(strict, answers).results
    assert np.mean([r.p_glaucoma for r in after]) == pytest.approx(truth.mean(), abs=0.01)
    assert [r.p_amd for r in after] == pytest.approx([r.p_amd for r in before.results])
    assert 0.95 <= recall_score(truth, [r.decision == "refer" for r in after]) < 0.97
