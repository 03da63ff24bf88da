"""Second reading, the risk of oedema, setting aside, and the recall in a letter."""

import random
import re

import pytest
from review.stations import (
    black,
    by_name,
    confirm_all,
    dicom,
    items,
    letter,
    listed,
    outcomes,
    patient,
    photograph,
    read_export,
    review,
    say,
    settle,
    visits,
)

from retigrade import RetigradeError
from retigrade.review.callers import Caller
from retigrade.review.export import export_labels
from retigrade.review.verdicts import Aside
from retigrade.review.worklist import Search, worklist


def read(station, name, grader, label, **more):
    return say(station, by_name(station)[name], "override", grader, label=label, **more)


def exported(station, tmp_path):
    export_labels(station, tmp_path / "labels.csv")
    return {row["arrived_as"]: row for row in read_export(tmp_path / "labels.csv")}


def set_aside(station, entry, reason, **more):
    aside = Aside(grader="A", revision=station.entry(entry.id).revision, reason=reason, **more)
    return station.set_aside(entry.id, aside)


def test_referrals_go_to_a_second_grader_and_a_disagreement_to_a_third(
    open_station, folder, tmp_path
):
    patient(folder, "P1")
    patient(folder, "clear")
    confirm_all(station := open_station(second_reading=0))
    assert listed(station, "open") == []
    read(station, "P1_left.png", "A", 2)
    read(station, "P1_left.png", "a", 2, note="the same grader is no second one")
    (visit,) = listed(station, "open")
    assert visit["outcome"] == "second"
    with pytest.raises(RetigradeError, match="another grader has still to read it"):
        letter(station, visit)
    read(station, "P1_right.png", "B", 0)
    assert read(station, "P1_left.png", "B", 1).review.label == 2  # the graver stands meanwhile
    assert outcomes(station)[0] == ("P1", "arbitration")
    assert exported(station, tmp_path)["P1_left.png"]["fit_for_validation"] == "false"
    read(station, "P1_left.png", "C", 1)
    assert "do not need a referral" in (text := letter(station, visit))
    assert "reviewed by A, B, C" in text
    with pytest.raises(RetigradeError, match="C has settled"):
        read(station, "P1_left.png", "A", 2)
    rows = exported(station, tmp_path)
    columns = ("grade", "first_label", "second_label", "arbiter_label", "fit_for_validation")
    assert [rows["P1_left.png"][name] for name in columns] == ["1", "2", "1", "1", "true"]
    assert [rows["P1_right.png"][name] for name in columns] == ["0", "0", "0", "", "true"]
    assert [rows["clear_left.png"][name] for name in columns] == ["0", "", "", "", "false"]


def test_an_overruled_referral_is_read_again_and_an_urgent_one_does_not_wait(open_station, folder):
    photograph(folder, "P1_left.png", grade=4)
    station = open_station(second_reading=0)
    read(station, "P1_left.png", "A", 0)
    assert outcomes(station) == [("P1", "second")]
    read(station, "P1_left.png", "B", 3)
    (visit,) = listed(station, "open")
    assert (visit["outcome"], "urgently" in letter(station, visit)) == ("arbitration", True)


def test_a_label_is_not_fit_if_the_second_grader_had_seen_the_answer(
    open_station, folder, tmp_path
):
    for name in ("early", "swayed", "noted"):
        photograph(folder, f"{name}_left.png")
    station = open_station(second_reading=1)
    station.note_access(Caller("B", "account"), "visit", by_name(station)["early_left.png"].visit)
    for name, labels in {"early": [0], "swayed": [1, 0], "noted": [0, 0]}.items():
        first = read(station, f"{name}_left.png", "A", 0)
        station.note_access(Caller("B", "account"), "visit", first.visit)
        for label in labels:
            read(station, first.name, "B", label)
    assert listed(station, "open") == []
    rows = exported(station, tmp_path)
    assert [name for name in rows if rows[name]["fit_for_validation"] == "true"] == [
        "noted_left.png"
    ]
    assert {row["second_drawn"] for row in rows.values()} == {"true"}


def test_the_share_is_drawn_by_visit_and_a_lone_grader_can_end_it(
    open_station, folder, monkeypatch
):
    seeded = random.Random(0)
    monkeypatch.setattr(random, "SystemRandom", lambda: seeded)
    for i in range(80):
        black(folder, f"P{i // 2}_{'LR'[i % 2]}.png")
    confirm_all(station := open_station(second_reading=0.25))
    assert len({(each.patient, each.second_reading) for each in settle(station)}) == 40
    awaited = listed(station := open_station(), "open")
    assert 4 <= len(awaited) <= 17  # 98% of binomial(40, 0.25)
    for each in settle(station):
        if each.second_reading == "drawn":
            say(station, each)
    assert listed(station, "open") == []


