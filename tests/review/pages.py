"""What the tests of the graders' page do again and again."""

from playwright.sync_api import expect
from review.stations import items, until, visits

TABLET = {"viewport": {"width": 1024, "height": 694}, "has_touch": True}
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, name):
    """A button of the question that is being asked, or else of the page."""
    within = page.get_by_role("dialog") if page.get_by_role("dialog").count() else page
    within.get_by_role("button", name=name, exact=True).click()


def open_first(page):
    expect(page.locator("tbody a").first).to_be_visible()
    press(page, "j", "Enter")
    expect(page.locator(".active .stage img")).to_be_visible()
    expect(page.locator(".stage img[hidden]")).to_have_count(0)


def see(page, name):
    """Wait until this photograph is under the keys, and the page takes it as seen."""
    expect(page.locator(".active .file")).to_have_text(name)
    expect(page.locator(".stage img[hidden]")).to_have_count(0)
    page.evaluate("""async () => {
        const { state } = await import("/page/state.js");
        const { hasBeenSeen } = await import("/page/sight.js");
        while (state.leaving || !hasBeenSeen({ id: state.work.active })) {
            if (performance.now() > 120_000) throw new Error("it was never seen");
            await new Promise((resolve) => setTimeout(resolve, 20));
        }
    }""")


def eye(page, side):
    return page.get_by_role("region", name=f"{side.capitalize()} eye")


def saved(client, patient):
    """By eye, the review that is on record."""
    (visit,) = visits(client, text=patient)
    return {side: item["review"] for side, item in items(client, visit).items()}


class Held:
    """Requests that wait until the test lets them go."""

    def __init__(self, page, pattern="**/review"):
        self._page, self._routes = page, []
        page.route(pattern, lambda route: self._routes.append(route))

    def next(self):
        until(lambda: self._page.evaluate("true") and self._routes)  # routes need a call
        return self._routes.pop(0)
