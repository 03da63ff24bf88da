"""What a study's reader is told besides the metrics of referral: oedema, participants, goals."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest
from sklearn.metrics import recall_score, roc_auc_score
from synthetic import ROOT, draw_retina, save, write_csv

from retigrade.evaluation import Predictions, compare, score
from retigrade.evaluation.scoring.goals import judge
from retigrade.models import Task

BINARY = Task(kind="binary", classes=("well", "ill"), refer_from=1)


def test_the_manual_s_first_command_needs_only_photographs_and_grades(
    cli, run, tmp_path, monkeypatch
):
    lines = (ROOT / "docs" / "validation.md").read_text(encoding="utf-8").splitlines()
    command = next(line for line in lines if line.startswith("    retigrade ")).split()
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.png", draw_retina(999, 0))
    write_csv(tmp_path / "clinic.csv", [("image", "grade"), ("a.png", 0)])
    done = cli(*command[1:], "--model", run, "--no-gate")
    assert done.status == 0, done.err


@pytest.mark.parametrize(("by", "size"), [("photo", 1), ("patient", 2)])
def test_oedema_is_scored_where_both_tables_tell_of_it(study, scored, by, size):
    s, rng = study(60), np.random.default_rng(1)
    risk = rng.choice(3, 60)
    p = (0.3 * (risk == 2) + 0.7 * rng.random(60)).round(3)
    p[5] = 0  # its macula is out of view
    labels = [row | {"Risk of macular edema": r} for row, r in zip(s.labels, risk, strict=True)]
    rows = [
        row | ({"oedema": 2 * int(own >= 0.5), "P_Oedema": own} if own else {})
        for row, own in zip(s.rows, p.tolist(), strict=True)
    ]
    for row in labels[:2]:
        row["Risk of macular edema"] = None
    true, chance, grade, refer = (
        each[2:].reshape(-1, size).max(axis=1) for each in (risk == 2, p, s.truth, s.refer)
    )
    done = scored(labels[2:], rows, "--by", by)
    expected = {
        "oedema_sensitivity": recall_score(true, chance >= 0.5),
        "oedema_specificity": recall_score(~true, chance < 0.5),
        "oedema_auc": roc_auc_score(true, chance),
        "sensitivity_with_oedema": recall_score(true | (grade >= 2), refer),
        "specificity_with_oedema": recall_score(~true & (grade < 2), ~refer),
    }
    assert {name: done.values[name] for name in expected} == pytest.approx(expected)
    assert "oedema_sensitivity" in done.out
    assert "Sensitivity for oedema" in done.page
    stored = compare([done.folder, done.folder]).metrics.popitem()[1]
    assert {name: stored[name].value for name in expected} == pytest.approx(expected)
    with_blanks = scored(labels, rows, "--by", by)
    assert with_blanks.values["oedema_auc"] == pytest.approx(expected["oedema_auc"])


def test_oedema_that_cannot_be_scored_is_warned_of(study, scored):
    s = study(6)
    labels = [row | {"oedema_risk": r} for row, r in zip(s.labels, "01220?", strict=True)]
    unassessed = scored(labels, s.rows)
    assert "no model assessed it" in unassessed.err
    assert "oedema_auc" not in unassessed.values
    assert "row 7: '5' has '?'" in scored(labels, [row | {"oedema": 0} for row in s.rows]).err


def test_participants_are_counted_once_each(study, scored):
    s, ages = study(12), [41, 50, "62,5", 70, 999, None]
    labels = [
        row | {"Age": ages[i // 2], "Gender": "FFFMMM"[i // 2], "camera": "AB"[i > 2]}
        for i, row in enumerate(s.labels)
    ]
    for row, day in zip(labels, range(13, 25), strict=True):
        row["date"] = f"2026-03-{day}"
    labels[-1]["patient"] = None
    done = scored(labels, s.rows)
    assert done.json["participants"] == {
        "count": 7,
        "unidentified": 1,
        "dates": ["2026-03-13", "2026-03-24"],
        "age": {"known": 4, "min": 41, "q1": 47.8, "median": 56.2, "q3": 64.4, "max": 70},
        "categories": {"sex": {"M": 4, "F": 3}, "camera": {"B": 5, "A": 1, "(mixed)": 1}},
    }
    for text in (done.out, done.page):
        assert "M 4 (57%), F 3 (43%)" in text


def test_a_row_for_each_patient_keeps_the_age_and_gives_neither_eye_its_oedema(study, scored):
    labels = [{"patient": 1, "age": "60-69", "oedema_risk": 2, "left grade": 0, "right grade": 2}]
    rows = [study(1).rows[0] | {"path": f"1_{eye}.jpg", "oedema": 2} for eye in ("left", "right")]
    done = scored(labels, rows)
    assert done.json["participants"]["categories"] == {"age": {"60-69": 1}}
    assert "oedema_auc" not in done.values


def sensitivity_goal(hits, ill, goal, copies=1):
    """Of a study with three healthy patients for each ill one."""
    groups = np.arange(4 * ill).repeat(copies)
    truth, refer = (groups < ill).astype(int), groups < hits
    p = refer.astype(float)
    table = Predictions(truth, refer.astype(int), np.stack([1 - p, p], 1), p, refer, groups)
    return judge(score(table, BINARY), "sensitivity", goal)


@pytest.mark.parametrize(
    ("hits", "ill", "verdict"),
    [(190, 200, "met"), (18, 20, "inconclusive"), (15, 20, "inconclusive"), (120, 200, "not met")],
)
def test_a_goal_is_settled_only_by_the_whole_interval(hits, ill, verdict):
    found = sensitivity_goal(hits, ill, 0.8)
    assert (found.verdict, found.cases) == (verdict, ill)
    assert (found.more_cases is None) == (verdict != "inconclusive")


@pytest.mark.parametrize(("hits", "goal"), [(36, 0.85), (30, 0.8)])
def test_the_further_cases_settle_a_goal_four_times_in_five(hits, goal):
    found = sensitivity_goal(hits, 40, goal)
    assert found.more_in_all == 4 * found.more_cases
    total = 40 + found.more_cases
    outcomes = np.arange(total + 1)
    settles = np.abs(outcomes / total - goal) > 1.96 * np.sqrt(goal * (1 - goal) / total)
    # Hits come in whole numbers, and the resamples tell the variance to within a few percent.
    assert binom.pmf(outcomes, total, hits / 40) @ settles == pytest.approx(0.8, abs=0.04)
    assert sensitivity_goal(hits, 40, goal, 3).more_cases == pytest.approx(
        3 * found.more_cases, rel=0.1
    )


def test_without_a_miss_the_further_cases_are_the_fewest_for_the_exact_interval():
    total = 10 + sensitivity_goal(10, 10, 0.9).more_cases
    lows = [binomtest(n, n).proportion_ci().low for n in (total - 1, total)]
    assert lows[0] < 0.9 <= lows[1]
    assert sensitivity_goal(9, 10, 0.9).more_cases is None


def test_goals_are_printed_and_stored(study, scored):
    s = study(60)
    goals = ("--goal", "sensitivity=0.5,specificity=0.85", "--goal", "oedema_sensitivity=0.8")
    done = scored(s.labels, s.rows, *goals)
    verdicts = [own["verdict"] for own in done.json["goals"].values()]
    assert verdicts == ["met", "inconclusive", "inconclusive"]
    for text in (" ".join(done.out.split()), done.page):
        assert "The goal of 0.5 for sensitivity is met" in text
        assert f"about {done.json['goals']['specificity']['more_cases']} more" in text
        assert "do not give that metric" in text
