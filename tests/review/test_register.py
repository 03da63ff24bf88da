"""The station's appointment list, and what it keeps of each day's roster."""

import datetime

import pytest
from review.stations import dicom, outcomes, patient, settle

from retigrade.grading.details import Details
from retigrade.review.refusals import UnavailableError
from retigrade.review.side_store import SideStore

TODAY = datetime.date.today().isoformat()


@pytest.fixture
def grader(dr_without_gate):
    return dr_without_gate


@pytest.fixture
def roster(tmp_path):
    def write(*lines):
        (tmp_path / "day.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "day.csv"

    return write


def missed(station):
    settle(station)
    return [(each.patient, each.details.name) for each in station.register.missed()]


def test_who_did_not_come(open_station, folder, roster):
    patient(folder, "back", day="2020-01-01")
    rows = (f"A,{TODAY},Ann", f"back,{TODAY},Bo", "C,,Cy", "D,2099-01-01,Di")
    station = open_station(roster=roster("Patient ID,Date,Name", *rows))
    assert missed(station) == [("A", "Ann"), ("back", "Bo"), ("C", "Cy")]
    patient(folder, "A")
    patient(folder, "C")
    assert missed(station) == [("back", "Bo")]
    assert [name for name, _ in outcomes(station)] == ["A", "C", "back"]


def test_last_year_s_photographs_keep_no_undated_appointment(open_station, folder, roster, set_day):
    set_day("2020-01-01")
    patient(folder, "A")
    assert missed(open_station(roster=roster("patient,name", "A,Ann"))) == [("A", "Ann")]


def test_details_outlast_their_roster_and_follow_a_correction(open_station, roster):
    station = open_station(roster=roster("patient,name,GP,phone", "A,Ann,Dr X,1"), pattern=None)
    roster("patient,name,GP,phone", "A,Anne Öst,Dr X,1")
    settle(station)
    station = open_station(roster=roster("patient,name", "B,Bo"), pattern=None)
    register = station.register
    assert register.details("A", TODAY) == Details("Anne Öst", doctor="Dr X", other={"phone": "1"})
    assert register.details("A", "2020-01-01") == Details("Anne Öst")
    assert register.details(None, TODAY) == register.details("a", TODAY) == Details()
    assert register.patients_named("ÖST") == ["A"]


def test_a_faulty_roster_is_told_and_the_last_good_one_holds(open_station, roster):
    station = open_station(roster=roster("patient,name", "A,Ann"))
    roster("patient,name", "4.1E+11,Bo")
    assert missed(station) == [("A", "Ann")]
    assert ["spreadsheet" in each.why for each in station.notices] == [True]
    roster("patient,name", "B,Bo")
    assert (missed(station), station.notices) == ([("B", "Bo")], [])


def test_tags_fill_in_what_the_roster_lacks(open_station, folder, roster):
    dicom(folder, "1.dcm", 1, PatientID="A", PatientName="Lee^Ann", PatientBirthDate="19600131")
    station = open_station(roster=roster("patient,doctor", "A,Dr X"), pattern=None)
    (entry,) = settle(station)
    with station.record.reading() as record:
        details = station.register.details_of(record.visit(entry.visit), station.locate)
    assert details == Details("Lee, Ann", "1960-01-31", doctor="Dr X")


def test_a_newer_format_is_refused(tmp_path):
    SideStore(tmp_path / "store", 2, "CREATE TABLE later (a);")
    with pytest.raises(UnavailableError, match=r"version 2.*Upgrade"):
        SideStore(tmp_path / "store", 1, "")
