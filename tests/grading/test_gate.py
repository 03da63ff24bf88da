"""The bundled gate, on spoilt copies of the demo and on pictures that are none of its making."""

import cv2
import numpy as np
import pytest
import skimage.data
from synthetic import DEMO, read_csv, save

from retigrade import RetigradeError, load
from retigrade.grading import Grader, Outputs


@pytest.fixture(scope="module")
def photo(demo):
    return cv2.resize(demo, (700, 700), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def gated(run):
    return load(run)


def retinal(photo, pixels):
    return (np.clip(pixels, 0, 255) * (photo.max(axis=2, keepdims=True) > 20)).astype(np.uint8)


SPOILT = {
    "dark": lambda photo: photo // 9,
    "blurred": lambda photo: cv2.GaussianBlur(photo, (0, 0), 12),
    "washed out": lambda photo: retinal(photo, 0.15 * photo + np.array([205, 190, 180])),
    "hidden": lambda photo: retinal(
        photo, np.where(np.arange(700)[:, None, None] < 430, 35, photo)
    ),
}


@pytest.mark.parametrize("fault", SPOILT)
def test_a_spoilt_photograph_is_ungradable_and_told_why(gated, photo, fault):
    (result,) = gated.grade(SPOILT[fault](photo))
    assert (result.status, result.label, result.p_0) == ("ungradable", None, None)
    assert fault in result.reason
    assert result.quality < 0.5


@pytest.mark.parametrize(
    "name", ["astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry", "page", "camera"]
)
def test_other_pictures_are_no_fundus(gated, tmp_path, name):
    (result,) = gated.grade(save(tmp_path / "a.png", getattr(skimage.data, name)()))
    assert (result.status, result.decision, result.label) == ("not_fundus", "retake", None)
    assert "swaps" not in result.reason


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(
    ("recolour", "reason"),
    [
        (lambda photo: photo[..., ::-1], "swaps red and blue"),
        (lambda photo: 0.5 * photo[..., ::-1] + 0.5 * photo[..., [1]], "swaps red and blue"),
        (lambda photo: photo * [0, 1, 0], "red-free"),
        (lambda photo: photo[..., [1]] * [0.4, 1.5, 0.3], "red-free"),
    ],
)
def test_wrong_colours_are_named(dr, photo, tmp_path, recolour, reason, suffix):
    pixels = recolour(photo).clip(0, 255).astype(np.uint8)
    (result,) = dr.grade(save(tmp_path / f"a.{suffix}", pixels, quality=95))
    assert (result.status, result.decision) == ("not_fundus", "retake")
    assert reason in result.reason


def test_a_true_retina_in_grey_or_in_a_scanner_s_colours_is_no_fundus(gated, photo):
    grey, wide = gated.grade(
        [photo[..., [1, 1, 1]], (photo[170:530, 120:580] * [0.55, 1.1, 0.05]).astype(np.uint8)]
    )
    assert (grey.status, wide.status) == ("not_fundus", "not_fundus")
    assert "angiography" in grey.reason
    assert "wide-field" in wide.reason


def test_a_reddish_picture_without_blue_that_fills_an_oblong_frame_is_a_scanner_s(gated, photo):
    inner = photo[190:510, 110:590]
    (result,) = gated.grade((inner / inner.mean(axis=(0, 1)) * (120, 58, 2)).astype(np.uint8))
    assert result.status == "not_fundus"
    assert "wide-field" in result.reason


@pytest.mark.parametrize("colour", [(62, 36, 28), (50, 42, 38), (120, 100, 8)])
def test_a_sharp_retina_is_graded_though_it_is_dark_or_yellow(gated, photo, colour):
    usual = photo[photo.max(axis=2) > 20].mean(axis=0)
    assert gated.grade(retinal(photo, photo / usual * colour))[0].status == "graded"


@pytest.mark.parametrize("thickness", [50, 300])
def test_an_oct_scan_is_named_however_thin_its_band(gated, thickness):
    y, x = np.mgrid[:500, :1400]
    depth = np.abs(y - 250 - 20 * np.sin(x / 300))
    layers = (depth < thickness / 2) * (130 + 60 * np.cos(depth / 4))
    (result,) = gated.grade(np.dstack([layers.astype(np.uint8)] * 3))
    assert result.status == "not_fundus"
    assert "OCT" in result.reason


@pytest.mark.parametrize(("blur", "status"), [(0.1, "graded"), (24, "ungradable")])
def test_the_verdict_does_not_depend_on_size_or_frame(gated, demo, tmp_path, blur, status):
    photo = cv2.GaussianBlur(demo, (0, 0), blur)
    copies = [cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA) for side in (300, 500)]
    copies += [cv2.resize(photo, (4000, 4000)), np.pad(photo, ((300, 200), (900, 700), (0, 0)))]
    results = gated.grade(save(tmp_path / f"{i}.jpg", c, quality=95) for i, c in enumerate(copies))
    assert {result.status for result in results} == {status}
    assert np.ptp([result.quality for result in results]) < 0.1


@pytest.mark.parametrize(("odds", "decision"), [(30, "refer"), (0, "retake"), (-30, "retake")])
def test_an_ungradable_photograph_is_referred_only_if_disease_is_plain(
    dr, photo, monkeypatch, odds, decision
):
    calibration = dr.folder.description.calibration
    wanted = np.array([[0, -50, -50, odds + 0.4, -50]])  # at 0, p_refer is 0.6
    logits = (wanted - calibration.offsets) * calibration.temperature
    grader = load("dr")
    monkeypatch.setattr(grader.runtime, "run", lambda *_, **__: Outputs(logits, logits, logits))
    (result,) = grader.grade(SPOILT["blurred"](photo))
    assert (result.status, result.label, result.decision) == ("ungradable", None, decision)
    assert bool(result.urgent) == (decision == "refer")
    assert "blurred" in result.reason


def test_the_diseases_model_does_not_take_blur_for_disease(photo):
    assert load("diseases").grade(SPOILT["blurred"](photo))[0].decision == "retake"


def test_the_threshold_moves_and_old_rows_do_not_outlive_it(cli, run, photo, tmp_path):
    files = [DEMO, save(tmp_path / "b.png", SPOILT["blurred"](photo))]
    files.append(save(tmp_path / "c.png", skimage.data.coffee()))

    def statuses(*options):
        assert cli("grade", *files, "--model", run, *options, "-o", tmp_path / "a.csv").status == 0
        return [row["status"] for row in read_csv(tmp_path / "a.csv")]

    assert statuses() == ["graded", "ungradable", "not_fundus"]
    assert statuses("--min-quality", 1) == ["ungradable", "ungradable", "not_fundus"]
    assert statuses("--min-quality", 0) == ["graded", "graded", "not_fundus"]
    assert statuses("--no-gate") == ["graded"] * 3
    assert {row["quality"] for row in read_csv(tmp_path / "a.csv")} == {""}


def test_the_gate_changes_no_probability(gated):
    with_gate, without = (grader.grade(DEMO)[0] for grader in (gated, Grader(gated.folder)))
    assert with_gate.probabilities == without.probabilities


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_quality": 50}, "0 to 1"),
        ({"min_quality": float("nan")}, "0 to 1"),
        ({"min_quality": 0.3, "gate": False}, "--no-gate"),
        ({"model": "gate"}, "grades no disease"),
    ],
)
def test_wrong_settings_are_refused(options, message):
    with pytest.raises(RetigradeError, match=message):
        load(**options)
