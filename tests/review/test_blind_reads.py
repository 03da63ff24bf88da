import random
import re
from collections import Counter

import pytest
from PIL import Image
from review.stations import (
    black,
    by_name,
    items,
    listed,
    patient,
    photograph,
    read_export,
    review,
    say,
    settle,
    upload,
    visits,
)

from retigrade.review.assurance import assurance
from retigrade.review.export import export_labels
from retigrade.review.views import visit_view

_OF_THE_FILE = r"\d{4}-\d\d-\d\dT[\d:+]+|clear|ill|'(id|revision)': \d+"


def test_a_referral_and_a_negative_look_the_same_until_they_are_read(serve, folder):
    photograph(folder, "clear_left.png")
    photograph(folder, "ill_left.png", grade=4)
    client = serve(sample=1)
    rows = visits(client, 2)
    assert [row["outcome"] for row in rows] == ["blinded"] * 2
    assert visits(client, outcome="no_refer") == visits(client, outcome="urgent") == []
    told = [str([row, client.get(f"/review/visits/{row['id']}").json()]) for row in rows]
    assert len({re.sub(_OF_THE_FILE, "", text) for text in told}) == 1
    total = client.get("/review/assurance").json()["total"]
    assert {name for name, count in total.items() if count} == {"photographs"}
    assert not re.search(",(no_)?refer,", client.get("/v1/labels?unreviewed=true").text)
    for row in rows:
        hidden = items(client, row)["left"]
        picture = f"/review/photographs/{hidden['id']}/picture"
        assert client.get(picture).status_code == 200
        assert client.get(picture, params={"evidence": True}).status_code == 403
        assert review(client, hidden).status_code == 403
        assert client.get(f"/review/visits/{row['id']}/letter").status_code == 409
        (read,) = review(client, hidden, "override", label=2).json()["items"]
        assert read["review"]["blinded"]
        assert read["answer"]["urgent"] == (row["patient"] == "ill")


def test_the_other_eye_shows_what_is_not_withheld(open_station, folder):
    photograph(folder, "P1_left.png", grade=4)
    black(folder, "P1_right.png")
    patient(folder, "P2", left=4)
    station = open_station(sample=1)
    say(station, by_name(station)["P2_right.png"], "override", label=2)
    rows = {visit["patient"]: visit for visit in listed(station)}
    assert (rows["P1"]["outcome"], rows["P1"]["eyes"]["right"]["outcome"]) == ("blinded", "retake")
    assert rows["P2"]["outcome"] == "refer"
    assert rows["P2"]["p_refer"] < 0.5
    assert not any("left eye" in row["reason"] for row in rows.values())


def test_a_blinded_urgent_visit_stands_with_the_urgent_ones_and_not_alone(open_station, folder):
    photograph(folder, "routine_left.png")
    station = open_station()
    say(station, *settle(station), "override", label=2)
    for i in range(40):
        photograph(folder, f"P{i}_left.png")
    settle(station := open_station(sample=1))
    photograph(folder, "ill_left.png", grade=4)
    order = [visit["patient"] for visit in listed(station)]
    ahead = order[: order.index("routine")]
    assert "ill" in ahead
    assert 2 <= len(ahead) <= 12  # and one in ten of the forty


@pytest.mark.parametrize("dropped", [False, True])
def test_a_copy_is_withheld_too_and_read_blind_only_once(open_station, folder, tmp_path, dropped):
    original = photograph(folder, "P1_left.png", grade=4)
    settle(open_station(sample=1))
    station = open_station(sample=0)
    copy = (tmp_path if dropped else folder) / "other.jpg"
    Image.open(original).save(copy, quality=95)
    if dropped:
        station.drop(copy)
    first, second = settle(station)
    with station.record.reading() as record:
        assert visit_view(record, second.visit)["items"][0]["answer"] is None
    assert say(station, second, "override", label=3).review.blinded
    assert not say(station, first, "override", label=3).review.blinded


def test_a_dropped_file_does_not_show_the_answer_to_its_own_photograph(serve, folder):
    content = photograph(folder, "P1_left.png").read_bytes()
    visits(client := serve(sample=1), 1)
    for name in ("a.png", "P1_left.png", "P2_right.png"):
        (item,) = upload(client, name, content, "/review/photographs").json()["items"]
        assert (item["answer"], item["reason"]) == (None, None)


def test_the_sample_is_drawn_by_visit_at_the_share_asked(open_station, folder, monkeypatch):
    seeded = random.Random(0)
    monkeypatch.setattr(random, "SystemRandom", lambda: seeded)
    for i in range(120):
        black(folder, f"P{i // 2}_{'LR'[i % 2]}.png")
    drawn = {(each.patient, each.sampled) for each in settle(open_station(sample=0.25))}
    assert len(drawn) == 60
    assert 7 <= sum(sampled for _, sampled in drawn) <= 23  # 99% of binomial(60, 0.25)


def test_the_export_reproduces_the_rates(open_station, folder, tmp_path):
    grades = {"missed": 0, "agreed": 0, "poor": 0, "needless": 4, "ill": 4, "unread": 4}
    for name, grade in grades.items():
        photograph(folder, f"{name}_left.png", grade)
    black(folder, "dark_left.png")
    station = open_station(sample=1)
    seen = {each.patient: each for each in settle(station)}
    # To give way to the model afterwards does not undo the miss.
    say(station, say(station, seen["missed"], "override", "B", label=2))
    say(station, seen["poor"], "retake")
    for name, label in {"agreed": 0, "needless": 1, "ill": 4}.items():
        say(station, seen[name], "override", label=label)
    with station.record.reading() as record:
        total = assurance(record)["total"]
    on_paper = {"read_blind": 2, "referred_blind": 1, "ungradable_blind": 1, "decided": 6}
    on_paper |= {"referrals_read_blind": 2, "cleared_blind": 1, "referred": 1, "retakes": 2}
    assert on_paper.items() <= total.items()

    export_labels(station, tmp_path / "all.csv", unreviewed=True)
    rows = read_export(tmp_path / "all.csv")
    standing = Counter(row["decision"] or row["model_decision"] for row in rows)
    blind = Counter((r["model_decision"], r["blind_decision"]) for r in rows if r["blind_label"])
    labelled = [row for row in rows if row["grade"] and row["model_label"]]
    assert total == {
        "photographs": len(rows),
        "decided": len(rows) - standing[""],
        "referred": standing["refer"],
        "retakes": standing["retake"],
        "reviewed": sum(bool(row["grader"]) for row in rows),
        "same_decision": sum(r["decision"] == r["model_decision"] != "" for r in rows),
        "both_labelled": len(labelled),
        "same_label": sum(row["grade"] == row["model_label"] for row in labelled),
        "read_blind": blind["no_refer", "refer"] + blind["no_refer", "no_refer"],
        "referred_blind": blind["no_refer", "refer"],
        "referrals_read_blind": blind["refer", "refer"] + blind["refer", "no_refer"],
        "cleared_blind": blind["refer", "no_refer"],
        "ungradable_blind": sum(row["blind_decision"] == "retake" for row in rows),
    }
    (missed,) = (row for row in rows if row["patient"] == "missed")
    assert (missed["grade"], missed["blind_label"], missed["blind_grader"]) == ("0", "2", "B")
