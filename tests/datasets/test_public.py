"""Stand-ins in the layouts of the public sets that need more than a header read."""

import openpyxl
import pytest

from retigrade import RetigradeError
from retigrade.datasets import Labelling, cautions, read_labels, scan_split
from retigrade.models import RETINOPATHY

MESSIDOR = [f"20051019_3855{grade}_0100_PP.tif" for grade in range(4)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def owners(table):
    return [(example.patient, example.eye) for example in table.examples]


def test_deepdrid_s_test_labels_have_their_patients_in_the_names(tmp_path):
    names = ["347_l1", "347_r2", "348_l2"]
    touch(tmp_path, *(f"Images/{name[:3]}/{name}.jpg" for name in names))
    rows = [("image_id", "DR_Levels"), *zip(names, (0, 4, 2), strict=True)]
    (table,) = read_labels([workbook(tmp_path / "Challenge1_labels.xlsx", rows)], Labelling())
    assert [example.label for example in table.examples] == [0, 4, 2]
    assert owners(table) == [("347", "left"), ("347", "right"), ("348", "left")]
    assert not list(cautions([table]))


def test_eyepacs_s_names_give_patients_in_class_folders_too(tmp_path):
    touch(tmp_path, "Mild/7_left.jpeg", "No_DR/7_right.jpeg")
    (table,) = read_labels([tmp_path], Labelling())
    assert owners(table) == [("7", "left"), ("7", "right")]


@pytest.fixture
def messidor2(tmp_path):
    touch(tmp_path, *(f"IMAGES/IM00{i}.JPG" for i in range(5)))
    rows = "".join(f"IM00{i}.jpg,{i},0,1\n" for i in range(5))
    table = tmp_path / "messidor_data.csv"
    table.write_text(f"image_id,adjudicated_dr_grade,adjudicated_dme,adjudicated_gradable\n{rows}")
    return table


def test_messidor_2_s_list_of_pairs_gives_its_patients(messidor2):
    pairs = messidor2.with_name("Messidor-2.csv")
    pairs.write_text("left;right\nIM000.JPG; IM003.JPG\nIM002.png;IM001.png\n")
    (table,) = read_labels([messidor2], Labelling())
    assert owners(table) == [
        *(("pair 1", "left"), ("pair 2", "right"), ("pair 2", "left"), ("pair 1", "right")),
        ("", ""),
    ]
    (caution,) = cautions([table])
    assert "without a patient" in caution
    assert "row 6: IM004.jpg" in caution
    with pytest.raises(RetigradeError, match="has no labels"):
        read_labels([messidor2, pairs], Labelling())


def test_messidor_2_without_its_list_says_so(messidor2):
    (table,) = read_labels([messidor2], Labelling())
    assert "messidor-2.csv is not beside it" in table.reading
    assert "names no 'patient'" in next(cautions([table]))


@pytest.fixture
def messidor(tmp_path):
    touch(tmp_path, *MESSIDOR)
    header = ("Image name", "Ophthalmologic department", "Retinopathy grade", "Risk of edema")
    rows = [(name, "A", grade, 0) for grade, name in enumerate(MESSIDOR)]
    return workbook(tmp_path / "Annotation_Base11.xlsx", [header, *rows])


def test_messidor_has_its_own_four_grades_under_any_header(messidor):
    plain = messidor.with_name("plain.csv")
    plain.write_text("image,grade\n" + "".join(f"{n},{i}\n" for i, n in enumerate(MESSIDOR)))
    for table in read_labels([messidor, plain], Labelling()):
        assert (len(table.task.classes), table.task.refer_from, table.task.urgent_from) == (4, 2, 3)
        assert [example.label for example in table.examples] == [0, 1, 2, 3]


def test_messidor_meets_the_international_scale_only_through_a_map(messidor):
    other = messidor.with_name("other.csv")
    other.write_text(f"image,grade\n{MESSIDOR[0]},4\n")
    with pytest.raises(RetigradeError, match="different scales"):
        read_labels([messidor, other], Labelling())
    with pytest.raises(RetigradeError, match=r"Messidor's grades.*--label-map"):
        scan_split(messidor, Labelling(model=RETINOPATHY), None, lambda splits: None)
    mapped = Labelling(label_map={"0": 0, "1": 0, "2": 1, "3": 1}, model=RETINOPATHY)
    table = scan_split(messidor, mapped, None, lambda splits: None)
    assert [example.label for example in table.examples] == [0, 0, 1, 1]


def test_any_other_table_that_stops_short_of_grade_4_is_pointed_out(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "labels.csv").write_text("image,grade,patient\na,0,A\nb,3,B\n")
    (caution,) = cautions(read_labels([tmp_path / "labels.csv"], Labelling()))
    assert "no row has grade 4" in caution
