"""A photograph is its content, and keeps its patient."""

import os
import shutil

import pytest
from PIL import Image
from review.stations import (
    attention,
    by_name,
    confirm_all,
    dicom,
    letter,
    listed,
    on_record,
    outcomes,
    patient,
    photograph,
    rename,
    say,
    settle,
)
from synthetic import write_csv

from retigrade import RetigradeError


def labels(station):
    """By the picture that the record shows for each photograph."""
    entries = settle(station)
    found = {station.locate(e).read_bytes(): e.review and e.review.label for e in entries}
    assert len(found) == len(entries)
    return found


def swap(one, other):
    one.rename(spare := one.with_name("spare"))
    other.rename(one)
    spare.rename(other)


@pytest.fixture
def roster(tmp_path):
    def write(*rows):
        file = write_csv(tmp_path / "roster.csv", [("image", "patient", "eye"), *rows])
        written.append(file)
        os.utime(file, ns=(0, file.stat().st_mtime_ns + len(written)))
        return file

    written = []
    return write


def day_of(*patients):
    """A roster's rows, for a camera that counts from one each day."""
    eyes = [(name, eye) for name in patients for eye in "RL"]
    return [(f"IMG_{i}.png", *whose) for i, whose in enumerate(eyes, start=1)]


def shoot(folder, grades, seed):
    for i, grade in enumerate(grades, start=1):
        photograph(folder, f"IMG_{i}.png", grade, seed + i)


def test_reviews_follow_their_pictures_through_swaps_copies_and_drops(
    open_station, folder, tmp_path
):
    patient(folder, "P1")
    patient(folder, "P2")
    station = open_station()
    for label, each in enumerate(by_name(station).values()):
        say(station, each, "override", label=label)
    before = labels(station)
    swap(folder / "P1_left.png", folder / "P1_right.png")
    assert labels(station) == before
    shutil.copytree(folder, tmp_path / "done")
    (tmp_path / "done").rename(folder / "done")
    shutil.copy(folder / "P2_left.png", folder / "P2_left - Copy.png")
    assert labels(station) == before
    for name in ("P2_left.png", "download.png"):
        station.drop(shutil.copy(folder / "P2_left.png", tmp_path / name))
    for file in folder.glob("*.png"):
        file.unlink()
    assert labels(station) == before
    station = open_station()
    assert labels(station) == before
    assert {(each.file, each.path[:5]) for each in on_record(station)} == {("present", "done/")}


def test_a_new_name_moves_an_unreviewed_photograph_and_holds_a_reviewed_one(open_station, folder):
    patient(folder, "P1")
    station, left, right = open_station(), folder / "P1_left.png", folder / "P1_right.png"
    first = by_name(station)[left.name]
    swap(left, right)
    assert by_name(station)[right.name].id == first.id
    assert station.entry(first.id).eye == "right"
    confirm_all(station)
    swap(left, right)
    (visit,) = listed(station, "open")
    assert (visit["outcome"], station.entry(first.id).eye) == ("incomplete", "right")
    assert "on record for the right eye, but its name now gives the left eye" in visit["reason"]
    swap(left, right)
    assert outcomes(station) == [("P1", "no_refer")]


@pytest.mark.parametrize("reviewed", [False, True])
def test_to_copy_and_then_delete_is_to_rename(open_station, folder, reviewed):
    file, station = photograph(folder, "P1_left.png", grade=4), open_station()
    if reviewed:
        confirm_all(station)
    shutil.copy(file, folder / "P2_left.png")
    assert len(settle(station)) == 2
    file.unlink()
    (only,) = settle(station)
    assert (only.name, only.file, bool(only.review)) == ("P2_left.png", "present", reviewed)
    assert (only.patient, bool(only.doubt)) == (("P1", True) if reviewed else ("P2", False))


def test_a_file_that_was_dropped_first_is_the_same_photograph(open_station, folder, tmp_path):
    station = open_station()
    reviewed = say(station, station.drop(file := photograph(tmp_path, "P1_left.png")))
    shutil.copy(file, folder)
    assert settle(station) == [reviewed]


@pytest.mark.parametrize("way", ["copied", "saved anew", "dropped"])
@pytest.mark.parametrize("name", ["P1_right", "P2_right"])
def test_one_picture_in_two_filings_clears_neither(open_station, folder, tmp_path, way, name):
    for each in {"P1_left", "P1_right", "P2_left", "P2_right"} - {name}:
        photograph(folder, f"{each}.png")
    confirm_all(station := open_station())
    if way == "saved anew":
        Image.open(folder / "P1_left.png").save(folder / f"{name}.jpg", quality=95)
    elif way == "copied":
        shutil.copy(folder / "P1_left.png", folder / f"{name}.png")
    else:
        station.drop(shutil.copy(folder / "P1_left.png", tmp_path / f"{name}.png"))
    confirm_all(station)
    held = listed(station, "open")
    assert {visit["patient"] for visit in held} == {"P1", name[:2]}
    for visit in held:
        assert (visit["outcome"], "the same picture" in visit["reason"]) == ("incomplete", True)
        with pytest.raises(RetigradeError, match="the same picture"):
            letter(station, visit)
    rename(station, settle(station)[-1], patient="P1", eye="left")
    expected = {"P1": "no_refer", "P2": "no_refer"} | {name[:2]: "incomplete"}
    station = open_station()
    assert dict(outcomes(station)) == expected
    assert listed(station, "open") == []


