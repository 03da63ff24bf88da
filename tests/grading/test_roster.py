import datetime

import openpyxl
import pytest

from retigrade import RetigradeError
from retigrade.grading.roster import read_roster
from retigrade.photos import Tags

PAIR = ["x/1.jpg", "x/2.jpg"]


@pytest.fixture
def read(tmp_path):
    def from_text(text, files=PAIR, encoding="utf-8"):
        (tmp_path / "day.csv").write_text(text, encoding=encoding)
        return read_roster(tmp_path / "day.csv", files)

    return from_text


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_a_roster(read):
    rows = "C:\\x\\1.JPG;00417;OD\ny/1;00417;o.s.\nb;=1+1;\ngone.jpg;9;L\nc;unknown;L\nTotal;5;\n"
    files = ["./x/1.jpg", "y/1.jpg", "b.png", "c.png", "d.png"]
    roster = read("Clinic day\nPhoto;Patient ID;Eye (L/R)\n" + rows, files, "utf-16")
    assert roster.tags == {
        "./x/1.jpg": Tags("00417", "right"),
        "y/1.jpg": Tags("00417", "left"),
        "b.png": Tags("=1+1"),
        "c.png": Tags(None, "left"),
    }
    assert roster.missing == [("gone.jpg", Tags("9", "left"))]
    assert "row 6: 'gone.jpg'" in roster.warnings[0]
    assert "'Patient ID' as patient" in roster.notes[0]
    assert "row 8 was left out as a total" in roster.notes[1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.jpg,A,L", "row 2: '1.jpg' could be"),
        ("x/1.jpg,A,both", "row 2: 'both' is not left"),
        ("x/1.jpg,A,L,1", "row 2: it has more cells"),
        ("x/1.jpg,A,L\nx/1,B,L", r"row 3: an earlier row \(2\)"),
    ],
)
def test_a_roster_that_could_name_the_wrong_patient(read, rows, message):
    with pytest.raises(RetigradeError, match=message):
        read(f"file,MRN,side\n{rows}\n", ["x/1.jpg", "y/1.jpg"])


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("2026-12-29/IMG_1.jpg", "exports/2026-12-28/IMG_1.jpg"),
        ("2026-12-29/IMG_1.jpg", "exports/IMG_1.jpg"),
        ("C:\\camera\\smith\\visit1\\left.jpg", "exports/jones/visit1/left.jpg"),
    ],
)
def test_a_row_never_takes_another_day_s_or_patient_s_photograph(read, name, file):
    roster = read(f"file,patient\n{name},Smith\n", [file])
    assert (roster.tags, roster.missing) == ({}, [(name, Tags("Smith"))])
    assert file in roster.warnings[0]


def test_a_patient_without_a_file_s_name_is_still_expected(read):
    assert read("file,patient,note\n,A,\n1,B,\n,,printed today\n").missing == [("", Tags("A"))]


def test_without_files_a_roster_is_only_checked(read):
    assert read("file,patient\n1.jpg,A\n", []).warnings == []
    with pytest.raises(RetigradeError, match="no 'patient' column"):
        read("file,name\n1.jpg,A\n", [])


@pytest.mark.parametrize(
    "patient",
    ["4.12346E+11", "#N/A", "#WERT!", "3-Dec", "Mar-01", "01/03/2026", "412345678901234000"],
)
def test_destroyed_ids_are_refused_by_row(read, patient):
    with pytest.raises(RetigradeError, match=r"spreadsheet.*\n  row 3: .*\n  row 4: .*\nFormat"):
        read(f"photo,patient\n0.jpg,A\n1.jpg,{patient}\n2.jpg,{patient}\n")


