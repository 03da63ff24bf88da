"""Take docs/images/review.jpg anew, from the station on the demo's made-up day.

Needs Chromium, on the PATH or named in CHROMIUM.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from walkthroughs import DOCS, PATIENCE, ask, free_port, until

from retigrade.demo import write_demo

PATIENT = "MADE-UP-02"  # one healthy eye, and one with a few painted lesions


def take(address: str, file: Path) -> None:
    def graded() -> list[dict]:
        listed = ask(f"{address}/review/visits?state=all&text={PATIENT}")["visits"]
        return [visit for visit in listed if visit["photographs"] == 2]

    (visit,) = until(graded, "both eyes are graded")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1366, "height": 820})
        page.add_init_script("sessionStorage.setItem('grader', 'Demo')")
        page.goto(f"{address}/#/visit/{visit['id']}")
        expect(page.locator(".stage img:visible")).to_have_count(2)
        page.keyboard.press("m")
        expect(page.locator(".layers")).to_have_count(2)
        page.screenshot(path=file, quality=88)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = write_demo(scratch), free_port()
        serve = [sys.executable, "-m", "retigrade", "serve", "exports", "--record", "record"]
        serve += ["--pattern", "{patient}_{eye}", "--sample", "0", "--port", port]
        with subprocess.Popen(serve, cwd=folder, stderr=subprocess.PIPE, text=True) as station:
            try:
                print(station.stderr.readline(), end="")  # which says that it listens
                take(f"http://127.0.0.1:{port}", DOCS / "images" / "review.jpg")
            finally:
                station.kill()


if __name__ == "__main__":
    main()
