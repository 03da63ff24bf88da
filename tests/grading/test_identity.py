"""Whose eye a file shows, from the files of a day to the list of patients."""

import cv2
import pytest
from PIL import ExifTags, Image
from synthetic import dicom_of, draw_retina, save, write_csv

import retigrade
from retigrade.photos import Tags, is_destroyed_id, read_tags


@pytest.fixture(scope="module")
def lenient(run):
    """It clears whatever it grades, so that only a doubt can keep an eye from being cleared."""
    model = retigrade.load(run, gate=False)
    model.probabilities = lambda logits: logits * 0 + [1, 0, 0, 0, 0]
    return model


@pytest.fixture
def day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day").mkdir()
    return tmp_path / "day"


def dicom(file, seed, patient, eye, **tags):
    dataset = dicom_of(draw_retina(seed), PatientID=patient, ImageLaterality=eye, **tags)
    dataset.save_as(file, enforce_file_format=True)


def listed(model, **options):
    rows = retigrade.screen("day", model, **{"by": "patient"} | options).rows
    return sorted(rows, key=lambda row: (str(row["patient"]), str(row["date"])))


def decisions(rows):
    return [(row["patient"], row["decision"]) for row in rows]


def test_exif_dates_tell_visits_apart(lenient, day):
    for name, pixels, taken in [
        ("A_left_1", draw_retina(1), "2025:03:01 10:00:00"),
        ("A_right_1", draw_retina(2), "2025:03:01 10:01:00"),
        ("A_left_2", draw_retina(3) * 0, "2026:03:02 09:00:00"),
    ]:
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        save(day / f"{name}.jpg", pixels, exif=exif)
    rows = listed(lenient, pattern="{patient}_{eye}_{shot}")
    assert [(row["date"], row["decision"]) for row in rows] == [
        *(("2025-03-01", "no_refer"), ("2026-03-02", "retake"))
    ]


@pytest.mark.parametrize(
    ("keyword", "values"),
    [("IssuerOfPatientID", ("North", "South")), ("PatientBirthDate", ("19500101", "19610505"))],
)
def test_one_dicom_id_of_two_people(lenient, day, keyword, values):
    for seed, eye in enumerate("LR"):
        dicom(day / f"{eye}.dcm", seed, "7", eye, **{keyword: values[seed]})
    assert decisions(listed(lenient)) == [("7", "incomplete")] * 2


def test_a_word_in_place_of_an_id_joins_nobody(day):
    dicom(day / "a.dcm", 0, "Anonymous", "L", StudyDate="00000000")
    assert read_tags(day / "a.dcm") == Tags(eye="left")


@pytest.mark.parametrize(
    ("text", "destroyed"),
    [
        *((text, True) for text in ("4.12346E+11", "4,1E+11", "#N/A", "#NV", "#REF!", "######")),
        *((text, False) for text in ("0709652336e2", "#17", "E11", "00417", "12-345")),
    ],
)
def test_ids_that_a_spreadsheet_destroyed(text, destroyed):
    assert is_destroyed_id(text) == destroyed


@pytest.mark.parametrize("by", ["photo", "eye", "patient"])
def test_a_name_that_the_tags_contradict_clears_nobody(lenient, day, by):
    dicom(day / "macula_L.dcm", 0, "P1", "L")
    dicom(day / "macula_R.dcm", 1, "P2", "R")
    rows = listed(lenient, pattern="{patient}_{eye}", by=by)
    assert {row["decision"] for row in rows} == {"incomplete"}
    assert all("macula" in row["reason"] for row in rows)
    assert all(tagged in str([row["reason"] for row in rows]) for tagged in ("P1", "P2"))


def test_a_roster_that_swaps_the_eyes_clears_neither(lenient, day):
    dicom(day / "a.dcm", 0, "P1", "L")
    dicom(day / "b.dcm", 1, "P1", "R")
    rows = [("file", "patient", "eye"), ("a.dcm", "P1", "R"), ("b.dcm", "P1", "L")]
    (row,) = listed(lenient, roster=write_csv(day.parent / "roster.csv", rows))
    assert row["decision"] == "incomplete"
    assert "gives the right eye, but the file's tags give the left eye" in row["reason"]


