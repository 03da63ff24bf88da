from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from retigrade.datasets import Example
from retigrade.datasets.marked import MarkedPhoto
from retigrade.evaluation.outlines.metrics import measure
from retigrade.evaluation.outlines.observing import Observation
from retigrade.evaluation.outlines.precision_recall import area_under_curve, tally
from retigrade.grading.anatomy import Anatomy
from retigrade.grading.outlines import Outline
from retigrade.models.lesions import HARD_EXUDATES, Counting

COUNTING = Counting(lesions=(0.5,) * 4)


def test_the_area_is_scikit_learn_s_average_precision():
    rng = np.random.default_rng(0)
    marked = rng.random((3, 60, 80)) < 0.03
    maps = (rng.random(marked.shape) ** np.where(marked, 0.3, 6)).astype(np.float32)
    found = area_under_curve(sum(map(tally, maps, marked)))
    assert found == pytest.approx(average_precision_score(marked.ravel(), maps.ravel()), abs=2e-3)
    assert np.isnan(area_under_curve(tally(maps[0], np.zeros((60, 80), bool))))


def eye(risk, strength, to_fovea, fovea=(500, 500), side="right"):
    """The true disc is 250 px from the fovea, so its radius is 50."""
    has = (False, False, risk > 0, False)
    photo = MarkedPhoto(Example(Path(), 0, "clinic", 1), has, risk, ((750, 500), (500, 500)))
    anatomy = Anatomy((750, 500), fovea, "macula", side, "seen" if fovea else "out of view")
    outlines = (Outline(HARD_EXUDATES, strength, 9, to_fovea),)
    return Observation(photo, "", 900, has, outlines, anatomy, {})


def test_each_figure_is_as_counted_by_hand():
    eyes = [
        eye(2, 0.9, 0.5),
        eye(2, 0.4, 0.5, fovea=(545, 500)),
        eye(1, 0.8, 2.0, fovea=(555, 500), side=None),
        eye(0, 0.6, 0.9, side="left"),
        eye(0, 0.35, np.inf, fovea=None),
    ]
    found = {
        m.name: (m.estimate.value, m.photographs)
        for m in measure(eyes, np.arange(5), COUNTING, "test")
    }
    assert found["healthy_with_a_lesion"] == (1 / 2, 2)
    assert found["sensitivity_hard_exudates"] == (2 / 3, 3)
    assert found["specificity_microaneurysms"] == (1, 5)
    assert found["oedema_accuracy"] == (2 / 5, 5)
    assert found["oedema_specificity"] == (2 / 3, 3)
    assert found["disc_within_a_disc_radius"] == (1, 5)
    assert found["fovea_within_a_disc_radius"] == (3 / 5, 5)
    assert (found["side_right"], found["side_wrong"]) == ((3 / 5, 5), (1 / 5, 5))
    expected = roc_auc_score([1, 1, 0, 0, 0], [0.9, 0.4, 0, 0.6, 0])
    assert found["oedema_auc"][0] == pytest.approx(expected)
    assert "sensitivity_microaneurysms" not in found