@pytest.mark.parametrize("patient", ["#N/A", "#REF!", 4123456789012345, datetime.date(2026, 3, 1)])
def test_destroyed_ids_in_a_workbook_are_refused_by_row(tmp_path, patient):
    rows = (["photo", "patient"], [1, 412345678901234], [2, patient])
    with pytest.raises(RetigradeError, match=r"share:\n  row 3: .*\nFormat"):
        read_roster(workbook(tmp_path / "day.xlsx", *rows), PAIR)


@pytest.mark.parametrize(
    "patient", ["0709652336e2", "4123456789012340", "MAR-01", "12-345", "2026/17", "#17", "Sum"]
)
def test_sound_ids_that_look_odd_are_kept(read, patient):
    assert read(f"photo,patient\n1,{patient}\n").tags == {PAIR[0]: Tags(patient)}


@pytest.mark.parametrize(
    "text",
    [
        "patient,left photo,right photo\nA,1.jpg,2.jpg",
        "ID,Age,Right-Fundus,Left-Fundus\nA,60,2.jpg,1.jpg",
        "MRN;OD;OS\nA;2;1",
        "patient,left,right,Image (L),Image (R)\nA,6/9,6/12,1,2",
        "patient,OS 1,OS 2,OD 1,OD 2\nA,1,,,2",
    ],
)
def test_a_column_for_each_eye(read, text):
    roster = read(text)
    assert roster.tags == {PAIR[0]: Tags("A", "left"), PAIR[1]: Tags("A", "right")}
    assert roster.missing == []


def test_each_row_of_bare_pairs_is_a_patient_and_an_empty_cell_is_an_eye_that_is_owed(read):
    roster = read("left;right\n1.jpg;2.jpg\n3.jpg;\n", [*PAIR, "3.jpg"])
    assert list(roster.tags.values()) == [
        *(Tags("1.jpg & 2.jpg", "left"), Tags("1.jpg & 2.jpg", "right"), Tags("3.jpg", "left"))
    ]
    assert roster.missing == [("", Tags("3.jpg", "right"))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,left,right\nA,1.jpg,1.jpg", "row 2: the same row gives"),
        ("surname,left,right\nA,1.jpg,2.jpg", "no 'patient' column"),
        ("patient,photo,left photo,right photo\nA,0.jpg,1.jpg,2.jpg", "could be in"),
    ],
)
def test_columns_for_each_eye_that_do_not_settle_it(read, text, message):
    with pytest.raises(RetigradeError, match=message):
        read(text)


def test_the_date_is_the_examination_s_and_never_the_birth_s(read, tmp_path):
    assert read("photo,patient,Date of birth\n1,A,1960-01-31").tags[PAIR[0]].date is None
    roster = read("photo,patient,DOB,Exam date\n1,A,1960-01-31,1/2/2026\n2,A,1960-01-31,13/2/2026")
    assert [tags.date for tags in roster.tags.values()] == ["2026-02-01", "2026-02-13"]
    rows = (["photo", "patient", "date"], [1, "A", datetime.datetime(2026, 2, 1, 9, 30)])
    roster = read_roster(workbook(tmp_path / "day.xlsx", *rows), PAIR)
    assert roster.tags[PAIR[0]].date == "2026-02-01"


@pytest.mark.parametrize(
    ("header", "first", "second", "doubt"),
    [
        ("date", "01/02/2026", "03/02/2026", "row 2: '01/02/2026' is ambiguous"),
        ("date", "2026-02-01", "Monday", "row 3: 'Monday' cannot be read"),
        ("visit date,exam date", "2026-02-01,2026-02-01", "2026-02-03,2026-02-03", "could be"),
    ],
)
def test_doubtful_dates_stop_a_run_only_if_a_patient_has_two(read, header, first, second, doubt):
    text = f"photo,patient,{header}\n1,A,{first}\n2,B,{second}\n"
    roster = read(text)
    assert list(roster.tags.values()) == [Tags("A"), Tags("B")]
    assert doubt in roster.notes[-1]
    with pytest.raises(RetigradeError, match=doubt):
        read(text.replace("2,B", "2,A"))
