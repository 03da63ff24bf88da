import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retigrade import RetigradeError, load
from retigrade.grading import Findings, Verdict, decide
from retigrade.grading.policy import decide_findings, decide_label
from retigrade.models import RETINOPATHY, Task, Thresholds, open_model

SHARE = st.floats(0.01, 0.99)


def probabilities(count):
    weights = st.lists(st.floats(0.001, 1), min_size=count, max_size=count)
    return weights.map(lambda own: np.array([own]) / sum(own))


@given(probabilities(5), SHARE, SHARE, st.integers(1, 4), st.sampled_from([None, 1, 2, 3, 4]))
def test_a_model_s_decision_is_the_one_that_its_grade_would_get(found, refer, urgent, low, high):
    task = RETINOPATHY.model_copy(update={"refer_from": low, "urgent_from": high})
    decided = decide(found, task, Thresholds(refer=refer, urgent=urgent))
    _, by_grader = decide_label(int(decided.labels[0]), task)
    assert (by_grader.kind == "refer", by_grader.urgent) == (decided.refer[0], decided.urgent[0])
    assert decided.refer[0] == (decided.labels[0] >= low)


@given(probabilities(3), SHARE)
def test_a_class_is_healthy_exactly_when_it_is_not_referred(found, threshold):
    task = Task(kind="multiclass", classes=("normal", "amd", "rvo"), refer_from=1)
    decided = decide(found, task, Thresholds(refer=threshold))
    assert decided.refer[0] == (decided.p_refer[0] >= threshold) == (decided.labels[0] > 0)
    if decided.refer[0]:
        assert found[0, decided.labels[0]] == found[0, 1:].max()


def test_a_high_threshold_lowers_a_moderate_grade_and_spares_an_urgent_one():
    found = np.array([[0.2, 0.1, 0.7, 0, 0], [0.2, 0.1, 0, 0.1, 0.6]])
    decided = decide(found, RETINOPATHY, Thresholds(refer=0.8))
    assert decided.labels.tolist() == [1, 4]
    assert decided.refer.tolist() == decided.urgent.tolist() == [False, True]


@pytest.mark.parametrize(
    ("found", "urgent", "reason"),
    [
        ((0.3, 0.3, 0.4, 0, 0), False, "suspected moderate"),
        ((0.1, 0.1, 0.8, 0, 0), False, "moderate"),
        ((0, 0.1, 0.7, 0.1, 0.1), True, "suspected severe"),
        ((0, 0.1, 0.3, 0.5, 0.1), True, "severe"),
    ],
)
def test_a_grade_that_is_less_likely_than_not_is_called_suspected(found, urgent, reason):
    findings = Findings(Verdict("graded"), np.array(found))
    decision = decide_findings(findings, open_model("dr").description)
    assert decision.reason == f"{reason} non-proliferative retinopathy (dr)"
    assert decision.urgent == urgent


def test_a_grader_s_label_names_its_finding_or_is_refused():
    label, decision = decide_label("3", RETINOPATHY)
    assert (label, decision.urgent) == (3, True)
    assert decision.reason == "severe non-proliferative retinopathy (grader)"
    with pytest.raises(RetigradeError, match="Use 0, 1, 2, 3, 4"):
        decide_label(5, RETINOPATHY)


@pytest.mark.parametrize(
    ("seen", "blurred", "kind"),
    [
        ((0.95, 0.1, 0.9), [(0.99, 0.1, 0.9), (0.99, 0.1, 0.9)], "retake"),
        ((0.95, 0.1, 0.9), [(0.99, 0.1, 0.9), (0.99, 0.9, 0.1)], "retake"),
        ((0.95, 0.9, 0.1), [(0.6, 0.1, 0.1), (0.99, 0.1, 0.9)], "refer"),
        ((0.7, 0.7, 0.1), [(0.1, 0.1, 0.1), (0.1, 0.1, 0.1)], "retake"),
    ],
)
def test_in_a_poor_photograph_a_finding_must_be_plain_and_go_with_the_detail(seen, blurred, kind):
    def padded(own):
        return np.pad(own, [(0, 0)] * (np.ndim(own) - 1) + [(0, 5)])

    findings = Findings(Verdict("ungradable", 0.1, "it is dark"), padded(seen), padded(blurred))
    decision = decide_findings(findings, open_model("diseases").description)
    assert decision.kind == kind
    assert "it is dark" in decision.reason


def test_no_amount_of_blur_is_a_disease(demo):
    small = cv2.resize(demo, (500, 500), interpolation=cv2.INTER_AREA)
    blurred = [cv2.GaussianBlur(small, (0, 0), sigma) for sigma in (6, 9, 14, 20)]
    assert {result.decision for result in load("diseases").grade(blurred)} == {"retake"}


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("thresholds", "refer", 0.3),
        ("thresholds", "urgent", 0.3),
        ("calibration", "temperature", 2),
        ("task", "refer_from", 1),
        ("preprocessing", "even_light", False),
    ],
)
def test_the_model_column_changes_with_all_that_decides(run, tmp_path, part, key, value):
    copy = shutil.copytree(run / "model", tmp_path / "copy")
    assert open_model(copy).identity == open_model(run).identity
    described = json.loads((copy / "model.json").read_text())
    described[part][key] = value
    (copy / "model.json").write_text(json.dumps(described))
    assert open_model(copy).identity != open_model(run).identity


def test_the_model_column_says_how_the_gate_was_set(run):
    settings = [{}, {"min_quality": 0.5}, {"min_quality": 0.8}, {"gate": False}]
    columns = [load(run, **each).grade("gone.jpg")[0].model for each in settings]
    name = open_model(run).identity
    assert columns == [name, name, f"{name}+min-quality-0.8", f"{name}+no-gate"]
