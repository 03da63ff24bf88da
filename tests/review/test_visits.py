"""The station's visits are those of `grade`, with a grader's word and a guessed date added."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from review.stations import (
    black,
    by_name,
    confirm_all,
    dicom,
    letter,
    listed,
    outcomes,
    patient,
    photograph,
    rename,
    say,
    settle,
)

import retigrade
from retigrade import RetigradeError
from retigrade.review import Settings
from retigrade.review.station import Station
from retigrade.review.verdicts import Absence


def set_absent(station, visit, eye, absent=True):
    station.record_absence(visit["id"], Absence(grader="A", eye=eye, absent=absent))


def test_a_retake_a_week_later_completes_the_visit_and_keeps_the_referral(open_station, folder):
    photograph(folder, "P1_right.png", grade=4, day="2025-03-03")
    black(folder, "P1_left.png", day="2025-03-03")
    confirm_all(station := open_station())
    (first,) = listed(station)
    photograph(folder, "later/P1_left.png", day="2025-03-10")
    assert [visit["id"] for visit in listed(station, "open")] == [first["id"]]
    confirm_all(station)
    text = letter(station, *listed(station))
    for words in ("urgently", "2025-03-03 and 2025-03-10", "Left eye<td>No retinopathy"):
        assert words in text
    assert "guessed" not in text


def test_last_years_photograph_does_not_clear_todays_eye(open_station, folder, set_day):
    set_day("2024-03-03")
    patient(folder, "P1")
    settle(station := open_station())
    set_day("2025-03-03")
    photograph(folder, "P1_right.png")
    black(folder, "P1_left.png")
    assert [(v["date"], v["outcome"]) for v in listed(station)] == [
        ("2025-03-03", "retake"),
        ("2024-03-03", "no_refer"),
    ]


def test_a_request_for_a_retake_stands_until_a_newer_photograph_is_graded(open_station, folder):
    patient(folder, "P1")
    photograph(folder, "disc/P1_left.png")
    station = open_station()
    say(station, by_name(station)["disc/P1_left.png"], "retake")
    confirm_all(station)
    (visit,) = listed(station)
    text = letter(station, visit)
    assert (visit["outcome"], "photograph your eyes again" in text) == ("retake", True)
    assert "Left eye<td>The photograph could not be graded" in text
    black(folder, "again/P1_left.png")
    assert outcomes(station) == [("P1", "retake")]
    photograph(folder, "once more/P1_left.png")
    confirm_all(station)
    say(station, by_name(station)["disc/P1_left.png"], "retake", note="a note asks for no other")
    assert outcomes(station) == [("P1", "no_refer")]


@pytest.mark.parametrize("later", ["2025-03-10", "2026-03-03"])
def test_a_second_failed_visit_is_referred_and_the_letter_says_why(open_station, folder, later):
    for day in ("2025-03-03", later):
        photograph(folder, f"{day}/P1_right.png", day=day)
        black(folder, f"{day}/P1_left.png", day=day)
    confirm_all(station := open_station())
    visit = listed(station)[0]
    assert (visit["outcome"], visit["last_date"]) == ("refer", later)
    text = letter(station, visit)
    assert "could not get a clear photograph" in text
    assert "show changes" not in text


@pytest.mark.parametrize("refer", ["routine", "urgent"])
def test_refer_anyway_claims_no_changes(open_station, folder, refer):
    photograph(folder, "P1_right.png")
    black(folder, "P1_left.png")
    confirm_all(station := open_station())
    for verdict, words in (
        ({"action": "confirm"}, "could not get a clear photograph"),
        ({"action": "retake"}, "could not get a clear photograph"),
        ({"action": "override", "label": 0}, "The grader who reviewed"),
        ({"action": "override", "label": 2}, "photographs show changes"),
    ):
        say(station, by_name(station)["P1_left.png"], refer=refer, **verdict)
        text = letter(station, *listed(station))
        assert words in text
        assert ("show changes" in text) == (verdict.get("label") == 2)
        assert ("urgently" in text) == (refer == "urgent")


def test_an_absent_eye_holds_for_later_visits_and_can_be_undone(open_station, folder):
    photograph(folder, "P1_right.png", day="2024-03-03")
    confirm_all(station := open_station())
    (visit,) = listed(station)
    with pytest.raises(RetigradeError, match="needs a photograph of the left eye"):
        set_absent(station, visit, "right")
    set_absent(station, visit, "left")
    text = letter(station, visit)
    assert "do not need a referral" in text
    assert "Left eye<td>Recorded as absent" in text
    photograph(folder, "later/P1_right.png", day="2025-03-03")
    assert outcomes(station) == [("P1", "no_refer")] * 2
    set_absent(station, listed(station)[1], "left", absent=False)
    assert outcomes(station) == [("P1", "incomplete")] * 2


def test_an_absence_is_refused_for_an_eye_that_shows_and_moves_to_nobody(open_station, folder):
    patient(folder, "P1")
    photograph(folder, "P2_right.png")
    station = open_station()
    visits = {visit["patient"]: visit for visit in listed(station)}
    with pytest.raises(RetigradeError, match="shows the left eye"):
        set_absent(station, visits["P1"], "left")
    set_absent(station, visits["P2"], "left")
    rename(station, by_name(station)["P2_right.png"], patient="P3")
    assert outcomes(station) == [("P1", "no_refer"), ("P3", "incomplete")]


def test_an_undated_file_gets_the_day_of_its_arrival_as_a_guess(
    open_station, folder, tmp_path, set_day
):
    set_day("2025-03-03")
    station = open_station()
    os.utime(photograph(folder, "P1_left.png"), (1e9, 1e9))
    station.drop(photograph(tmp_path, "P1_right.png"))
    confirm_all(station)
    (visit,) = listed(station)
    assert (visit["date"], visit["date_guessed"]) == ("2025-03-03", True)
    assert "2025-03-03 (guessed" in letter(station, visit)


def test_a_guessed_date_joins_no_dated_visit_until_a_grader_vouches(open_station, folder, set_day):
    set_day("2025-03-03")
    photograph(folder, "P1_left.png")
    photograph(folder, "P1_right.png", day="2025-03-03")
    station = open_station()
    assert outcomes(station) == [("P1", "incomplete")] * 2
    rename(station, by_name(station)["P1_left.png"], camera="X1")
    assert outcomes(station) == [("P1", "incomplete")] * 2
    rename(station, by_name(station)["P1_left.png"], date_guessed=False)
    assert outcomes(station) == [("P1", "no_refer")]


def test_a_template_of_the_documented_variables_gets_them_all(open_station, folder, tmp_path):
    (template := tmp_path / "letter.txt").write_text(
        "{{ patient }} {{ date }} {{ today | length }} {{ graders[0] if graders }} {{ outcome }} "
        "{% for eye in (left, right, unknown) %}"
        "{{ [eye.outcome, eye.label, eye.finding] | join('/') if eye else '-' }} {% endfor %}"
    )
    photograph(folder, "P1_right.png", day="2025-03-03")
    confirm_all(station := open_station())
    set_absent(station, *listed(station), "left")
    written = letter(station, *listed(station), template)
    assert written == "P1 2025-03-03 10 A no_refer - no_refer/0/no retinopathy -"


FILES = st.tuples(
    st.sampled_from(["7", "7", "007", "P2"]),
    st.sampled_from("LR"),
    st.sampled_from([None, "2025-03-03", "2025-03-03", "2025-03-10", "2026-03-03"]),
    st.sampled_from(["clear", "clear", "ill", "black", "cut", "copy", "tagged", "south"]),
    st.booleans(),  # whether the station looks before the next file comes
)


def write(folder, number, whose, eye, day, kind):
    name = f"{number}/{whose}_{eye}"
    if kind == "black":
        black(folder, f"{name}.png", day)
    elif kind in ("tagged", "south"):
        (folder / str(number)).mkdir()
        tags = {"PatientID": "P2"} if kind == "tagged" else {"IssuerOfPatientID": str(number % 2)}
        dicom(folder, f"{name}.dcm", number, StudyDate=(day or "").replace("-", ""), **tags)
    else:
        seed = 99 if kind == "copy" else number
        file = photograph(folder, f"{name}.png", 4 * (kind == "ill"), seed, day)
        if kind == "cut":
            file.write_bytes(file.read_bytes()[:500])


@settings(max_examples=25)
@given(files=st.lists(FILES, min_size=1, max_size=7))
def test_grade_and_the_station_agree_on_the_same_files(grader, tmp_path_factory, files):
    scratch = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
    (folder := scratch / "exports").mkdir()
    pattern = "{patient}_{eye}"
    options = Settings(path=folder, record=scratch / "record", pattern=pattern, sample=0)
    with closing(Station([grader], options)) as station:
        for number, (*file, look) in enumerate(files):
            write(folder, number, *file)
            if look:
                settle(station)
        rows = retigrade.screen(folder, grader, by="patient", pattern=pattern).rows
        keys = ("patient", "date", "decision", "urgent", "left", "right")
        expected = sorted(str([row[key] for key in keys]) for row in rows)
        assert sorted(map(_as_row, listed(station))) == expected
        confirm_all(station)
        assert sorted(map(_as_row, listed(station))) == expected


def _as_row(visit):
    date, urgent = None if visit["date_guessed"] else visit["date"], visit["outcome"] == "urgent"
    labels = [visit["eyes"].get(side, {}).get("label") for side in ("left", "right")]
    return str([visit["patient"], date, "refer" if urgent else visit["outcome"], urgent, *labels])
