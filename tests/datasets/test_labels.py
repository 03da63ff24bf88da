import csv
import io

import numpy as np
import openpyxl
import pytest

from retigrade.datasets import Labelling, parse_label_map, read_labels, scan_split
from retigrade.errors import RetigradeError

FILES = ["0709652336e2.png", "00417.JPG", "sub/rétine, gauche.tif", "b.v2.jpeg"]


@pytest.fixture
def folder(tmp_path):
    for name in (*FILES, "train/1.jpg", "test/1.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def read(folder, content, name="labels.csv", images=None, **labelling):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels([folder / name], Labelling(**labelling), images)[0]


def pairs(table):
    return [(e.path.relative_to(table.path.parent).as_posix(), e.label) for e in table.examples]


@pytest.mark.parametrize("seed", range(60))
def test_a_table_reads_the_same_however_it_was_saved(folder, seed):
    rng = np.random.default_rng(seed)

    def either(*choices):
        return choices[rng.integers(len(choices))]

    rows = [
        [either("image", "Image name", "ID_CODE"), either("grade", "Retinopathy grade "), "note"],
        [either(FILES[0], "0709652336e2"), either("0", "No_DR", "0.0"), 'a "b"; c'],
        [
            either(FILES[1], "00417.jpg", "417"),
            either("2", "2,0", " Moderate", "2.000e+00"),
            "two\nlines",
        ],
        [either(FILES[2], "C:\\sub\\rétine, gauche.tif"), either("4", "PDR"), ""],
        [either(FILES[3], "b.v2"), either("1", "mild NPDR"), "x"],
    ]
    order = rng.permutation(3)
    rows = [[row[i] for i in order] + [""] * (seed % 3) for row in rows]
    rows.insert(rng.integers(1, 5), either([], ["", "", ""], rows[0]))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=either(*",;\t|"), lineterminator=either("\n", "\r\n"))
    writer.writerows(either([], [["Grades, March; final"], []]) + rows)
    table = read(folder, text.getvalue().encode(either("utf-8", "utf-8-sig", "utf-16")))
    assert pairs(table) == list(zip(FILES, [0, 2, 4, 1], strict=True))


def test_a_workbook_with_a_title_and_numbers_for_ids(folder):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes only"])
    sheet = workbook.create_sheet()
    for row in (["Screening"], [], ["Photo", "Level"], [417, 3.0], ["b.v2", None], [FILES[0], 0]):
        sheet.append(row)
    workbook.save(content := io.BytesIO())
    table = read(folder, content.getvalue(), "labels.xlsx")
    assert pairs(table) == [("00417.JPG", 3), (FILES[0], 0)]
    assert [(problem.kind, problem.row) for problem in table.problems] == [("unlabelled", 5)]


def test_every_faulty_row_is_named_at_once(folder):
    rows = "gone.jpg,1,train\n417,5,train\n1.jpg,0,val\nb.v2,-1,val\n417,0,tset\n417,2,5,val\n"
    with pytest.raises(RetigradeError) as error:
        read(folder, "image,grade,split\n" + rows)
    for text in (
        "labels.csv",
        "row 2: the photograph 'gone.jpg' is missing",
        "row 3: '5' is not a known label",
        "row 4: '1.jpg' could be",
        "row 5: '-1' is not a known label",
        "row 6: 'tset' is not a split",
        "row 7: it has more cells",
        "--images",
        "--label-map",
    ):
        assert text in str(error.value)


def test_folders_tell_files_of_one_name_apart(folder):
    table = read(folder, "image,grade\nD:\\Train\\1.jpg,0\ntest/1,3\n")
    assert pairs(table) == [("train/1.jpg", 0), ("test/1.jpg", 3)]


def test_a_folder_called_images_goes_before_others(folder):
    (folder / "images").mkdir()
    (folder / "images" / "1.jpg").touch()
    assert pairs(read(folder, "image,grade\n1.jpg,0\n")) == [("images/1.jpg", 0)]


def test_a_wrong_folder_is_not_mended_with_another_folder_s_file(folder):
    (folder / "test" / "2.jpg").touch()
    with pytest.raises(RetigradeError, match=r"'train/2\.jpg' is missing"):
        read(folder, "image,grade\ntrain/2.jpg,0\n")
    with pytest.raises(RetigradeError, match=r"row 3: the photograph 'test/1\.jpg' is missing"):
        read(folder, "image,grade\ntrain/1.jpg,0\ntest/1.jpg,2\n", images=folder / "train")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('image,grade,note\n417,1,"blurred\nb.v2,0,\n', "row 2.*quotation mark"),
        ("image,grade\n", "no labelled row"),
        ("image,severity\n417,1\n", "no 'grade' column among 'image', 'severity'.*--target"),
        ("image,level,diagnosis\n417,1,2\n", "could be in columns 'level' and 'diagnosis'"),
        (bytes(range(256)) * 4, "not text"),
    ],
)
def test_an_unusable_table_is_explained(folder, content, message):
    with pytest.raises(RetigradeError, match=message):
        read(folder, content)


