"""In Chromium: retakes, returning patients, lesions, accounts, second reading and letters."""

from datetime import date, timedelta

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from review.pages import DROP, TABLET, click, eye, open_first, press, saved, see
from review.stations import PASSWORD, black, items, patient, photograph, review, visits
from synthetic import save, write_csv

import retigrade
from retigrade.review import Settings
from retigrade.review.accounts import Accounts


def test_an_owed_retake_has_a_list_and_appears_in_front(serve, open_page, folder):
    photograph(folder, "P1_right.png", day="2025-03-03")
    black(folder, "P1_left.png", day="2025-03-03")
    (visit,) = visits(client := serve(), 2)
    for item in items(client, visit).values():
        review(client, item)
    page = open_page(client)
    expect(page.locator("[name=owed] strong")).to_have_text("1")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    page.locator("[name=owed]").click()
    open_first(page)
    photograph(folder, "again/P1_left.png", day="2025-03-10")
    see(page, "again/P1_left.png")
    press(page, "l")
    expect(page.get_by_role("alert")).to_contain_text("No letter yet")
    assert len(page.context.pages) == 1
    assert "json" not in client.get(f"/review/visits/{visit['id']}/letter").headers["Content-Type"]
    press(page, "c")
    expect(page.locator(".title .badge")).to_have_text("No referral")
    expect(page.locator(".active .standing")).to_have_text("Saved")
    page.reload()
    expect(eye(page, "left").locator(".file")).to_have_text("again/P1_left.png")
    press(page, "w")
    expect(page.locator("[name=owed] strong")).to_have_text("0")


def test_a_returning_patients_earlier_eye_is_beside_the_new_one(serve, open_page, folder):
    patient(folder / "then", "P1", day="2024-03-03")
    (earlier,) = visits(client := serve(), 2)
    for side, item in items(client, earlier).items():
        review(client, item, "override", label=1, note=f"one dot, {side}")
    patient(folder, "P1", day="2025-03-03")
    visits(client, 4)
    open_first(page := open_page(client))
    right = eye(page, "right")
    expect(right.locator(".earlier")).to_contain_text("2024-03-03No referralGraded: 1 · Mild")
    expect(right.locator(".earlier q")).to_have_text("one dot, right")
    expect(right.locator(".inset img")).to_be_in_viewport()
    press(page, "t", "x", "Escape", "p")
    expect(right.locator(".caption")).to_have_text(["", "Earlier: 2024-03-03"])
    expect(right.get_by_alt_text("then/P1_right.png")).to_be_in_viewport()
    page.get_by_role("link", name="2024-03-03").click()
    click(page, "Stay and choose a grade")
    expect(right.get_by_label("Note")).to_have_value("x")


def test_a_mistaken_photograph_is_set_aside_and_restored(serve, open_page, folder, tmp_path):
    patient(folder, "P1")
    visits(client := serve(), 2)
    photograph(folder, "mistake/P1_right.png", grade=4)
    visits(client, 3)
    open_first(page := open_page(client))
    see(page, "mistake/P1_right.png")
    press(page, "s")
    page.get_by_label("Reason").fill("Another patient's")
    press(page, "Enter")
    expect(page.get_by_role("dialog")).to_contain_text("refers this photograph")
    click(page, "Set it aside all the same")
    expect(page.locator(".title .badge")).to_have_text("No referral")
    expect(page.locator(".below")).to_contain_text("Another patient's")

    Image.open(folder / "P1_left.png").save(copy := tmp_path / "copy.jpg", quality=95)
    page.evaluate(DROP, ["P1_left.png", list((folder / "P1_left.png").read_bytes())])
    expect(page.get_by_role("status")).to_contain_text("1 was on record already")
    page.evaluate(DROP, ["P1_left.jpg", list(copy.read_bytes())])
    expect(page.get_by_role("alert")).to_contain_text("set aside (a copy of P1_left.png)")
    assert client.get("/review/assurance").json()["total"]["photographs"] == 2

    press(page, "w")
    page.get_by_role("link", name="Photographs set aside").click()
    page.get_by_role("row", name="mistake").get_by_role("button", name="Restore").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert visits(client)[0]["outcome"] == "urgent"


def test_what_needs_attention_is_named_in_full_until_it_is_mended(serve, open_page, folder):
    for i in range(25):
        (folder / f"notes{i:02}.txt").write_text("no picture")
    photograph(folder, "P1_left.png")
    photograph(folder, "IMG1.png")
    page = open_page(serve(max_upload=100_000))
    notices = page.get_by_role("region", name="Needs attention")
    for name, size in (("junk.jpg", 4), ("huge.jpg", 200_000)):
        page.evaluate(f"({DROP})(['{name}', new Array({size}).fill(1)])")
        expect(page.get_by_role("alert")).to_contain_text(name)
    page.reload()
    expect(notices.locator("summary")).to_have_text(
        [
            "These files are no pictures, and were skipped (25)",
            "These files were refused (2)",
            "These photographs have no patient (1)",
        ]
    )
    notices.get_by_text("no pictures").click()
    click(page, "Show more (5 left)")
    expect(notices.get_by_text("notes24.txt")).to_have_count(1)
    click(page, "Dismiss 25 lines")
    notices.get_by_text("were refused").click()
    click(page, "Dismiss 2 lines")
    notices.get_by_text("have no patient").click()
    expect(notices.locator("li")).to_have_text("IMG1.png: its name does not fit --pattern")
    notices.get_by_role("link").click()
    see(page, "IMG1.png")
    press(page, "i")
    page.get_by_role("textbox", name="Patient").fill("P2")
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("P2")
    press(page, "w")
    expect(page.locator("tbody a")).to_have_count(2)
    expect(notices).to_have_count(0)