def test_emptying_the_folder_ends_no_doubt(open_station, folder):
    files = [photograph(folder, f"P1_{eye}.png", seed=1) for eye in ("left", "right")]
    settle(station := open_station())
    for file in files:
        file.unlink()
    assert [(visit["held"], visit["photographs"]) for visit in listed(station)] == [(True, 2)]


def test_a_late_roster_finds_one_file_listed_for_both_eyes(open_station, folder, roster):
    for name in ("IMG_1.png", "IMG_2.png"):
        photograph(folder, name, seed=1)
    station = open_station(pattern=None, roster=roster())
    assert outcomes(station) == [("", "incomplete")]
    roster(*day_of("P1"))
    (visit,) = listed(station)
    assert (visit["outcome"], visit["photographs"]) == ("incomplete", 2)
    assert "the same picture" in visit["reason"]


def test_a_roster_may_come_late_and_be_corrected(open_station, folder, roster):
    shoot(folder, [0] * 6, seed=0)
    station = open_station(pattern=None, roster=roster())
    assert {each.patient for each in settle(station)} == {None}
    assert "no patient: IMG_6.png the roster has no row" in str(attention(station))
    roster(*day_of("007", "P2", "typo", "P4"))
    assert {each.patient for each in settle(station)} == {"007", "P2", "typo"}
    assert ["were not found" in line for line in attention(station)] == [True] * 2
    roster(*day_of("007", "P2", "P3"))
    assert outcomes(station) == [(name, "no_refer") for name in ("007", "P2", "P3")]
    say(station, by_name(station)["IMG_1.png"])
    roster(("IMG_1.png", "P9", "R"), *day_of("007", "P2", "P3")[1:])
    assert outcomes(station)[0] == ("007", "incomplete")
    rename(station, by_name(station)["IMG_1.png"])
    assert outcomes(station)[0] == ("007", "no_refer")
    roster(("IMG_1.png", "8", "sideways"))
    assert len(outcomes(station)) == 3
    assert "'sideways' is not left" in attention(station)[0]


@pytest.mark.parametrize("same_day", [False, True])
@pytest.mark.parametrize("steps", ["roster files", "files roster", "roster restart empty files"])
def test_a_new_days_roster_moves_no_photograph(
    open_station, folder, roster, set_day, steps, same_day
):
    set_day("2025-03-03")
    shoot(folder, [4, 0, 0, 0], seed=0)
    options = {"pattern": None, "roster": roster(*day_of("ill", "well"))}
    station = open_station(**options)
    yesterday = {each.id: each.patient for each in settle(station)}
    set_day("2025-03-03" if same_day else "2025-03-04")
    for step in steps.split():
        if step == "roster":
            roster(*day_of("new", "newer"))
        elif step == "files":
            shoot(folder, [0, 0, 0, 4], seed=10)
        elif step == "empty":
            shutil.rmtree(folder)
            folder.mkdir()
        else:
            station = open_station(**options)
        now = outcomes(station)
        assert {number: station.entry(number).patient for number in yesterday} == yesterday
        assert ("ill", "urgent") in now
        if len(on_record(station)) == 4:
            assert {name for name, _ in now} == {"ill", "well"}
            assert ("well", "incomplete" if same_day else "no_refer") in now
    assert dict(now) == {"ill": "urgent", "well": "no_refer", "new": "no_refer", "newer": "urgent"}


def test_yesterdays_roster_clears_nobody_with_todays_pictures(
    open_station, folder, roster, set_day
):
    set_day("2025-03-03")
    shoot(folder, [0], seed=0)
    settle(station := open_station(pattern=None, roster=roster(*day_of("P1"))))
    set_day("2025-03-04")
    shoot(folder, [0, 0], seed=10)
    (visit,) = listed(station)
    assert (visit["outcome"], "the roster is older" in visit["reason"]) == ("incomplete", True)


def test_a_name_in_two_days_folders_is_a_tie_until_one_is_gone(open_station, folder, roster):
    shoot(folder / "monday", [4, 0], seed=0)
    settle(station := open_station(pattern=None, roster=roster(*day_of("ill"))))
    shoot(folder / "tuesday", [0, 0], seed=10)
    settle(station)
    roster(*day_of("new"))
    assert outcomes(station) == [("", "incomplete"), ("", "incomplete"), ("ill", "urgent")]
    assert "could be" in attention(station)[0]
    shutil.rmtree(folder / "monday")
    assert outcomes(station) == [("ill", "urgent"), ("new", "no_refer")]


