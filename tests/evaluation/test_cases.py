"""The cases of `evaluate` are the visits of `grade`."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import dicom_of, draw_retina, read_csv, write_csv

import retigrade
from retigrade.evaluation import evaluate
from retigrade.evaluation.cases.study import study_models, study_predictions
from retigrade.evaluation.cases.visits import find_cases
from retigrade.evaluation.cohort.reference import Design
from retigrade.grading import screen
from retigrade.reporter import LogReporter

BLACK = np.zeros((64, 64, 3), np.uint8)
PICTURES = [
    *(draw_retina(900 + i) for i in range(8)),
    draw_retina(910, 2),
    draw_retina(911, 4),
    BLACK,
]
PATIENTS, DAYS = ["7", "007", "P1"], ["2025-03-01", "2026-03-01", "2026-03-08"]

ROWS = st.fixed_dictionaries(
    {
        "picture": st.sampled_from([*range(len(PICTURES)), -1, None]),  # None is not there
        "patient": st.sampled_from(PATIENTS),
        "eye": st.sampled_from(["left", "right", "left", "right", ""]),
        "date": st.sampled_from([DAYS[1], *DAYS, ""]),
        "tags": st.sampled_from(
            [
                *[{}] * 6,
                {"PatientID": "P1"},
                {"PatientID": "P1", "IssuerOfPatientID": "north"},
                {"PatientID": "P1", "IssuerOfPatientID": "south"},
                {"PatientID": "007"},
                {"ImageLaterality": "L"},
                {"StudyDate": "20260301"},
            ]
        ),
    }
)


def write_study(folder, rows):
    """The labels serve as the roster too."""
    (folder / "images").mkdir()
    table = [("image", "grade", "patient", "eye", "date")]
    for i, row in enumerate(rows):
        table.append((f"f{i}.dcm", row.get("grade", 2), row["patient"], row["eye"], row["date"]))
        if row["picture"] is not None:
            file = dicom_of(PICTURES[row["picture"]], **row["tags"])
            file.save_as(folder / "images" / f"f{i}.dcm", enforce_file_format=True)
    return write_csv(folder / "labels.csv", table)


def decisions_of(study):
    names = [row.example.path.name for row in study.sample.found]
    return {
        frozenset(names[i] for i in case.found): (case.decision.kind, case.decision.urgent)
        for case in find_cases(study.sample)
    }


@pytest.fixture(scope="module")
def grader(run):
    return retigrade.load(run, gate=False)


@settings(max_examples=40)
@given(st.lists(ROWS, min_size=2, max_size=9), st.sampled_from(["photo", "eye", "patient"]))
def test_the_decisions_are_those_of_grade(tmp_path_factory, grader, rows, by):
    folder, log = tmp_path_factory.mktemp("study"), LogReporter()
    sound = {"picture": 0, "patient": "P1", "eye": "left", "date": DAYS[1], "tags": {}}
    labels = write_study(folder, [*rows, sound])
    expected = {
        frozenset(path.rpartition("images")[2][1:] for path in row["path"].split(";")): (
            row["decision"],
            bool(row["urgent"]),
        )
        for row in screen(folder / "images", grader, by=by, roster=labels).rows
        if row["path"]
    }
    design = Design(labels, by=by)
    assert decisions_of(study_models({grader.folder.identity: grader}, design, log)) == expected
    if not any("IssuerOfPatientID" in row["tags"] for row in rows):  # a list has no such column
        screen(folder / "images", grader, roster=labels, output=folder / "list.csv")
        assert decisions_of(study_predictions(folder / "list.csv", design, log)) == expected
    shutil.rmtree(folder)


def test_one_id_from_two_issuers_is_two_patients(run, tmp_path):
    rows = [
        {"picture": i, "patient": "", "eye": eye, "date": ""}
        | {"tags": {"PatientID": "12", "IssuerOfPatientID": issuer}}
        for i, (eye, issuer) in enumerate([("left", "north"), ("right", "south")])
    ]
    evaluate(write_study(tmp_path, rows), tmp_path / "out", model=run, gate=False, by="patient")
    cases = read_csv(tmp_path / "out" / "cases.csv")
    assert [row["case"] for row in cases] == ["12 north", "12 south"]
    assert "no_refer" not in [row["decision"] for row in cases]


def clear(name):
    chances = {f"p_{i}": p for i, p in enumerate([0.9, 0.1, 0.0, 0.0, 0.0])}
    return {"path": name, "status": "graded", "label": 0, **chances, "decision": "no_refer"}


def test_each_visit_is_a_case_and_what_was_not_seen_is_not_cleared(scored):
    table = [
        ("a", "P1", "left", "2025-03-01", 0),
        ("b", "P1", "right", "2025-03-01", 0),
        ("black", "P1", "left", "2026-03-01", 3),
        ("c", "P1", "right", "2026-03-01", 0),
        ("d", "007", "left", "2026-03-01", 0),
        ("e", "7", "right", "2026-03-01", 2),
        ("f", "P2", "left", "2026-03-01", 0),
        ("lost", "P2", "right", "2026-03-01", 4),
        ("lost too", "P3", "right", "2026-03-01", 4),
    ]
    labels = [
        dict(zip(("image", "patient", "eye", "date", "grade"), r, strict=True)) for r in table
    ]
    rows = [*map(clear, "abcdef"), {"path": "black", "status": "ungradable"}]
    done = scored(labels, rows, "--by", "patient")
    cases = [
        (r["case"], r["true_label"], r["decision"]) for r in read_csv(done.folder / "cases.csv")
    ]
    assert cases == [
        ("P1 2025-03-01", "0", "no_refer"),
        ("P1 2026-03-01", "3", "retake"),
        ("007", "0", "incomplete"),
        ("7", "2", "incomplete"),
        ("P2", "4", "incomplete"),
    ]
    # Patient 7 is a miss. The retake and P2 are held back, and lower the coverage.
    figures = [done.values[name] for name in ("coverage", "sensitivity", "specificity")]
    assert figures == pytest.approx([3 / 5, 2 / 3, 1])
    assert done.values["sensitivity_graded"] == 0
    assert "1 retake, 3 incomplete, 1 no_refer" in done.out


@pytest.mark.parametrize("table", ["labels", "predictions"])
def test_ambiguous_dates_are_refused_only_where_visits_are_scored(scored, table):
    labels = [{"image": name, "patient": "P1", "grade": 0} for name in "ab"]
    rows = list(map(clear, "ab"))
    for row, day in zip(labels if table == "labels" else rows, "23", strict=True):
        row["date"] = f"01/0{day}/2026"
    assert scored(labels, rows).status == 0
    done = scored(labels, rows, "--by", "patient")
    assert done.status == 2
    assert "01/02/2026" in done.err


def test_zeros_that_one_table_lost_do_not_join_two_patients(scored):
    for ours, theirs in [(["007", "7"], ["7", "7"]), (["7", "7"], ["007", "7"])]:
        labels = [
            {"image": name, "patient": patient, "eye": eye, "grade": 0}
            for name, patient, eye in zip("ab", ours, "LR", strict=True)
        ]
        rows = [clear(name) | {"patient": id_} for name, id_ in zip("ab", theirs, strict=True)]
        assert scored(labels, rows, "--by", "patient").json["counts"]["incomplete"] == 2


@pytest.mark.parametrize("grade", [3, 4])
def test_urgency_is_scored_from_the_grade_that_is_asked_for(study, scored, grade):
    s = study()
    urgent = s.p[:, 3:].sum(axis=1) >= 0.5
    rows = [row | {"urgent": bool(flag)} for row, flag in zip(s.rows, urgent, strict=True)]
    found = scored(s.labels, rows, "--urgent-from", grade).json["urgency"]
    assert found["sensitivity"]["value"] == pytest.approx(urgent[s.truth >= grade].mean())
    assert found["specificity"]["value"] == pytest.approx(1 - urgent[s.truth < grade].mean())
