import json

import pytest
from synthetic import dicom_of, draw_retina, save, write_csv

import retigrade
from retigrade import RetigradeError
from retigrade.grading.details import Details
from retigrade.grading.identity import identify
from retigrade.grading.roster import read_roster


@pytest.fixture(scope="module")
def grader():
    return retigrade.load("dr", gate=False, lesions=False)


def dicom(folder, name, patient, seed=0, **tags):
    dataset = dicom_of(draw_retina(seed), PatientID=patient, **tags)
    dataset.save_as(folder / name, enforce_file_format=True)
    return str(folder / name)


def roster(folder, text):
    (folder / "day.csv").write_text(text, encoding="utf-8")
    return folder / "day.csv"


def test_the_list_shows_who_did_not_come_with_the_roster_s_columns(cli, tmp_path):
    for seed, eye in enumerate("LR"):
        save(tmp_path / "day" / f"P1_{eye}.png", draw_retina(seed))
    rows = [
        ("Patient", "Patient ID", "DOB", "Doctor", "Reason", "Grade"),
        ("Müller, Jörg", "P1", "31/01/1960", "Dr A", "annual", "R1"),
        ("=李 明", "P2", "01/02/1971", "", "new", ""),
    ]
    listed = write_csv(tmp_path / "appointments.csv", rows)
    options = ["--pattern", "{patient}_{eye}", "--no-gate", "--no-lesions", "--by", "patient"]
    run = cli("grade", tmp_path / "day", "--roster", listed, *options, "-o", tmp_path / "l.json")
    assert run.status == 0, run.err
    found = {row["patient"]: row for row in json.loads((tmp_path / "l.json").read_bytes())}
    added = ["roster_Patient", "DOB", "Doctor", "roster_Reason", "roster_Grade"]
    assert list(found["P1"])[-6:] == ["date", *added]
    assert [found["P1"][key] for key in added] == [*rows[1][:1], "1960-01-31", *rows[1][3:]]
    assert [found["P2"][key] for key in added] == ["=李 明", "1971-02-01", None, "new", None]
    outcome = [found["P2"][key] for key in ("decision", "reason", "photographs")]
    assert outcome == ["incomplete", "did not come", 0]
    assert "Müller, Jörg" in run.out
    assert "P2: did not come" in run.err


@pytest.mark.parametrize("by", ["photo", "eye", "patient"])
def test_a_roster_of_files_lends_its_columns_too(grader, tmp_path, by):
    save(tmp_path / "day" / "1.png", draw_retina())
    listed = roster(tmp_path, "file,patient,eye,name\n1.png,A,L,Ann\n2.png,B,L,Bo\n")
    rows = retigrade.screen(tmp_path / "day", grader, by=by, roster=listed).rows
    expected = {"A": "Ann"} if by == "photo" else {"A": "Ann", "B": "Bo"}
    assert {row["patient"]: row["name"] for row in rows} == expected


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("007,2026-03-02,1960-01-31", None),
        ("007,2026-03-01,", None),
        ("007,,", None),
        ("007,2099-01-01,", None),
        ("007,2026-03-03,", "did not come"),
        ("7,2026-03-02,", "did not come; if 007 is the same patient, spell the ids alike"),
        (
            "007,2026-03-02,1950-05-05",
            "did not come; a patient with this id and the birth date 1960-01-31 came",
        ),
    ],
)
def test_which_photograph_keeps_an_appointment(tmp_path, row, reason):
    file = dicom(tmp_path, "1.dcm", "007", StudyDate="20260302", PatientBirthDate="19600131")
    found = identify([file], roster(tmp_path, f"ID,Date,Birth date\n{row}\n"))
    assert [each.reason for each in found.missed] == ([reason] if reason else [])


def test_no_name_goes_to_another_bearer_of_the_id(grader, tmp_path):
    (folder := tmp_path / "day").mkdir()
    dicom(folder, "1.dcm", "A", 1, PatientBirthDate="19600131")
    dicom(folder, "2.dcm", "A", 2, PatientBirthDate="19700131")
    for text, names in {
        "patient,name,DOB\nA,Ann,1970-01-31\n": {"1.dcm": None, "2.dcm": "Ann"},
        "patient,name\nA,Ann\n": {"1.dcm": None, "2.dcm": None},
    }.items():
        rows = retigrade.screen(folder, grader, by="patient", roster=roster(tmp_path, text)).rows
        assert {row["path"][-5:]: row.get("name") for row in rows} == names


def test_a_birth_date_that_differs_from_the_tags_is_a_doubt(tmp_path):
    file = dicom(tmp_path, "1.dcm", "A", PatientBirthDate="19600131")
    found = identify([file], roster(tmp_path, "file,patient,DOB\n1.dcm,A,1961-01-31\n"))
    assert found.disputes[file].reason == (
        "the roster gives the birth date 1961-01-31, but the file's tags give 1960-01-31"
    )


@pytest.mark.parametrize(
    ("typed", "doubt"), [("01/02/1960", "ambiguous"), ("31/01/45", "century"), ("31160", "century")]
)
def test_a_birth_date_is_never_guessed(tmp_path, typed, doubt):
    read = read_roster(roster(tmp_path, f"patient,Born (d/m/y)\nA,{typed}\n"), [])
    (appointment,) = read.appointments
    assert (appointment.birth_date, appointment.details.birth_date) == (None, typed)
    assert doubt in read.notes[-1]


def test_files_under_an_unknown_header_are_no_appointment_list(tmp_path):
    with pytest.raises(RetigradeError, match="no 'image' column"):
        read_roster(roster(tmp_path, "Bild,patient\n1.JPG,A\n"), [])


def test_an_empty_column_of_files_is_an_appointment_list(tmp_path):
    read = read_roster(roster(tmp_path, "file,patient,name\n,A,Ann\n,,Bo\n"), [])
    assert not read.names_files
    assert [(each.patient, each.cells) for each in read.appointments] == [("A", {"name": "Ann"})]
    assert "row 3" in read.warnings[0]


@pytest.mark.parametrize(
    "cells",
    [
        {"First name": "Ann", "Last name": "Lee"},
        {"Name": "Ann", "Surname": "Lee"},
        {"Name": "Ann Lee", "Surname": "Lee"},
    ],
)
def test_a_name_in_parts(cells):
    details = Details.of(cells | {"Phone": "1", "GP": "Dr A", "Note": ""})
    assert (details.name, details.doctor, details.other) == ("Ann Lee", "Dr A", {"Phone": "1"})
