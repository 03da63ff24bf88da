import json
import re
import shutil
from copy import copy
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from review.stations import (
    PATTERN,
    confirm_all,
    items,
    letter,
    listed,
    patient,
    photograph,
    review,
    say,
    settle,
    upload,
    visits,
)
from synthetic import DEMO, dicom_of, draw_retina, read_csv, save

import retigrade
from retigrade import RetigradeError
from retigrade.grading import Verdict

BLACK = np.zeros((64, 64, 3), np.uint8)


def picture(client, item, **view):
    return client.get(f"/review/photographs/{item['id']}/picture", params=view)


def pixels(response):
    return np.asarray(Image.open(BytesIO(response.content)))


def test_the_worklist_is_the_commands_list_of_patients(serve, cli, model, folder, tmp_path):
    patient(folder, "clear")
    patient(folder, "ill", left=4)
    patient(folder, "dark")
    save(folder / "dark_left.png", BLACK)
    photograph(folder, "ÉLODIE%_left.png", day="2020-09-13")
    output = ("--pattern", PATTERN, "--by", "patient", "-o", tmp_path / "list.csv")
    cli("grade", folder, "--model", model, "--no-gate", *output)
    client = serve()
    rows = visits(client, 7)
    assert [v["patient"] for v in rows] == [row["patient"] for row in read_csv(output[-1])]
    assert [v["outcome"] for v in rows] == ["urgent", "retake", "incomplete", "no_refer"]

    def found(**search):
        return [visit["patient"] for visit in visits(client, **search)]

    assert found(text="élo") == found(text="%") == found(until="2021-01-01") == ["ÉLODIE%"]
    assert found(text="' OR 1 --") == found(state="done") == []
    assert found(outcome="retake") == found(offset=1, limit=1) == ["dark"]
    pages = ({}, {"limit": 3}, {"offset": 3}, {"offset": 9})
    assert {client.get("/review/visits", params=page).json()["total"] for page in pages} == {4}
    assert found(since="2021-01-01") == ["ill", "dark", "clear"]
    for item in items(client, rows[3]).values():
        review(client, item, "override", label=2)
    assert (found(outcome="refer", state="done"), len(found(state="open"))) == (["clear"], 3)


def test_a_verdict_gives_the_decision_of_the_scale(serve, folder):
    patient(folder, "P1")
    client = serve()
    (visit,) = visits(client, 2)
    for verdict, outcome in (
        *(({"label": g}, o) for g, o in enumerate(["no_refer"] * 2 + ["refer"] + ["urgent"] * 2)),
        ({"label": 1, "refer": "routine"}, "refer"),
        ({"action": "retake"}, "retake"),
        ({"action": "retake", "refer": "urgent"}, "urgent"),
        ({"action": "confirm"}, "no_refer"),
    ):
        saved = review(client, items(client, visit)["left"], **{"action": "override"} | verdict)
        assert saved.json()["outcome"] == outcome
    item = items(client, visit)["left"]
    for verdict in ({"label": 5}, {"label": True}, {}, {"label": 1, "grader": " "}):
        assert review(client, item, "override", **verdict).status_code == 422
    assert review(client, item | {"id": 99}).status_code == 404
    assert review(client, item | {"id": 10**30}).status_code == 422


def test_a_poor_photograph_that_shows_disease_is_confirmed_as_a_referral(serve, grader, folder):
    gated = copy(grader)
    poor = Verdict("ungradable", 0.1, "it is blurred")
    gated.findings = lambda _, *seen: grader.findings(poor, *seen)
    photograph(folder, "P1_left.png", grade=4)
    client = serve(gated)
    saved = review(client, items(client, visits(client, 1)[0])["left"]).json()
    assert saved["eyes"] == {"left": {"label": None, "outcome": "urgent"}}


def test_the_gates_refusals_reach_the_grader_who_may_overrule_them(serve, model, folder, demo):
    strict = retigrade.load(model, min_quality=1)
    (folder / "P1_right.jpg").write_bytes(DEMO.read_bytes())
    save(folder / "P1_left.jpg", demo[..., 1])
    client = serve(strict, sample=1)
    assert client.get("/v1/model").json()["gate"]["min_quality"] == 1
    (visit,) = visits(client, 2)
    seen = items(client, visit)
    for eye, status in {"right": "ungradable", "left": "not_fundus"}.items():
        file, item = folder / f"P1_{eye}.jpg", seen[eye]
        row = strict.grade(file)[0].as_row()
        assert upload(client, row["path"], file.read_bytes()).json() == row
        assert (item["status"], item["reason"]) == (status, row["reason"])
        assert (item["quality"], item["answer"]["label"]) == (row["quality"], None)
        assert picture(client, item).status_code == 200
    review(client, seen["right"], "override", label=0)
    saved = review(client, seen["left"]).json()
    assert (saved["outcome"], saved["eyes"]["right"]["outcome"]) == ("retake", "no_refer")