def test_a_roster_that_lost_an_id_s_zeros_is_no_dispute(lenient, day):
    dicom(day / "a.dcm", 0, "00417", "L")
    save(day / "b.png", draw_retina(1))
    rows = [("file", "patient", "eye"), ("a.dcm", "417", "L"), ("b.png", "417", "R")]
    roster = write_csv(day.parent / "roster.csv", rows)
    assert decisions(listed(lenient, roster=roster)) == [("00417", "no_refer")]


def test_a_missing_photograph_belongs_to_its_visit_and_not_to_last_year_s(lenient, day):
    dicom(day / "old_L.dcm", 0, "P1", "L", StudyDate="20250101")
    dicom(day / "old_R.dcm", 1, "P1", "R", StudyDate="20250101")
    dicom(day / "L.dcm", 2, "P1", "L", StudyDate="20260101")
    rows = [("file", "patient", "eye"), ("L.dcm", "P1", "L"), ("R.dcm", "P1", "R")]
    old, new = listed(lenient, roster=write_csv(day.parent / "roster.csv", rows))
    assert (old["decision"], new["decision"], new["date"]) == (
        "no_refer",
        "incomplete",
        "2026-01-01",
    )
    assert "R.dcm was not found" in new["reason"]


def test_a_roster_of_another_day_s_folder_finds_nothing(lenient, day):
    rows = [("file", "patient", "eye")]
    for seed, eye in enumerate("LR"):
        save(day / "2026-12-28" / f"IMG_{seed}.png", draw_retina(seed))
        rows.append((f"2026-12-29/IMG_{seed}.png", "P77", eye))
    found = listed(lenient, roster=write_csv(day.parent / "roster.csv", rows))
    assert decisions(found) == [(None, "incomplete"), (None, "incomplete"), ("P77", "incomplete")]


@pytest.mark.parametrize("form", ["the same bytes", "a smaller JPEG", "DICOM"])
def test_one_picture_as_both_eyes_or_two_patients_clears_none(lenient, demo, day, form):
    photo = cv2.resize(demo, (600, 600), interpolation=cv2.INTER_AREA)
    first = save(day / "P1_left.png", photo)
    for name in ("P1_right", "P2_left"):
        if form == "the same bytes":
            (day / f"{name}.png").write_bytes(first.read_bytes())
        elif form == "DICOM":
            dicom_of(photo).save_as(day / f"{name}.dcm", enforce_file_format=True)
        else:
            save(day / f"{name}.jpg", cv2.resize(photo, (450, 450)), quality=70)
    for seed, name in enumerate(("P2_right", "P3_left", "P3_right")):
        save(day / f"{name}.png", draw_retina(seed))
    for _ in ("anew", "from the ledger"):
        rows = listed(lenient, pattern="{patient}_{eye}", output="list.csv")
        assert decisions(rows) == [("P1", "incomplete"), ("P2", "incomplete"), ("P3", "no_refer")]
        assert "under another patient, P1" in rows[1]["reason"]


def test_doubts_reach_across_shards(lenient, day):
    for number in range(6):
        save(day / f"P{number}_left.png", draw_retina(99 if number < 3 else number))
        save(day / f"P{number}_right.png", draw_retina(10 + number))
    dicom(day / "X_left.dcm", 50, "P4", "L")
    whole = listed(lenient, pattern="{patient}_{eye}")
    assert [row["patient"] for row in whole if row["decision"] == "no_refer"] == ["P3", "P5"]
    parts = [listed(lenient, pattern="{patient}_{eye}", shard=f"{i}/7") for i in range(1, 8)]
    assert sorted(each for part in parts for each in decisions(part)) == decisions(whole)


def test_a_corrected_roster_is_followed_and_another_day_s_is_not(lenient, day):
    for number in range(4):
        save(day / f"IMG_{number}.png", draw_retina(number))

    def with_roster(*patients):
        rows = [(f"IMG_{i}.png", patient, "LR"[i % 2]) for i, patient in enumerate(patients)]
        roster = write_csv(day.parent / "roster.csv", [("file", "patient", "eye"), *rows])
        return decisions(listed(lenient, roster=roster, output="list.csv"))

    assert ("BB", "incomplete") in with_roster("A", "A", "B", "BB")
    assert with_roster("A", "A", "B", "B") == [("A", "no_refer"), ("B", "no_refer")]
    for number in range(2):
        save(day / f"IMG_{number}.png", draw_retina(10 + number))
    for _ in ("at first", "again"):
        assert with_roster("C", "C", "D", "D") == [
            *(("B", "incomplete"), ("C", "no_refer"), ("D", "incomplete"))
        ]
