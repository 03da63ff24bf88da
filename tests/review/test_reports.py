"""The station's reports, and their way to a PACS that is a mock."""

import io

import pydicom
import pytest
from peers import free_port, mock_pacs, replaced_by, resources_of, text_of
from review.stations import items, patient, photograph, rename, review, say, settle, visits

from retigrade.pacs import Destination
from retigrade.reporter import LogReporter
from retigrade.review.dispatch import Dispatch
from retigrade.review.refusals import WithheldError
from retigrade.review.verdicts import Aside


@pytest.fixture
def grader(dr_without_gate):
    return dr_without_gate


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def start(open_station, port):
    """A station, and its dispatch, which takes a step when the test says so."""

    def start_one(**options):
        pacs = Destination("PACS", "127.0.0.1", port)
        station = open_station(send_to=str(pacs), **options)
        return station, Dispatch(station.reports, pacs, None, 0, LogReporter())

    return start_one


def grade_all(station, label=0, grader="A"):
    unread = [each for each in settle(station) if not each.review]
    return [say(station, each, "override", grader, label=label) for each in unread]


def delivery(station, visit):
    with station.record.reading() as record:
        return station.reports.delivery(visit, record.visit(visit))


def said(dataset):
    return text_of(dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength])


def titles(received):
    title = "Retinal screening report"
    return [(each.PatientID, each.DocumentTitle.removeprefix(title).strip()) for each in received]


def test_a_finished_visit_is_sent_once_and_its_correction_replaces_it(start, folder, port):
    patient(folder, "A")
    station, dispatch = start()
    first, second = settle(station)
    with mock_pacs(port) as received:
        say(station, first, "override", label=0)
        dispatch.step()
        assert (received, delivery(station, first.visit)) == ([], None)
        draft = text_of(station.reports.file(first.visit, "pdf").content)
        assert "The review is not finished" in draft
        second = say(station, second, "override", label=0, oedema=1)
        assert delivery(station, first.visit) == "waiting"
        downloaded = pydicom.dcmread(io.BytesIO(station.reports.file(first.visit, "dcm").content))
        dispatch.step()
        second = say(station, second, "override", label=0, oedema=1, note="nothing new")
        dispatch.step()
        assert (received, delivery(station, first.visit)) == ([downloaded], "sent")
        say(station, second, "override", label=4)
        assert delivery(station, first.visit) == "waiting"
        dispatch.step()
    assert titles(received) == [("A", ""), ("A", "(corrected)")]
    assert replaced_by(received[1]) == received[0].SOPInstanceUID
    assert all(words in said(received[0]) for words in ("No referral", "Risk 1", "Reviewed by A"))
    assert "Refer urgently" in said(received[1])


def test_reports_wait_for_a_pacs_that_is_down_also_over_a_restart(start, folder, port):
    patient(folder, "A")
    station, dispatch = start()
    grade_all(station)
    dispatch.step()
    assert ["does not answer" in each.why for each in dispatch.notices()] == [True]
    station, dispatch = start()
    dispatch.step()
    with mock_pacs(port) as received:
        dispatch.step()
        dispatch.step()
    assert (titles(received), dispatch.notices()) == ([("A", "")], [])


def test_a_refused_report_holds_up_only_its_own_successors(start, folder, port):
    patient(folder, "A")
    patient(folder, "B")
    station, dispatch = start()
    refused = {"B"}
    entry = next(each for each in grade_all(station) if each.patient == "B")
    with mock_pacs(port, lambda sent: 0xA700 if sent.PatientID in refused else 0) as received:
        dispatch.step()
        say(station, entry, "override", label=2)
        dispatch.step()
        assert sorted(titles(received)) == [("A", ""), ("B", ""), ("B", "")]
        assert [(each.name, "A700" in each.why) for each in dispatch.notices()] == [("B", True)]
        refused.clear()
        dispatch.step()
    assert titles(received[3:]) == [("B", ""), ("B", "(corrected)")]
    assert (len({each.SOPInstanceUID for each in received}), dispatch.notices()) == (3, [])


