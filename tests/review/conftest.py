import json
import os
import shutil
import threading
from contextlib import ExitStack, closing

import httpx
import platformdirs
import pytest
from review.stations import PATIENCE, PATTERN

import retigrade
from retigrade.reporter import LogReporter
from retigrade.review import Settings
from retigrade.review.app import StationOnDemand
from retigrade.review.server import listen, make_server
from retigrade.review.station import Station


@pytest.fixture(scope="session")
def model(run, tmp_path_factory):
    """The tiny model tells grade 4 from 2 only narrowly, so here less suffices for urgency."""
    folder = shutil.copytree(run / "model", tmp_path_factory.mktemp("review") / "model")
    described = json.loads((folder / "model.json").read_text())
    described["thresholds"]["urgent"] = 0.05
    (folder / "model.json").write_text(json.dumps(described))
    return folder


@pytest.fixture(scope="session")
def grader(model):
    return retigrade.load(model, gate=False)


@pytest.fixture(scope="session")
def second(model, tmp_path_factory):
    """Another model, with a scale of its own, that refers every photograph."""
    folder = shutil.copytree(model, tmp_path_factory.mktemp("second") / "model")
    described = json.loads((folder / "model.json").read_text())
    names = ["healthy", "a", "b", "c", "d"]
    classes = ["healthy", *["glaucoma"] * 4]
    described["name"] = "second"
    described["task"] = {"kind": "multiclass", "classes": classes, "names": names, "refer_from": 1}
    described["thresholds"]["refer"] = 1e-12
    (folder / "model.json").write_text(json.dumps(described))
    return retigrade.load(folder, gate=False)


@pytest.fixture(autouse=True)
def data_folder(_own_data_folder, tmp_path_factory, monkeypatch):
    """On every system, the records of a test lie here and not in the user's home."""
    folder = tmp_path_factory.mktemp("data")
    for variable in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(folder))
    assert platformdirs.user_data_path() == folder
    return folder


@pytest.fixture
def set_day(monkeypatch):
    """The day on which files reach the station from now on."""
    return lambda day: monkeypatch.setattr("retigrade.review.filing.today", lambda: day)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports"


@pytest.fixture
def open_station(grader, folder):
    """A station without a server or a thread: it looks at its folder when the test says so."""
    opened = []

    def open_one(*graders, **options):
        if opened:
            opened.pop().close()
        options = {"path": folder, "pattern": PATTERN, "sample": 0} | options
        opened.append(Station(graders or [grader], Settings(**options)))
        return opened[0]

    yield open_one
    for station in opened:
        station.close()


@pytest.fixture
def serve(grader, folder, monkeypatch):
    """A client of a real server, which listens on loopback whatever its settings' host."""
    monkeypatch.setattr("retigrade.review.bodies._DRAIN", PATIENCE)
    with ExitStack() as running:

        def start(*graders, **options):
            options = {"path": folder, "pattern": PATTERN, "sample": 0, "interval": 0.05} | options
            listener = running.enter_context(listen("127.0.0.1", 0))
            graders, settings = graders or [grader], Settings(**options)
            station = StationOnDemand(graders, settings, LogReporter())
            server = make_server(graders, settings, running.enter_context(closing(station)))
            thread = threading.Thread(target=server.run, args=([listener],))
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread.start()
            running.callback(thread.join)
            running.callback(setattr, server, "should_exit", True)
            client = httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False, verify=False)
            running.enter_context(client).get("/")
            return client

        yield start


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not on PATH. Install it, or name its program in CHROMIUM.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def open_page(browser, serve):
    """No script may fail, and nothing may be asked of any other server."""
    faults = []
    with ExitStack() as contexts:

        def open_one(client, name="Grader A", **options):
            address = str(client.base_url)
            page = contexts.enter_context(browser.new_context(**options)).new_page()
            page.set_default_timeout(PATIENCE * 1000)
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
            page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
            if name:
                page.add_init_script(f"sessionStorage.setItem('grader', '{name}')")
            page.goto(address)
            return page

        yield open_one
    assert not faults
