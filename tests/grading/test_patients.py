import itertools

import pytest

from retigrade import Result, RetigradeError
from retigrade.grading.identity import identify
from retigrade.grading.patients import summarise
from retigrade.photos import Tags

OUTCOMES = {
    "clear": {"status": "graded", "label": 1, "p_refer": 0.1, "decision": "no_refer"},
    "ill": {"status": "graded", "label": 2, "p_refer": 0.9, "decision": "refer"},
    "urgent": {"status": "graded", "label": 4, "p_refer": 0.8, "decision": "refer", "urgent": True},
    "failed": {"status": "ungradable", "reason": "too dark", "decision": "retake"},
}
NUMBERS = itertools.count()


def shot(outcome, eye, patient="A", **fields):
    fields = {"path": f"{next(NUMBERS)}.jpg", "model": "dr@1", "probabilities": {}} | fields
    return Result(patient=patient, eye=eye, **OUTCOMES[outcome] | fields)


@pytest.mark.parametrize(
    ("left", "right", "unknown", "decision", "grades"),
    [
        ("clear", "clear", "", "no_refer", (1, 1)),
        ("clear failed", "clear", "", "no_refer", (1, 1)),
        ("clear ill", "failed", "", "refer", (2, None)),
        ("clear", "failed", "", "retake", (1, None)),
        ("failed", "", "", "retake", (None, None)),
        ("clear clear", "", "", "incomplete", (1, None)),
        ("", "ill", "", "refer", (None, 2)),
        ("clear", "", "clear", "incomplete", (1, None)),
        ("clear", "clear", "failed", "no_refer", (1, 1)),
        ("clear", "clear", "ill", "refer", (1, 1)),
    ],
)
def test_the_worse_eye_decides_in_any_order(left, right, unknown, decision, grades):
    eyes = {"left": left, "right": right, None: unknown}
    shots = [shot(outcome, eye) for eye, own in eyes.items() for outcome in own.split()]
    for order in itertools.permutations(shots):
        (row,) = summarise(order, "patient")
        assert (row["decision"], (row["left"], row["right"])) == (decision, grades)
        assert row["photographs"] == len(shots)


def test_the_list_starts_with_the_urgent_and_loses_nobody():
    outcomes = {"1": "clear", "2": "failed", "3": "ill", "4": "urgent"}
    shots = [shot(o, eye, name) for name, o in outcomes.items() for eye in ("left", "right")]
    shots += [shot("clear", "left", None), shot("clear", "right", None)]
    rows = summarise(shots, "patient", expected=[Tags("5", "left"), Tags("1", "left")])
    assert [(row["patient"], row["decision"]) for row in rows] == [
        *(("4", "refer"), ("3", "refer"), ("2", "retake")),
        *((None, "incomplete"), (None, "incomplete"), ("5", "incomplete"), ("1", "no_refer")),
    ]
    assert len(summarise(shots, "eye")) == 10


def test_either_model_refers_and_each_has_its_labels():
    other = {"model": "diseases@2", "probabilities": {"amd": 0.5, "rvo": 0.5}}
    shots = [shot("clear", "left"), shot("clear", "right")]
    shots += [shot("ill", "left", label=label, **other) for label in ("rvo", "amd")]
    shots += [shot("clear", "right", label="none", **other)]
    (row,) = summarise(shots, "patient")
    assert (row["decision"], row["left"], row["model"]) == ("refer", 1, "dr@1;diseases@2")
    assert (row["left_diseases"], row["right_diseases"]) == ("amd;rvo", "none")


@pytest.mark.parametrize(
    ("pattern", "file", "expected"),
    [
        ("{patient}_{eye}", "day/007_OD.JPG", Tags("007", "right")),
        ("{patient}_{eye}", "A_1.b_left.jpg", Tags("A_1.b", "left")),
        ("{patient}_{eye}{shot}", "12_l2.jpg", Tags("12", "left")),
        ("{patient}_{eye}_{shot}.png", "12_R_1.png", Tags("12", "right")),
        ("{patient}/{eye}-{shot}", "day/Zoë/os-1.tif", Tags("Zoë", "left")),
        ("({patient})", "(9).jpg", Tags("9")),
    ],
)
def test_a_pattern_names_each_file_and_never_the_next(pattern, file, expected):
    found = identify([file, "other.jpg"], pattern=pattern)
    assert found.tags == {file: expected, "other.jpg": Tags()}
    assert "other.jpg" in found.warnings[0]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{patient}_{shot}", "two ways"),
        ("{patient}-{eye}", "matches no file"),
        ("{name}", "needs {patient}"),
        ("{patient}_{patient}", "once each"),
    ],
)
def test_a_pattern_that_does_not_settle_it(pattern, message):
    with pytest.raises(RetigradeError, match=message):
        identify(["A_1_L.jpg"], pattern=pattern)


def test_a_roster(tmp_path):
    roster = tmp_path / "roster.csv"
    rows = "C:\\x\\1.JPG;00417;OD\ny/1;00417;o.s.\nb;=1+1;\ngone.jpg;9;L\n"
    roster.write_text("Clinic day\nPhoto;Patient ID;Eye\n" + rows, encoding="utf-16")
    found = identify(["./x/1.jpg", "y/1.jpg", "b.png", "c.png"], roster)
    assert list(found.tags.values()) == [
        *(Tags("00417", "right"), Tags("00417", "left"), Tags("=1+1"), Tags())
    ]
    assert found.expected == [Tags("9", "left")]
    assert "row 6: 'gone.jpg'" in found.warnings[0]
    assert "c.png" in found.warnings[1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.jpg,A,L", "row 2: '1.jpg' could be"),
        ("x/1.jpg,A,both", "row 2: 'both' is not left"),
        ("x/1.jpg,A,L\nx/1,B,L", "row 3: an earlier row"),
    ],
)
def test_a_roster_that_could_name_the_wrong_patient(tmp_path, rows, message):
    (tmp_path / "roster.csv").write_text(f"file,MRN,side\n{rows}\n")
    with pytest.raises(RetigradeError, match=message):
        identify(["x/1.jpg", "y/1.jpg"], tmp_path / "roster.csv")


@pytest.mark.parametrize("rows", ["P2/left.jpg,P2", "P1/0.jpg,P1\nday2/left.jpg,B", ",A"])
def test_a_roster_row_never_takes_another_patient_s_photograph(tmp_path, rows):
    (tmp_path / "roster.csv").write_text(f"file,patient\n{rows}\n")
    found = identify(["ex/P1/left.jpg", "ex/P1/0.jpg"], tmp_path / "roster.csv")
    assert found.tags["ex/P1/left.jpg"] == Tags()
    assert [tags.patient for tags in found.expected] == [rows.rpartition(",")[2]]


def test_doubtful_names_are_warned_of():
    found = identify(["007_L1.jpg", "7_R1.jpg", "7_retake.jpg"], pattern="{patient}_{eye}{shot}")
    assert found.tags["7_retake.jpg"] == Tags()
    assert "007 and 7" in found.warnings[1]
