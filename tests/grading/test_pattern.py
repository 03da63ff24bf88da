import pytest

from retigrade import RetigradeError
from retigrade.grading.pattern import read_names
from retigrade.photos import Tags

DAY = "2026-12-29"


@pytest.mark.parametrize(
    ("pattern", "file", "expected"),
    [
        ("{patient}_{eye}", "day/007_OD.JPG", Tags("007", "right")),
        ("'{patient}_{eye}'", "O'Neil_OD.JPG", Tags("O'Neil", "right")),
        ("{patient}_{eye}", "A_1.b_left.jpg", Tags("A_1.b", "left")),
        ("{patient}_{eye}", "unknown_left.jpg", Tags(None, "left")),
        ("{patient}_{eye}{shot}", "12_l2.jpg", Tags("12", "left")),
        ("{patient}_{eye}_{shot}.png", "12_R_1.png", Tags("12", "right")),
        ("{patient}\\{eye}-{shot}", "day/Zoe\u0308/os-1.tif", Tags("Zoë", "left")),
        ("({patient})", "(9).jpg", Tags("9")),
        ("{date}/{patient}_{eye}", "2026-12-29/7_L.jpg", Tags("7", "left", DAY)),
        ("{date}/{patient}_{eye}", "2026/12/29/7_L.jpg", Tags("7", "left", DAY)),
        ("{patient}_{date}_{eye}", "A_1_2026_12_29_L.jpg", Tags("A_1", "left", DAY)),
        ("{patient}_{eye}_{date}_{time}", "7_L_20261229_103015.jpg", Tags("7", "left", DAY)),
        ("{patient}_{eye}_{date}", "7_L_20261229_103015.jpg", Tags("7", "left", DAY)),
        ("{patient}_{eye}_{date}", "7_L_29.12.2026.jpg", Tags("7", "left", DAY)),
        ("{patient}_{eye}_{date}", "7_L_29Dec2026.jpg", Tags("7", "left", DAY)),
        ("{date}/{patient}_{eye}_{date}", "20261229/7_L_1229.jpg", Tags("7", "left", DAY)),
    ],
)
def test_a_pattern_names_each_file_and_never_the_next(pattern, file, expected):
    assert read_names(pattern, [file, "other.jpg"]) == {file: expected}


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{patient}_{shot}", "two ways:\n  A_1_L.jpg: A or A_1"),
        ("{patient}-{eye}", "matches no file"),
        ("{name}", "needs {patient}"),
        ("{date}", "needs {patient}"),
        ("{patient}_{patient}", "once each"),
    ],
)
def test_a_pattern_that_does_not_settle_it(pattern, message):
    with pytest.raises(RetigradeError, match=message):
        read_names(pattern, ["A_1_L.jpg"])


def test_without_files_a_pattern_is_only_checked():
    assert read_names("{patient}_{eye}", []) == {}
    with pytest.raises(RetigradeError, match="needs"):
        read_names("{patient", [])


def test_a_retake_is_no_right_eye():
    assert list(read_names("{patient}_{eye}{shot}", ["7_R1.jpg", "7_retake.jpg"])) == ["7_R1.jpg"]


def test_files_named_after_destroyed_ids_are_refused():
    with pytest.raises(RetigradeError, match=r"'4\.12346E\+11'"):
        read_names("{patient}_{eye}", ["4.12346E+11_L.jpg"])


@pytest.mark.parametrize(
    ("first", "second", "doubt"),
    [("01-02-2026", "03-02-2026", "day and month"), ("spring", "autumn", "'spring' cannot")],
)
def test_doubtful_dates_stop_a_run_only_if_a_patient_has_two(first, second, doubt):
    pattern, notes = "{patient}_{eye}_{date}", []
    files = [f"A_L_{first}.jpg", f"A_R_{first}.jpg", f"B_L_{second}.jpg"]
    found = read_names(pattern, files, notes.append)
    assert list(found.values()) == [Tags("A", "left"), Tags("A", "right"), Tags("B", "left")]
    assert doubt in notes[0]
    with pytest.raises(RetigradeError, match=doubt):
        read_names(pattern, [*files, f"A_L_{second}.jpg"])