def test_layers_lie_on_the_lesions_and_oedema_stands_until_it_is_unticked(
    serve, open_page, model, colours, folder
):
    from colour_lesions import DISC, FAR, FOVEA, NEAR, draw

    save(folder / "P1_right.png", draw(exudates=[NEAR, FAR]))
    (visit,) = visits(client := serve(*retigrade.grading.load_all([model, colours], gate=False)), 1)
    open_first(page := open_page(client))
    expect(page.locator(".why")).to_contain_text("2 hard exudates")
    press(page, "m", "+")
    expect(page.locator(".layers .hard_exudates polygon")).to_have_count(2)
    frame = page.locator(".stage img").bounding_box()
    size = np.array([800, 600]) * min(frame["width"] / 800, frame["height"] / 600)

    def centre(box):
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    shapes = page.locator(".layers :is(polygon, circle)").all()
    drawn = [(centre(each.bounding_box()) - centre(frame)) / size + 0.5 for each in shapes]
    by_height = sorted(drawn, key=lambda point: point[1])
    assert np.array(by_height) == pytest.approx(np.array([FAR, NEAR, DISC, FOVEA]), abs=0.01)
    page.get_by_label("Hard exudates 2").uncheck()
    expect(page.locator(".layers polygon")).to_have_count(0)

    press(page, "0", "o", "o", "Enter")
    expect(page.locator(".reviewed")).to_contain_text("ReferGraded: 0 · None, oedema 1")
    page.get_by_label("Keep this referral").uncheck()
    press(page, "Enter")
    expect(page.locator(".reviewed .badge")).to_have_text("No referral")
    page.get_by_role("group", name="Risk of oedema").get_by_role("button", name="2").click()
    press(page, "Enter")
    expect(page.locator(".reviewed .badge")).to_have_text("Refer")
    assert items(client, visit)["right"]["review"]["reason"].endswith("of the fovea (grader)")


def test_graders_sign_in_and_a_disagreement_goes_to_a_third(serve, open_page, folder):
    accounts = Accounts(Settings(path=folder).record_folder)
    for name in ("Åsa", "B", "C"):
        accounts.add(name, PASSWORD)
    photograph(folder, "MRN4711_left.png")
    page = open_page(serve(second_reading=0), name=None, **TABLET)

    def sign_in(name, password=PASSWORD):
        page.get_by_label("Name", exact=True).fill(name)
        page.get_by_label("Password").fill(password)
        press(page, "Enter")

    sign_in("åsa", "not the password")
    expect(page.get_by_role("dialog")).to_contain_text("That is not the name and password")
    sign_in("åsa")
    open_first(page)
    press(page, "2")
    page.context.clear_cookies()  # as when the session expires
    expect(page.get_by_label("Password")).to_be_visible()
    assert "MRN4711" not in page.content()
    sign_in("Åsa")
    expect(page.locator(".standing")).to_have_text("Not saved")
    click(page, "Save grade")
    expect(page.locator(".standing")).to_have_text("Awaits a second grader")
    press(page, "n")
    expect(page.get_by_role("status")).to_contain_text("No further visit")

    for name, label, stage, shown in (
        ("B", "0", "Second reading", 0),
        ("C", "1", "Arbitration", 2),
    ):
        press(page, "g")
        sign_in(name)
        expect(page.locator("tbody .badge")).to_have_text(stage)
        press(page, "n")
        see(page, "MRN4711_left.png")
        expect(page.locator(".reviewed")).to_have_count(shown)
        assert page.locator("meter, [data-key=c]").count() == 0
        press(page, label, "Enter")
        expect(page.locator(".reviewed").last).to_contain_text(f"Graded blind: {label}")
    expect(page.locator(".reviewed .figures")).to_contain_text(["Åsa", "B", "C"])
    expect(page.locator(".title .badge")).to_have_text("Incomplete")


def test_the_roster_reaches_the_list_and_letters_print_in_one_batch(
    serve, open_page, folder, tmp_path
):
    today, yesterday = (str(date.today() - timedelta(days)) for days in (0, 1))
    rows = [("Patient ID", "Date", "Name", "Date of birth", "Doctor")]
    rows += [(f"P{i}", today, f"<b>Name {i}", "1950-01-31", "Dr D") for i in (1, 2, 3)]
    roster = write_csv(tmp_path / "day.csv", [*rows, ("P4", yesterday, "Name 4", "", "")])
    for name in ("P1", "P2"):
        patient(folder, name, day=today)
    for visit in visits(client := serve(roster=roster, recall=(12,)), 4):
        for item in items(client, visit).values():
            review(client, item)
    page = open_page(client)
    page.get_by_label("Show").select_option("letters")
    page.get_by_label("Search").fill("name 2")
    expect(page.locator("tbody th")).to_have_text(["P2<b>Name 2, born 1950-01-31 · Dr D"])
    page.get_by_label("Search").fill("")
    with page.expect_popup() as batch:
        click(page, "Print letters")
    expect(batch.value.get_by_text("due in 12 months")).to_have_count(2)
    expect(batch.value.get_by_text("<b>Name 2 (P2)")).to_be_visible()
    assert batch.value.pdf().count(b"/Type /Page\n") == 2
    click(page, "Mark as printed")
    expect(page.get_by_text("No visit matches")).to_be_visible()
    review(client, items(client, visits(client, text="P2")[0])["left"], "override", label=2)
    expect(page.locator("tbody a")).to_have_text(["P2"])
    assert saved(client, "P1")["left"]["label"] == 0

    page.get_by_role("link", name="Appointments").click()
    expect(page.get_by_role("row", name="P4")).to_contain_text("Did not come")
    expect(page.get_by_role("row", name="P3")).to_contain_text("Not here yet")
    expect(page.locator("tbody tr")).to_have_count(2)