def test_a_second_reader_learns_nothing_of_the_first_reading(serve, folder):
    photograph(folder, "clear_left.png")
    photograph(folder, "ill_left.png", grade=4)
    client = serve(second_reading=1)
    for row in visits(client, 2):
        review(client, items(client, row)["left"], note=row["outcome"])
    assert [row["outcome"] for row in visits(client, grader="A")].count("urgent") == 1
    assert visits(client, outcome="urgent") == []
    client.headers["Retigrade-Grader"] = "B"
    rows = visits(client)
    told = [str([row, client.get(f"/review/visits/{row['id']}").json()]) for row in rows]
    of_the_file = r"\d{4}-\d\d-\d\dT[\d:+]+|'(clear|ill)|'(id|revision)': \d+"
    assert len({re.sub(of_the_file, "", text) for text in told}) == 1
    item = items(client, rows[0])["left"]
    for route in ("picture?evidence=true", "layers"):
        assert client.get(f"/review/photographs/{item['id']}/{route}").status_code == 403
    assert review(client, item, grader="B").status_code == 403
    assert client.post("/review/next", json={}).json()["id"] == rows[0]["id"]
    assert client.post("/review/next", json={}, headers={"Retigrade-Grader": "A"}).json() == {
        "id": None
    }


def test_a_risk_of_oedema_of_two_refers_and_reaches_the_export(open_station, folder, tmp_path):
    patient(folder, "P1")
    confirm_all(station := open_station())
    for risk, outcome in ((0, "no_refer"), (1, "no_refer"), (None, "no_refer"), (2, "refer")):
        read(station, "P1_left.png", "A", 1, oedema=risk)
        assert outcomes(station) == [("P1", outcome)]
    assert "Mild non-proliferative retinopathy, but other" in letter(station, *listed(station))
    rows = exported(station, tmp_path)
    assert [rows[f"P1_{side}.png"]["oedema_risk"] for side in ("left", "right")] == ["2", ""]
    assert say(station, by_name(station)["P1_left.png"], oedema=2).review.decision == "refer"


def test_what_is_set_aside_counts_nowhere_and_holds_nobody(open_station, folder, tmp_path):
    patient(folder, "P1")
    (folder / "P2_left.png").write_bytes((folder / "P1_left.png").read_bytes())
    confirm_all(station := open_station())
    assert [visit["held"] for visit in listed(station)] == [True, True]
    mistaken = set_aside(station, by_name(station)["P2_left.png"], "exported twice")
    station = open_station()
    assert outcomes(station) == [("P1", "no_refer")]
    assert set(exported(station, tmp_path)) == {"P1_left.png", "P1_right.png"}
    with pytest.raises(RetigradeError, match="Restore it first"):
        say(station, mistaken)
    set_aside(station, mistaken, None)
    assert outcomes(station) == [("P1", "incomplete"), ("P2", "incomplete")]


def test_a_picture_that_was_set_aside_counts_under_its_right_name(open_station, folder):
    file, station = photograph(folder, "P1_left.png", grade=4), open_station()
    with pytest.raises(RetigradeError, match="refers this photograph"):
        set_aside(station, *settle(station), "of P2")
    set_aside(station, *settle(station), "of P2", despite_referral=True)
    file.rename(folder / "P2_left.png")
    assert outcomes(station) == [("P2", "urgent")]


def test_a_retake_is_owed_until_the_patient_has_come_again(open_station, folder):
    def owed():
        confirm_all(station)
        with station.record.reading() as record:
            return [visit["date"] for visit in worklist(record, Search(state="owed"))["visits"]]

    photograph(folder, "P1_right.png", day="2024-03-03")
    station = open_station()
    assert owed() == ["2024-03-03"]
    patient(folder / "later", "P1", day="2025-03-03")
    assert owed() == []


def test_a_received_photograph_may_be_read_blind(open_station, tmp_path):
    station = open_station(sample=1)
    entry = station.receive(dicom(tmp_path, "P2_left.dcm", 1, PatientID="P1"))
    assert (entry.patient, entry.eye, entry.blinded) == ("P1", None, True)
    with station.record.reading() as record:
        assert record.visits_changed_since(0) == [entry.visit]
        assert record.visits_changed_since(entry.revision) == []


def test_the_recall_follows_the_worse_eye(open_station, folder, tmp_path):
    patient(folder, "P1", day="2025-12-03")
    confirm_all(station := open_station())
    for label, words in ((0, "due in 24 months, in 2027-12"), (1, "due in 6 months, in 2026-06")):
        read(station, "P1_left.png", "A", label)
        assert words in letter(station, *listed(station), recall=(24, 6))
    assert "due in" not in letter(station, *listed(station))
    (template := tmp_path / "letter.txt").write_text("[{{ columns['Address'] }}]")
    assert letter(station, *listed(station), template) == "[]"
    read(station, "P1_left.png", "A", 2)
    assert "due in" not in letter(station, *listed(station), recall=(24, 6))
