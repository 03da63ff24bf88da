"""Close calls, which are decided on the mean of several views."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import logit, softmax
from synthetic import draw_retina

import retigrade
from retigrade.errors import RetigradeError
from retigrade.grading.runtime import Outputs
from retigrade.grading.views import run_in_views
from retigrade.models import RETINOPATHY, Description, Task, Thresholds, open_model
from retigrade.retina import Crop

# Mirrored or turned, these pixels are in another order each time.
CROP = Crop(np.arange(12, dtype=np.uint8).reshape(2, 2, 3), np.ones((2, 2), bool))
BAND = Thresholds(close_call=(0.1, 0.5, 0.9))


class Scripted:
    """Gives these probabilities of a referral, one after the other."""

    def __init__(self, *chances):
        self.chances, self.seen = iter(chances), []

    def run(self, crops, evidence=False):
        self.seen.append(crops[0].pixels.tobytes())
        p = next(self.chances)
        logits = np.log([[(1 - p) / 2] * 2 + [p / 3] * 3])
        return Outputs(logits, np.array([[len(self.seen)]]), np.zeros((1, 5, 1, 1)))


@pytest.mark.parametrize(
    ("chances", "looks"),
    [([0.05], 1), ([0.95], 1), ([0.85, 0.85], 2), ([0.85, 0.7, 0.9], 3), ([0.5] * 9, 8)],
)
def test_the_closer_the_call_the_more_views(chances, looks):
    runtime = Scripted(*chances)
    run_in_views(runtime, CROP, RETINOPATHY, BAND)
    assert len(runtime.seen) == len(set(runtime.seen)) == looks


@pytest.mark.parametrize(("chance", "looks"), [(0.12, 2), (0.2, 8), (0.5, 7), (0.7, 3)])
def test_a_lopsided_band_narrows_towards_its_closest_call(chance, looks):
    """In log odds from 0.2, the edges are at -0.81 and 3.58, and these at -0.61, 0, 1.39, 2.23."""
    runtime = Scripted(*[chance] * 9)
    run_in_views(runtime, CROP, RETINOPATHY, Thresholds(close_call=(0.1, 0.2, 0.9)))
    assert len(runtime.seen) == looks


def test_the_log_odds_are_averaged_and_the_rest_is_the_first_view_s():
    outputs = run_in_views(Scripted(0.8, 0.99), CROP, RETINOPATHY, BAND)
    odds = np.sqrt(4 * 99)
    assert softmax(outputs.logits[0])[2:].sum() == pytest.approx(odds / (1 + odds))
    assert outputs.embedding.tolist() == [[1]]


@pytest.mark.parametrize(
    ("chances", "looks"), [([0.02, 0.05], 1), ([0.02, 0.85], 2), ([0.5, 0.95], 1)]
)
def test_the_likeliest_finding_makes_the_call(chances, looks):
    runtime = Mock()
    runtime.run.return_value = Outputs(logit([chances]), np.zeros((1, 1)), np.zeros((1, 2, 1, 1)))
    task = Task(kind="multilabel", names=("amd", "rvo"), classes=("amd", "rvo"))
    run_in_views(runtime, CROP, task, BAND)
    assert runtime.run.call_count == looks


def test_a_model_without_close_calls_looks_once():
    runtime = Scripted(0.5, 0.5)
    run_in_views(runtime, CROP, RETINOPATHY, Thresholds())
    assert len(runtime.seen) == 1


def with_close_call(model, folder, band):
    shutil.copytree(open_model(model).path, folder)
    content = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    content["thresholds"]["close_call"] = band
    (folder / "model.json").write_text(json.dumps(content), encoding="utf-8")
    return folder


def test_all_eight_views_give_one_answer_however_the_photograph_is_turned(run, tmp_path):
    photo = draw_retina(3, 2)
    turned = [photo, photo[:, ::-1], np.rot90(photo), np.rot90(photo[::-1], 3)]

    def spread(model):
        results = retigrade.load(model, gate=False).grade(turned)
        return np.ptp([np.log(result.probabilities["0"]) for result in results])

    always = with_close_call(run, tmp_path / "always", [1e-15, 0.5, 1 - 1e-15])
    assert spread(always) < spread(run) / 3


@pytest.mark.parametrize(
    ("model", "band", "complaint"),
    [
        ("dr", [0.2, 0.8, 0.5], "rising order"),
        ("dr", [0, 0.2, 0.5], "greater than 0"),
        ("gate", [0.2, 0.5, 0.8], "the gate takes one view"),
    ],
)
def test_a_band_that_cannot_work_is_refused(model, band, complaint, tmp_path):
    with pytest.raises(RetigradeError, match=complaint):
        open_model(with_close_call(model, tmp_path / "edited", band))


def test_a_model_that_refers_every_class_has_no_close_calls():
    content = open_model("dr").description.model_dump()
    content["task"] = Task(kind="multiclass", classes=tuple("abcde"), refer_from=0)
    with pytest.raises(ValueError, match="healthy classes"):
        Description(**content)