def test_rates_by_month_and_camera_equal_a_count_on_paper(serve, folder):
    taken = [
        ("0105", "A", 0),
        ("0106", "A", 0),
        ("0107", "A", 4),
        ("0107", "B", 4),
        ("0201", "A", 0),
    ]
    for i, (day, camera, grade) in enumerate(taken):
        tags = {"PatientID": f"P{i}", "StudyDate": f"2025{day}", "Manufacturer": camera}
        dicom_of(draw_retina(i, grade), **tags).save_as(folder / f"{i}", enforce_file_format=True)
    client = serve()
    seen = {visit["patient"]: items(client, visit)[None] for visit in visits(client, 5)}
    review(client, seen["P0"], "override", label=1)
    review(client, seen["P1"], "retake")
    review(client, seen["P2"])
    rows = client.get("/review/assurance").json()["rows"]
    # Photographs, referred, retakes; reviewed, same decision; both labelled, same label; blind.
    assert [tuple(row.values())[:11] for row in rows] == [
        ("2025-02", "A", 1, 0, 0, 0, 0, 0, 0, 0, 0),
        ("2025-01", "A", 3, 1, 1, 3, 2, 2, 1, 0, 0),
        ("2025-01", "B", 1, 1, 0, 0, 0, 0, 0, 0, 0),
    ]


def test_pictures_keep_every_pixel(serve, grader, folder):
    marking, heat = copy(grader), np.zeros((110, 140), np.uint8)
    heat[40:60, 80:100] = 255
    marking.evidence_map = lambda file: heat
    drawn = draw_retina(grade=4, shape=(1100, 1400))
    save(folder / "P1_left.tif", drawn)
    jpeg = photograph(folder, "P1_right.jpg")
    client = serve(marking)
    seen = items(client, visits(client, 2)[0])
    assert picture(client, seen["right"]).content == jpeg.read_bytes()
    assert np.array_equal(pixels(picture(client, seen["left"])), drawn)
    assert np.array_equal(pixels(picture(client, seen["left"], red_free=True)), drawn[..., 1])
    tint = np.abs(pixels(picture(client, seen["left"], evidence=True)).astype(int) - drawn)
    assert tint[400:600, 400:600].mean() < 5 < tint[400:600, 800:1000].mean()


def test_a_letter_needs_every_review_and_keeps_names_as_text(serve, folder):
    patient(folder, "<script>")
    client = serve()
    (visit,) = visits(client, 2)
    seen, route = items(client, visit), f"/review/visits/{visit['id']}/letter"
    review(client, seen["right"], "override", "<b>", label=3)
    assert client.get(route).status_code == 409
    review(client, seen["left"], "retake")
    text = " ".join(client.get(route).text.split())
    assert "specialist urgently" in text
    assert "Right eye<td>Severe non-proliferative retinopathy" in text
    assert "Left eye<td>The photograph could not be graded" in text
    assert "&lt;script&gt;" in text
    assert not re.search("<script>|<b>", text)


def test_a_programmes_template_is_escaped_and_sandboxed(open_station, folder, tmp_path):
    def letters(text):
        (tmp_path / "letter.txt").write_text(text, "utf-8")
        return letter(station, *listed(station), tmp_path / "letter.txt")

    photograph(folder, "<i>_left.png")
    station = open_station()
    say(station, *settle(station))
    written = letters("Grüß {{ patient }}: {{ left.label if left }}, {{ outcome }}")
    assert written == "Grüß &lt;i&gt;: 0, incomplete"
    for text in ("{{ patient.__class__.__mro__ }}", "{% include 'other' %}", "{% if %}"):
        with pytest.raises(RetigradeError, match=r"letter\.txt"):
            letters(text)


def test_another_models_referral_goes_only_when_it_is_overruled(serve, grader, second, folder):
    patient(folder, "P1")
    client = serve(grader, second)
    (visit,) = visits(client, 2)
    answer = items(client, visit)["left"]["answer"]
    assert (visit["outcome"], answer["label"], answer["decision"]) == ("refer", 0, "refer")
    assert answer["other_referral"] == answer["others"][0]["reason"] == "glaucoma (second)"
    review(client, items(client, visit)["right"], "override", label=0, overrule=True)
    for verdict, outcome in (
        ({"action": "override", "label": 0, "overrule": True}, "no_refer"),
        ({"action": "override", "label": 0}, "refer"),
        ({"action": "retake"}, "refer"),
        ({"action": "retake", "overrule": True}, "retake"),
        ({"action": "confirm"}, "refer"),
    ):
        saved = review(client, items(client, visit)["left"], **verdict).json()
        assert saved["outcome"] == outcome
    assert saved["reason"] == "left eye: glaucoma (second)"
    text = " ".join(client.get(f"/review/visits/{visit['id']}/letter").text.split())
    assert "Left eye<td>No retinopathy, but other changes <strong>(referred)" in text
    assert review(client, items(client, visit)["left"], overrule=True).status_code == 422


@pytest.mark.parametrize("threshold", [0.000001, 0.999999])
def test_grade_decision_and_letter_agree_at_any_threshold(
    open_station, model, folder, tmp_path, threshold
):
    calibrated = shutil.copytree(model, tmp_path / "calibrated")
    described = json.loads((calibrated / "model.json").read_text())
    described["thresholds"] |= {"refer": threshold, "urgent": 0.999999}
    (calibrated / "model.json").write_text(json.dumps(described))
    for grade in range(5):
        patient(folder, f"P{grade}", grade, grade)
    confirm_all(station := open_station(retigrade.load(calibrated, gate=False)))
    for visit in listed(station):
        worst, text = max(eye["label"] for eye in visit["eyes"].values()), letter(station, visit)
        assert visit["outcome"] == ["no_refer", "no_refer", "refer", "urgent", "urgent"][worst]
        assert ("do not need a referral" in text) == (worst < 2)