def test_another_column_on_another_scale(folder):
    label_map = parse_label_map("R0=0, R1=1,R2=2,R3A=3,R3S=3,M=4")
    table = read(folder, "image,grade,UK\n417,0,r3a\n", label_map=label_map, targets=("uk",))
    assert pairs(table) == [("00417.JPG", 3)]
    task = read(
        folder,
        "image,grade\n417,R0\n",
        label_map={"R0": 0, "R1": 1, "R2": 2, "R3": 2},
        refer_from=1,
    ).task
    assert (task.classes, task.refer_from, task.urgent_from) == (("R0", "R1", "R2 or R3"), 1, 2)


@pytest.mark.parametrize("text", ["R0", "R0=a", "R0=0,R0=1", "R0=0,R1=2", "a=0,b=1,c=2", "a=0,A=1"])
def test_a_label_map_is_not_guessed_at(folder, text):
    with pytest.raises(RetigradeError, match="--label-map"):
        read(folder, "image,grade\n417,R0\n", label_map=parse_label_map(text))


@pytest.mark.parametrize("name", ["patient18/left.jpg", "C:\\exports\\patient18\\left.jpg"])
def test_a_label_never_finds_another_patient_s_photograph(folder, name):
    (folder / "patient17").mkdir()
    (folder / "patient17" / "left.jpg").touch()
    with pytest.raises(RetigradeError, match=r"row 2: the photograph .*patient18.* is missing"):
        read(folder, f"image,grade\n{name},3\n")


def test_two_rows_in_different_folders_never_share_a_photograph(folder):
    with pytest.raises(RetigradeError, match=r"row 3: .*(both lead to|is missing)"):
        read(folder, "image,grade\nC:/north/train/1.jpg,0\nC:/south/train/1.jpg,2\n")


@pytest.mark.parametrize(
    "content",
    [
        "image,grade,patient\n417,0,4.12346E+11\nb.v2,1,#N/A",
        "image;grade;group\n417;0;4,12346E+11\nb.v2;1;#REF!",
        "image,grade\n7.10E+11,0\n#NAME?,1",
        "patient,left photo,right photo,OS,OD\n1.2E+12,417,b.v2,0,1\n#####,train/1,test/1,0,1",
    ],
)
def test_ids_that_a_spreadsheet_destroyed_are_refused_by_row(folder, content):
    with pytest.raises(RetigradeError, match=r"(?s)has destroyed.*row 2: .*row 3: .*as text"):
        read(folder, content)


def test_an_id_is_its_text_and_a_placeholder_is_none(folder):
    table = read(folder, "image,grade,patient\n417,0,007\nb.v2,1,7\ntrain/1,0,N/A\ntest/1,0,-")
    assert [example.patient for example in table.examples] == ["007", "7", "", ""]


@pytest.mark.parametrize(
    "content",
    [
        "image,grade,patient,date\n417,0,A,2026-03-31\nb.v2,1,A,",
        "image;grade;patient;Exam date\n417;0;A;31.03.2026 14:05\nb.v2;1;A;",
        "patient,date,left photo,right photo,OS,OD\nA,3/31/2026,417,,0,\nA,,b.v2,,1,",
    ],
)
def test_a_row_has_its_date(folder, content):
    table = read(folder, content)
    assert [example.date for example in table.examples] == ["2026-03-31", None]
    assert not table.problems


@pytest.mark.parametrize(("second", "kinds"), [("A", ["unknown_date"]), ("B", [])])
def test_ambiguous_dates_are_not_guessed_and_matter_only_between_visits(folder, second, kinds):
    table = read(folder, f"image,grade,patient,date\n417,0,A,01/02/2026\nb.v2,1,{second},3/4/2026")
    assert [example.date for example in table.examples] == [None, None]
    assert "row 2: '01/02/2026' is ambiguous" in table.reading
    assert [problem.kind for problem in table.problems] == kinds


def test_a_total_and_units_are_named_and_do_not_change_the_task(folder):
    table = read(folder, "image,label\n(file),0/1\n417,0\nb.v2,1\ntest/1,1\nTotal,2\n")
    assert (table.task.kind, len(table.examples)) == ("binary", 3)
    assert "row 2 was left out as a row of units; row 6 was left out as a total" in table.reading


def test_one_split_knows_its_leaks_and_its_missing_rows(folder):
    (folder / "labels.csv").write_text(
        "image,grade,patient,eye,split\n"
        "train/1,0,007,L,train\n417,0,B,L,train\ngone,1,C,L,val\n"
        "test/1,0,7,L,test\n00417.JPG,0,D,L,test\nb.v2,2,C,R,test\n"
        f"{FILES[0]},0,E,L,test\nlost.jpg,3,E,R,test\n"
    )
    table = scan_split(folder / "labels.csv", Labelling(), None, lambda splits: "test")
    assert [example.row for example in table.examples] == [5, 6, 7, 8]
    assert {e.row: why[-5:] for e, why in table.leaks.items()} == {
        5: "row 2",
        6: "row 3",
        7: "row 4",
    }
    assert [(e.name, e.label, e.patient, e.eye) for e in table.missing] == [
        ("lost.jpg", 3, "E", "right")
    ]