def test_an_arrival_reads_few_other_files(open_station, folder, roster, monkeypatch):
    rows = [(f"P{i}/left.png", f"P{i}", "L") for i in range(21)]
    for name, _, _ in rows[1:]:
        photograph(folder, name)
    settle(station := open_station(pattern=None, roster=roster(*rows)))
    opened = []
    monkeypatch.setattr("retigrade.grading.identity.is_picture", lambda f: not opened.append(f))
    photograph(folder, rows[0][0])
    assert settle(station)[-1].patient == "P0"
    assert len(opened) <= 4


@pytest.mark.parametrize("source", ["roster", "pattern", "drop"])
def test_tags_that_name_another_patient_hold_both_visits(
    open_station, folder, roster, tmp_path, source
):
    options = {}
    if source == "roster":
        rows = [(f"{name}_{eye}.dcm", name, eye) for name in ("P1", "P2") for eye in "RL"]
        options = {"pattern": None, "roster": roster(*rows)}
    station, place = open_station(**options), tmp_path if source == "drop" else folder
    for seed, (name, tagged) in enumerate({"P1_R": "P1", "P1_L": "P2"}.items()):
        dicom(place, f"{name}.dcm", seed, PatientID=tagged)
    for seed, eye in enumerate("RL", start=2):
        dicom(place, f"P2_{eye}.dcm", seed, PatientID="P2")
    for file in tmp_path.glob("*.dcm"):
        station.drop(file)
    confirm_all(station)
    for file in folder.iterdir():
        file.unlink()
    visits = listed(station, "open")
    assert [visit["outcome"] for visit in visits] == ["incomplete"] * 2
    for visit in visits:
        assert "gives patient P1, but the file's tags give patient P2" in visit["reason"]
        with pytest.raises(RetigradeError, match="No letter yet"):
            letter(station, visit)
    rename(station, by_name(station)["P1_L.dcm"])
    assert outcomes(station) == [("P1", "no_refer"), ("P2", "no_refer")]


def test_two_peoples_dropped_files_of_one_name_are_no_pair_of_eyes(open_station, tmp_path):
    station = open_station()
    station.drop(dicom(tmp_path, "macula_R.dcm", 0, PatientID="A-17"))
    station.drop(dicom(tmp_path, "macula_L.dcm", 1, PatientID="B-42"))
    confirm_all(station)
    (visit,) = listed(station)
    assert visit["outcome"] == "incomplete"
    assert all(name in visit["reason"] for name in ("A-17", "B-42"))


def test_the_letter_of_a_held_referral_clears_no_eye(open_station, folder):
    dicom(folder, "P1_R.dcm", 0, grade=4, PatientID="P1")
    dicom(folder, "P1_L.dcm", 1, PatientID="P2")
    confirm_all(station := open_station())
    text = letter(station, *listed(station))
    assert "specialist urgently" in text
    assert "Left eye<td>No result yet" in text


def test_a_faulty_roster_does_not_hand_photographs_back_to_their_tags(open_station, folder, roster):
    dicom(folder, "a.dcm", 0, PatientID="wrong")
    station = open_station(pattern=None, roster=roster(("a.dcm", "right", "L")))
    (named,) = settle(station)
    roster(("a.dcm", "right", "L"), ("b.dcm", "other", "sideways"))
    assert (settle(station), named.patient) == ([named], "right")
    roster(("b.dcm", "other", "L"))
    assert settle(station) == [named]


@pytest.mark.parametrize(
    "marks",
    [
        {"IssuerOfPatientID": ("North", "South")},
        {"PatientBirthDate": ("19500101", "19620202")},
    ],
)
def test_two_issuers_or_birth_dates_are_two_patients(open_station, folder, marks):
    ((keyword, values),) = marks.items()
    station = open_station(pattern=None)
    for seed, (eye, value) in enumerate(zip("RL", values, strict=True)):
        dicom(folder, eye, seed, PatientID="7", ImageLaterality=eye, **{keyword: value})
        settle(station)
    assert outcomes(station) == [("7", "incomplete")] * 2
    dicom(folder, "more", 2, PatientID="7", ImageLaterality="L", **{keyword: values[0]})
    assert outcomes(station) == [("7", "incomplete"), ("7", "no_refer")]


def test_a_changed_pattern_names_the_photographs_on_record(open_station, folder):
    photograph(folder, "left-P1.png")
    photograph(folder, "P2_left.png")
    station = open_station()
    assert {each.patient for each in settle(station)} == {None, "P2"}
    assert ["left-P1" in each and "P2" not in each for each in attention(station)] == [True]
    assert {e.patient for e in settle(open_station(pattern="{eye}-{patient}"))} == {"P1", "P2"}
