"""The page, in Chromium."""

import json

import numpy as np
from PIL import ExifTags, Image
from playwright.sync_api import expect
from review.pages import DROP, TABLET, open_first, press, see
from review.stations import (
    TOKEN,
    items,
    patient,
    photograph,
    read_export,
    until,
    upload,
    visits,
)
from synthetic import DEMO, draw_retina, save

import retigrade

MARKUP = "<script><img src=x onerror=boom()>"


def test_drop_review_export_evaluate(serve, open_page, cli, model, tmp_path):
    page = open_page(serve(), name=None)
    page.on("filechooser", lambda _: None)  # listening takes effect late, and a key could outrun it
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    expect(page.get_by_text("not a medical device")).to_have_count(1)
    page.evaluate(DROP, ["junk.jpg", list(b"junk")])
    expect(page.get_by_role("alert")).to_contain_text("junk.jpg: Not added")

    content = photograph(tmp_path, "ill.png", grade=4).read_bytes()
    page.evaluate(DROP, ["P1_right.png", list(content)])
    expect(page.locator(".title")).to_contain_text("P1Urgent")
    see(page, "P1_right.png")
    press(page, "c")
    page.get_by_label("Your name").fill("Grader A")
    press(page, "Enter")
    expect(page.locator(".reviewed")).to_contain_text("Confirmed")
    with page.expect_file_chooser() as picker:
        press(page, "a")
    picker.value.set_files(photograph(tmp_path, "P1_left.png"))
    see(page, "P1_left.png")
    press(page, "1", "Enter")
    expect(page.get_by_role("button", name="Next visit")).to_be_focused()

    press(page, "q")
    expect(page.locator(".tiles .card", has_text="Same grade")).to_contain_text("50%1 of 2")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export reviews as CSV").press("Enter")
    download.value.save_as(table := tmp_path / "downloads" / download.value.suggested_filename)
    assert [(row["eye"], row["action"], row["grader"]) for row in read_export(table)] == [
        ("right", "confirm", "Grader A"),
        ("left", "override", "Grader A"),
    ]
    evaluated = cli("evaluate", table, "--model", model, "--no-gate", "-o", tmp_path / "report")
    assert evaluated.status == 0, evaluated.err
    assert (
        json.loads((tmp_path / "report" / "metrics.json").read_text())["accuracy"]["value"] == 0.5
    )


def test_a_patient_named_script_stays_text(serve, open_page, folder):
    photograph(folder, f"{MARKUP}_left.png")
    (folder / MARKUP).write_bytes(b"clutter")
    page = open_page(serve(), name=MARKUP)
    expect(page.locator("tbody a")).to_have_text(MARKUP)
    expect(page.locator(".notices")).to_contain_text(MARKUP)
    open_first(page)
    press(page, "t")
    page.keyboard.type(MARKUP)  # none of its letters may act as a key
    press(page, "Escape", "c")
    expect(page.locator(".reviewed")).to_contain_text(MARKUP)
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".below small", has_text=MARKUP)).to_have_count(2)
    assert page.locator("body script, img[src=x]").count() == 0
    with page.expect_popup() as letter:
        press(page, "l")
    expect(letter.value.locator("td").first).to_have_text(MARKUP)
    assert letter.value.locator("script, img").count() == 0


def test_the_viewer_turns_zooms_pans_and_changes_its_view(serve, open_page, folder):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(folder / "P1_left.jpg", draw_retina(grade=4, shape=(300, 400)), exif=exif)
    page = open_page(serve())
    open_first(page)
    image, caption = page.locator(".active img"), page.locator(".active .caption")
    fitted = image.bounding_box()
    press(page, "+", "+", "ArrowRight")
    zoomed = image.bounding_box()
    assert np.isclose(zoomed["width"], 2.25 * fitted["width"], atol=1)
    assert np.isclose(fitted["x"] - zoomed["x"], 0.725 * fitted["width"], atol=1)
    page.locator(".active .stage").hover()
    page.mouse.down()
    page.mouse.move(fitted["x"] + fitted["width"] / 2 + 40, fitted["y"] + fitted["height"] / 2)
    assert np.isclose(image.bounding_box()["x"], zoomed["x"] + 40, atol=2)
    page.mouse.up()
    for key, words in (("f", "Red-free"), ("e", "Red-free · Evidence map"), ("f", "Evidence map")):
        press(page, key)
        expect(caption).to_have_text(words)
        expect(image).to_have_js_property("naturalWidth", 300)
    press(page, "e", "z")
    expect(caption).to_be_empty()
    expect(image).to_have_js_property("naturalHeight", 400)
    assert image.bounding_box() == fitted


def test_a_slow_drop_does_not_take_the_grader_off_their_patient(serve, open_page, folder, tmp_path):
    photograph(folder, "P1_left.png")
    page, held = open_page(serve()), []
    expect(page.locator("tbody a")).to_be_visible()
    page.route("**/review/photographs", lambda route: held.append(route))
    page.evaluate(DROP, ["P2_left.png", list(photograph(tmp_path, "a.png", seed=1).read_bytes())])
    open_first(page)
    until(lambda: page.evaluate("true") and held)[0].continue_()  # routes need a call to the page
    expect(page.get_by_role("status")).to_have_text("Added 1 photograph.")
    expect(page.locator("h1")).to_have_text("P1")


