"""One set of four eyes, in every form that labels come in."""

import re

import pytest

from retigrade import RetigradeError
from retigrade.datasets import Labelling, read_labels

EYES = {"10_left": 0, "10_right": 2, "11_left": 4, "11_right": 1}
KEYWORDS = [
    "lens dust\N{FULLWIDTH COMMA}normal fundus",
    "suspected glaucoma\N{FULLWIDTH COMMA}moderate non proliferative retinopathy",
    "severe proliferative diabetic retinopathy",
    "mild nonproliferative retinopathy\N{FULLWIDTH COMMA}cataract",
]
ODIR = (
    "ID,Patient Age,Left-Fundus,Right-Fundus,Left-Diagnostic Keywords,Right-Diagnostic Keywords,"
    "N,D,Cataract\n10,60,10_left.jpg,10_right.jpg,{},{},0,1,0\n"
    "11,70,11_left.jpg,11_right.jpg,{},{},0,1,1\n"
).format(*KEYWORDS)


def lines(header, row):
    rows = [row.format(name=n, grade=g, patient=n[:2], eye=n[3:]) for n, g in EYES.items()]
    return "\n".join([header, *rows]).strip()


WITH_PATIENTS = {
    "EyePACS": lines("image,level", "{name},{grade}"),
    "DeepDRiD": "patient_id,image_id,image_path,left_eye_DR_Level,right_eye_DR_Level,"
    "patient_DR_Level\n10,10_left,\\x\\1\\a.jpg,0,,2\n10,10_right,\\x\\1\\b.jpg,,2.0,2\n"
    "11,11_left,\\x\\2\\c.jpg,4,,4\n11,11_right,\\x\\2\\d.jpg,,1,4",
    "EyeQ": lines(",image,quality,DR_grade", "7,{name}.jpg,0,{grade}"),
    "EyePACS's names alone": lines("", "photos/{name}.jpg {grade}"),
    "a total and units": lines("image,grade\n(file),0-4", "{name},{grade}") + "\nTotal,7",
    "ODIR": ODIR,
    "an eye column": lines("File|MRN|Side|DR grade", "{name}|{patient}|{eye}|{grade}"),
    "a grade for each eye": "Patient;OD;OS\n10;Moderate;No DR\n11;1 - Mild;PDR",
    "a file and a grade for each eye": "ID\tLeft photo\tRight photo\tGrade (L)\tGrade (R)\n"
    "10\t10_left\t10_right\t0\t2\n11\t11_left\t11_right\t4\t1\n12\t\t\t\t",
}
WITHOUT = {
    "APTOS": lines("id_code,diagnosis", "{name},{grade}"),
    "IDRiD": lines("Image name,Retinopathy grade,Risk of macular edema ,,", "{name},{grade},0,,"),
    "Messidor-2": lines(
        "image_id,adjudicated_dr_grade,adjudicated_dme,adjudicated_gradable\nx.jpg,,,0",
        "{name}.JPG,{grade},0,1",
    ),
    "DDR": lines("x.jpg 5", "{name}.jpg {grade}"),
    "no header": lines("Grades of March", '{name}.jpg;"{grade},0"'),
    "marked ungradable": lines("image,grade\nx.jpg,U", "{name},{grade}"),
    "a row twice": lines("image,grade\n10_left.jpg,0", "{name},{grade}"),
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def read(tmp_path):
    touch(tmp_path / "photos", *(f"{name}{end}.jpg" for name in EYES for end in ("", "b")))

    def call(text, **labelling):
        (tmp_path / "labels.txt").write_text(text, encoding="utf-8")
        return read_labels([tmp_path / "labels.txt"], Labelling(**labelling))[0]

    return call


@pytest.mark.parametrize("form", [*WITH_PATIENTS, *WITHOUT])
def test_every_form_gives_the_same_labels(read, form):
    table = read(WITH_PATIENTS.get(form) or re.sub("(_left|_right)", r"\1b", WITHOUT[form]))
    assert sorted((e.path.stem.rstrip("b"), e.label) for e in table.examples) == list(EYES.items())
    assert table.task.kind == "ordinal"
    for e in table.examples:
        assert f"{e.patient}_{e.eye}" == (e.path.stem if form in WITH_PATIENTS else "_")


def test_odir_s_findings_are_the_eye_s_and_not_the_patient_s(read):
    table = read(ODIR, targets=("abnormal", "dr", "cataract", "glaucoma"))
    expected = [(0, 0, 0, 0), (1, 1, 0, 0), (1, 1, 0, 0), (1, 1, 1, 0)]
    assert [example.label for example in table.examples] == expected


def test_eyepacs_s_usage_is_its_split(read):
    table = read("image,level,Usage\n10_left,0,Public\n11_left,4,Private")
    assert [(e.split, e.patient) for e in table.examples] == [("val", "10"), ("test", "11")]


def test_rfmid_s_ids_restart_in_each_split(tmp_path):
    touch(tmp_path, *(f"{s}_Set/{s}/{i}.png" for s in ("Training", "Testing") for i in (1, 2)))
    tables = [tmp_path / f"RFMiD_{split}_Labels.csv" for split in ("Training", "Testing")]
    for table in tables:
        table.write_text("ID,Disease_Risk,DR,RP,LS\n1,1,1,0,0\n2,0,0,0,0\n")
    train, test = read_labels(tables, Labelling())
    assert train.task.kind == "binary"
    found = [(e.path.parent.name, e.split, e.label) for e in (train.examples[0], test.examples[1])]
    assert found == [("Training", "train", 1), ("Testing", "test", 0)]
    (alone,) = read_labels(tables[1:], Labelling())
    assert {(e.path.parent.name, e.split) for e in alone.examples} == {("Testing", "")}
    (tmp_path / "Testing_Set" / "Testing" / "2.png").unlink()
    with pytest.raises(RetigradeError, match="'2' is missing"):
        read_labels(tables, Labelling())


def test_a_patient_that_lost_its_zeros_finds_its_eyes(read, tmp_path):
    touch(tmp_path, "00417_OS.jpg", "00417_OD.jpg")
    table = read("patient,left,right\n417,0,3")
    assert [(e.path.stem, e.label) for e in table.examples] == [("00417_OS", 0), ("00417_OD", 3)]


@pytest.mark.parametrize("layout", ["{0}", "{1} set/{0}", "images/{0}/more", "{1}/{0}", "{0}/{1}"])
def test_class_folders_are_in_grade_order_whichever_are_there(tmp_path, layout):
    folders = {"Mild": "train", "No_DR": "train", "Proliferate_DR": "valid"}
    touch(tmp_path, *(f"{layout.format(*each)}/1.png" for each in folders.items()))
    (table,) = read_labels([tmp_path], Labelling())
    assert sorted(example.label for example in table.examples) == [0, 1, 4]
    assert {e.split for e in table.examples} == ({"train", "val"} if "1" in layout else {""})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gone.jpg 0\n10_left.jpg 2", "row 1: the photograph 'gone.jpg' is missing"),
        ("10_left.jpg,2,1\n10_right.jpg,0,0", "no header and more than two columns"),
        ("Bild,Stufe\n10_left.jpg,2", "no 'image' column among 'Bild', 'Stufe'"),
        ("image,grade\n10_left,5\n10_right,0", "'5' is not a known label"),
        ("10_left 1\n10_right 2\n11_left 3\n11_right 4\n10_leftb 5", "'5' is not a known label"),
        ("image,grade\n10_left,2 - Mild", "is not a known label"),
        (
            "image,left grade,right grade\n10_left,0,2",
            "row 2 has one photograph and labels for both",
        ),
        ("left image,right image,grade\n10_left,10_right,2", "does not say which eye"),
        ("ID,Image No,Grade\n10_left,10_right,1", "no 'image' column"),
        ("patient,left,right\n12,0,1", "'12_left' is missing"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(RetigradeError, match=message):
        read(text)


def test_an_eye_with_a_photograph_and_a_blank_label_is_named(read):
    table = read("patient,left,right\n10,0,\n11,4,1")
    assert [problem.detail for problem in table.problems] == ["'10_right' has a blank label"]


def test_the_two_eyes_of_a_row_stay_together_without_an_id(read):
    table = read("patient,left photo,right photo,OS,OD\n,10_left,10_right,0,2\n-,11_left,,4,")
    assert [example.patient for example in table.examples] == ["row 2", "row 2", "row 3"]
