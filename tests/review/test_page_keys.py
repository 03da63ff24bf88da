"""In Chromium: nothing that a grader enters is lost, or lands on another eye."""

from playwright.sync_api import expect
from review.pages import TABLET, Held, click, eye, open_first, press, saved, see
from review.stations import items, patient, photograph, review, visits


def test_confirm_and_retake_never_replace_a_choice_unasked(serve, open_page, folder):
    photograph(folder, "P1_left.png")
    open_first(page := open_page(client := serve()))
    press(page, "3", "c")
    expect(page.get_by_role("dialog")).to_contain_text("Replace 3 · Severe?")
    press(page, "Enter")
    expect(page.locator(".reviewed")).to_contain_text("Graded: 3 · Severe")
    page.get_by_label("Note").fill("new vessels?")
    expect(page.locator(".standing")).to_have_text("Not saved")
    click(page, "Confirm")
    press(page, "Enter")
    expect(page.locator(".standing")).to_have_text("Saved")
    assert saved(client, "P1")["left"].items() >= {"label": 3, "note": "new vessels?"}.items()
    press(page, "r", "Escape", "c")
    assert saved(client, "P1")["left"]["label"] == 3
    click(page, "Take the model's 0 · None")
    expect(page.locator(".reviewed")).to_contain_text("Confirmed: 0")


def test_a_key_that_follows_escape_at_once_is_heard(serve, open_page, folder):
    photograph(folder, "P1_left.png")
    open_first(page := open_page(serve()))
    press(page, "3", "r")
    expect(page.get_by_role("dialog")).to_contain_text("Ask for a retake")
    page.evaluate("""() => {
        document.querySelector("dialog").requestClose(); // what Escape does
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "c", bubbles: true}));
    }""")
    expect(page.get_by_role("dialog")).to_contain_text("Take the model's 0")


def test_no_way_out_of_a_visit_drops_what_was_entered(serve, open_page, folder):
    patient(folder, "P1", left=4)
    patient(folder, "P2")
    visits(client := serve(), 4)
    open_first(page := open_page(client))
    press(page, "c", "c")
    expect(page.locator(".standing")).to_have_text(["Saved"] * 2)
    eye(page, "right").get_by_label("Referral").select_option("urgent")
    for leave in (lambda: press(page, "n"), lambda: press(page, "w"), page.go_back):
        leave()
        expect(page.get_by_role("dialog")).to_contain_text("Refer urgently")
        click(page, "Stay")
        expect(eye(page, "right")).to_contain_text("Not saved")
    assert page.url.endswith(f"#/visit/{visits(client)[0]['id']}")
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    press(page, "l")
    with page.expect_popup() as letter:
        press(page, "Enter")
    expect(letter.value.locator("tr", has_text="Right eye")).to_contain_text("(referred)")
    assert saved(client, "P1")["right"]["refer"] == "urgent"

    press(page, "2", "n")
    click(page, "Discard")
    see(page, "P2_right.png")
    expect(page.get_by_role("status")).to_be_empty()  # no "Saved" of the last patient's
    assert saved(client, "P1")["right"]["label"] == 0
    press(page, "o", "n")
    click(page, "Stay and choose a grade")
    expect(page.locator("h1")).to_have_text("P2")


def test_two_graders_get_a_visit_each_and_a_clash_loses_nothing(serve, open_page, folder):
    patient(folder, "P1", left=4)
    patient(folder, "P2")
    visits(client := serve(), 4)
    first, second = open_page(client, "A"), open_page(client, "B")
    for page, name in ((first, "P1"), (second, "P2")):
        expect(page.locator("tbody a")).to_have_count(2)
        press(page, "n")
        see(page, f"{name}_right.png")
    press(second, "w")
    expect(second.locator("tbody tr").first).to_contain_text("Open with A")
    open_first(second)
    expect(first.locator(".company")).to_have_text("Also open with B.")

    second.get_by_label("Referral").first.select_option("urgent")
    second.get_by_label("Note").first.fill("B's note")
    held = Held(second)
    press(second, "Escape", "1", "Enter")
    on_its_way = held.next()
    first.get_by_label("Note").first.fill("A's note")
    press(first, "Escape", "2", "Enter", "3", "Enter")
    expect(first.locator(".standing")).to_have_text(["Saved"] * 2)
    on_its_way.continue_()
    right = eye(second, "right")
    expect(right.locator(".reviewed")).to_contain_text("2 · ModerateA's note")
    expect(second.get_by_role("alert")).to_contain_text("was reviewed by A")
    expect(second.get_by_role("alert")).to_contain_text("A reviewed P1_left.png")
    expect(right.get_by_label("Referral")).to_have_value("urgent")
    expect(right.get_by_label("Note")).to_have_value("B's note")

    press(second, "0", "Enter")  # the other eye is still guarded
    expect(second.get_by_role("dialog")).to_contain_text("Theirs: Urgent. Graded: 3")
    press(second, "Enter", "k", "Enter")
    click(second, "Save mine")
    held.next().continue_()
    expect(first.get_by_role("alert")).to_contain_text("B reviewed P1_right.png")
    expect(eye(first, "right").locator(".reviewed")).to_contain_text("UrgentGraded: 1")
    reviews = {
        side: (r["grader"], r["label"], r["note"]) for side, r in saved(client, "P1").items()
    }
    assert reviews == {"right": ("B", 1, "B's note"), "left": ("A", 3, "")}