def test_a_days_work_by_keyboard_on_a_tablet(serve, open_page, folder, tmp_path):
    photograph(folder, "P2_left.png")
    client = serve(sample=1)
    for name in ("P1_right.png", "P1_left.png"):  # what is dropped is not drawn
        content = photograph(tmp_path, name, grade=4).read_bytes()
        upload(client, name, content, "/review/photographs")
    visits(client, 3)
    page = open_page(client, viewport={"width": 768, "height": 1024}, has_touch=True)
    fits = "document.documentElement.scrollWidth <= innerWidth"
    expect(page.locator("tbody .badge")).to_have_text(["Urgent", "Blind read"])
    assert page.evaluate(fits)
    press(page, "n")
    see(page, "P1_right.png")
    assert page.evaluate(fits)
    frame, touch = page.locator(".active .stage").bounding_box(), page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 50), ("touchMove", 100)):
        fingers = [{"x": 384 + side * reach, "y": frame["y"] + 100} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator(".active [data-key=z]")).to_contain_text("2.0")
    press(page, "j")
    see(page, "P1_left.png")
    press(page, "r")
    expect(page.get_by_role("region", name="Left eye")).to_contain_text("Could not grade")
    press(page, "c")
    expect(page.get_by_role("button", name="Next visit")).to_be_focused()
    press(page, "Enter", "c")  # too early, and it must not fall on the last patient
    expect(page.locator("main")).to_contain_text("Withheld")
    assert len(items(client, visits(client)[0])["right"]["history"]) == 2
    assert page.locator("meter, [data-key=c]").count() == 0
    see(page, "P2_left.png")
    press(page, "0", "Enter")
    expect(page.locator(".reviewed")).to_contain_text("Graded blind")
    expect(page.locator("meter")).to_have_count(5)
    press(page, "i")
    page.get_by_label("Date", exact=True).fill("2020-01-31")
    page.get_by_role("textbox", name="Patient").fill("P1")
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("P1")
    expect(page.locator(".below .badge")).to_have_text("Urgent")
    press(page, "n")
    expect(page.get_by_text("Nothing to review")).to_be_visible()


def test_the_page_signs_in_and_takes_findings(serve, open_page):
    client = serve(retigrade.load("diseases", gate=False), token=TOKEN)
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    upload(client, "P1_left.jpg", DEMO.read_bytes(), "/review/photographs")
    page = open_page(client, **TABLET)
    page.get_by_label("Token").fill("wrong")
    press(page, "Enter")
    expect(page.get_by_text("That is not the token.")).to_be_visible()
    page.get_by_label("Token").fill(f"{TOKEN} ")  # as when it is copied with a space
    press(page, "Enter")
    open_first(page)
    press(page, "0", "2", "5", "Enter")
    expect(page.locator(".reviewed")).to_contain_text("ReferGraded: Glaucoma, Cataract")

    # However long the lines above them, the buttons stay clear of the footer, which is not cut.
    page.locator(".reviewed strong").evaluate("line => line.append(' and so on'.repeat(80))")
    page.locator("main").evaluate("main => main.scrollTo(0, 0)")
    button = page.get_by_role("button", name="Retake").bounding_box()
    assert button["y"] + button["height"] <= page.locator("footer").bounding_box()["y"]
    unassessed = page.locator("#unassessed")
    expect(unassessed).to_contain_text("Not assessed by diseases")
    assert unassessed.evaluate("line => line.scrollWidth <= line.clientWidth")


def test_a_changed_token_clears_the_patient_list(serve, open_page, folder):
    patient(folder, "MRN4711")
    page = open_page(serve(token=TOKEN))
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Enter")
    expect(page.locator("tbody a")).to_have_text("MRN4711")
    page.context.clear_cookies()  # a cookie of another token counts as none
    expect(page.get_by_label("Token")).to_be_visible()
    assert "MRN4711" not in page.content()
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Enter")
    expect(page.locator("tbody a")).to_have_text("MRN4711")


def test_another_models_referral_stands_until_it_is_unticked(
    serve, open_page, grader, second, folder
):
    photograph(folder, "P1_left.png")
    open_first(page := open_page(serve(grader, second)))
    expect(page.locator(".other")).to_contain_text("Glaucoma (second)")
    press(page, "0", "Enter")
    expect(page.locator(".reviewed .badge")).to_have_text("Refer")
    page.get_by_label("Keep this referral").uncheck()
    page.get_by_role("button", name="Save grade").click()
    expect(page.locator(".reviewed .badge")).to_have_text("No referral")
    expect(page.locator(".below")).to_contain_text("referral overruled")


def test_a_blind_reader_is_told_of_the_referral_that_they_did_not_make(serve, open_page, folder):
    photograph(folder, "P1_left.png", grade=4)
    open_first(page := open_page(serve(sample=1)))
    press(page, "0", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("The model refers P1_left.png urgently")


def test_a_grader_mends_a_copy_and_records_an_absent_eye(serve, open_page, folder):
    for eye in ("left", "right"):
        photograph(folder, f"P1_{eye}.png", seed=1)
    client = serve()
    visits(client, 2)
    page = open_page(client)
    expect(page.locator("tbody tr")).to_contain_text("(guessed)")
    open_first(page)
    expect(page.locator(".doubts")).to_contain_text("clears nobody")
    press(page, "i")
    page.get_by_role("combobox", name="Eye").select_option("left")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".doubts")).to_be_empty()
    expect(page.locator(".title")).to_contain_text("(guessed)")
    page.get_by_role("button", name="Record as absent").click()
    expect(page.locator(".title .badge")).to_have_text("No referral")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".title .badge")).to_have_text("Incomplete")