@pytest.mark.parametrize("was_sent", [True, False])
def test_a_report_under_the_wrong_patient_is_withdrawn(start, folder, port, was_sent):
    patient(folder, "A")
    station, dispatch = start()
    entries = grade_all(station)
    station.reports.file(entries[0].visit, "pdf")
    with mock_pacs(port) as received:
        if was_sent:
            dispatch.step()
        for entry in entries:
            rename(station, entry, patient="B")
        dispatch.step()
    of_a = [each for each in received if each.PatientID == "A"]
    assert titles(each for each in received if each not in of_a) == [("B", "")]
    assert titles(of_a) == ([("A", ""), ("A", "(withdrawn)")] if was_sent else [])
    if was_sent:
        assert replaced_by(of_a[1]) == of_a[0].SOPInstanceUID
        assert "No referral" not in said(of_a[1])


def test_a_restored_visit_gets_a_report_that_the_pacs_has_not_seen(start, folder, port):
    photograph(folder, "A_left.png")
    station, dispatch = start()
    (entry,) = grade_all(station)
    with mock_pacs(port) as received:
        for reason in ("a test shot", None):
            dispatch.step()
            aside = Aside(grader="A", revision=entry.revision, reason=reason, despite_referral=True)
            entry = station.set_aside(entry.id, aside)
        dispatch.step()
    assert titles(received) == [("A", ""), ("A", "(withdrawn)"), ("A", "")]
    assert len({each.SOPInstanceUID for each in received}) == 3


@pytest.mark.parametrize(("label", "then"), [(0, [("A", "(withdrawn)")]), (2, [])])
def test_a_later_doubt_withdraws_a_clearance_but_no_referral(start, folder, port, label, then):
    patient(folder, "A")
    station, dispatch = start()
    grade_all(station, label)
    with mock_pacs(port) as received:
        dispatch.step()
        (folder / "B_left.png").write_bytes((folder / "A_left.png").read_bytes())
        grade_all(station, label)
        dispatch.step()
    assert titles(received) == [("A", ""), *then]


def test_a_referral_waits_for_its_second_reader_and_ends_a_clearance(start, folder, port):
    patient(folder, "A")
    station, dispatch = start(second_reading=0)
    entry, _ = grade_all(station)
    with mock_pacs(port) as received:
        dispatch.step()
        say(station, entry, "override", label=2)
        dispatch.step()
        assert titles(received) == [("A", ""), ("A", "(withdrawn)")]
        for each in settle(station):
            say(station, each, "override", "B", label=each.review.label)
        dispatch.step()
    assert titles(received[2:]) == [("A", "(corrected)")]
    assert "Reviewed by A, B" in said(received[2])


def test_a_late_roster_s_name_reaches_the_pacs(start, folder, port, tmp_path):
    patient(folder, "A")
    (roster := tmp_path / "day.csv").write_text("patient,name\nB,Bo\n")
    station, dispatch = start(roster=roster)
    grade_all(station)
    with mock_pacs(port) as received:
        dispatch.step()
        roster.write_text("patient,name\nA,Ann Lee\n")
        settle(station)
        dispatch.step()
    assert [each.PatientName.family_name for each in received] == ["", "Ann Lee"]


def test_a_blind_read_has_no_report_until_each_photograph_is_graded(start, folder):
    patient(folder, "A")
    station, _ = start(sample=1)
    for entry in settle(station):
        for ending in ("pdf", "dcm", "fhir.json"):
            with pytest.raises(WithheldError):
                station.reports.file(entry.visit, ending)
        say(station, entry, "override", label=1)
    assert "Grade 1" in text_of(station.reports.file(entry.visit, "pdf").content)


def test_the_page_serves_a_report_but_not_to_its_second_reader(serve, folder):
    patient(folder, "A")
    client = serve(second_reading=1)
    (visit,) = visits(client, 2)
    address = f"/review/visits/{visit['id']}/report"
    assert "Nobody has reviewed" in text_of(client.get(f"{address}.pdf").content)
    bundle = client.get(f"{address}.fhir.json")
    assert bundle.headers["content-type"] == "application/fhir+json"
    assert resources_of(bundle.content)["Patient"][0]["identifier"] == [{"value": "A"}]
    for item in items(client, visit).values():
        review(client, item, "override", label=0).raise_for_status()
    statuses = [client.get(f"{address}.dcm?grader={name}").status_code for name in ("A", "B", "")]
    assert statuses == [200, 403, 403]
    assert f"A,localhost,report,{visit['id']},A" in client.get("/v1/accesses").text