def test_the_keys_act_on_the_eye_that_is_looked_at(serve, open_page, folder):
    patient(folder, "P1")
    visits(client := serve(), 2)
    open_first(page := open_page(client))
    eye(page, "left").locator(".stage").hover()
    page.mouse.wheel(0, -300)
    expect(eye(page, "left").get_by_label("Fit")).not_to_have_text("1.0×")  # noqa: RUF001
    press(page, "3", "Enter")
    expect(eye(page, "left")).to_contain_text("Graded: 3")
    assert saved(client, "P1")["right"] is None

    page.set_viewport_size({"width": 768, "height": 800})  # one eye above the other
    expect(page.locator(".active h2")).to_have_text("Right eye")
    eye(page, "left").evaluate("panel => panel.scrollIntoView()")
    expect(page.locator(".active h2")).to_have_text("Left eye")


def test_keys_during_a_slow_save_all_count_and_none_reaches_another_patient(
    serve, open_page, folder
):
    for name, grade in (("P1", 4), ("P2", 2), ("P3", 0)):
        patient(folder, name, grade)
    visits(client := serve(), 6)
    names = [visit["patient"] for visit in visits(client)]
    open_first(page := open_page(client))
    held = Held(page)
    press(page, "3", "Enter", "2", "Enter", "n", "0", "Enter", "n")
    expect(page.locator(".standing")).to_have_text(["Saving…"] * 2)
    held.next().continue_()
    held.next().continue_()
    see(page, f"{names[1]}_right.png")
    expect(page.get_by_role("alert")).to_contain_text("were not used")
    labels = {side: each["label"] for side, each in saved(client, names[0]).items()}
    assert labels == {"right": 3, "left": 2}
    assert not any(saved(client, names[1]).values())

    press(page, "4", "Enter", "n")
    held.next().abort()
    expect(page.get_by_role("alert")).to_contain_text("Not saved: The server does not answer")
    expect(eye(page, "right").get_by_label("Proliferative")).to_be_checked()
    expect(eye(page, "right").locator(".standing")).to_have_text("Not saved")
    expect(page.locator("h1")).to_have_text(names[1])


def test_c_twice_confirms_no_hidden_eye(serve, open_page, folder):
    patient(folder, "P1")
    visits(client := serve(), 2)
    open_first(page := open_page(client))
    page.set_viewport_size({"width": 768, "height": 700})
    page.reload()  # so that the left eye has never been on the screen
    see(page, "P1_right.png")
    page.evaluate("() => { const now = performance.now(); performance.now = () => now }")
    press(page, "c", "c")
    expect(page.get_by_role("alert")).to_contain_text("look at P1_left.png first")
    expect(eye(page, "right")).to_contain_text("Confirmed")
    assert saved(client, "P1")["left"] is None
    page.evaluate("delete performance.now")
    see(page, "P1_left.png")
    press(page, "c")
    expect(eye(page, "left")).to_contain_text("Confirmed")


def test_a_picture_that_has_not_loaded_cannot_be_graded(serve, open_page, folder):
    photograph(folder, "P1_left.png")
    visits(client := serve(), 1)
    held = Held(page := open_page(client), "**/picture?*")
    page.locator("tbody a").click()
    expect(page.locator(".caption")).to_have_text("Loading…")
    press(page, "0", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("look at P1_left.png first")
    held.next().continue_()
    see(page, "P1_left.png")
    press(page, "Enter")
    expect(page.locator(".reviewed")).to_contain_text("Graded: 0")


def test_small_things_on_a_tablet(serve, open_page, folder):
    patient(folder, "P1", day="2025-03-03")
    (visit,) = visits(client := serve(), 2)
    open_first(page := open_page(client, **TABLET))
    assert page.locator(".active .stage").bounding_box()["height"] > 340
    is_covered = """button => {
        const { x, y, width, height } = button.getBoundingClientRect();
        return !button.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }"""
    assert not page.locator(".active [data-key=c]").evaluate(is_covered)
    press(page, "l")
    expect(page.get_by_role("alert")).to_contain_text("No letter yet: every photograph")
    page.locator("main").evaluate("main => main.scrollTo(0, 200)")
    for button in ("#next", "[data-key=l]", ".active [data-key=c]"):
        assert not page.locator(button).evaluate(is_covered)

    press(page, "i")
    page.get_by_label("Date", exact=True).fill("0026-03-03")
    press(page, "Enter")
    assert page.locator("dialog :invalid[name=date]").count() == 1
    item = items(client, visit)["left"]
    told = {key: item[key] for key in ("revision", "patient", "eye", "camera")} | {"grader": "A"}
    for day in ("0026-03-03", "2925-03-03"):
        answer = client.post(
            f"/review/photographs/{item['id']}/identity", json=told | {"date": day}
        )
        assert (answer.status_code, "Check the year" in answer.text) == (422, True)
    page.get_by_label("Date", exact=True).fill("2025-03-03")
    page.get_by_role("combobox", name="Eye").select_option("left")
    click(page, "Save")  # to an eye that has a photograph already, and it stays in front
    expect(page.locator(".active h2")).to_have_text("Left eye")
    expect(page.locator(".active .file")).to_have_text("P1_right.png")

    page.route("**/review/**", lambda route: route.abort())
    press(page, "w")
    expect(page.locator("main")).to_contain_text("The server does not answer")
    review(client, item)
    page.unroute("**/review/**")
    expect(page.locator("tbody tr")).to_contain_text("1 of 2")
